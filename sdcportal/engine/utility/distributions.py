"""How alike the observed and released distributions are: one- and two-way tables, and the propensity score's pMSE."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from sdcportal.engine.core import FloatArray, IntArray, Progress, complementary_suppression
from sdcportal.engine.evidence.utility import Distribution, Propensity, TwoWayTables
from sdcportal.engine.families.family import FitInput
from sdcportal.engine.families.logistic import fast_logistic
from sdcportal.engine.fitting.terms import whitening
from sdcportal.engine.records.groupings import NO_GROUP, grouping
from sdcportal.engine.records.records import Comparison, Records

NO_VALUE = "no value"
MAX_HEAT_MAP_ROWS = 15
MAX_HEAT_MAP_COLUMNS = 25
_MAX_FILES = 5
MAX_PROPENSITY_TERMS = 80
MIN_RECORDS_PER_PROPENSITY_TERM = 5


def table_ratio(observed: FloatArray | IntArray, released: FloatArray | IntArray) -> float | None:
    """The tables' pMSE over its expectation under a correct model: Voas and Williamson's (2001) statistic per df."""
    used = observed + released > 0
    first, second = observed[used], released[used]
    return float(np.sum((first - second) ** 2 / ((first + second) / 2)) / (used.sum() - 1)) if used.sum() > 1 else None


def distribution(comparison: Comparison, name: str) -> Distribution:
    """Shares are averaged over the tables."""
    first = comparison.observed[0]
    groups = grouping(first, name, bands=10, equal_widths=True)
    labels = (*groups.labels, NO_VALUE)

    def counts(table: Records) -> tuple[IntArray, IntArray]:
        """Of rows and of people."""
        codes = groups.of(table[name]) % len(labels)  # NO_GROUP, which is -1, comes last.
        return np.bincount(codes, minlength=len(labels)), table.people.bincount(codes, len(labels))

    sides = [np.mean(list(map(counts, side)), axis=0) for side in (comparison.observed, comparison.files)]
    observed, released = (rows for rows, _ in sides)
    used = np.flatnonzero(observed + released)
    hidden_before, hidden_after = (np.array(complementary_suppression(people.tolist())) for _, people in sides)
    return Distribution(
        variable=name,
        labels=tuple(labels[at] for at in used),
        observed=tuple(None if hidden_before[at] else round(observed[at] / len(first), 5) for at in used),
        released=tuple(None if hidden_after[at] else round(released[at] / len(first), 5) for at in used),
        distance=round(np.abs(observed - released).sum() / 2 / len(first), 3),
    )


def two_way_tables(comparison: Comparison, rows: Sequence[str], progress: Progress) -> TwoWayTables | None:
    """Each of `rows` crossed with every other answer."""
    first, pairs = comparison.observed[0], comparison.pairs()[:_MAX_FILES]
    names = sorted(first.codebook.answers)
    rows = sorted([name for name in rows if name in names][:MAX_HEAT_MAP_ROWS])
    if not rows or len(names) < 2:
        return None

    def coded(name: str) -> tuple[list[IntArray], int]:
        groups = grouping(first, name)
        return [groups.of(table[name]) + 1 for pair in pairs for table in pair], len(groups.labels) + 1

    coded_rows = [coded(name) for name in rows]
    ratios = np.full((len(rows), len(names)), np.nan)
    for column, name in enumerate(names):
        progress(column / len(names))
        across, width = coded(name)
        for row, (down, height) in enumerate(coded_rows):
            tables = [np.bincount(a * width + b, minlength=height * width) for a, b in zip(down, across, strict=True)]
            found = [ratio for ratio in map(table_ratio, tables[::2], tables[1::2]) if ratio is not None]
            ratios[row, column] = np.mean(found) if found and name != rows[row] else np.nan
    worst = np.argsort(-np.nan_to_num(ratios, nan=-1).max(axis=0), kind="stable")[:MAX_HEAT_MAP_COLUMNS]
    return TwoWayTables(
        rows=tuple(rows),
        columns=tuple(names[column] for column in worst),
        ratios=tuple(tuple(None if np.isnan(ratio) else round(ratio, 2) for ratio in row) for row in ratios[:, worst]),
        tables=len(rows) * (len(names) - 1) - len(rows) * (len(rows) - 1) // 2,
    )


def propensity(
    pairs: Sequence[tuple[Records, Records]], synthesized: Sequence[str], kept: Sequence[str]
) -> Propensity | None:
    """pMSE: how well a main-effects logit tells released records from observed ones (Snoke et al. 2018).

    It is averaged over the files. Variables enter in order, up to a limit on the number of terms. The ratio is to the
    pMSE that a correct synthesis model would give, to which only synthesised terms contribute.
    """
    figures = []
    for observed, file in pairs:
        max_terms = min(MAX_PROPENSITY_TERMS, len(file) // MIN_RECORDS_PER_PROPENSITY_TERM)
        columns: list[FloatArray] = [np.ones(2 * len(file))]
        replaced, variables = [False], 0
        for name in (*synthesized, *kept):
            added = _propensity_columns(observed, file, name)
            if variables and len(columns) + len(added) > max_terms:
                break
            columns += added
            replaced += [name in synthesized] * len(added)
            variables += 1
        x = np.array(columns).T
        distinct, basis = whitening(x)
        df = np.count_nonzero(distinct & replaced)
        if df == 0:
            return None
        pmse = np.mean((_propensity_scores(x @ basis) - 0.5) ** 2)
        figures.append((pmse, pmse / (df * 0.5**3 / len(x))))
    pmse, ratio = np.mean(figures, axis=0)
    return Propensity(pmse=pmse, ratio=ratio, variables=variables)


def _propensity_scores(x: FloatArray) -> FloatArray:
    """By an unpenalised logit. `x` has an intercept, and its second half is the released records."""
    fit = fast_logistic(FitInput(x, np.repeat([0.0, 1.0], len(x) // 2), np.ones(len(x))))
    scores: FloatArray = expit(x @ fit.coefficients)
    return scores


def _propensity_columns(observed: Records, file: Records, name: str) -> list[FloatArray]:
    values = np.concatenate([observed[name], file[name]])
    if observed.variable(name).categorical:
        codes = grouping(observed, name).of(values)
        return [(codes == code) * 1.0 for code in np.flatnonzero(np.bincount(codes - NO_GROUP))[1:] + NO_GROUP]
    blank = np.isnan(values)
    return [np.nan_to_num(values), *([blank * 1.0] if blank.any() else [])]
