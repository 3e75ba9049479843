import pytest

from sdcportal.engine.plan.congeniality import uncongenial
from tests.records import plan_of

VARIABLES = {"race": {"role": "quasi"}, "age": {"role": "quasi"}, "old": {"role": "clinical", "derived": "age > 64"}}


def plan_with(synthesis, **analysis):
    analysis = {"name": "Hospice", "model": "logistic", "outcome": "hospice", "predictors": ["race"]} | analysis
    return plan_of({"variables": VARIABLES, "synthesize": synthesis, "analyses": [analysis]})


@pytest.mark.parametrize(
    ("analysis", "words", "remedy"),
    [
        ({"subset": "stage == 'IV'"}, 'subgroups of "stage"', {"method": "logit", "within": ("stage",)}),
        ({"by": "site"}, 'subgroups of "site"', {"method": "logit", "within": ("site",)}),
        ({"subset": "bmi >= 30"}, 'subgroups of "bmi"', {"method": "calibrated"}),
        ({"predictors": [["old", "stage"]]}, 'interaction of "old" and "stage"', {"method": "calibrated"}),
        ({"predictors": [["age", "age"]]}, 'power of "age"', {"method": "calibrated"}),
    ],
)
def test_a_finding_names_the_cause_and_its_remedy_clears_it(analysis, words, remedy):
    (finding,) = uncongenial(plan_with({"method": "logit"}, **analysis))
    assert words in finding.sentence
    assert finding.remedy.model_dump(exclude_unset=True) == remedy
    assert uncongenial(plan_with(finding.remedy, **analysis)) == []


@pytest.mark.parametrize(
    "analysis",
    [
        {},
        {"predictors": ["bmi"], "subset": "stage == 'IV'"},
        {"predictors": ["race", ["bmi", "stage"]]},
        {"model": "prevalence", "predictors": [], "by": "race"},
    ],
)
def test_main_effects_and_kept_variables_raise_no_finding(analysis):
    assert uncongenial(plan_with({"method": "logit"}, **analysis)) == []
