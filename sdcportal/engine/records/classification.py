"""From a table and a plan to records: types, levels, missing codes, derived columns and the allow-list."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import InputError, did_you_mean
from sdcportal.engine.plan.checks import check_names, entries_of, holds_dates, released_names, timed_dates
from sdcportal.engine.plan.codebook import Coarsening, Codebook, Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.lookup import Answers
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.column import holds_unread_dates
from sdcportal.engine.recognize.replicates import replicate_sets
from sdcportal.engine.records.bands import band_labels
from sdcportal.engine.records.conversion import convert, decimals_of, kinds_of_missing
from sdcportal.engine.records.days import with_days
from sdcportal.engine.records.derived import with_derived
from sdcportal.engine.records.durations import with_times
from sdcportal.engine.records.follow_up import with_follow_ups
from sdcportal.engine.records.recoding import coarsening_of
from sdcportal.engine.records.records import Records, with_inputs
from sdcportal.engine.tables.table import Column, Table, row_count


def classify(table: Table, plan: Plan) -> Records:
    """The variables that a run works on. Every column needs a role, and only released ones go on."""
    check_names(plan, column_types(table))
    return needed_records(table, _noting_withheld_replicates(table, plan))


def _noting_withheld_replicates(table: Table, plan: Plan) -> Plan:
    """PSUs give the variances too. With neither, every result must say that its errors ignore the design."""
    design = plan.design
    if design.replicates or design.psu or not design.weight or not replicate_sets(table):
        return plan
    return plan.model_copy(update={"design": design.model_copy(update={"replicates_withheld": True})})


def needed_records(table: Table, plan: Plan) -> Records:
    """The released variables, and the withheld ones that the codebook's conditions name."""
    types = column_types(table)
    released = set(released_names(plan, types))
    needed = released | {name for _, name in plan.codebook_mentions()}
    names = [name for name in entries_of(plan, types) if name in needed]
    dates = timed_dates(plan, types)
    records = check_conditions(build_records(table, _reading_as_dates(plan, dates), names, released))
    for name, entry in plan.variables.items():
        exact = entry.derived and name in released and not entry.year_only and holds_dates(name, plan, types)
        if exact and name not in dates and _rests_on_partial_dates(name, table, plan):
            raise InputError(
                f'"{name}" is computed from partial dates, so some of its days would be made up. '
                "Release only its year, or withhold it."
            )
    return with_times(with_follow_ups(with_days(records, table, plan, dates), plan), plan)


def _reading_as_dates(plan: Plan, names: list[str]) -> Plan:
    """Dates that were read as words, or are partial, must not go out as categories."""
    names = [*names, plan.dates.index] if names and plan.dates and plan.dates.index else names
    update = {"type": "date", "release": None}
    entries = {name: plan.variables.get(name, VariablePlan()).model_copy(update=update) for name in names}
    return plan.model_copy(update={"variables": plan.variables | entries}) if entries else plan


def _rests_on_partial_dates(name: str, table: Table, plan: Plan) -> bool:
    if name in plan.variables and (formula := plan.variables[name].derived):
        return any(_rests_on_partial_dates(source, table, plan) for source in parse(formula).names)
    return name in table and table[name].precision_at is not None


def as_analysed(table: Table, plan: Plan) -> Records:
    """Every column, for an analysis of a file as it stands. No role is needed, and the file may be a released one."""
    require_known((("the design", name) for name in plan.design.mentions()), table)
    plan = _noting_withheld_replicates(table, plan)
    declared = entries_of(plan, column_types(table))
    entries = {name: _entry_for_analysis(name, entry, table) for name, entry in declared.items()}
    while lacking := [
        name for name, entry in entries.items() if entry.derived and set(parse(entry.derived).names) - set(entries)
    ]:
        entries = {name: entry for name, entry in entries.items() if name not in lacking}
    ungated = {name: entry.model_copy(update={"asked_when": None, "not_on": ()}) for name, entry in entries.items()}
    coarsenings = {name: _coarsening_in(table.get(name), entry) for name, entry in plan.variables.items()}
    unconditional = plan.model_copy(update={"variables": ungated, "rules": ()})
    # A released file's dates are days already, and stay as they are.
    dates = [name for name in timed_dates(plan, column_types(table)) if name in table and table[name].type == "date"]
    dates = dates if plan.dates and plan.dates.index in (None, *entries) else []
    records = build_records(table, _reading_as_dates(unconditional, dates), entries, entries, coarsenings)
    records = with_follow_ups(with_days(records, table, plan, dates), unconditional)
    records = with_times(records, unconditional) if dates else records
    gated = [
        records.variable(name).model_copy(update={"asked_when": entry.asked_when})
        for name, entry in entries.items()
        if entry.asked_when and _evaluates(entry.asked_when, records)
    ]
    rules = tuple(rule for rule in plan.rules if _evaluates(rule, records))
    variables = records.codebook.with_variables(*gated).variables
    return check_conditions(replace(records, codebook=Codebook(variables=variables, rules=rules, design=plan.design)))


def column_types(table: Table) -> dict[str, str]:
    """Dates that were read as words or numbers are still dates, and are withheld like any others."""
    return {name: "date" if holds_unread_dates(name, column) else column.type for name, column in table.items()}


