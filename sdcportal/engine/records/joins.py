"""Keeping a table of people and its child tables in step, and joining them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray, InputError, did_you_mean
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.plan.tables import MAIN, PERSON_ID
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.children import NO_CHILDREN, Children, ChildTable, Follows, first_of_each
from sdcportal.engine.records.consistency import derive, rounded
from sdcportal.engine.records.donors import MAX_CODES
from sdcportal.engine.records.records import Comparison, Records

MIN_HEAP = 0.05
_UNCONDITIONAL: dict[str, object] = {"asked_when": None, "not_on": (), "derived": None, "derived_spelling": {}}


def unconditional(variable: Variable, **update: object) -> Variable:
    """The variable for another table, which lacks the columns that its skip rule and formula name."""
    return variable.model_copy(update=_UNCONDITIONAL | update)


def with_children(people: Records, tables: Mapping[str, ChildTable]) -> Records:
    return replace(people, children=Children({**people.children, **tables})) if tables else people


def with_rows_following(people: Records) -> Records:
    """The people's present values, written into the rows that copy them or count on from them."""
    return with_children(people, {name: _following(child, people) for name, child in people.children.items()})


def _following(child: ChildTable, people: Records) -> ChildTable:
    before = records = child.records
    # For each column that differs now: whether an answer was altered, and not only a blank filled.
    altered: dict[str, bool] = {}
    for name in before.codebook.in_dependency_order if child.layout.follows else ():
        variable = before.variable(name)
        if name in child.layout.follows:
            values = followed(child.layout.follows[name], people, child, name)
            if name in records.coded_skips:
                skips = people.skipped(child.layout.follows[name].source)[child.person]
                records = replace(records, coded_skips={**records.coded_skips, name: skips})
            if variable.asked_when:
                values = np.where((records.truth(variable.asked_when) == 0) & np.isnan(before[name]), np.nan, values)
        elif variable.derived and (inputs := altered.keys() & {*variable.sources, *variable.gates}):
            values = derive(records, name)
            if not any(altered[each] for each in inputs):
                values = np.where(np.isnan(before[name]), values, before[name])
        else:
            continue
        if not np.array_equal(values, before[name], equal_nan=True):
            altered[name] = bool(((values != before[name]) & ~np.isnan(before[name])).any())
            records = records.with_columns({name: values})
    return replace(child, records=records)


def followed(follows: Follows, people: Records, child: ChildTable, name: str) -> FloatArray:
    """The column as the person's variable gives it."""
    values = people[follows.source]
    if follows.recode:
        known, own = np.array(follows.recode).T
        nearest = np.searchsorted((known[:-1] + known[1:]) / 2, values)
        values = np.where(np.isnan(values), np.nan, own[nearest])
    if name not in child.offsets:
        return values[child.person]
    return rounded(follows.sign * values[child.person] + child.offsets[name], child.records.variable(name))


def with_firsts_updated(people: Records) -> Records:
    """The people's first values, read again from their rows."""
    variables, columns, skips = [], {}, dict(people.coded_skips)
    for child in people.children.values():
        for column, name in child.layout.firsts.items():
            own, variable = people.variable(name), child.records.variable(column)
            columns[name] = first_of_each(child.records[column], child.person, len(people))
            if own.coarsening or variable.coarsening or own.levels != variable.levels:
                variables.append(unconditional(variable, name=name, of_rows=own.of_rows))
            if own.coarsening or variable.coarsening or variable.asked_when:
                skips[name] = first_of_each(1.0 * child.records.skipped(column), child.person, len(people)) != 0
    if not columns:
        return people
    return replace(people, codebook=people.codebook.with_variables(*variables), coded_skips=skips).with_columns(columns)


def child_named(people: Records, name: str) -> ChildTable:
    if name not in people.children:
        raise InputError(f'There is no table "{name}".{did_you_mean(name, set(people.children) - {MAIN})}')
    return people.children[name]


