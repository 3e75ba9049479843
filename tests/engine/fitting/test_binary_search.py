import numpy as np
import pytest

from sdcportal.engine.fitting.binary_search import count_below


@pytest.mark.parametrize("size", [0, 1, 2, 7, 64, 1001])
def test_the_places_are_numpys_with_ties_blanks_and_infinities(size):
    rng = np.random.default_rng(size)
    ranked = np.sort(rng.normal(size=size).round(1))
    values = np.append(rng.normal(size=597).round(1), [np.nan, np.inf, -np.inf]).reshape(-1, 3).T
    assert count_below(ranked, values).tolist() == ranked.searchsorted(values).tolist()