def build_records(
    table: Table,
    plan: Plan,
    names: Iterable[str],
    released: Collection[str],
    coarsenings: dict[str, Coarsening | None] | None = None,
) -> Records:
    """The named variables, which must include every one that their conditions mention."""
    variables, columns, coded_skips, kinds = {}, {}, {}, {}
    labels_only = set(plan.design.mentions()) - set(plan.design.amounts)
    for name in names:
        entry = plan.variables.get(name) or VariablePlan()
        an_answer_too = entry.role and name not in (*plan.design.frame, plan.design.instrument)
        if name in labels_only and entry.type != "ordinal" and not an_answer_too:
            entry = entry.model_copy(update={"type": "category"})
        column = table.get(name) or Column("number", np.full(row_count(table), np.nan))
        converted = convert(name, column, entry)
        if converted.skips is not None:
            coded_skips[name] = converted.skips
        columns[name] = converted.values
        missing_kinds, kind_at = kinds_of_missing(column, entry)
        if missing_kinds:
            kinds[name] = kind_at
        variables[name] = Variable(
            name=name,
            type=converted.type,
            released=name in released,
            label=entry.label or column.label,
            levels=converted.levels,
            value_labels=converted.value_labels,
            missing_kinds=missing_kinds,
            decimals=None if converted.levels else decimals_of(converted.values),
            bounds=() if entry.derived else converted.bounds,
            separator=column.separator if converted.levels else "",
            coarsening=(coarsenings or {}).get(name),
            **entry.model_dump(include={"role", "section", "min", "max", "asked_when", "not_on", "derived"}),
        )
    if plan.design.instrument:
        instrument = variables[plan.design.instrument]
        variables |= {name: _with_instruments(item, instrument) for name, item in variables.items() if item.not_on}
    codebook = Codebook(variables=variables, rules=plan.rules, design=plan.design)
    records = Records(codebook, columns, coded_skips, kinds)
    types = column_types(table)
    for name in records.codebook.in_dependency_order:
        if records.variable(name).derived:
            records = with_derived(records, name, holds_dates(name, plan, types))
        elif plan.design.instrument and records.variable(name).asked_when:
            records = _with_instruments_of_gates(records, name)
    return _with_fixed_columns(records)


def check_conditions(records: Records) -> Records:
    """Evaluate every condition once, so that a senseless one is refused before any work."""
    for rule in records.codebook.rules:
        records.truth(rule)
    for name in records.codebook.in_dependency_order:
        try:
            records.skipped(name)
        except InputError as error:
            raise InputError(f'The skip rule of "{name}" cannot be used. {error}') from None
    return records


def _with_instruments(variable: Variable, instrument: Variable) -> Variable:
    known = Answers(instrument.levels, instrument.value_labels)
    forms = []
    for form in variable.not_on:
        if not known.called(form):
            raise InputError(
                f'"{variable.name}" is left off the instrument "{form}", but "{instrument.name}" has no such value.'
                + did_you_mean(form, instrument.levels)
            )
        forms += [form] if form in instrument.levels else known.called(form)
    return variable.model_copy(update={"not_on": tuple(forms)})


def _with_instruments_of_gates(records: Records, name: str) -> Records:
    """An instrument that lacks a gate lacks its follow-up too, unless some of its records were asked that."""
    codebook, variable, instrument = records.codebook, records.variable(name), str(records.codebook.design.instrument)
    lacking = {form for gate in with_inputs(codebook, variable.gates) for form in codebook[gate].not_on}
    if not (lacking := lacking - set(variable.not_on)):
        return records
    asked = records[instrument][records.where(variable.asked_when) | ~np.isnan(records[name])]
    forms = [form for at, form in enumerate(codebook[instrument].levels) if form in lacking and at not in asked]
    inherited = variable.model_copy(update={"not_on": (*variable.not_on, *forms)})
    return replace(records, codebook=codebook.with_variables(inherited))


def _with_fixed_columns(records: Records) -> Records:
    """With every source withheld, a column is computed once and is then an answer like any other."""
    codebook = records.codebook
    fixed = [
        name
        for name, variable in codebook.variables.items()
        if variable.derived and not any(codebook[source].released for source in codebook.ancestors(name))
    ]
    if not fixed:
        return records
    plain = (codebook[name].model_copy(update={"derived": None, "derived_spelling": {}}) for name in fixed)
    skips = {name: records.skipped(name) for name in fixed}
    return replace(records, codebook=codebook.with_variables(*plain), coded_skips={**records.coded_skips, **skips})


def _coarsening_in(column: Column | None, entry: VariablePlan) -> Coarsening | None:
    """The entry's bands or year, if the file shows that they have been applied."""
    if column is not None and entry.bands and column.levels:
        for whole in (True, False):
            if set(column.levels) <= set(band_labels(entry.bands, whole)):
                return coarsening_of(entry, whole)
    if column is not None and entry.year_only and column.type == "integer":
        return coarsening_of(entry, whole=True)
    return None


def _entry_for_analysis(name: str, entry: VariablePlan, table: Table) -> VariablePlan:
    if name not in table:
        return entry
    if coarsening := _coarsening_in(table[name], entry):
        levels = band_labels(entry.bands, coarsening.whole) if entry.bands else ()
        return VariablePlan(role=entry.role, type="ordinal" if levels else "integer", levels=levels)
    update: dict[str, object] = {"derived": None}
    if entry.protected and entry.levels and set(table[name].levels) - set(entry.levels):
        # A run of ordered levels is named after its first; other merged levels come last.
        labels = {**table[name].value_labels, **entry.value_labels}
        starts = {word: index for index, level in enumerate(entry.levels) for word in (labels.get(level, level), level)}

        def place(level: str) -> int:
            return starts.get(level, starts.get(level.split(" to ")[0], len(entry.levels)))

        update["levels"] = tuple(sorted(table[name].levels, key=place))
    return entry.model_copy(update=update)


def _evaluates(condition: str, records: Records) -> bool:
    """A released file lacks withheld variables, and its protected ones may be too coarse."""
    if not all(name in records.codebook for name in parse(condition).names):
        return False
    try:
        records.truth(condition)
    except InputError:
        return False
    return True
