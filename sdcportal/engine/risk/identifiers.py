"""Kept columns that look like record numbers. Whoever holds the same numbers needs no other key."""

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.identifiers import are_record_numbers
from sdcportal.engine.records.records import Records

MIN_RECORDS = 50


def identifier_notes(records: Records, plan: Plan) -> tuple[str, ...]:
    """Only a person can tell a study's public pseudonym from a medical record number, so this does not fail a run."""
    coarsened = {name for name, entry in plan.variables.items() if entry.protected}
    return tuple(
        f'"{name}" has a different value in every record, as a record number does, and would be released. Anyone who '
        "holds those values can find each person, which match risk does not count. If it is one, classify it as direct."
        for name in records.codebook.answers
        if name not in coarsened and _names_each_record(records.variable(name), records[name])
    )


def _names_each_record(variable: Variable, values: FloatArray) -> bool:
    present = values[~np.isnan(values)]
    if variable.type in ("number", "date") or len(present) < MIN_RECORDS:
        return False
    distinct = np.unique(present)
    return len(distinct) == len(present) and (variable.categorical or are_record_numbers(distinct, len(present)))
