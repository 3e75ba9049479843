import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from sdcportal.engine.evidence.risk import RiskEvidence
from sdcportal.engine.evidence.risk_remedies import floor_warning
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.records.records import EarlierFile
from sdcportal.engine.risk.matching import floors
from sdcportal.engine.risk.measures.registry import risk_checks
from sdcportal.engine.risk.stage import measure_risk
from tests.comparisons import PLAN, QUASI, comparison_of, people, plan_with, scrambled
from tests.records import plan_of, records_of

DEFAULT = "expected_match:every quasi-identifier"


def measured(frame, files, synthesized=QUASI, earlier=(), **parts):
    plan = plan_with(**parts)
    return measure_risk(comparison_of(frame, files, synthesized, plan, earlier), plan)[0]


def checks(evidence, **policy):
    return {check.key: check for check in risk_checks(evidence, Policy(**policy))}


def rates(evidence):
    return {attempt.strategy: attempt.expected_rate for attempt in evidence.intruders[0].attempts}


def figures(value):
    if isinstance(value, dict | list | tuple):
        return [figure for item in (value.values() if isinstance(value, dict) else value) for figure in figures(item)]
    return [value] if isinstance(value, int | float) else []


@pytest.fixture(scope="module")
def protected():
    return measured(people(), scrambled(people()))


def test_scrambled_keys_pass_the_default_policy(protected):
    assert [check.status for check in checks(protected).values()] == ["passed"] * 3
    assert RiskEvidence.model_validate_json(protected.model_dump_json()) == protected


def test_an_unprotected_file_fails_with_the_cause_and_the_remedy():
    frame = people()
    evidence = measured(frame, [frame], synthesized=())
    assert rates(evidence)["per_copy"] == pytest.approx(frame.groupby(list(QUASI)).ngroups / len(frame))
    check = checks(evidence)[DEFAULT]
    assert check.status == "failed"
    assert (
        'None of the variables that this intruder knows is replaced. Replace or coarsen them, starting with "age"'
        in check.sentence
    )


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_risk_does_not_depend_on_row_or_column_order(seed):
    rng, frame = np.random.default_rng(seed), people(300, seed)
    frame["race_again"] = frame.race.where(rng.random(300) < 0.6)
    files = scrambled(frame, ("age", "race"), seed=seed)
    rows, columns = rng.permutation(300), rng.permutation(frame.columns)
    first = measured(frame, files, ("age", "race"))
    second = measured(frame.iloc[rows][columns], [file.iloc[rows][columns] for file in files], ("age", "race"))
    assert figures(second.model_dump()) == pytest.approx(figures(first.model_dump()))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 1))
def test_no_search_beats_the_unprotected_file(seed, share_replaced):
    frame = people(200, seed)
    keep = pd.Series(np.random.default_rng(seed).random(200) > share_replaced)
    intruder = measured(frame, [frame.where(keep, file, axis=0) for file in scrambled(frame)]).intruders[0]
    assert intruder.most_expected.expected_rate <= intruder.unprotected.expected_rate + 1e-12


def test_a_number_that_is_always_slightly_off_is_caught_by_the_nearest_value():
    frame = people()
    found = rates(measured(frame, [frame.assign(age=frame.age + 0.25)], ("age",)))
    assert found["per_copy"] == 0
    assert found["nearest"] == pytest.approx(frame.groupby(list(QUASI)).ngroups / len(frame))


def test_noise_that_cancels_over_the_copies_is_caught():
    frame = people()
    found = rates(measured(frame, [frame.assign(age=frame.age + shift) for shift in (-20, 5, 15)], ("age",)))
    assert found["commonest_nearest"] == pytest.approx(frame.groupby(list(QUASI)).ngroups / len(frame))
    assert found["pooled"] < 0.02


def test_a_key_that_synthesis_hardly_changed_is_used_without_the_others():
    frame = people()
    found = rates(measured(frame, scrambled(frame, ("sex", "race"), copies=1)))
    assert found["trusted_keys"] == pytest.approx(frame.age.nunique() / len(frame))


