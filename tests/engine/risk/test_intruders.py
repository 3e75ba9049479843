"""No list that was written down earlier may make an intruder weaker than the roles say."""

import numpy as np
import pytest

from sdcportal.engine.plan.policy import DEFAULT_INTRUDER, Policy
from sdcportal.engine.risk.measures.registry import risk_checks
from sdcportal.engine.risk.stage import measure_risk
from tests.comparisons import QUASI, comparison_of, people, plan_with, scrambled

GEOGRAPHY = {"tract": "tract", "id": "id", "population": "people", "features": ["poverty"]}
ADDRESS = "expected_match:Knows an address"


def checks(evidence, policy):
    return {check.key: check for check in risk_checks(evidence, policy)}


@pytest.mark.parametrize("listed", [(), ("sex",), ("sex", "site")])
def test_the_default_intruder_knows_every_quasi_identifier_whatever_its_list(listed):
    frame, plan = people(), plan_with(policy={"intruders": {DEFAULT_INTRUDER: listed}})
    (intruder,) = measure_risk(comparison_of(frame, [frame], ()), plan)[0].intruders
    known = sorted({*QUASI, *listed})
    assert sorted(intruder.keys) == known
    assert intruder.most_expected.expected_rate == pytest.approx(frame.groupby(known).ngroups / len(frame))


def test_a_run_that_measured_a_shorter_list_is_not_green():
    plan = plan_with(policy={"intruders": {"short": ["sex"]}})
    evidence = measure_risk(comparison_of(people(), scrambled(people())), plan)[0]
    found = checks(evidence, Policy(intruders={DEFAULT_INTRUDER: ("sex",)}))
    assert found[f"expected_match:{DEFAULT_INTRUDER}"].status == "unmeasured"


@pytest.fixture(scope="module")
def linked():
    """Clusters of 30 records pass on their own. Only age is replaced, and the policy's intruder knows only that."""
    frame = people().assign(poverty=np.arange(1500) // 30, deprivation_index=0)
    plan = plan_with(geography=GEOGRAPHY, policy={"intruders": {"stranger": ["age"]}})
    return frame, plan, measure_risk(comparison_of(frame, scrambled(frame, ("age",)), ("age",)), plan)[0]


def test_who_knows_the_address_knows_the_quasi_identifiers_too(linked):
    frame, plan, evidence = linked
    floor = evidence.intruders[-1].floor
    assert floor.expected_rate == pytest.approx(frame.groupby(["poverty", "sex", "race"]).ngroups / len(frame))
    check = checks(evidence, plan.policy)[ADDRESS]
    assert check.status == "failed"
    assert 'Replace or coarsen "sex" and "race"' in check.sentence


def test_larger_clusters_are_no_remedy_for_published_ones(linked):
    _, plan, evidence = linked
    stranger, address = evidence.intruders
    earlier = address.most_expected.model_copy(update={"with_earlier": True, "expected_rate": 0.9})
    floor = address.floor.model_copy(update={"kept_keys": plan.geography.attached})
    address = address.model_copy(update={"attempts": (*address.attempts, earlier), "floor": floor})
    check = checks(evidence.model_copy(update={"intruders": (stranger, address)}), plan.policy)[ADDRESS]
    assert "already published" in check.sentence


def test_a_run_that_measured_the_address_alone_is_not_green(linked):
    _, plan, evidence = linked
    stranger, address = evidence.intruders
    alone = address.model_copy(update={"keys": plan.geography.attached})
    assert checks(evidence.model_copy(update={"intruders": (stranger, alone)}), plan.policy)[ADDRESS].status == (
        "unmeasured"
    )


def test_a_policy_cannot_put_a_weaker_intruder_in_the_place_of_the_address(linked):
    found = risk_checks(linked[2], Policy(intruders={"Knows an address": ("age",)}))
    assert len({check.key for check in found}) == len(found)
    assert "failed" in [check.status for check in found if "address" in check.key]


def test_judging_by_weighted_n_does_not_excuse_the_address(linked):
    found = checks(linked[2], Policy(judge_by="weighted_n"))
    assert found[ADDRESS].status == "failed"
    assert f"expected_match:{DEFAULT_INTRUDER}" not in found
