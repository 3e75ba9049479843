import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from sdcportal.engine.records.blur import Gaps, TimeMap


def blurred(person, time, blur, seed=0, **more):
    person, time = np.asarray(person), np.asarray(time, dtype=float)
    return Gaps(person, time, **more).blurred(blur, np.random.default_rng(seed))(person, time)


def test_each_gap_is_off_by_the_stated_share_and_independently():
    rng = np.random.default_rng(1)
    gaps = rng.integers(500, 9000, (4000, 2))
    released = blurred(np.repeat(np.arange(4000), 2), gaps.cumsum(axis=1).ravel(), 0.05).reshape(-1, 2)
    errors = np.log(np.diff(released, prepend=0) / gaps)
    assert errors.std(axis=0) == pytest.approx([0.05, 0.05], rel=0.05)
    assert abs(errors.mean()) < 0.003
    assert abs(np.corrcoef(errors.T)[0, 1]) < 0.05


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(-40, 40)), min_size=1, max_size=80), st.sampled_from([1, 8]))
def test_order_ties_and_single_days_survive(pairs, parts):
    person, time = np.array(pairs).T
    time = time / parts
    released = blurred(person, time, 0.5)
    same = person[:, None] == person
    before, after = (time[:, None] - time)[same], (released[:, None] - released)[same]
    assert np.array_equal(np.sign(before), np.sign(after))
    assert np.array_equal(np.sign(time), np.sign(released))
    assert parts > 1 or (after[before == 1] == 1).all()


def test_the_end_of_follow_up_stays_and_no_event_passes_it():
    time = np.append(np.full(600, 365), np.random.default_rng(2).integers(200, 365, 400))
    released = blurred(np.arange(1000), time, 0.1)
    assert (released[:600] == 365).all()
    assert released[600:].max() < 365
    assert np.mean(released[600:] != time[600:]) > 0.8
    assert released[600:].mean() == pytest.approx(time[600:].mean(), abs=3)


def test_published_times_stay_as_published_and_new_ones_fit_around_them():
    published = TimeMap.of(np.array([0, 0]), np.array([100.0, 200.0]), np.array([120.0, 190.0]))
    released = blurred([0] * 4, [100, 150, 200, 201], 0.2, published=published)
    assert released[[0, 2, 3]].tolist() == [120, 190, 191]
    assert 120 < released[1] < 190


def test_an_imputed_time_keeps_its_place_among_the_blurred():
    time_map = TimeMap(np.array([0, 0, 1]), np.array([0.0, 100, 0]), np.array([0.0, 120, 0]))
    moved = time_map(np.array([0, 0, 0, 1, 2]), np.array([50, 130, np.nan, 70, 9]))
    np.testing.assert_array_equal(moved, [60, 150, np.nan, 70, 9])


def test_redrawn_gaps_keep_their_order_and_the_distribution_of_their_kind():
    rng = np.random.default_rng(0)
    person, first = np.tile(np.arange(2000), 2), rng.integers(1, 30, 2000)
    time = np.concatenate([first, first + rng.integers(300, 3000, 2000)]).astype(float)
    drawn = Gaps(person, time, kinds=np.repeat([0, 1], 2000)).redrawn(0.6, rng)(person, time).reshape(2, -1)
    gaps, true = drawn[1] - drawn[0], time[2000:] - first
    assert (drawn[0].min(), drawn[0].max()) == (1, 29)
    assert np.quantile(gaps, [0.1, 0.5, 0.9]) == pytest.approx(np.quantile(true, [0.1, 0.5, 0.9]), abs=70)
    # Spearman's correlation of a Gaussian copula.
    assert np.corrcoef(gaps, true)[0, 1] == pytest.approx(6 / np.pi * np.arcsin(0.8 / 2), abs=0.03)


def test_visits_that_crowd_round_a_target_day_do_not_hold_the_redrawn_times():
    rng, person = np.random.default_rng(0), np.tile(np.arange(300), 2)
    time = np.concatenate([rng.integers(13, 16, 300), np.where(np.arange(300) < 150, 90, rng.integers(20, 80, 300))])
    drawn = Gaps(person, 1.0 * time, kinds=np.repeat([0, 1], 300)).redrawn(1, rng)(person, 1.0 * time)
    assert np.mean(drawn[:300] != time[:300]) > 0.5
    assert (drawn[300:450] == 90).all()


def test_a_time_of_day_stays_with_its_date():
    rng, person = np.random.default_rng(0), np.tile(np.arange(300), 2)
    died, late = rng.integers(1, 90, 300), np.arange(300) % 2 == 0
    time = np.concatenate([died, died + rng.uniform(0.1, 0.9, 300) + 30 * late])
    drawn = Gaps(person, time, kinds=np.repeat([0, 1], 300)).redrawn(1, rng)(person, time).reshape(2, -1)
    gaps = (drawn[1] - drawn[0])[~late]
    assert 0 < gaps.min() < gaps.max() < 1
    assert np.mean(np.isclose(gaps, (time[300:] - died)[~late])) < 0.05


def test_a_redrawn_time_between_scheduled_visits_seldom_stays_true():
    rng, schedule = np.random.default_rng(3), np.array([60, 180, 360, 540])
    ends = rng.integers(1, 900, 400)
    seen = (schedule < ends[:, None]) & (rng.random((400, 4)) < 0.8)
    person = np.append(np.nonzero(seen)[0], np.arange(400))
    time = np.append(schedule[np.nonzero(seen)[1]], ends).astype(float)
    released = Gaps(person, time, kinds=1 * (np.arange(len(time)) >= seen.sum())).redrawn(1, rng)(person, time)
    assert (released[:-400] == time[:-400]).all()
    assert np.mean(released[-400:] == ends) < 0.04
