"""Exact ages at two visits give the days between them. Where nothing else does, a column is added to be blurred."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sdcportal.engine.plan.dates import YEARS_FOLLOWED
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.durations import exact_age_units, find_durations
from sdcportal.engine.records.links import RowOrder
from sdcportal.engine.tables.source import unused_name
from sdcportal.engine.tables.table import Column, Table, row_count

MIN_CORRELATION = 0.99
# With fewer, an age's last digits would outlast the blur, and tell the true days.
_DECIMALS = 12


def years_followed(
    table: Table, entries: Mapping[str, VariablePlan], order: RowOrder, with_dates: bool
) -> tuple[str, Column, VariablePlan] | None:
    """The time since the person's first row, which the age then follows."""
    own = {name: entries.get(name, VariablePlan()) for name in table}
    released = {name: table[name] for name, each in own.items() if each.role != "direct" and each.release is not False}
    numbers = (name for name, each in released.items() if each.type in ("integer", "number") and not own[name].duration)
    exact = {name: units for name in numbers if (units := exact_age_units(Cells(name, table[name])))}

    def since_first(name: str) -> pd.Series:
        values = pd.Series(table[name].values[order.rows])
        return values - values.groupby(order.person).transform("min")

    ages = (since_first(name) / units for name, units in exact.items())
    if (elapsed := next((each for each in ages if each.max() > 0), None)) is None:
        return None
    stated = {name: each.duration for name, each in own.items() if each.duration and each.duration != "no"}
    times = [name for name, each in find_durations(released, (), stated).items() if each.to_the_day]
    times += [name for name, column in released.items() if column.type == "date" and with_dates]
    changing = (each for each in map(since_first, times) if each.max() > 0)
    if any(elapsed.corr(each) >= MIN_CORRELATION for each in changing):
        return None
    years = np.full(row_count(table), np.nan)
    years[order.rows] = elapsed.round(_DECIMALS)
    entry = VariablePlan(role="clinical", duration="years", label="Years since the person's first row")
    return unused_name(YEARS_FOLLOWED, table), Column("number", years), entry
