"""Trajectories, within-person correlation and a longitudinal model, for the measures that are repeated."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, IntArray, Progress, in_steps
from sdcportal.engine.evidence.longitudinal import LongitudinalEvidence, RepeatedMeasure, Sides, Trajectory
from sdcportal.engine.evidence.utility import AnalysisComparison
from sdcportal.engine.families.mixed import MIXED
from sdcportal.engine.records.groupings import NO_GROUP, OTHER_ANSWERS, Grouping, grouping
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.utility.battery import spread
from sdcportal.engine.utility.series import Series, first_people, series_of

MAX_MEASURES, MAX_REPLACED = 12, 6
MAX_PERIODS, MAX_GROUPS = 8, 3
MIN_PEOPLE = 10
"""Behind a mean or a correlation."""
MAX_MODELLED_ROWS = 20_000
_KEYS_IN_MODEL = 2

_Values = Callable[[Records], FloatArray]


def measure_longitudinal(comparison: Comparison, progress: Progress) -> LongitudinalEvidence | None:
    """None for a flat file. Replaced measures come first, since only their correlations can have changed."""
    tables = (each for table in comparison.original.children for each in series_of(comparison, table))
    found = [(series, name) for series in tables for name in series.varying]
    replaced = spread([each for each in found if each[1] in each[0].rows.synthesized], MAX_REPLACED)
    others = [each for each in found if each[1] not in each[0].rows.synthesized]
    moving = [(series, name) for series, name in others if series.rises_and_falls(name)]
    kept = spread(moving or others, MAX_MEASURES - len(replaced))
    measures = tuple(_measure(*each) for each, _ in in_steps([*replaced, *kept], progress))
    return LongitudinalEvidence(measures=measures, left_out=len(found) - len(measures)) if measures else None


def _measure(series: Series, name: str) -> RepeatedMeasure:
    rows, reference = series.rows, series.rows.observed[0]
    values, answer = _values_of(series, name)
    is_share = bool(answer) or bool(np.isin(np.nan_to_num(values(reference)), (0, 1)).all())
    keys = series.keys_for(name)
    # Kept measures over time alone cannot differ, so they are split by a key that was replaced.
    by = next(iter(sorted(keys, key=lambda key: key not in rows.synthesized)), None)
    groups = grouping(reference, by, bands=2, levels=MAX_GROUPS, min_people=MIN_PEOPLE) if by else None
    periods = grouping(reference, series.time, MAX_PERIODS, MAX_PERIODS, MIN_PEOPLE) if series.time else None
    return RepeatedMeasure(
        name=series.title(f"{name} = {answer}" if answer else name),
        is_share=is_share,
        replaced=name in rows.synthesized,
        time=series.time or "Row of the person",
        periods=periods.labels if periods else (*map(str, range(1, MAX_PERIODS)), f"{MAX_PERIODS} and later"),
        trajectories=tuple(_trajectories(rows, values, is_share, groups, periods)),
        intraclass_correlation=_correlations(intraclass_correlation, rows, values),
        serial_correlation=_correlations(serial_correlation, rows, values),
        model=_model(first_people(series, MAX_MODELLED_ROWS), name, keys[:_KEYS_IN_MODEL], is_share),
    )


def _values_of(series: Series, name: str) -> tuple[_Values, str]:
    """A number as it is, or whether a row has one answer, with that answer."""
    if series.battery.tables.is_numeric(name):
        return lambda table: table[name], ""
    groups = series.battery.tables.groups(name)
    codes = groups.of(series.rows.observed[0][name])
    named = [at for at, label in enumerate(groups.labels) if label != OTHER_ANSWERS] or [0]
    event = named[1] if len(named) == 2 else max(named, key=lambda at: np.count_nonzero(codes == at))
    return lambda table: (groups.of(table[name]) == event) + 0 * table[name], groups.labels[event]


def _trajectories(
    rows: Comparison, values: _Values, is_share: bool, groups: Grouping | None, periods: Grouping | None
) -> Iterator[Trajectory]:
    person = np.asarray(rows.original.people.ids)
    ranks = np.minimum(np.arange(len(person)) - np.searchsorted(person, person), MAX_PERIODS - 1)
    shape = (len(groups.labels) if groups else 1, len(periods.labels) if periods else MAX_PERIODS)
    size = shape[0] * shape[1]

    def summed(table: Records) -> tuple[FloatArray, FloatArray, BoolArray, BoolArray]:
        """Each cell's mean and its variance, whether it has anyone, and whether it has too few."""
        y, group = values(table), groups.of(table[groups.name]) if groups else np.zeros(len(table), dtype=int)
        period = periods.of(table[periods.name]) if periods else ranks
        used = ~np.isnan(y) & (group != NO_GROUP) & (period != NO_GROUP)
        cells, y, people = (group * shape[1] + period)[used], y[used], table.people[used]
        counts = people.bincount(cells, size)
        small = counts < MIN_PEOPLE
        for answer in (0, 1) if is_share else ():
            holders = people[y == answer].bincount(cells[y == answer], size)
            small |= (holders > 0) & (holders < MIN_CELL)
        sizes = np.maximum(np.bincount(cells, minlength=size), 1)
        means, (first, own) = np.bincount(cells, y, size) / sizes, people.distinct(cells)
        influence = np.bincount(np.asarray(own), (y - means[cells]) / sizes[cells])
        return means, np.bincount(cells[first], influence**2, size).astype(float), counts > 0, small

    means, variances, filled, small = (
        np.reshape(each, (-1, *shape)) for each in zip(*map(summed, (*rows.observed, *rows.files)), strict=True)
    )
    # The files give each period's total, from which one hidden group could be worked out by subtraction.
    hidden = np.asarray(small.any(axis=0) | (small & filled).any(axis=(0, 1)))
    observed, released = (each.mean(axis=0) for each in np.split(means, [len(rows.observed)]))
    for at in np.flatnonzero(~hidden.all(axis=1)).tolist():
        cells = zip(observed[at], released[at], 1.96 * np.sqrt(variances[0, at]), hidden[at], strict=True)
        yield Trajectory(
            group=groups.describe(at) if groups else "Everyone",
            means=tuple(None if hide else _sides(*figures) for *figures, hide in cells),
        )


