"""Imputing the cells of a child table from the person, and from their earlier and later visits.

For each incomplete column, the person's own level at each visit is drawn from its posterior, given all of their
answers, and is then a predictor in the ordinary chain. That is the Gibbs step of two-level imputation (Schafer and
Yucel 2002), with a level that may drift in time in place of a fixed random intercept. No row is ever added.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, Progress, group_rows, renumbered
from sdcportal.engine.fitting.predictors import PredictorMatrix
from sdcportal.engine.fitting.ridge import fit_ridge
from sdcportal.engine.impute.chain import ChainTrace, impute_chain
from sdcportal.engine.impute.predictors import dependents
from sdcportal.engine.impute.setup import MAX_GROUPS, ImputationSetup, VariableModel, groups_of, set_up_imputation
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import imputation_of, row_analyses
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.joins import joined
from sdcportal.engine.records.records import Records

MAX_LEVELS_FOLLOWED = 3
MAX_PERSON_MEANS = 10
MAX_FITTED_ROWS = 5000
MAX_FITTED_VISITS = 30
MIN_PAIRS = 10


def set_up_visits(people: Records, table: str, plan: Plan) -> ImputationSetup | None:
    """The models of a child table's own columns, or None if it has no blank to fill."""
    assert plan.impute is not None
    child, rows = people.children[table], _with_person(people, table)
    steady = {*child.layout.follows, child.layout.time, child.layout.kind}
    own = {qualified(table, name): name for name in child.records.columns if name not in steady}
    if not any(child.records.missing(name).any() for name in own.values()):
        return None
    recipe = imputation_of(plan.impute, own, {name: name for name in rows.columns} | own)
    kind = child.layout.kind
    if kind and not recipe.within and len(rows.variable(kind).levels) <= MAX_GROUPS:
        recipe = recipe.model_copy(update={"within": (kind,)})
    declared = (each for each in row_analyses(plan, MAIN in people.children) if each.table == table)
    analyses = tuple(each for each in declared if rows.columns.keys() >= set(each.mentions()))
    context = rows.columns.keys() - own.values()
    return set_up_imputation(rows, plan.model_copy(update={"impute": recipe, "analyses": analyses}), context)


def impute_visits(
    people: Records, table: str, setup: ImputationSetup, rng: np.random.Generator, progress: Progress
) -> tuple[ChildTable, ChainTrace]:
    """`people` have their own variables imputed already."""
    child, rows = people.children[table], _with_person(people, table)
    kinds = [np.nan_to_num(rows[child.layout.kind], nan=-1).astype(int)] if child.layout.kind else []
    series = renumbered(child.person, *kinds)
    added: dict[str, FloatArray] = {}
    groups = []
    for group, fitted in zip(groups_of(rows, setup.within), setup.groups, strict=True):
        at = np.arange(len(rows)) if group.pooled else group.rows
        some, visits, models = rows.take(at), _Visits(series[at], child.times[at]), []
        for model in fitted.models:
            features = dict(_features(some, model, visits, child, rng))
            for name, values in features.items():
                column = added.setdefault(name, np.zeros(len(rows)))
                column[group.rows] = values[group.rows] if group.pooled else values
            predictors = (*model.predictors, *((name,) for name in features))
            models.append(model.model_copy(update={"predictors": predictors, "by_ranks": bool(features)}))
        groups.append(fitted.model_copy(update={"models": tuple(models)}))
    codebook = rows.codebook.with_variables(*(Variable(name=name, type="number") for name in added))
    rows = replace(rows, codebook=codebook).with_columns(added)
    completed, trace = impute_chain(rows, setup.model_copy(update={"groups": tuple(groups)}), rng, progress)
    return child.with_columns({name: completed[name] for name in child.records.columns}), trace


def _with_person(people: Records, table: str) -> Records:
    """With all that the person has, apart from what repeats this table's own columns."""
    layout = people.children[table].layout
    further = tuple(f"{name}." for name in people.children if name != MAIN)
    summaries = (name for name in people.codebook.answers if people.variable(name).of_rows == "summary")
    own = {
        name for name in summaries if (not name.startswith(further) if table == MAIN else name.startswith(f"{table}."))
    }
    return joined(people, table, set(people.codebook.answers) - {*layout.firsts.values()} - own)


