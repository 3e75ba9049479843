"""The public response-stratified samples, each with its plan."""

import tomllib
from pathlib import Path

from tests.reference import shared_frame

WILMS_PLAN = Path(__file__).with_name("wilms.toml")
GLIOMA_SIZES = {"1": 463, "0": 1_942_490}


def wilms_sample():
    """Relapsed children, the subcohort, and all whose local laboratory saw unfavourable histology."""
    cohort = shared_frame("data/nwtco.csv")
    sample = cohort[cohort.sample_strat == 1].assign(
        age_years=cohort.age_months / 12, stratum="rel" + cohort.rel.astype(str) + "_inst" + cohort.inst_uh.astype(str)
    )
    return sample[["id", "rel", "inst_uh", "uh", "stage34", "age_years", "stratum"]]


def wilms_stratified():
    plan = tomllib.loads(WILMS_PLAN.read_text())
    return wilms_sample(), {"design": plan["design"]}, plan["analyses"][0]


def wilms_case_control():
    cohort = shared_frame("data/nwtco.csv")
    design = {"sampling": {"stratum": "rel", "sizes": {"0": 3457, "1": 571}}}
    return (
        cohort[cohort.sample_cc == 1].assign(age_years=cohort.age_months / 12),
        {"design": design},
        wilms_stratified()[2],
    )


def leprosy():
    sample, strata = shared_frame("data/leprosy_sample.csv"), shared_frame("data/leprosy_strata.csv")
    for frame in (sample, strata):
        frame["stratum"] = frame.leprosy.astype(str) + " " + frame.age.astype(str)
    design = {"sampling": {"stratum": "stratum", "sizes": dict(zip(strata.stratum, strata.N.tolist(), strict=True))}}
    analysis = {"name": "Leprosy", "model": "logistic", "outcome": "leprosy", "predictors": ["age.trans", "scar"]}
    return sample.assign(**{"age.trans": 100 / (sample.age + 7.5) ** 2}), {"design": design}, analysis


def glioma(**sampling):
    design = {"family": "id", "sampling": {"stratum": "case_family", "proband": "prb", **sampling}}
    analysis = {"name": "Glioma", "model": "logistic", "outcome": "bt", "predictors": ["ep", "ca"]}
    return shared_frame("data/glioma_pairs.csv"), {"design": design}, analysis
