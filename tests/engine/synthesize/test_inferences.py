"""What the copies keep and what they give away, judged with statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from sdcportal.engine.synthesize.methods.calibrated import calibration as calibrate
from tests.engine.synthesize.tables import people, recipe, run
from tests.records import frame_of

KEYS = ("age", "sex", "race")
PRESSURE = {"name": "Pressure", "model": "linear", "outcome": "pressure", "predictors": ["age", "sex", "race"]}


def gaps(formula, frame, copies, weights=None):
    """Each copy's estimates less the observed ones, in standard errors."""
    fits = [
        smf.wls(formula, each, weights=1 if weights is None else weights).fit(cov_type="HC0")
        for each in (frame, *map(frame_of, copies))
    ]
    return np.abs([(fit.params - fits[0].params) / fits[0].bse for fit in fits[1:]])


@pytest.mark.parametrize(
    ("settings", "kept"), [({"method": "logit"}, False), ({"method": "logit", "within": "stage"}, True), ({}, True)]
)
def test_a_disparity_among_stage_iv_patients(settings, kept):
    """The story of CanCORS: the effect exists in one stage only, and main effects spread it over all."""
    rng, frame = np.random.default_rng(1), people(4000)
    frame["stage"] = rng.choice(["I", "II", "III", "IV"], 4000, p=[0.3, 0.3, 0.28, 0.12])
    frame["race"] = np.where(frame.race == "a", "Black", "White")
    frame["hospice"] = (rng.random(4000) < 0.3 + 0.22 * ((frame.stage == "IV") & (frame.race == "White"))).astype(int)
    analysis = {"name": "Hospice", "model": "logistic", "outcome": "hospice", "predictors": ["race"]}
    _, copies, _ = run(frame, recipe(**settings) | {"analyses": [analysis | {"subset": "stage == 'IV'"}]})
    true, *fits = (
        smf.logit("hospice ~ race", each[each.stage == "IV"]).fit(disp=0) for each in (frame, *map(frame_of, copies))
    )
    effects = [fit.params.iloc[1] for fit in fits]
    z = np.mean(effects) / np.sqrt(np.mean([fit.bse.iloc[1] ** 2 for fit in fits]) + np.var(effects, ddof=1) / 5)
    assert true.tvalues.iloc[1] > 3
    assert (z > 1.96) == kept
    assert (abs(np.mean(effects) / true.params.iloc[1] - 1) < 0.3) == kept


def test_subgroups_may_be_made_by_a_synthesised_variable():
    frame = people(2000)
    frame["marker"] += np.where(frame.sex == "f", 0.03, -0.03) * (frame.age - 47)
    _, copies, _ = run(frame, recipe(method="logit", within="sex", copies=1))
    copy = frame_of(copies[0])
    assert copy[copy.sex == "f"][["age", "marker"]].corr().iloc[0, 1] > 0.3
    assert copy[copy.sex == "m"][["age", "marker"]].corr().iloc[0, 1] < -0.3


def test_calibration_keeps_declared_and_undeclared_analyses():
    frame = people(2000)
    _, copies, evidence = run(frame, recipe() | {"analyses": [PRESSURE]})
    assert gaps("pressure ~ age + sex + race", frame, copies).max() < 0.2
    assert gaps("marker ~ age * sex + I(age ** 2) + race * pressure", frame, copies).mean() < 0.25
    assert evidence.calibration.analyses == ("Pressure",)
    assert evidence.calibration.gap_after < 0.3 < 1 < evidence.calibration.gap_before


def test_a_long_file_is_calibrated_block_by_block(monkeypatch):
    monkeypatch.setattr(calibrate, "CELLS_AT_ONCE", 500_000)
    frame = people(3000)
    _, copies, _ = run(frame, recipe(copies=2) | {"analyses": [PRESSURE]})
    assert gaps("pressure ~ age + sex + race", frame, copies).max() < 0.2


def test_later_blocks_make_up_for_plain_ones_even_in_a_small_subset(monkeypatch):
    chosen, descend = [], calibrate.descend
    monkeypatch.setattr(calibrate, "CELLS_AT_ONCE", 100_000)
    monkeypatch.setattr(
        calibrate, "descend", lambda *arguments: (chosen.append(len(arguments[1])), descend(*arguments))
    )
    frame = people(20_000).assign(ward=np.arange(20_000) % 200)
    in_ward = PRESSURE | {"name": "Ward", "subset": "ward == 0"}
    _, copies, _ = run(frame, recipe(copies=1, strength=0) | {"analyses": [PRESSURE, in_ward]})
    assert sum(chosen) <= len(frame) / 2
    assert gaps("pressure ~ age + sex + race", frame, copies).max() < 0.2
    ward = [copy.take(np.arange(0, 20_000, 200)) for copy in copies]
    assert gaps("pressure ~ age + sex + race", frame[frame.ward == 0], ward).max() < 0.3


def test_calibration_honours_weights():
    frame = people(2000).assign(weight=np.random.default_rng(2).lognormal(0, 0.9, 2000))
    _, copies, _ = run(frame, recipe() | {"design": {"weight": "weight"}})
    assert gaps("marker ~ age + sex + race", frame, copies, frame.weight).mean() < 0.25


