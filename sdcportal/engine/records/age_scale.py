"""Rows that are ordered by an exact age. Two such ages give the days between them, so those must be blurred."""

import numpy as np
import pandas as pd

from sdcportal.engine.plan.dates import YEARS_FOLLOWED
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.times import is_exact_age
from sdcportal.engine.records.links import RowOrder
from sdcportal.engine.tables.source import unused_name
from sdcportal.engine.tables.table import Column

# With fewer, an age's last digits would outlast the blur, and tell the true days.
_DECIMALS = 12


def add_years_followed(columns: dict[str, Column], entries: dict[str, VariablePlan], time: str, order: RowOrder) -> str:
    """Adds the time since the person's first row, which the age then follows. Returns the name of the rows' time."""
    column, entry = columns[time], entries.get(time, VariablePlan())
    left_alone = entry.role == "direct" or entry.release is False or entry.duration
    if left_alone or column.type != "number" or not is_exact_age(Cells(time, column)):
        return time
    ages, years = pd.Series(column.values[order.rows]), np.full(len(column.values), np.nan)
    years[order.rows] = (ages - ages.groupby(order.person).transform("min")).round(_DECIMALS)
    name = unused_name(YEARS_FOLLOWED, columns)
    columns[name] = Column("number", years)
    entries[name] = VariablePlan(role="clinical", duration="years", label="Years since the person's first row")
    return name
