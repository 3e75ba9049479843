"""A prevalence: the mean of an event that is coded 0 or 1, with a normal interval."""

from sdcportal.engine.families.family import ModelFamily
from sdcportal.engine.families.linear import LINEAR

PREVALENCE = ModelFamily(
    name="prevalence",
    is_common=True,
    title="Prevalence",
    question="What share of people gave one answer?",
    outcome="event",
    is_regression=False,
    fit=LINEAR.fit,
    fast_fit=LINEAR.fast_fit,
    upper_limit=1,
)
