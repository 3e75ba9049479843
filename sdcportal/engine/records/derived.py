"""Fitting a derived column's formula to the column that the file already holds, if it holds one."""

import ast
from collections.abc import Iterable, Iterator

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, InputError, format_count, listed
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import MAX_LENGTH, Expression, parse, quote_answer, quote_name
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.consistency import any_source_skipped, derive
from sdcportal.engine.records.conversion import convert, decimals_of, refuse_rows
from sdcportal.engine.records.evaluation import Values, evaluate
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import Table, as_levels, level_numbers, recoded, spell_number

MAX_DIFFERING_SHARE = 0.05
"""A formula that misses more of the file's own values than this is the wrong formula."""


def with_derived(records: Records, name: str, is_date: bool) -> Records:
    """The file's own values, and the formula's results where the file has none."""
    records = _with_value_for_skips(_with_skips_passed_on(fit_formula(records, name, is_date), name), name)
    variable, recorded, computed = records.variable(name), records[name], derive(records, name)
    _refuse_if_wrong(variable, differing(variable, recorded, computed), ~np.isnan(recorded + computed))
    if narrower := _narrowed_formula(records, name, computed):
        records = records.with_variable(variable.model_copy(update={"derived": narrower}), recorded)
        computed = derive(records, name)
    return records.with_columns({name: np.where(np.isnan(recorded), computed, recorded)})


def own_results(records: Records, names: Iterable[str] | None = None) -> dict[str, FloatArray]:
    """The derived values of the file that their formulas do not give. They stay, unless a source is synthesised."""
    formulas = (name for name in (records.columns if names is None else names) if records.variable(name).derived)
    own = {name: np.where(derive(records, name) == records[name], np.nan, records[name]) for name in formulas}
    return {name: values for name, values in own.items() if not np.isnan(values).all()}


def given_results(records: Records) -> dict[str, FloatArray]:
    """The derived values that the file gives where their formulas cannot, such as a BMI without a height."""
    formulas = (name for name, variable in records.codebook.variables.items() if variable.derived)
    given = {name: np.where(np.isnan(derive(records, name)), records[name], np.nan) for name in formulas}
    return {name: values for name, values in given.items() if not np.isnan(values).all()}


def check_recomputable(records: Records, names: Iterable[str]) -> None:
    """Refuse to compute these derived columns afresh if that would empty the values that they hold behind a skip."""
    for name in filter(records.codebook.released.__contains__, names):
        lost = _source_skipped(records, name) & ~np.isnan(records[name])
        if records.people.count(lost) >= MIN_CELL:
            remedy = "Make the formula cover those records, as in a + b if answered(b) else a, or remove it."
            fault = f'"{name}" has values where a question behind its formula was not asked'
            refuse_rows(lost, fault, f"Synthesis would lose them. {remedy}")


def formula_mismatches(table: Table, plan: Plan, records: Records) -> Iterator[tuple[str, Records, BoolArray]]:
    """Each derived column of the file: its name, records that hold the file's values, and the rows that differ."""
    for name, entry in plan.variables.items():
        if entry.derived and name in table and name in records.codebook:
            # The formula was checked against the dates, which are now days from the index.
            if any((time := records.variable(each).time) and time.from_date for each in parse(entry.derived).names):
                continue
            # A time's formula may have been turned round, so that its source follows the blur.
            if any(name in records.codebook.ancestors(each) for each in parse(entry.derived).names):
                continue
            own = convert(name, table[name], entry)
            update: dict[str, object] = {"type": own.type, "levels": own.levels}
            update |= {"derived": entry.derived, "derived_spelling": {}}
            recorded = records.with_variable(records.variable(name).model_copy(update=update), own.values)
            recorded = fit_formula(recorded, name, is_date=own.type == "date")
            yield name, recorded, differing(recorded.variable(name), recorded[name], derive(recorded, name))


