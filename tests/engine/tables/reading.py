"""Reading a file in a test, and seeing its cells as plain Python values."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from sdcportal.engine.tables.read import read_data_file
from sdcportal.engine.tables.summarize import profile_of
from tests.records import plan_of

CASES = Path(__file__).parents[2] / "cases"


def read(content, plan="", name="data.csv", catalog=None):
    return read_data_file(content.encode() if isinstance(content, str) else content, name, plan_of(plan), catalog)


def read_case(name, plan=""):
    return read((CASES / name).read_bytes(), plan, name)


def profiles(data):
    return {variable.name: variable for variable in profile_of(data).variables}


def cells(column):
    """Numbers, answers and ISO dates, with None for no value."""

    def cell(value):
        if column.type == "date":
            moment = datetime(1970, 1, 1) + timedelta(milliseconds=round(value * 86_400_000))
            return moment.isoformat().removesuffix("T00:00:00")
        return column.levels[int(value)] if column.type in ("category", "text") else value

    return [None if np.isnan(value) else cell(value) for value in column.values.tolist()]


def codes(column):
    """Each row's missing code, or None."""
    if column.missing_code_at is None:
        return [None] * len(column.values)
    return [(*column.missing_codes, None)[index] for index in column.missing_code_at]


def contents(data):
    return {name: cells(column) for name, column in data.table.items()}
