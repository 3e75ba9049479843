"""Kept columns that look like record numbers. Whoever holds the same numbers needs no other key."""

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.records import Records

MIN_RECORDS = 50
# Measurements with this many values one step apart would have about half as many ties.
_CLOSE_NEIGHBOURS = 20
_LONG_NUMBER = 1e6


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
    if variable.type in ("number", "date"):
        return False
    values = np.sort(values[~np.isnan(values)])
    gaps = np.diff(values).astype(np.int64)
    if len(values) < MIN_RECORDS or not gaps.all():
        return False
    one_length = values[0] >= _LONG_NUMBER and len(str(int(values[0]))) == len(str(int(values[-1])))
    return bool(variable.categorical or one_length or np.sum(gaps == np.gcd.reduce(gaps)) >= _CLOSE_NEIGHBOURS)
