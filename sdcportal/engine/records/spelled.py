"""Cells as a steward should see them."""

import numpy as np

from sdcportal.engine.arrays import IntArray
from sdcportal.engine.records.convert import answers_of
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import Column


def spelled(records: Records, name: str, rows: IntArray) -> list[str]:
    variable, values = records.variable(name), records[name][rows]
    column = Column(
        "category" if variable.categorical else "date" if variable.type == "date" else "number", values, variable.levels
    )
    indexes, answers = answers_of(column, values)
    return [
        "" if np.isnan(index) else variable.value_labels.get(answers[int(index)], answers[int(index)])
        for index in indexes
    ]
