"""The intruder who fits models, against one who knows the true model of simulated people."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from sdcportal.engine.evidence.risk import RiskEvidence
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison, EarlierFile
from sdcportal.engine.risk.measures.registry import risk_checks
from sdcportal.engine.risk.modelling import linkage
from sdcportal.engine.risk.stage import measure_risk
from sdcportal.engine.run.risk_trial import RiskTrial
from tests.comparisons import comparison_of
from tests.records import plan_of, records_of

ROWS, KEYS, SLOPES, NOISE = 1000, ("a", "b", "c"), np.array([1.5] + [0.5] * 7), 0.6
PLAN = {"variables": {name: {"role": "quasi"} for name in KEYS} | {"a0": {"role": "sensitive"}}}


def study(copies=5, seed=0):
    """Each key follows eight kept columns, none closely enough to be its proxy. Copies come from the true model."""
    rng = np.random.default_rng(seed)
    kept = pd.DataFrame({f"{key}{at}": rng.normal(size=ROWS).round(2) for key in KEYS for at in range(8)})
    means = np.column_stack([kept.filter(like=key) @ SLOPES for key in KEYS])
    draws = (means + rng.normal(0, NOISE, (1 + copies, *means.shape))).round(2)
    frame, *files = (kept.assign(**dict(zip(KEYS, draw.T, strict=True))) for draw in draws)
    return frame, files, means


def best_possible(frame, means):
    distances = ((frame[list(KEYS)].to_numpy()[:, None] - means) ** 2).sum(axis=2)
    return np.mean(distances.argmin(axis=1) == np.arange(len(frame)))


def measured(frame, files, synthesized=KEYS, plan=PLAN, earlier=()):
    return measure_risk(comparison_of(frame, files, synthesized, plan, earlier), plan_of(plan))[0]


def rate(evidence, strategy="models", with_earlier=False):
    attempts = evidence.intruders[0].attempts
    return next(
        each.expected_rate for each in attempts if (each.strategy, each.with_earlier) == (strategy, with_earlier)
    )


@pytest.fixture(scope="module")
def evidence():
    return measured(*study()[:2])


@pytest.mark.parametrize("copies", [1, 5])
def test_it_does_nearly_as_well_as_knowing_the_true_model(copies):
    frame, files, means = study(copies)
    found = measured(frame, files)
    assert rate(found) == pytest.approx(best_possible(frame, means), rel=0.15)
    assert not found.intruders[0].proxies
    assert risk_checks(found, Policy())[1].status == "failed"


def test_its_surest_picks_are_more_often_right(evidence):
    assert evidence.intruders[0].surest.right > 2 * rate(evidence)


def test_the_columns_that_tell_most_come_first_and_their_gains_add_up(evidence):
    telling = evidence.intruders[0].telling
    assert {(each.column, each.key) for each in telling[:3]} == {("a0", "a"), ("b0", "b"), ("c0", "c")}
    information = len(KEYS) * np.log(1 + SLOPES @ SLOPES / NOISE**2) / 2
    assert sum(each.gain for each in telling) == pytest.approx(information, rel=0.15)
    assert f'help the intruder most are "{telling[0].column}"' in risk_checks(evidence, Policy())[1].sentence


def test_it_guesses_a_sensitive_answer_that_exact_matching_cannot(evidence):
    (answer,) = evidence.intruders[0].attributions
    assert answer.released == pytest.approx(answer.baseline, abs=0.02)
    assert answer.modelled > answer.commonest + 0.1


def test_it_finds_nobody_when_the_copies_know_nothing():
    frame, files, _ = study()
    rng = np.random.default_rng(1)
    found = measured(frame, [file.assign(**{key: rng.permutation(file[key]) for key in KEYS}) for file in files])
    assert max(rate(found), rate(found, "models_whole_list")) <= 5 / ROWS
    assert all(check.passed for check in risk_checks(found, Policy()))


def test_it_learns_from_the_copies_and_not_from_the_true_values():
    frame, files, _ = study()
    assert rate(measured(frame.assign(**{key: -frame[key] for key in KEYS}), files)) <= 3 / ROWS


@pytest.mark.parametrize(("limits", "error"), [({}, 1e-9), ({"MAX_TARGETS": 700, "MAX_SURVIVORS": 150}, 0.04)])
def test_dropping_beaten_targets_keeps_the_rate_and_sampling_nearly_does(evidence, monkeypatch, limits, error):
    for name, value in ({"MIN_WATCHED": 100, "MAX_PAIRS": 1, "_RECORDS_AT_ONCE": 300} | limits).items():
        monkeypatch.setattr(linkage, name, value)
    assert rate(measured(*study()[:2])) == pytest.approx(rate(evidence), abs=error)


def test_a_trial_that_watches_no_target_finds_the_same_people(evidence, monkeypatch):
    for name, value in {"MIN_WATCHED": 100, "MAX_PAIRS": 1, "_FIRST_RECORDS": 40}.items():
        monkeypatch.setattr(linkage, name, value)
    found = measure_risk(comparison_of(*study()[:2], KEYS, PLAN), plan_of(PLAN), judged_only=True)[0]
    assert rate(found) == pytest.approx(rate(evidence), abs=1e-9)
    assert found.intruders[0].surest is None


def test_a_trials_forecast_is_cautious_beside_what_replacing_a_column_does(evidence):
    frame, files, _ = study()
    forecast = RiskTrial(evidence, Policy(), 1).after_replacing({"b0"}).evidence
    without = measured(frame.drop(columns="b0"), [file.drop(columns="b0") for file in files])
    assert rate(without) < rate(forecast) < 0.9 * rate(evidence)
    assert rate(forecast, "per_copy") == rate(evidence, "per_copy")


def test_the_size_of_a_tile_changes_nothing(evidence, monkeypatch):
    monkeypatch.setattr(linkage, "_RECORDS_AT_ONCE", 130)
    found = measured(*study()[:2])
    for strategy in ("models", "models_whole_list"):
        assert rate(found, strategy) == pytest.approx(rate(evidence, strategy), abs=1.5 / ROWS)


def test_it_places_a_person_within_a_band():
    frame, _, means = study()
    edges = [-1.5, 0, 1.5]
    plan = plan_of({"variables": {key: {"role": "quasi", "bands": edges} for key in KEYS}})
    records = records_of(frame, plan)
    coarse = protect([records], records, plan)
    found = measure_risk(Comparison(records, coarse, coarse, ()), plan)[0]
    keys = frame[list(KEYS)].to_numpy()
    bands, ends = np.digitize(keys, edges), np.array([-np.inf, *edges, np.inf])
    mass = norm.cdf(ends[bands + 1], means, NOISE) - norm.cdf(ends[bands], means, NOISE)
    scores = (norm.logpdf(keys[:, None], means, NOISE) - np.log(mass)).sum(axis=2)
    best = np.mean(np.where((bands[:, None] == bands).all(axis=2), scores, -np.inf).argmax(axis=1) == np.arange(ROWS))
    assert rate(found, "per_copy") <= 64 / ROWS
    assert rate(found) == pytest.approx(best, rel=0.2)


def test_it_finds_people_whose_keys_were_blanked():
    frame, _, _ = study()
    file = frame.assign(**{key: frame[key].where(frame.index >= 200) for key in KEYS})
    found = measured(frame, [file], plan=PLAN | {"synthesize": {"method": "suppress"}})
    assert rate(found, "per_copy") == pytest.approx(0.8)
    assert rate(found, "models_whole_list") > 0.85


def test_it_uses_the_columns_that_only_an_earlier_release_holds():
    frame, files, means = study()
    earlier = EarlierFile(records_of(frame.drop(columns=list(KEYS)), ""), np.arange(ROWS), ())
    plan = {"variables": {name: {"role": "quasi"} for name in KEYS}}
    comparison = comparison_of(frame[list(KEYS)], [files[0][list(KEYS)]], KEYS, plan)
    found = measure_risk(replace(comparison, earlier=[earlier]), plan_of(plan))[0]
    assert rate(found, with_earlier=True) == pytest.approx(best_possible(frame, means), rel=0.2)
    assert found.intruders[0].telling[0].through == "earlier"


def test_a_withheld_key_adds_to_the_models_through_its_proxy():
    frame, files, _ = study()
    rng, plan = np.random.default_rng(1), plan_of({"variables": PLAN["variables"] | {"pay": {"role": "quasi"}}})
    pay = rng.normal(size=ROWS)
    frame, *files = (each.assign(tax=(pay + np.sin(np.arange(ROWS)) / 3).round(2)) for each in (frame, *files))
    comparison = comparison_of(frame, files, KEYS, PLAN)
    found = measure_risk(comparison, plan, withheld=records_of(pd.DataFrame({"pay": pay.round(2)}), ""))[0]
    assert rate(found) > 1.5 * rate(measured(frame, files))


@pytest.mark.parametrize("rows", [3, 12, 40])
@pytest.mark.parametrize("method", ["calibrated", "suppress"])
def test_odd_keys_in_tiny_files_are_measured(rows, method):
    at = np.arange(rows)
    keys = {"same": at * 0, "two": at % 2, "own": [f"n{i}" for i in at], "rare": np.where(at < 3, at, np.nan)}
    frame = pd.DataFrame(keys | {"huge": 1e12 * at**3, "kept": at % 5})
    names, rng = (*keys, "huge"), np.random.default_rng(0)
    files = [frame.assign(**{name: rng.permutation(frame[name].values) for name in names}) for _ in range(2)]
    plan = {"variables": {name: {"role": "quasi", "type": "category" if name == "own" else "number"} for name in names}}
    found = measured(frame, files, names, plan | {"synthesize": {"method": method}})
    assert all(0 <= each.true_rate <= each.expected_rate <= 1 for each in found.intruders[0].attempts)


def giveaway(draw, role="quasi", **others):
    """`draw` gives "secret" afresh at each call, beside the same kept columns."""
    rng = np.random.default_rng(1)
    frame, *files = (pd.DataFrame(draw(rng)) for _ in range(4))
    (found,) = measured(frame, files, ("secret",), {"variables": {"secret": {"role": role}} | others}).giveaways
    return found


def kept_numbers(count):
    return np.random.default_rng(0).normal(size=(count, ROWS)).round(2)


@pytest.mark.parametrize(("agreement", "gain"), [(0.97, 0.76), (0.93, 0.44), (0.8, 0), (0.5, 0)])
def test_a_column_that_is_usually_right_is_a_giveaway(agreement, gain):
    habit, right = kept_numbers(1)[0] > 0, np.arange(ROWS) < agreement * ROWS
    found = giveaway(lambda rng: {"habit": habit * 1, "secret": np.where(habit == rng.permutation(right), "F", "M")})
    assert found.share == pytest.approx(gain, abs=0.03)
    assert [source.column for source in found.sources] == ["habit"] * bool(gain)


@pytest.mark.parametrize("role", ["quasi", "sensitive"])
@pytest.mark.parametrize("columns", [1, 8])
def test_a_noisy_copy_is_a_giveaway_and_so_are_weak_columns_that_add_up_to_one(columns, role):
    parts = kept_numbers(columns)
    kept, total = {f"part{at}": part for at, part in enumerate(parts)}, parts.sum(axis=0) / np.sqrt(columns)
    found = giveaway(lambda rng: kept | {"secret": (total + rng.normal(0, 0.15, ROWS)).round(2)}, role)
    assert found.share == pytest.approx(1 - 0.15 / 0.25, abs=0.1)


def test_weak_columns_that_together_settle_a_category_are_a_giveaway():
    parts = kept_numbers(8)
    kept = {f"part{at}": part for at, part in enumerate(parts)}
    found = giveaway(lambda rng: kept | {"secret": np.where(parts.sum(axis=0) > rng.normal(0, 0.4, ROWS), "Y", "N")})
    assert found.share > 0.4


def test_a_noisy_copy_that_only_some_have_is_a_giveaway_for_them():
    (amount,), has = kept_numbers(1), np.arange(ROWS) < 0.4 * ROWS

    def draw(rng):
        secret = np.where(has, amount + rng.normal(0, 0.05, ROWS), rng.normal(size=ROWS))
        return {"copy": np.where(has, amount, np.nan), "secret": secret.round(2)}

    assert 0.12 < giveaway(draw).share < 0.4


def test_the_tails_of_an_ordinary_correlation_are_no_giveaway():
    (height,), child = kept_numbers(1), np.arange(ROWS) < 0.35 * ROWS

    def age(rng):
        ages = np.where(child, (9 + 4 * height + rng.normal(0, 1.2, ROWS)).clip(0, 19), rng.integers(20, 80, ROWS))
        return {"height": np.where(child, 125 + 15 * height, 170 + 8 * height), "secret": ages.round()}

    def sex(rng):
        return {"height": height, "secret": np.where(2.7 * height > rng.logistic(size=ROWS), "M", "F")}

    assert max(giveaway(age).share, giveaway(sex).share) < 0.05


@pytest.mark.parametrize(("noise", "fails"), [(1.5, True), (30, False)])
def test_the_bands_of_skip_rules_are_no_giveaway_and_hide_no_noisy_copy(noise, fails):
    rng, edges = np.random.default_rng(0), (10, 20, 30, 45, 60)
    ages = rng.integers(0, 80, ROWS)
    echo, bands = (ages + rng.normal(0, noise, ROWS)).round(1), np.digitize(ages, edges)
    kept = {f"q{edge}": np.where(ages >= edge, rng.integers(0, 2, ROWS), np.nan) for edge in edges} | {"echo": echo}
    possible = np.digitize(np.arange(80), edges) == bands[:, None]
    logs = np.where(possible, norm.logpdf(np.arange(80), echo[:, None], noise), -np.inf)
    rules = {f"q{edge}": {"role": "clinical", "asked_when": f"secret >= {edge}"} for edge in edges}
    found = giveaway(lambda rng: kept | {"secret": (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)}, **rules)
    assert (found.share > 0.1) == fails


def test_older_evidence_says_that_no_models_were_fitted(evidence):
    older = evidence.model_dump(exclude={"models_fitted": True, "intruders": {0: {"surest", "telling"}}})
    assert evidence.models_fitted
    assert not RiskEvidence.model_validate(older).models_fitted
