"""Records cut down to what may be published: no trace of a withheld variable, or of a level that no file holds."""

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.design import Design
from sdcportal.engine.records.bands import recoded
from sdcportal.engine.records.codebook import Codebook, Variable
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import spell_number


def released_codebook(files: Sequence[Records]) -> Codebook:
    source = files[0].codebook
    design = _design(source.design, set(source.released))
    variables = {name: _with_released_answers(source[name], files, name in design.frame) for name in source.released}
    forms = variables[design.instrument].levels if design.instrument else ()
    # The masked labels and weights no longer mean what a condition on them meant.
    open_variables = {name: variable for name, variable in variables.items() if name not in design.frame}
    gone = {name: set(source[name].levels) - set(variable.levels) for name, variable in variables.items()}
    for name, variable in variables.items():
        spelling = {result: level for result, level in variable.derived_spelling.items() if level in variable.levels}
        derived = _if_public(variable.derived, open_variables, gone, (*variable.levels, *spelling))
        variables[name] = variable.model_copy(
            update={
                "asked_when": _if_public(variable.asked_when, open_variables, gone),
                "derived": derived,
                "derived_spelling": spelling if derived else {},
                "not_on": tuple(form for form in variable.not_on if form in forms),
            }
        )
    rules = tuple(rule for rule in source.rules if _if_public(rule, open_variables, gone))
    return Codebook(variables=variables, rules=rules, design=design)


def released_records(records: Records, codebook: Codebook) -> Records:
    """The same answers under the released codebook. Each skip is spelled out, since its reason may be withheld."""
    columns = {name: _recoded(records, variable) for name, variable in codebook.variables.items()}
    return Records(codebook, columns, {name: records.skipped(name) for name in columns if records.skipped(name).any()})


def _recoded(records: Records, variable: Variable) -> FloatArray:
    values, levels = records[variable.name], records.variable(variable.name).levels
    if levels == variable.levels:
        return values
    position = {level: index for index, level in enumerate(variable.levels)}
    return recoded(values, np.array([position.get(level, np.nan) for level in levels], dtype=float))


def _with_released_answers(variable: Variable, files: Sequence[Records], masked: bool) -> Variable:
    levels: tuple[str, ...] = ()
    if variable.categorical:
        occurs = np.zeros(len(variable.levels), dtype=bool)
        for values in (file[variable.name] for file in files):
            occurs[values[~np.isnan(values)].astype(np.intp)] = True
        levels = tuple(compress(variable.levels, occurs))
    labels = {} if masked else variable.value_labels
    if labels and (variable.coarsening or variable.type == "text"):
        held = set(levels) if variable.categorical else _numbers_held(variable.name, files)
        labels = {code: label for code, label in labels.items() if code in held}
    # A code that no respondent ever gave is part of the questionnaire, and its label says nothing about anyone.
    gone = set(variable.levels) - set(levels)
    labels = {code: label for code, label in labels.items() if code not in gone}
    return variable.model_copy(update={"levels": levels, "value_labels": labels})


def _numbers_held(name: str, files: Sequence[Records]) -> set[str]:
    return {spell_number(value) for file in files for value in np.unique(file[name]) if not np.isnan(value)}


def _if_public(
    condition: str | None,
    variables: Mapping[str, Variable],
    gone: Mapping[str, set[str]],
    results: tuple[str, ...] = (),
) -> str | None:
    """The condition, unless it names a variable or an answer that is not released."""
    if condition is None or not set(parse(condition).names) <= set(variables):
        return None
    named = [variables[name] for name in parse(condition).names]
    public = {*results, *(text for each in named for text in (*each.levels, *each.value_labels.values()))}
    constants = [node.value for node in ast.walk(parse(condition).tree) if isinstance(node, ast.Constant)]
    words = {text for text in constants if isinstance(text, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", text)}
    # The sign of a number is a node of its own.
    codes = {sign + spell_number(code) for code in constants if isinstance(code, int | float) for sign in ("", "-")}
    return condition if words <= public and not any(codes & gone[each.name] for each in named) else None


def _design(design: Design, released: set[str]) -> Design:
    keys = ("weight", "strata", "psu", "instrument", "family")
    update: dict[str, object] = {key: None for key in keys if getattr(design, key) not in released}
    if sampling := design.sampling:
        defined_by = sampling.defined_by if released >= set(sampling.defined_by) else ()
        usable = released >= {sampling.stratum, sampling.proband, design.family} - {None}
        update["sampling"] = sampling.model_copy(update={"defined_by": defined_by}) if usable else None
    return design.model_copy(update=update)
