"""From a table and a plan to records: types, levels, missing codes, derived columns and the allow-list."""

from collections.abc import Collection

import numpy as np

from sdcportal.engine.arrays import BoolArray, FloatArray
from sdcportal.engine.errors import InputError, listed
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.plan.variables import VariablePlan, VariableType
from sdcportal.engine.records.bands import level_numbers
from sdcportal.engine.records.codebook import Codebook, Variable
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import Column, Table, row_count, spell_number

MAX_DECIMALS = 8


def classify(table: Table, plan: Plan) -> Records:
    """The variables that a run works on. Every column needs a role, and only released ones go on."""
    known = {*table, *(name for name, entry in plan.variables.items() if entry.derived)}
    require_known((("[variables]", name) for name in plan.variables), known)
    require_known(plan.codebook_mentions(), known)
    entries = {name: plan.variables.get(name, VariablePlan()) for name in [*table, *plan.variables]}
    unclassified = [name for name, entry in entries.items() if not entry.role and name not in plan.design.mentions()]
    if unclassified:
        raise InputError(
            f"No role is set for {listed(unclassified)}. Classify each column as direct, quasi, clinical or sensitive."
        )
    released = {name for name, entry in entries.items() if is_released(entry, table.get(name))}
    released |= {name for name in plan.design.mentions() if not entries[name].role and entries[name].release is None}
    if not released:
        raise InputError("Every variable is withheld, so there is nothing to release.")
    needed = released | {name for _, name in plan.codebook_mentions()}
    return _resolved(table, plan, [name for name in entries if name in needed], released)


def as_analysed(table: Table, plan: Plan) -> Records:
    """Every column, for an analysis of a file as it stands. No role is needed."""
    derived = [name for name, entry in plan.variables.items() if entry.derived and name not in table]
    names = [*table, *derived]
    require_known(plan.codebook_mentions(), names)
    return _resolved(table, plan, names, names)


def is_released(entry: VariablePlan, column: Column | None) -> bool:
    if entry.role == "direct":
        return False
    if entry.release is not None:
        return entry.release
    return (entry.type or (column.type if column else None)) not in ("text", "date")


def _resolved(table: Table, plan: Plan, names: list[str], released: Collection[str]) -> Records:
    variables, columns, coded_skips = {}, {}, {}
    labels_only = (plan.design.strata, plan.design.psu, plan.design.instrument)
    for name in names:
        entry = plan.variables.get(name, VariablePlan())
        column = table.get(name) or Column("number", np.full(row_count(table), np.nan))
        kind = entry.type or ("category" if entry.levels or name in labels_only else column.type)
        values, levels = _converted(name, column, entry, kind)
        if entry.skip_codes:
            coded_skips[name] = _coded(column, entry.skip_codes)
        columns[name] = values
        variables[name] = Variable(
            name=name,
            type=kind,
            released=name in released,
            label=entry.label or column.label,
            levels=levels,
            value_labels={**column.value_labels, **entry.value_labels},
            decimals=None if levels else _decimals(values),
            **entry.model_dump(include={"role", "section", "min", "max", "asked_when", "not_on", "derived"}),
        )
    records = Records(Codebook(variables=variables, rules=plan.rules, design=plan.design), columns, coded_skips)
    for name in records.codebook.in_dependency_order:
        if records.variable(name).derived:
            records = _with_derived(records, name, in_file=name in table)
    for condition in (*plan.rules, *(variable.asked_when for variable in variables.values())):
        records.where(condition)
    return records


def _coded(column: Column, codes: tuple[str, ...]) -> BoolArray:
    if column.type in ("category", "text"):
        rows = np.isin(column.values, [index for index, level in enumerate(column.levels) if level in codes])
    else:
        rows = np.isin(column.values, level_numbers(codes))
    if column.missing_code_at is not None:
        rows |= np.isin(column.missing_code_at, [i for i, code in enumerate(column.missing_codes) if code in codes])
    return rows


def _converted(
    name: str, column: Column, entry: VariablePlan, kind: VariableType
) -> tuple[FloatArray, tuple[str, ...]]:
    values = np.where(_coded(column, entry.missing_codes + entry.skip_codes), np.nan, column.values)
    present = ~np.isnan(values)
    distinct, position = np.unique(values[present], return_inverse=True)
    has_levels = column.type in ("category", "text")
    if kind in ("category", "ordinal", "text"):
        answers = [column.levels[int(value)] if has_levels else spell_number(value) for value in distinct]
        levels = entry.levels or _in_natural_order(answers)
        index = {level: float(number) for number, level in enumerate(levels)}
        values[present] = np.array([index.get(answer, np.nan) for answer in answers])[position]
        _refuse_rows(present & np.isnan(values), f'"{name}" has an answer that is not among its levels')
        return values, levels
    if has_levels:
        values[present] = level_numbers([column.levels[int(value)] for value in distinct])[position]
        _refuse_rows(present & ~np.isfinite(values), f'"{name}" is declared as a {kind} but holds something else')
    if kind == "integer":
        _refuse_rows(
            present & (values != np.round(values)), f'"{name}" is declared as whole numbers but has a fraction'
        )
    return values, ()


def _in_natural_order(answers: list[str]) -> tuple[str, ...]:
    numbers = level_numbers(answers)
    if np.isnan(numbers).any():
        return tuple(sorted(answers, key=lambda answer: (answer.casefold(), answer)))
    return tuple(answer for _, answer in sorted(zip(numbers, answers, strict=True)))


def _refuse_rows(rows: BoolArray, fault: str) -> None:
    if rows.any():
        raise InputError(f"{fault}, first in record {int(rows.argmax()) + 1:,} ({int(rows.sum()):,} in all).")


def _decimals(values: FloatArray) -> int | None:
    distinct = np.unique(values[~np.isnan(values)])
    return next((places for places in range(MAX_DECIMALS + 1) if (np.round(distinct, places) == distinct).all()), None)


def _with_derived(records: Records, name: str, in_file: bool) -> Records:
    variable = records.variable(name)
    assert variable.derived is not None
    result = records.evaluate(variable.derived)
    update: dict[str, object]
    if result.levels is not None:
        update = {"type": "ordinal" if variable.derived.startswith("bands") else "category", "levels": result.levels}
    else:
        decimals = variable.decimals if in_file and not variable.categorical else _decimals(result.numbers)
        update = {"type": "integer" if decimals == 0 else "number", "levels": (), "decimals": decimals}
    variable = variable.model_copy(update=update)
    records = Records(records.codebook.with_variables(variable), records.columns, records.coded_skips)
    records = records.with_columns({name: derive(records, name)})
    if any(records.variable(source).released for source in parse(str(variable.derived)).names):
        return records
    # With every source withheld, the column is computed once and is then an answer like any other.
    codebook = records.codebook.with_variables(variable.model_copy(update={"derived": None}))
    return Records(codebook, records.columns, {**records.coded_skips, name: records.skipped(name)})
