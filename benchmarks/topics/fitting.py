"""Each fit that is ours and not scikit-learn's, timed beside scikit-learn's on the same work."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measure import Result, cpu_seconds
from sdcportal.engine.core.arrays import BoolArray, FloatArray
from sdcportal.engine.fitting import boosting as gradient_boosting
from sdcportal.engine.fitting.binning import bin_columns
from sdcportal.engine.fitting.cart import fit_tree
from sdcportal.engine.fitting.logit import fit_logit
from sdcportal.engine.fitting.newton_tree import RIDGE
from sdcportal.engine.fitting.ridge import SLOPE_PRECISION, fit_ridge, posterior_weights

ROWS, COLUMNS, SWEEPS = 5000, 30, 50
MIN_SPEED_UP = 1.5


def _table() -> tuple[FloatArray, FloatArray, BoolArray]:
    """Predictors as (records, columns), a number, and whether that is positive."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, COLUMNS)).round(1).astype(np.float32)
    y = x[:, :5].sum(axis=1) / 2 + x[:, 0] * x[:, 1] + rng.normal(size=ROWS)
    return x, y, y > 0


def _sweeps(x: FloatArray) -> tuple[FloatArray, list[FloatArray]]:
    """The predictors as the ridge fits take them, and each sweep's weights."""
    rng = np.random.default_rng(1)
    return np.vstack([np.ones(ROWS), x.T], dtype=np.float32), [posterior_weights(ROWS, rng) for _ in range(SWEEPS)]


def _race(work: str, ours: Callable[[], object], theirs: Callable[[], object]) -> Result:
    """The best of three, so that compiling and importing do not count."""
    own, peer = (min(cpu_seconds(fit)[0] for _ in range(3)) for fit in (ours, theirs))
    measured = f"{1000 * own:.0f} ms against {1000 * peer:.0f} ms: {peer / own:.1f} times as fast"
    return Result(work, measured, f"at least {MIN_SPEED_UP} times", peer >= MIN_SPEED_UP * own)


def ridge() -> Iterator[Result]:
    x, y, _ = _table()
    columns, sweeps = _sweeps(x)
    yield _race(
        f"{SWEEPS} weighted ridge fits, against Ridge",
        lambda: [fit_ridge(columns, y, weights) for weights in sweeps],
        lambda: [Ridge(SLOPE_PRECISION).fit(x, y, weights) for weights in sweeps],
    )


def logit() -> Iterator[Result]:
    x, _, y = _table()
    columns, sweeps = _sweeps(x)

    def ours() -> None:
        fit = None
        for weights in sweeps:
            fit = fit_logit(columns, y.astype(int), weights, start=fit)

    def theirs() -> None:
        model = LogisticRegression(C=1 / SLOPE_PRECISION, warm_start=True, tol=1e-3)
        for weights in sweeps:
            model.fit(x, y, weights)

    yield _race(f"{SWEEPS} weighted logits with warm starts, against LogisticRegression", ours, theirs)


def cart() -> Iterator[Result]:
    x, _, y = _table()
    binned = bin_columns(list(x.T), [False] * COLUMNS)
    yield _race(
        "A full tree on binned columns, against DecisionTreeClassifier",
        lambda: fit_tree(binned, y * 1.0, classes=True, min_leaf=10),
        lambda: DecisionTreeClassifier(min_samples_leaf=10).fit(binned.codes, y),
    )


def boosting() -> Iterator[Result]:
    x, _, y = _table()
    binned, folds = bin_columns(list(x.T), [False] * COLUMNS), np.arange(ROWS, dtype=np.uint8) % gradient_boosting.FOLDS
    fit = gradient_boosting.boost(binned, y, folds)
    peer = HistGradientBoostingClassifier(
        learning_rate=gradient_boosting.LEARNING_RATE,
        max_iter=len(fit.factors),
        max_depth=fit.depth,
        l2_regularization=RIDGE,
        early_stopping=False,
    )
    yield _race(
        "Cross-fitted boosting with equal rounds and depth, against HistGradientBoostingClassifier",
        lambda: gradient_boosting.boost(binned, y, folds),
        lambda: [peer.fit(binned.codes[folds != fold], y[folds != fold]) for fold in np.unique(folds)],
    )


CASES = (ridge, logit, cart, boosting)
