"""Small made-up releases on disk, without running the pipeline."""

import numpy as np

from sdcportal.engine.package.candidate import build_candidate
from tests.records import plan_of, records_of

ANALYSIS = {
    "name": "Illness",
    "model": "logistic",
    "outcome": "ill",
    "predictors": ["age", "race", "sex", ["age", "age"], ["age", "sex"]],
    "subset": "age >= 25 and (race != 'c' or bp > 110)",
}


def release_of(frame, plan, imputations=1, copies=1):
    """Each file has some ages changed, as imputation or synthesis would."""
    plan = plan | ({"impute": {"m": imputations}} if imputations > 1 else {})
    plan = plan | ({"synthesize": {"variables": ["age"], "copies": copies}} if copies > 1 else {})
    rng, frames = np.random.default_rng(0), []
    for _ in range(imputations):
        imputed = frame.age.where(rng.random(len(frame)) > 0.2, rng.permutation(frame.age))
        frames += [frame.assign(age=imputed + rng.integers(-6, 7, len(frame))) for _ in range(copies)]
    return frames, build_candidate([records_of(each, plan) for each in frames], plan_of(plan), (), publishable=True)


def unpacked(candidate, folder):
    for name, content in candidate.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