def test_a_suppressed_key_does_not_hide_a_record_that_the_others_single_out():
    frame = people(300)
    file = frame.assign(sex=frame.sex.where(np.arange(300) % 2 == 0))
    evidence = measured(frame, [file], ("sex",), synthesize={"method": "suppress"})
    assert rates(evidence)["blanks"] > 1.3 * rates(evidence)["per_copy"]


def test_the_floor_is_known_before_the_run_and_is_named_as_the_cause():
    frame, plan = people(), plan_with(policy={"intruders": {"nurse": ["age", "pressure", "site"]}})
    floor = floors(records_of(frame, plan), plan, QUASI)["nurse"]
    assert floor.expected_rate == pytest.approx(frame.groupby(["pressure", "site"]).ngroups / len(frame))
    assert 'starting with "pressure"' in floor_warning(floor, plan.policy)
    evidence = measure_risk(comparison_of(frame, scrambled(frame)), plan)[0]
    assert evidence.intruders[0].floor == floor
    assert floor_warning(floor, plan.policy) in risk_checks(evidence, plan.policy)[0].sentence


def test_coarsening_a_kept_key_lowers_the_floor():
    variables = PLAN["variables"] | {"pressure": {"role": "clinical", "bands": [120, 140]}}
    plan = plan_of({"variables": variables, "policy": {"intruders": {"nurse": ["age", "pressure", "site"]}}})
    floor = floors(records_of(people(), plan), plan, QUASI)["nurse"]
    assert floor.expected_rate == pytest.approx(9 / 1500)
    assert floor_warning(floor, plan.policy) is None


def test_a_passed_check_says_one_short_sentence(protected):
    assert all(len(check.sentence) < 120 and ". " not in check.sentence for check in checks(protected).values())


@pytest.mark.parametrize(("left_true", "status"), [(2, "passed"), (8, "failed")])
def test_a_small_file_fails_only_on_more_picks_than_luck_explains(left_true, status):
    frame = people(40)
    files = [frame.where(frame.index.to_series() < left_true, file, axis=0) for file in scrambled(frame, copies=1)]
    evidence = measured(frame, files)
    check = checks(evidence)["true_match:every quasi-identifier"]
    assert evidence.intruders[0].most_true.true_rate > 0.02
    assert (check.status, "blind guessing among 40 records" in check.sentence) == (status, status == "passed")


def test_people_whom_the_kept_keys_single_out_are_no_luck():
    frame = people(60).assign(race=["A"] * 58 + ["B", "C"], age=50, sex="F")
    assert checks(measured(frame, [frame], ()))["true_match:every quasi-identifier"].status == "failed"


def test_checks_follow_the_current_policy(protected):
    found = checks(protected, intruders={"renamed": QUASI[::-1], "new": ("age", "site"), "idle": (), "gone": ("zip",)})
    statuses = [found[f"expected_match:{name}"].status for name in ("renamed", "new", "idle", "gone")]
    assert statuses == ["passed", "unmeasured", "failed", "passed"]
    assert checks(protected, max_expected_match_rate=0)[DEFAULT].status == "failed"
    assert list(checks(protected, judge_by="weighted_n")) == ["giveaways"]


def test_a_study_with_no_quasi_identifier_fails():
    evidence = measure_risk(comparison_of(people(100), [people(100)], (), plan=""), plan_of(""))[0]
    assert checks(evidence)[DEFAULT].status == "failed"


