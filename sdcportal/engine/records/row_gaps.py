"""Columns that hold the gap between a row's time and another, such as the days since the last visit or until death."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.dates import Timing
from sdcportal.engine.recognize.durations import rounding_error
from sdcportal.engine.recognize.time_formulas import TimeDifference, find_difference
from sdcportal.engine.records.blur import TimeMap
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.consistency import rounded
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.time_orders import own_times, with_times_set


def row_gaps(child: ChildTable, people: Records | None) -> dict[str, TimeDifference]:
    """`people` lend their own times. A long file has those in its rows."""
    points, found = _points(child, people), {}
    numbers = (each for each in map(child.records.variable, child.records.codebook.answers) if not each.derived)
    for variable in numbers if points else ():
        name, is_date = variable.name, variable.time and variable.time.from_date
        if variable.type in ("integer", "number") and not is_date and name != child.layout.time:
            others = {point: days for point, days in points.items() if point.partition(":")[2] != name}
            if others and (gap := find_difference(child.records[name], others)):
                found[name] = gap
                points = others
    return found


def with_gaps_marked(child: ChildTable, people: Records | None) -> ChildTable:
    """As times, whatever they are called."""
    marked = (
        variable.model_copy(update={"time": Timing(kind="duration", days=gap.days, follow_up=False)})
        for name, gap in row_gaps(child, people).items()
        if not (variable := child.records.variable(name)).time
    )
    return replace(child, records=replace(child.records, codebook=child.records.codebook.with_variables(*marked)))


def with_gaps_following(
    blurred: Records, child: ChildTable, people: Records | None, gaps: dict[str, TimeDifference], time_map: TimeMap
) -> Records:
    """`child` and `people` are not blurred yet. A value that was not the gap stays blurred like any time."""
    points, columns = _points(child, people) if gaps else {}, {}
    for name, gap in gaps.items():
        variable, values = blurred.variable(name), child.records[name]
        if variable.time and not variable.coarsening and points.keys() >= {gap.later, gap.earlier}:
            later, earlier = points[gap.later], points[gap.earlier]
            allowed = max(rounding_error(values[~np.isnan(values)][:2000]) * gap.days, 1)
            is_gap = np.abs(later - earlier + gap.added - values * gap.days) <= allowed
            days = time_map(child.person, later) - time_map(child.person, earlier) + gap.added
            columns[name] = np.where(is_gap, rounded(days / gap.days, variable), blurred[name])
    return with_times_set(blurred, columns)


def _points(child: ChildTable, people: Records | None) -> dict[str, FloatArray]:
    """In days from the index: each time of the row, the same in the rows before and after it, and the person's."""
    points: dict[str, FloatArray] = {}
    for name, days in _exact_times(child.records).items():
        along = pd.Series(days).groupby(child.person)
        points |= {f"row:{name}": days, f"before:{name}": along.shift().to_numpy()}
        points[f"after:{name}"] = along.shift(-1).to_numpy()
    own = _exact_times(people) if people is not None and points else {}
    return points | {f"person:{name}": days[child.person] for name, days in own.items()}


def _exact_times(records: Records) -> dict[str, FloatArray]:
    times = own_times(records).items()
    return {
        name: records[name] * each.days
        for name, each in times
        if each.to_the_day and each.kind in ("date", "duration") and not records.variable(name).of_rows
    }