def formula_notes(table: Table, plan: Plan, records: Records) -> Iterator[str]:
    for name, _, rows in formula_mismatches(table, plan, records):
        if rows.any():
            yield (
                f'"{name}" differs from its formula in {format_count(records.people.suppress_small(rows))} records. '
                "The file's values stay there, unless a source is synthesised."
            )
    for name, variable in records.codebook.variables.items():
        if variable.derived and "missing()" in variable.derived:
            answered = ~np.any([np.isnan(records[source]) for source in variable.sources], axis=0)
            uncovered = answered & np.isnan(records.evaluate(variable.derived).numbers)
            if (rows := uncovered & ~records.not_asked(name)).any():
                count = records.people.suppress_small(rows)
                yield (
                    f'The formula of "{name}" does not cover the answer to {listed(variable.sources)} of '
                    f"{format_count(count)} records, so it gives them no value. Add that answer to the formula."
                )


def fit_formula(records: Records, name: str, is_date: bool) -> Records:
    """The file's own values, under a type and levels that can also hold the formula's results."""
    variable, recorded = records.variable(name), records[name]
    assert variable.derived is not None
    result = records.evaluate(variable.derived)
    in_file = not np.isnan(recorded).all()
    outcomes = result.levels or (_outcomes(parse(variable.derived).tree, result) if variable.categorical else None)
    update: dict[str, object]
    if outcomes:
        if not variable.categorical:
            recorded, levels = as_levels(recorded, None)
            variable = variable.model_copy(update={"levels": levels})
        banded = result.levels is not None and str(variable.derived).strip().lower().startswith("bands")
        spelling = _spelling(variable, recorded, result)
        spelled = [spelling.get(outcome, outcome) for outcome in outcomes]
        levels = tuple(dict.fromkeys((*spelled, *variable.levels) if banded else (*variable.levels, *spelled)))
        recorded = recoded(recorded, [levels.index(level) for level in variable.levels])
        kind = "ordinal" if banded or variable.type == "ordinal" else "category"
        update = {"type": kind, "levels": levels, "derived_spelling": spelling, "decimals": None}
    else:
        if variable.categorical:
            numbers = recoded(recorded, level_numbers(variable.levels))
            _refuse_if_wrong(variable, np.isnan(numbers) & ~np.isnan(recorded), ~np.isnan(recorded))
            recorded = numbers
        decimals = decimals_of(recorded if in_file else result.numbers)
        update = {"type": "date" if is_date else "integer" if decimals == 0 else "number"}
        update |= {"levels": (), "decimals": decimals}
    return records.with_variable(variable.model_copy(update=update), recorded)


def differing(variable: Variable, recorded: FloatArray, computed: FloatArray) -> BoolArray:
    return np.abs(recorded - computed) > tolerance(variable, recorded)


def tolerance(variable: Variable, recorded: FloatArray) -> float:
    """Files round their sources after deriving from them, so a decimal may be slightly off."""
    if variable.categorical or variable.decimals == 0:
        return 0.5
    rounding = 0.0 if variable.decimals is None else 1.5 * 10.0**-variable.decimals
    present = recorded[np.isfinite(recorded)]
    return max(rounding, 0.02 * present.std() if len(present) else 0, 1e-9)


def rounding_step(variable: Variable, values: FloatArray) -> float:
    """The step that a number is rounded to. One with no fixed decimals may have been through single precision."""
    return 1e-6 * float(np.nanmax(np.abs(values))) if variable.decimals is None else 10.0**-variable.decimals


def _narrowed_formula(records: Records, name: str, computed: FloatArray) -> str | None:
    """A recoding's "otherwise" covers only the answers for which the file agrees. A new upload may bring others."""
    variable, recorded = records.variable(name), records[name]
    listed_by = _listed_answers(parse(str(variable.derived)).tree)
    if not listed_by or len(variable.sources) != 1 or np.isnan(recorded).all():
        return None
    source = records.variable(variable.sources[0])
    tests = (evaluate(Expression("", test, variable.sources), records).numbers for test in listed_by)
    rows = np.all([~np.isnan(records[source.name] + computed), *(test == 0 for test in tests)], axis=0)
    answers, present = np.unique(records[source.name][rows], return_inverse=True)
    wrong = differing(variable, recorded, computed)[rows]
    agreeing = np.bincount(present, ~wrong & ~np.isnan(recorded[rows]))
    uncovered = answers[agreeing <= np.bincount(present, wrong)].tolist()
    if not uncovered:
        return None
    words = (quote_answer(source.levels[int(each)]) if source.categorical else spell_number(each) for each in uncovered)
    formula = f"missing() if {quote_name(source.name)} in [{', '.join(words)}] else {variable.derived}"
    if len(formula) > MAX_LENGTH:
        raise InputError(
            f'The recoding of "{name}" does not cover many answers to "{source.name}". Correct or remove it.'
        )
    return formula


