"""Bounds, band edges and thresholds that are someone's own value, as when a steward copies the largest income."""

import ast
import math
from collections.abc import Callable

import numpy as np

from sdcportal.engine.core import MIN_CELL
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import year_of

# A number is round if its last digit is worth this share of the variable's spread. Readers cannot tell that a round
# threshold is also someone's value, except for the smallest or largest one, which has to be much rounder.
FINE, COARSE = 0.001, 0.1


def rounding_step(number: float, records: Records, name: str) -> float | None:
    """None if the number can be published. If it would show a rare true value, what to round it to."""
    variable = records.variable(name)
    if variable.categorical:
        return None
    values = year_of(records[name]) if variable.type == "date" else records[name]
    if not 0 < records.people.count(values == number) < MIN_CELL:
        return None
    least, low, high, most = np.nanpercentile(values, [0, 10, 90, 100])
    spread = float(high - low or most - least or 1)
    alone = records.people.count(np.abs(values - number) <= COARSE * spread) < MIN_CELL
    wanted = spread * (COARSE if alone and number in (least, most) else FINE)
    power = 10.0 ** math.floor(math.log10(wanted))
    step = next(each * power for each in (1, 5, 10) if each * power >= wanted)
    return None if math.isclose(number, round(number / step) * step) else step


def quotes_a_value(text: str, *tables: Records) -> bool:
    """Whether a condition or formula holds a rare true value of a variable that it names."""
    expression = parse(text)
    constants = (node.value for node in ast.walk(expression.tree) if isinstance(node, ast.Constant))
    numbers = {sign * each for each in constants if isinstance(each, int | float) for sign in (1, -1)}
    return any(
        rounding_step(number, table, name)
        for table in tables
        for name in expression.names
        if name in table.columns
        for number in numbers
    )


def with_round_codes(entry: VariablePlan, records: Records, name: str) -> VariablePlan:
    """Whoever has a band's edge stays in that band, and whoever has an end code is still hidden by it."""

    def rounded(number: float, direction: Callable[[float], int]) -> float:
        step = rounding_step(number, records, name)
        return float(f"{direction(number / step) * step:.12g}") if step else number

    values = year_of(records[name]) if entry.year_only else records[name]
    update: dict[str, object] = {"bands": tuple(dict.fromkeys(sorted(rounded(e, math.floor) for e in entry.bands)))}
    # An end code with nobody beyond it changes nothing, and moving it outwards keeps that so.
    if (top := entry.top_code) is not None:
        update["top_code"] = rounded(top, math.floor if (values > top).any() else math.ceil)
    if (bottom := entry.bottom_code) is not None:
        update["bottom_code"] = rounded(bottom, math.ceil if (values < bottom).any() else math.floor)
    return entry.model_copy(update=update)
