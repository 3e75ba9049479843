import numpy as np
import pytest

from sdcportal.engine.fitting.binning import CUT_WORDS, best_cut, bin_columns
from sdcportal.engine.fitting.boosting import FOLDS, boost
from sdcportal.engine.fitting.newton_tree import LEVEL_COST, MIN_CURVATURE, RIDGE


def chances(x, y):
    binned, rows = bin_columns(list(x.T), [False] * x.shape[1], 64), np.arange(len(y))
    folds = (rows % FOLDS).astype(np.uint8)
    return boost(binned, y, folds).probabilities(binned.codes, rows, folds)


def test_an_interaction_is_learned_among_many_useless_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 60))
    true = 1 / (1 + np.exp(-x[:, 50] - 2 * x[:, 55] * (x[:, 50] > 0)))
    assert np.abs(chances(x, rng.random(5000) < true) - true).mean() < 0.09


def test_no_record_is_predicted_by_trees_that_saw_it():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 100))
    true = 1 / (1 + np.exp(-2 * x[:, 0]))
    y = rng.random(2000) < true
    assert abs(np.corrcoef(chances(x, y) - true, y - true)[0, 1]) < 0.08


@pytest.mark.parametrize("nominal", [False, True])
@pytest.mark.parametrize("blanks", [0, 0.2])
def test_the_first_tree_cuts_its_nodes_as_an_exhaustive_search_does(nominal, blanks):
    rng, rows = np.random.default_rng(2), 1000
    folds, scratch = (np.arange(rows) % FOLDS).astype(np.uint8), (np.zeros(256, np.int64), np.zeros((3, 256)))
    training = np.flatnonzero(folds[: rows // 2] != 0)
    for levels in (3, 10, 100):
        x = np.where(rng.random((3, rows)) < blanks, np.nan, rng.integers(levels, size=(3, rows)))
        binned = bin_columns(list(x), [nominal] * 3)
        effects = np.append(2.0, np.linspace(-2, 2, levels))
        y = rng.logistic(size=rows) < 2 * effects[binned.codes[:, 1]] + effects[binned.codes[:, 2]]
        trees, share = boost(binned, y, folds), y[folds != 0].mean()

        def right(cut, codes):
            return np.unpackbits(cut.view(np.uint8), bitorder="little")[codes] == 1

        def term(some):
            return (y[some] - share).sum() ** 2 / (len(some) * share * (1 - share) + RIDGE)  # noqa: B023

        members = {1: training}
        for node in range(1, 2**trees.depth):
            own, column = members[node], trees.columns[0, 0, node]
            best = 0.0
            for codes in binned.codes[own].T:
                sums = [np.bincount(codes, each) for each in (np.full(len(own), share * (1 - share)), y[own] - share)]
                cut = np.zeros(CUT_WORDS, np.int64)
                best = best_cut(np.column_stack(sums), nominal, MIN_CURVATURE, RIDGE, LEVEL_COST, best, cut, *scratch)
            side = right(trees.cuts[0, 0, node], binned.codes[own, column])
            members |= {2 * node: own[~side], 2 * node + 1: own[side]}
            cost = LEVEL_COST * (len(np.unique(binned.codes[own, column])) - 2) * nominal * side.any()
            assert term(own[side]) + term(own[~side]) - term(own) - cost == pytest.approx(best, abs=0.01)


def test_values_fall_in_the_bins_that_numpy_finds():
    for distinct in (1, 2, 3, 40, 500):
        binning = bin_columns([np.arange(float(distinct))], [False], 64).binnings[0]
        values = np.arange(-1, distinct + 1, 0.25)
        assert (binning(values) == binning.bins[np.searchsorted(binning.edges, values)]).all()
        assert binning(np.array([np.nan])) == 0
