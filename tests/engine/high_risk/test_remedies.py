"""A failed check of a high-risk run advises only what that route allows, and what would help."""

import pandas as pd
import pytest

from sdcportal.engine.evidence.evidence import Evidence
from sdcportal.engine.evidence.high_risk import high_risk_checks
from sdcportal.engine.evidence.risk import Giveaway, GiveawaySource
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.run.verdict import judge
from tests.cli.test_run import report_in, run
from tests.high_risk import survey

PLAN = """
[variables]
Area = { role = "quasi" }
Sex = { role = "quasi" }
Job = { role = "quasi" }
Rooms = { role = "quasi" }
Ill = { role = "clinical" }
[design]
weight = "Weight"
[synthesize]
method = "cart"
high_risk = { core = ["Area", "Sex"], keys = ["Job"], at_most = 0.1 }
[[analyses]]
name = "Illness"
model = "logistic"
outcome = "Ill"
predictors = ["Job"]
"""


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("high_risk"), pd.DataFrame(survey())
    run(folder, "--seed=1", plan=PLAN, data=frame.to_csv(index=False).encode())
    return Evidence.model_validate(report_in(folder / "out")["evidence"])


@pytest.mark.parametrize("judge_by", ["match_risk", "weighted_n"])
def test_no_remedy_is_one_for_whole_columns(evidence, judge_by):
    limits = {
        name: int(name.startswith("min")) for name in Policy.model_fields if name.endswith(("rate", "share", "overlap"))
    }
    told = Giveaway(variable="Job", share=0.5, sources=(GiveawaySource(column="Ill", through="values", share=0.5),))
    evidence = evidence.model_copy(update={"risk": evidence.risk.model_copy(update={"giveaways": (told,)})})
    checks = [check for check in judge(evidence, Policy(judge_by=judge_by, **limits)) if not check.passed]
    assert {"giveaways", "overlap:Illness", "undeclared_overlap"} < {check.key for check in checks}
    for check in checks:
        assert "synthesise " not in check.sentence.lower()
        assert ("Ask the coordinator to judge by" in check.sentence) == ("_match:" in check.key)


@pytest.mark.parametrize(
    ("settings", "picked", "at_risk", "remedy"),
    [
        ({"at_most": 0.1}, 0.1, 0.31, "Replace a larger share of all records, or"),
        ({"at_most": 1, "cutoff": 0.25}, 0.1, 0.31, "Replace a larger share of the high-risk records, or"),
        ({"at_most": 1}, 0.4, 0.25, "Even if every high-risk record were replaced"),
        ({"at_most": 0.1}, 0.1, 0.38, "Withhold a kept column that predicts it closely"),
    ],
)
def test_picking_more_is_advised_only_where_it_can_meet_the_limit(evidence, settings, picked, at_risk, remedy):
    route, (key,) = evidence.high_risk, evidence.high_risk.keys
    before = key.before.model_copy(update={"flagged": 0.4})
    key = key.model_copy(update={"before": before, "picked": picked, "at_risk": at_risk})
    route = route.model_copy(update={"keys": (key,), "settings": route.settings.model_copy(update=settings)})
    (check,) = high_risk_checks(route, Policy(judge_by="weighted_n", max_high_risk_share=0.2))
    assert remedy in check.sentence
