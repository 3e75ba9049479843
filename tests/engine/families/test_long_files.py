import numpy as np
import pytest

from sdcportal.engine.families.family import MIN_ROWS_FOR_SAMPLED_START, FitInput
from sdcportal.engine.families.logistic import LOGISTIC
from sdcportal.engine.families.multinomial import MULTINOMIAL


def two_groups(outcomes, group):
    x = np.column_stack([np.ones(len(group)), (group - group.mean()) / group.std()])
    return FitInput(x, outcomes.astype(float), np.ones(len(group)), {"outcome": "y"}, levels=("a", "b"))


@pytest.mark.parametrize("family", [LOGISTIC, MULTINOMIAL], ids=lambda family: family.name)
@pytest.mark.parametrize("members", [slice(0, None, 2), slice(1, 11), slice(0, 10)], ids=["half", "unsampled", "few"])
def test_a_long_file_gives_the_odds_ratio_of_its_table_whatever_its_sample_holds(family, members):
    group = np.zeros(MIN_ROWS_FOR_SAMPLED_START, dtype=bool)
    group[members] = True
    events = np.random.default_rng(1).random(len(group)) < np.where(group, 0.6, 0.2)
    fit = family.fast_fit(two_groups(events, group))
    odds = [events[rows].sum() / (~events[rows]).sum() for rows in (group, ~group)]
    assert fit.coefficients[1] / group.std() == pytest.approx(np.log(odds[0] / odds[1]), abs=1e-6)
    assert not fit.unstable


@pytest.mark.parametrize("family", [LOGISTIC, MULTINOMIAL], ids=lambda family: family.name)
def test_separation_is_still_found_in_a_long_file(family):
    group = np.arange(MIN_ROWS_FOR_SAMPLED_START) < 500
    assert family.fast_fit(two_groups(group | (np.arange(len(group)) % 3 == 0), group)).unstable
