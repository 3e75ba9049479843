"""Indicator columns for a released column: which cells are bounds (such as <5), and which boxes were ticked.

They are computed from the released values alone, so they agree with every imputed or synthesised value, and tell an
intruder nothing new.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.plan.variables import Bound
from sdcportal.engine.records.conversion import in_natural_order
from sdcportal.engine.records.recoding import MERGED_LEVEL
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.source import unused_name
from sdcportal.engine.tables.table import codes_in, recoded

EXACT = "exact"


def with_companions(files: Sequence[Records]) -> list[Records]:
    """The files, which share a codebook, with each companion after the column that it describes."""
    codebook = files[0].codebook
    if not any(variable.bounds or variable.separator for variable in codebook.variables.values()):
        return list(files)
    variables: dict[str, Variable] = {}
    columns: list[dict[str, FloatArray]] = [{} for _ in files]
    skips = [dict(file.coded_skips) for file in files]
    for name, variable in codebook.variables.items():
        values = [file[name] for file in files]
        variable = variable.model_copy(update={"bounds": _bounds_held(variable, values)})
        for each, by_file in [(variable, values), *_companions(variable, values)]:
            own = name if each is variable else unused_name(each.name, {*codebook.variables, *variables})
            variables[own] = each.model_copy(update={"name": own})
            for index, file in enumerate(files):
                columns[index][own] = by_file[index]
                if name in file.coded_skips:
                    skips[index][own] = file.coded_skips[name]
    extended = Codebook(variables=variables, rules=codebook.rules, design=codebook.design)
    return [
        replace(file, codebook=extended, columns=columns[index], coded_skips=skips[index])
        for index, file in enumerate(files)
    ]


def _bounds_held(variable: Variable, values: list[FloatArray]) -> tuple[Bound, ...]:
    """A bound is not published if no file holds it, or if the variable was banded."""
    if variable.categorical or not variable.bounds:
        return ()
    held = np.unique(np.concatenate([_bound_at(variable.bounds, each) for each in values]))
    return tuple(bound for index, bound in enumerate(variable.bounds, start=1) if index in held)


def _bound_at(bounds: tuple[Bound, ...], values: FloatArray) -> FloatArray:
    """0 for an exact value, or else its bound's number from 1."""
    marks = values * 0
    # The narrowest bound goes last, so that 2 is below 3 and not just below 5.
    by_width = sorted(enumerate(bounds, start=1), key=lambda pair: pair[1].limit * (-1 if pair[1].is_upper else 1))
    for number, bound in by_width:
        if not bound.has_exact_values:
            marks[bound.allows(values)] = number
    for number, bound in by_width:
        marks[values == bound.value] = number
    return marks


def _companions(variable: Variable, values: list[FloatArray]) -> Iterator[tuple[Variable, list[FloatArray]]]:
    """Each with its values in each file."""
    if variable.bounds:
        levels = (EXACT, *(bound.wording for bound in variable.bounds))
        marker = _companion(variable, "bound", "exact value or bound", levels, {})
        yield marker, [_bound_at(variable.bounds, each) for each in values]
    if not variable.separator:
        return
    merged = MERGED_LEVEL if variable.coarsening else None
    ticked = {level: codes_in(level, variable.separator) for level in variable.levels if level != merged}
    for code in in_natural_order(tuple({code for codes in ticked.values() for code in codes})):
        meaning = variable.value_labels.get(code, code)
        indicator = _companion(variable, code, meaning, ("0", "1"), {"0": "Not ticked", "1": "Ticked"})
        by_level = [float(code in ticked[level]) if level in ticked else np.nan for level in variable.levels]
        yield indicator, [recoded(each, by_level) for each in values]


def _companion(of: Variable, ending: str, meaning: str, levels: tuple[str, ...], labels: dict[str, str]) -> Variable:
    return Variable(
        name=f"{of.name}_{ending}",
        type="category",
        label=f"{of.label or of.name}: {meaning}",
        section=of.section,
        levels=levels,
        value_labels=labels,
        companion_of=of.name,
    )