def test_a_variable_derived_from_a_withheld_key_stands_in_for_it():
    variables = {"age": {"role": "quasi", "release": False}, "decade": {"role": "clinical", "derived": "age // 10"}}
    plan = plan_of({"variables": variables, "policy": {"intruders": {"friend": ["age", "sex"]}}})
    frame = people().assign(decade=lambda frame: frame.age // 10).drop(columns="age")
    evidence = measure_risk(comparison_of(frame, [frame], (), plan=""), plan)[0]
    assert set(evidence.knowing(("age", "sex")).keys) == {"sex", "decade"}


def test_a_small_exposed_group_is_named_and_its_records_stay_out_of_the_evidence():
    frame = people()
    files = [frame.where(frame.race == "D", file, axis=0) for file in scrambled(frame)]
    evidence, riskiest = measure_risk(comparison_of(frame, files), plan_with())
    assert "race: D" in evidence.intruders[0].exposed[0].description
    assert (frame.race[[record.row for record in riskiest.records[:30]]] == "D").all()
    assert '"row"' not in evidence.model_dump_json()


def test_attribute_disclosure_is_set_against_the_margin(protected):
    (smoker,) = protected.intruders[0].attributions
    assert smoker.baseline == pytest.approx((people().smoker.value_counts(normalize=True) ** 2).sum())
    assert smoker.released == pytest.approx(smoker.baseline, abs=0.02)
    assert smoker.unprotected > smoker.baseline + 0.08


def test_an_earlier_release_of_true_keys_undoes_the_synthesis():
    frame, order = people(), np.random.default_rng(0).permutation(1500)
    recoded = {"variables": PLAN["variables"] | {"race": {"role": "quasi", "levels": ["D", "C", "B", "A"]}}}
    earlier = EarlierFile(records_of(frame.iloc[order], recoded), np.argsort(order), synthesized=())
    evidence = measured(frame, scrambled(frame), earlier=[earlier])
    intruder = evidence.intruders[0]
    assert intruder.most_expected.expected_rate == pytest.approx(intruder.unprotected.expected_rate)
    assert "not beside those already published" in checks(evidence)[DEFAULT].sentence
    assert (evidence.traced, "earlier_releases" in checks(evidence)) == (1, False)
    assert "in an earlier release" in checks(evidence)["giveaways"].sentence


def test_earlier_synthetic_files_count_as_further_copies():
    frame, rng = people(), np.random.default_rng(0)
    files = [frame.where(pd.Series(rng.random(1500) < 0.3), file, axis=0) for file in scrambled(frame, copies=5)]
    earlier = [EarlierFile(records_of(file, PLAN), np.arange(1500), QUASI) for file in files[1:]]
    linked = measured(frame, files[:1], earlier=earlier).intruders[0].most_expected
    assert linked.with_earlier
    assert linked.expected_rate == pytest.approx(measured(frame, files).intruders[0].most_expected.expected_rate)


def test_people_absent_from_an_earlier_release_gain_nothing_from_it():
    frame = people()
    earlier = EarlierFile(records_of(people(seed=5), PLAN), np.full(1500, -1), synthesized=())
    evidence = measured(frame, scrambled(frame), earlier=[earlier])
    assert checks(evidence)["earlier_releases"].status == "unmeasured"
    attempts = evidence.intruders[0].attempts
    alone, linked = ([each.expected_rate for each in attempts if each.with_earlier == flag] for flag in (False, True))
    assert linked == pytest.approx(alone)


def test_a_tract_link_adds_an_intruder_who_counts_under_any_policy():
    frame = people().assign(poverty=np.arange(1500) // 10, deprivation_index=0)
    geography = {"tract": "tract", "id": "id", "population": "people", "features": ["poverty"]}
    evidence = measure_risk(comparison_of(frame, scrambled(frame)), plan_with(geography=geography))[0]
    check = checks(evidence, intruders={"other": QUASI})["expected_match:Knows an address"]
    assert (check.status, check.figure) == ("failed", "10.0%")
    assert "raise the records in a cluster" in check.sentence


def test_a_family_is_easier_to_find_than_a_person():
    frame = people().assign(family=np.arange(1500) // 3)
    intruder = measured(frame, [frame], (), design={"family": "family"}).intruders[0]
    assert intruder.family.knowing_size.expected_rate == pytest.approx(intruder.unprotected.expected_rate)
    assert intruder.family.knowing_relatives.expected_rate > 0.98