def joined(people: Records, table: str, names: Collection[str] | None = None) -> Records:
    """A child table's rows, with their people's survey design and own variables, or else those that are named.

    Where both tables have a column of one name, the child's is kept.
    """
    child, design = child_named(people, table), people.codebook.design
    rows, variables = child.records, people.codebook.variables
    names = [name for name in variables if not variables[name].of_rows] if names is None else names
    added = [name for name in variables if name in design.frame or (name in names and name not in rows.codebook)]
    skips = {name: people.skipped(name)[child.person] for name in added if people.skipped(name).any()}
    codebook = Codebook(
        variables=rows.codebook.variables | {name: unconditional(variables[name]) for name in added},
        rules=rows.codebook.rules,
        design=design.model_copy(update={"instrument": rows.codebook.design.instrument}),
        learnt=rows.codebook.learnt,
    )
    columns = {**rows.columns, **{name: people[name][child.person] for name in added}}
    return replace(rows, codebook=codebook, columns=columns, coded_skips={**rows.coded_skips, **skips})


def rows_to_analyse(people: Records, analysis: Analysis) -> Records:
    """The analysis's table with the person's variables that it uses. It may name the person as its cluster."""
    if people.codebook.design.sampling:
        raise InputError(
            f'The analysis "{analysis.name}" uses repeated measures, which is not supported when people were sampled '
            "by their outcome."
        )
    table, cluster = str(analysis.table), analysis.grouping
    own = (name for name in people.columns if people.variable(name).of_rows in (None, "anchor"))
    rows = joined(people, table, {*analysis.mentions(), cluster}.intersection(own))  # type: ignore[arg-type]
    names = (PERSON_ID, people.codebook.design.person, people.children[table].records.codebook.design.person)
    if cluster and cluster in names and cluster not in rows.codebook:
        return rows.with_variable(
            Variable(name=cluster, type="integer", released=False), 1.0 * people.children[table].person
        )
    return rows


def main_table(people: Records) -> Records:
    """The main table in the shape in which it came: the people's own columns or, for a long file, its rows."""
    if MAIN in people.children:
        return joined(people, MAIN)
    alone = replace(people, children=NO_CHILDREN) if people.children else people
    return without_variables(alone, [name for name in people.columns if people.variable(name).of_rows])


def each_table(comparison: Comparison, change: Callable[[Records], Records], synthesized: Sequence[str]) -> Comparison:
    """The same comparison of another view of the people, such as one of their tables."""
    observed, files = ([*map(change, side)] for side in (comparison.observed, comparison.files))
    original = change(comparison.original)
    own = tuple(name for name in dict.fromkeys(synthesized) if name in original.codebook)
    return replace(comparison, original=original, observed=observed, files=files, synthesized=own, earlier=())


def without_variables(records: Records, names: Collection[str]) -> Records:
    if not names:
        return records
    codebook = records.codebook
    variables = {name: variable for name, variable in codebook.variables.items() if name not in names}
    rules = tuple(rule for rule in codebook.rules if variables.keys() >= set(parse(rule).names))
    return replace(
        records,
        codebook=Codebook(variables=variables, rules=rules, design=codebook.design, learnt=codebook.learnt),
        columns={name: values for name, values in records.columns.items() if name not in names},
        coded_skips={name: rows for name, rows in records.coded_skips.items() if name not in names},
    )


def drawn_along_rows(child: ChildTable, drawn: Collection[str]) -> list[str]:
    """The columns whose first value is among these variables of the person."""
    return [column for column, first in child.layout.firsts.items() if first in drawn]


def replaced_columns(child: ChildTable, synthesized: Collection[str]) -> tuple[str, ...]:
    """The columns that change with these variables of the person."""
    codebook = child.records.codebook
    names = {name for name, follows in child.layout.follows.items() if follows.source in synthesized}
    names.update(drawn_along_rows(child, synthesized))
    sources = {
        name: {name, *codebook.ancestors(name), *child.layout.ancestors.get(name, ())} for name in codebook.variables
    }
    return tuple(name for name, each in sources.items() if names & each)


