"""Which estimator an analysis gets."""

from collections.abc import Callable

from sdcportal.engine.errors import InputError
from sdcportal.engine.inference.fit import Sample, Solution
from sdcportal.engine.inference.regression import design_based, ordinary
from sdcportal.engine.plan.analyses import Analysis, Estimator
from sdcportal.engine.records.records import Records

Solver = Callable[[Sample], Solution]


def choose_estimator(records: Records, analysis: Analysis) -> tuple[Estimator, Solver]:
    design = records.codebook.design
    estimator = analysis.estimator or ("weighted" if design.frame else "naive")
    if estimator == "naive":
        return estimator, ordinary
    if estimator == "weighted" and design.frame:
        return estimator, design_based
    raise InputError(f"The {estimator} estimator needs a design. Describe the sampling under [design].")