def _listed_answers(node: ast.expr) -> list[ast.expr]:
    """The tests of a chain such as `1 if x == 'a' else 2 if x in ['b', 'c'] else 3`, if it ends in a constant."""
    tests: list[ast.expr] = []
    while isinstance(node, ast.IfExp):
        if not (isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.Eq | ast.In)):
            return []
        tests.append(node.test)
        node = node.orelse
    return tests if isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant) else []


def _with_skips_passed_on(records: Records, name: str) -> Records:
    """`'high' if x > 9 else 'low'` calls those who skipped x low. If the file leaves them empty, so do we."""
    empty = np.isnan(records[name])
    rows = any_source_skipped(records, name) & ~np.isnan(derive(records, name))
    if empty.all() or not rows.any() or empty[rows].mean() < 1 - MAX_DIFFERING_SHARE:
        return records
    return records.with_variable(records.variable(name).model_copy(update={"skipped_with_source": True}), records[name])


def _with_value_for_skips(records: Records, name: str) -> Records:
    """If the file gives one value wherever a source was skipped, that is part of the formula."""
    variable, present = records.variable(name), records[name][_source_skipped(records, name)]
    values, counts = np.unique(present[~np.isnan(present)], return_counts=True)
    if counts.max(initial=0) < max(MIN_CELL, len(present) / 2, (1 - MAX_DIFFERING_SHARE) * counts.sum()):
        return records
    usual = float(values[counts.argmax()])
    update = {"derived_if_skipped": variable.levels[int(usual)] if variable.categorical else usual}
    return records.with_variable(variable.model_copy(update=update), records[name])


def _source_skipped(records: Records, name: str) -> BoolArray:
    """The rows that should have a value, but get none from the formula because a source was not asked."""
    result = records.evaluate(str(records.variable(name).derived))
    return result.skipped & np.isnan(derive(records, name)) & ~records.not_asked(name)


def _outcomes(node: ast.expr, result: Values) -> tuple[str, ...] | None:
    """Every number that a formula can give, if it only chooses among constants."""
    if result.logical:
        return ("0", "1")
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return (spell_number(number),)
        case ast.IfExp():
            yes, no = _outcomes(node.body, result), _outcomes(node.orelse, result)
            return None if yes is None or no is None else yes + no
        case ast.Call(func=ast.Name(id="missing")):
            return ()
    return None


def _spelling(variable: Variable, recorded: FloatArray, result: Values) -> dict[str, str]:
    """The file's word for each result: the one that most of those rows have."""
    indexes, outcomes = as_levels(result.numbers, result.levels)
    both = ~np.isnan(indexes + recorded)
    pairs, counts = np.unique((indexes * len(variable.levels) + recorded)[both].astype(int), return_counts=True)
    spelling: dict[str, str] = {}
    for pair in pairs[np.argsort(-counts, kind="stable")].tolist():
        outcome, level = outcomes[pair // len(variable.levels)], variable.levels[pair % len(variable.levels)]
        if outcome not in spelling and level not in spelling.values():
            spelling[outcome] = level
    # A formula that uses the file's own words means them.
    return {} if set(outcomes) <= set(variable.levels) else spelling


def _refuse_if_wrong(variable: Variable, wrong: BoolArray, compared: BoolArray) -> None:
    if wrong.sum() > MAX_DIFFERING_SHARE * compared.sum():
        raise InputError(
            f'The formula of "{variable.name}" does not give the values in the file: {int(wrong.sum()):,} of '
            f"{int(compared.sum()):,} differ, first in record {int(wrong.argmax()) + 1:,}. Correct it or remove it."
        )
