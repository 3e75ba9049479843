"""The methods of synthesis by name."""

from collections.abc import Mapping

import numpy as np

from sdcportal.engine.progress import Progress
from sdcportal.engine.synthesize.calibrated.boosted import fit_boosted
from sdcportal.engine.synthesize.cart import fit_cart
from sdcportal.engine.synthesize.dpmpm.model import fit_dpmpm
from sdcportal.engine.synthesize.logit import fit_main_effects
from sdcportal.engine.synthesize.protocol import Method, Model, Task
from sdcportal.engine.synthesize.suppress import fit_suppress
from sdcportal.engine.synthesize.within import fit_within

METHODS: dict[str, Method] = {
    "calibrated": fit_boosted,
    "logit": fit_main_effects,
    "cart": fit_cart,
    "dpmpm": fit_dpmpm,
    "suppress": fit_suppress,
}


def fit_models(task: Task, rng: np.random.Generator, progress: Progress) -> Mapping[str, Model]:
    """By the plan's method, inside its subgroups if it has any."""
    if not task.predictors:
        return {}
    method = METHODS[task.settings.method]
    return fit_within(method, task, rng, progress) if task.settings.within else method(task, rng, progress)