def _sides(observed: float, released: float, margin: float = 0) -> Sides:
    return Sides(observed=float(f"{observed:.4g}"), released=float(f"{released:.4g}"), margin=float(f"{margin:.2g}"))


def _correlations(of: Callable[[FloatArray, IntArray], float], rows: Comparison, values: _Values) -> Sides | None:
    person = np.asarray(rows.original.people.ids)

    def mean(tables: Sequence[Records]) -> float:
        figures = []
        for y in map(values, tables):
            given = ~np.isnan(y)
            if np.count_nonzero(np.bincount(person[given]) > 1) < MIN_PEOPLE or not np.ptp(y[given]):
                return np.nan
            figures.append(of(y[given], person[given]))
        return float(np.mean(figures))

    observed, released = mean(rows.observed), mean(rows.files)
    return None if np.isnan(observed + released) else _sides(observed, released)


def intraclass_correlation(values: FloatArray, person: IntArray) -> float:
    """The share of the variance that lies between people, by one-way analysis of variance (Donner 1986)."""
    _, person, sizes = np.unique(person, return_inverse=True, return_counts=True)
    means = np.bincount(person, values) / sizes
    within = np.sum((values - means[person]) ** 2) / (len(values) - len(sizes))
    between = sizes @ (means - values.mean()) ** 2 / (len(sizes) - 1)
    size = (len(values) - sizes @ sizes / len(values)) / (len(sizes) - 1)
    return float((between - within) / (between + (size - 1) * within))


def serial_correlation(values: FloatArray, person: IntArray) -> float:
    later = np.flatnonzero(person[1:] == person[:-1]) + 1
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(values[later - 1], values[later])[0, 1])


def _model(series: Series, name: str, keys: list[str], is_share: bool) -> AnalysisComparison | None:
    """A number gets a random intercept for each person. Otherwise, or under a survey design, errors are clustered."""
    query = series.regression(name, keys, with_slopes=True)
    is_number = series.battery.tables.is_numeric(name) and not is_share and query.predictors
    for each in [query.model_copy(update={"model": MIXED.name})] * bool(is_number) + [query]:
        if (result := series.compare(each)).overlap is not None:
            return result
    return None