def protecting_plan(plan: Plan, table: str, child: ChildTable) -> Plan:
    """The table's own plan, in which the answers that few people have in their rows are merged, whatever their role.

    One unusual diagnosis finds a person without any key.
    """
    own, codebook = plan_of_table(plan, table), child.records.codebook
    needed = {name for variable in codebook.variables.values() for name in variable.sources}
    needed = {name for name in needed if not codebook[name].categorical}
    merged = {
        name: own.variables[name].model_copy(update={"merge_below": MIN_CELL})
        for name in set(codebook.answers) - needed - {*codebook.design.mentions(), child.layout.time}
        if name in own.variables and own.variables[name].merge_below is None
        if codebook[name].categorical or (not own.variables[name].protected and _may_be_codes(child, name))
        # A copy of the main table's column is protected as that is, or the two would disagree.
        if name not in child.layout.follows or plan.is_in_further_table(child.layout.follows[name].source)
    }
    inherited = dict(_inherited_protections(plan, own, child)) if table != MAIN else {}
    return own.model_copy(update={"variables": own.variables | merged | inherited})


def _may_be_codes(child: ChildTable, name: str) -> bool:
    """Whole numbers that are few, or that heap on scattered values as no measurement does."""
    variable = child.records.variable(name)
    if variable.type != "integer" or variable.time or variable.derived or name in child.layout.follows:
        return False
    # A row's own number tells only how many rows there are, which the file shows anyway.
    if np.ptp(child.records[name] - child.ranks) == 0:
        return False
    values, rows = np.unique(child.records[name][~np.isnan(child.records[name])], return_counts=True)
    if not len(values) or rows.max() < MIN_HEAP * rows.sum():
        return False
    heaps = np.sort(values[np.argsort(-rows, kind="stable")[:MAX_CODES]])
    # The commonest values of a measurement lie side by side, and those of a dose are round.
    return len(values) <= MAX_CODES or bool(np.median(np.diff(heaps)) > 5 and np.mean(heaps % 5 == 0) < 0.6)


def with_bands_held(people: Records, plan: Plan) -> Records:
    """An age in bands stays in its first band. The visit at which it crossed an edge would give the exact age."""
    tables: dict[str, ChildTable] = {}
    for table, child in people.children.items():
        entries = protecting_plan(plan, table, child).variables if child.offsets else {}
        held = {}
        for name in (name for name in child.offsets if name in entries and entries[name].bands):
            follows, first = child.layout.follows[name], np.searchsorted(child.person, child.person)
            source = plan.variables.get(follows.source, VariablePlan())
            is_banded_age = follows.sign > 0 and source.bands and table != MAIN
            held[name] = np.zeros(len(first)) if is_banded_age else child.offsets[name][first]
        tables |= {table: replace(child, offsets={**child.offsets, **held})} if held else {}
    return with_rows_following(with_children(people, tables)) if tables else people


def saying_bands_are_held(rows: Records, on_the_clock: Collection[str]) -> Records:
    for name in on_the_clock:
        if (bands := rows.variable(name).coarsening) and bands.edges:
            said = bands.model_copy(update={"sentence": f"{bands.sentence} Every row has the person’s first band."})
            rows = rows.with_variable(rows.variable(name).model_copy(update={"coarsening": said}), rows[name])
    return rows


def _inherited_protections(plan: Plan, own: Plan, child: ChildTable) -> Iterator[tuple[str, VariablePlan]]:
    """An exact copy in another table would undo the protection of the person's variable."""
    for name, follows in child.layout.follows.items():
        source, entry = plan.variables.get(follows.source), own.variables.get(name, VariablePlan())
        if source is None or not source.protected or entry.protected:
            continue
        if child.records.variable(name).categorical:
            yield name, entry.model_copy(update={"merge_below": source.merge_below or MIN_CELL})
        elif follows.sign > 0 and all(code == own_code for code, own_code in follows.recode) and not source.year_only:
            yield name, entry.model_copy(update=source.model_dump(include={"bands", "bottom_code", "top_code"}))
        elif source.bands:
            raise InputError(f'"{name}" would give the exact "{follows.source}" away. Protect it too, or withhold it.')