def _features(
    rows: Records, model: VariableModel, visits: "_Visits", child: ChildTable, rng: np.random.Generator
) -> Iterator[tuple[str, FloatArray]]:
    """The person's means of the other columns, and their own drawn level of this one."""
    given = ~np.isnan(rows[model.name])
    if visits.pairs(given) < MIN_PAIRS:
        return
    changing = set(child.layout.firsts) - {child.layout.time, *dependents(rows.codebook)[model.name]}
    others = [term[0] for term in model.predictors if len(term) == 1 and term[0] in changing]
    means = {f"{name} (person's mean)": visits.means(next(_scores(rows, name))) for name in others[:MAX_PERSON_MEANS]}
    yield from means.items()
    x = PredictorMatrix(rows, model.predictors).take(model.predictors, np.arange(len(rows)))
    x = np.vstack([x, *means.values()], dtype=np.float32)
    for number, scores in enumerate(_scores(rows, model.name), start=1):
        residuals = scores - fit_ridge(x[:, given], scores[given], np.ones(given.sum())) @ x
        yield (
            f"{model.name} (person's level {number})",
            visits.drawn_levels(residuals / (np.nanstd(residuals) or 1), rng),
        )


def _scores(rows: Records, name: str) -> Iterator[FloatArray]:
    """Normal scores or, for unordered answers, an indicator of each of the commonest. NaN stays."""
    values, given = rows[name], ~np.isnan(rows[name])
    counts = np.bincount(values[given].astype(int)) if rows.variable(name).type == "category" else np.zeros(0)
    if np.count_nonzero(counts) > 2:
        for level in np.argsort(-counts, kind="stable")[: min(MAX_LEVELS_FOLLOWED, np.count_nonzero(counts) - 1)]:
            yield np.where(given, (values == level) - counts[level] / given.sum(), np.nan)
    else:
        yield ndtri(pd.Series(values).rank().to_numpy() / (given.sum() + 1))


@dataclass(frozen=True)
class _Visits:
    """Series of measurements. Each is a level that drifts back to zero (Ornstein-Uhlenbeck), seen through noise."""

    series: IntArray
    times: FloatArray

    def pairs(self, given: BoolArray) -> int:
        return int(given.sum()) - len(np.unique(self.series[given]))

    def means(self, scores: FloatArray) -> FloatArray:
        """Pulled towards zero where there are few."""
        counts = np.bincount(self.series, ~np.isnan(scores))
        return (np.bincount(self.series, np.nan_to_num(scores)) / (counts + 0.5))[self.series]

    def drawn_levels(self, scores: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Forward filtering and backward sampling (Carter and Kohn 1994), for all series at once."""
        # Slow to load, and no flat file needs it.
        from scipy.optimize import minimize

        order = np.argsort(self.series, kind="stable")
        series, scores = self.series[order], scores[order]
        ranks = np.arange(len(series)) - np.searchsorted(series, series)
        gaps = np.where(ranks > 0, np.diff(self.times[order], prepend=0), np.inf)
        steps = gaps[np.isfinite(gaps) & (gaps > 0)]
        gaps /= np.median(steps) if len(steps) else 1
        repeated = np.flatnonzero(np.bincount(series) > 1)
        chosen = rng.permutation(repeated)[: max(1, MAX_FITTED_ROWS * len(repeated) // len(series))]
        some = np.isin(series, chosen) & (ranks < MAX_FITTED_VISITS)
        fitted = scores[some], gaps[some], group_rows(ranks[some])
        best = minimize(lambda at: _filtered(at, *fitted)[0], [0.5, -2], method="L-BFGS-B", bounds=[(-5, 4), (-8, 2)]).x
        waves = group_rows(ranks)
        _, means, variances, kept = _filtered(best, scores, gaps, waves)
        levels = means + np.sqrt(variances) * rng.standard_normal(len(means))
        for later in waves[:0:-1]:
            rows, carried = later - 1, kept[later]
            gain = variances[rows] * carried / (carried**2 * variances[rows] + expit(best[0]) * (1 - carried**2))
            spread = np.sqrt(np.maximum(variances[rows] * (1 - gain * carried), 0))
            levels[rows] = means[rows] + gain * (levels[later] - carried * means[rows])
            levels[rows] += spread * rng.standard_normal(len(rows))
        return levels[np.argsort(order)]


def _filtered(
    parameters: FloatArray, scores: FloatArray, gaps: FloatArray, waves: list[IntArray]
) -> tuple[float, FloatArray, FloatArray, FloatArray]:
    """The Kalman filter: the deviance, each level's mean and variance, and the share carried over from the row before.

    The parameters are the logit of the level's share of the variance, and the log of its rate of drift.
    """
    share, kept = expit(parameters[0]), np.exp(-np.exp(parameters[1]) * gaps)
    means, variances, deviance = np.zeros(len(scores)), np.zeros(len(scores)), 0.0
    for rows in waves:
        mean = kept[rows] * means[rows - 1]
        variance = kept[rows] ** 2 * variances[rows - 1] + share * (1 - kept[rows] ** 2)
        given, total = ~np.isnan(scores[rows]), variance + 1 - share
        error = np.where(given, scores[rows] - mean, 0)
        gain = given * variance / total
        means[rows], variances[rows] = mean + gain * error, variance * (1 - gain)
        deviance += float(np.sum(given * np.log(total) + error**2 / total))
    return deviance, means, variances, kept