def test_calibration_keeps_the_differences_between_psus():
    rng, frame = np.random.default_rng(3), people(2400)
    frame["stratum"], frame["psu"] = np.arange(2400) // 200, np.arange(2400) // 100 % 2
    frame["race"] = np.where(rng.random(2400) < rng.uniform(0.2, 0.8, 24).repeat(100), "a", "b")
    _, (copy,), _ = run(frame, recipe(copies=1) | {"design": {"strata": "stratum", "psu": "psu"}})
    true, drawn = (
        np.diff((race == "a").to_numpy().reshape(12, 2, 100).mean(axis=2)) for race in (frame.race, frame_of(copy).race)
    )
    assert np.sum(drawn**2) == pytest.approx(np.sum(true**2), rel=0.15)


def test_a_banded_analysis_is_calibrated_as_it_is_released():
    frame = people(1500)
    plan = recipe(strength=0) | {"analyses": [PRESSURE], "variables": {"age": {"bands": [23, 41, 67]}}}
    _, copies, _ = run(frame, plan)
    assert gaps("pressure ~ C(np.digitize(age, [23, 41, 67])) + sex + race", frame, copies).max() < 0.2


@pytest.mark.parametrize("method", ["calibrated", "logit"])
def test_noise_columns_do_not_hand_back_true_values(method):
    """With more columns than rows, any model that saw a record could recall it."""
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.normal(size=(300, 350)).round(2)).add_prefix("x").assign(age=rng.integers(20, 80, 300))
    _, copies, _ = run(frame, recipe(["age"], method=method))
    guess = np.mean([copy["age"] for copy in copies], axis=0)
    assert np.corrcoef(guess, frame.age)[0, 1] < 0.3


def test_a_term_that_rests_on_a_few_records_is_not_matched():
    frame = people(800)
    frame.loc[:2, "race"] = "rare"
    plan = recipe() | {"analyses": [PRESSURE], "variables": {"race": {"merge_below": 2}}}
    _, copies, evidence = run(frame, plan)
    assert any("1 of the 6 estimates" in note for note in evidence.notes)
    assert np.mean([frame_of(copy).race[:3] == "rare" for copy in copies]) < 0.2


def test_too_few_records_fall_back_with_a_note():
    _, _, evidence = run(people(30), recipe() | {"analyses": [PRESSURE]})
    assert evidence.calibration is None
    assert "under 40 records" in evidence.notes[0]


def test_calibrated_values_are_no_closer_to_the_truth_than_chance():
    """Nothing predicts the answer, so any agreement beyond one in four comes from matching the sums."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(1000, 120)).round(2)).add_prefix("x").assign(a=rng.choice(list("abcd"), 1000))
    _, copies, evidence = run(frame, recipe(["a"], strength=1))
    assert evidence.calibration.gap_after < evidence.calibration.gap_before / 2
    assert np.mean([frame_of(copy).a == frame.a for copy in copies]) == pytest.approx(0.25, abs=0.02)


def test_a_relation_among_three_drawn_variables_is_kept():
    frame = people(3000)
    _, copies, _ = run(frame, recipe())
    assert gaps("age ~ sex * race", frame, copies).mean() < 0.25


def test_a_trials_interaction_with_a_key_is_kept_undeclared():
    """With 60 other columns, the moments would not reach it by themselves."""
    rng, frame = np.random.default_rng(6), people(700)
    frame = frame.join(pd.DataFrame(rng.normal(size=(700, 60)).round(2)).add_prefix("x"))
    frame["rx"] = rng.choice(["Placebo", "Drug"], 700)
    time = rng.exponential(900 * np.exp(0.5 * ((frame.rx == "Drug") & (frame.sex == "m")) - 0.01 * (frame.age - 47)))
    frame["time"], frame["status"] = np.minimum(time, 1200).round() + 1, (time < 1200).astype(int)
    _, copies, evidence = run(frame, recipe(copies=2) | {"variables": {key: {"role": "quasi"} for key in KEYS}})
    true, *fits = (
        smf.phreg("time ~ sex * rx", each, status=each.status).fit() for each in (frame, *map(frame_of, copies))
    )
    assert np.abs(np.mean([(fit.params - true.params) / true.bse for fit in fits], axis=0)).max() < 0.25
    assert evidence.calibration.analyses == ()


def test_a_number_that_few_answered_keeps_both_its_tails():
    rng, frame = np.random.default_rng(8), people(1000)
    sparse = [f"dose{number}" for number in range(3)]
    for name in sparse:
        frame[name] = np.where(rng.permutation(1000) < 60, rng.lognormal(3, 0.6, 1000).round(2), np.nan)
    _, copies, _ = run(frame, recipe(("age", "sex", *sparse), copies=2))
    for copy, name in ((frame_of(copy), name) for copy in copies for name in sparse):
        # The five people at each end lend their mean.
        for end in (frame[name].nlargest(5), frame[name].nsmallest(5)):
            assert np.isclose(copy[name], end.mean(), atol=0.006).sum() == 5


def test_those_at_the_top_code_keep_their_outcome():
    rng, frame = np.random.default_rng(7), people(3000)
    frame["died"] = (rng.random(3000) < np.where(frame.age >= 84, 0.8, 0.2)).astype(int)
    _, copies, _ = run(frame, recipe(copies=2) | {"variables": {"age": {"top_code": 84}}})
    oldest = [each.died[each.age >= 84].mean() for each in (frame, *map(frame_of, copies))]
    assert oldest[1:] == pytest.approx([oldest[0]] * 2, abs=0.03)


def test_a_status_that_is_named_like_a_treatment_is_no_arm():
    frame = people(200).assign(treated=np.arange(200) % 2, days=np.arange(200) * 3 + 1)
    plan = recipe(copies=1) | {"variables": {"days": {"status": "treated", "events": [1]}}}
    assert run(frame, plan)[2].calibration.moments
