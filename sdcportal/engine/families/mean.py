"""A mean: the linear model with an intercept alone."""

from sdcportal.engine.families.family import ModelFamily
from sdcportal.engine.families.linear import LINEAR

MEAN = ModelFamily(
    name="mean",
    is_common=True,
    title="Mean",
    question="What is the average of a measurement?",
    outcome="number",
    is_regression=False,
    fit=LINEAR.fit,
    fast_fit=LINEAR.fast_fit,
    student=True,
)
