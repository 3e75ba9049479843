"""How a study's tables are linked: what the stewards have said, what was found, and what no longer fits."""

from apps.codebooks.selectors import (
    draft_of,
    for_version,
    left_out_of,
    linked_tables,
    plan_for,
    repetitions_in,
    suggested_roles,
)
from apps.datasets.models import DatasetVersion, DataTable
from apps.datasets.selectors import outline_of, predecessor_of, tables_of
from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan import (
    MAIN,
    Design,
    Plan,
    TablePlan,
    VariablePlan,
    added_for_dates,
    check_codebook_names,
    plan_of_table,
    released_names,
    unclassified,
)


def why_links_are_open(version: DatasetVersion, plan: Plan) -> str | None:
    tables = tables_of(version)
    if len(tables) > 1 and (new := tables.keys() - {MAIN, *plan.tables, *left_out_of(version)}):
        return f"It is not confirmed yet how {listed(sorted(new))} {'are' if len(new) > 1 else 'is'} linked."
    if plan.tables and not plan.design.person:
        return "Choose the column of the main table that identifies the person."
    for name, stored in linked_tables(version, plan).items():
        design = plan_of_table(plan, name).design
        for column in filter(None, (design.person, design.time)):
            if column not in outline_of(stored).columns:
                return f'"{stored.title}" is linked by "{column}", but has no such column.'
    if version.found_links.design.person and not plan.design.person and (signs := repetitions_in(version, plan)):
        return f"{signs[0].sentence} Confirm which column names the person."
    return None


def proposed_plan(version: DatasetVersion, plan: Plan) -> Plan:
    """The plan, with what was found wherever it has no link that fits this version."""
    if not why_links_are_open(version, plan):
        return plan
    found, left_out, draft = version.found_links, left_out_of(version), draft_of(version.study)

    def link(stored: DataTable, said: Design | TablePlan, seen: Design | TablePlan) -> dict[str, str | None]:
        columns = outline_of(stored).columns
        if said.person not in columns:
            return {"person": seen.person, "time": seen.time}
        return {"person": said.person, "time": said.time if said.time in (None, *columns) else seen.time}

    design, tables = plan.design.model_copy(update=link(version, plan.design, found.design)), {}
    for name, stored in tables_of(version).items():
        if name != MAIN and name not in left_out:
            said = plan_of_table(plan, name).design if name in plan.tables else Design()
            if (keys := link(stored, said, found.tables.get(name, TablePlan())))["person"]:
                tables[name] = codebook_for(stored, draft).model_copy(update=keys)
    people = plan.people if plan.people.summary or design.person != found.design.person else found.people
    return for_version(plan.model_copy(update={"design": design, "tables": tables, "people": people}), version)


def codebook_for(stored: DataTable, draft: Plan) -> TablePlan:
    """A table that is renamed, or is a further wave of another, starts from that one's entries."""
    if stored.name in draft.tables:
        return draft.tables[stored.name]
    before = predecessor_of(stored)
    if before and before.name == MAIN:
        entries = {name: entry for name, entry in draft.variables.items() if name in outline_of(stored).columns}
        return TablePlan(variables={name: entry.model_copy(update={"not_on": ()}) for name, entry in entries.items()})
    return draft.tables.get(before.name if before else "", TablePlan())


def with_suggested_roles(version: DatasetVersion, plan: Plan) -> Plan:
    """So that the links can be checked before anything is classified."""
    filled = {}
    for name, stored in linked_tables(version, plan).items():
        own, suggested = plan_of_table(plan, name), suggested_roles(stored)
        filled[name] = dict(own.variables)
        for column in unclassified(own, outline_of(stored).types):
            keys = {"role": "clinical"} | (suggested[column].keys if column in suggested else {})
            set_keys = own.variables.get(column, VariablePlan()).model_dump(exclude_defaults=True)
            filled[name][column] = VariablePlan.model_validate(keys | set_keys)
    tables = {name: own.model_copy(update={"variables": filled[name]}) for name, own in plan.tables.items()}
    return plan.model_copy(update={"variables": filled[MAIN], "tables": tables})


def why_tables_cannot_run(version: DatasetVersion, plan: Plan) -> str | None:
    """The first unusable name in a further table's codebook, or in an analysis of its rows."""
    released = {}
    for name, stored in linked_tables(version, plan).items() if plan.tables else ():
        own, types = plan_for(stored, plan), outline_of(stored).types
        released[name] = {*released_names(own, types), *own.attached, *added_for_dates(own, types)}
        try:
            check_codebook_names(own, types)
        except InputError as error:
            return str(error) if name == MAIN else f'In the table "{name}": {error}'
    for analysis in (each for each in plan.analyses if each.table and each.table != MAIN):
        if analysis.table not in released:
            return (
                f'The analysis "{analysis.name}" is of "{analysis.table}", which is no linked table. Remove it first.'
            )
        if lacking := set(analysis.mentions()) - released[analysis.table] - released[MAIN]:
            return f'The analysis "{analysis.name}" needs {listed(sorted(lacking))} released. Take it out there first.'
    return None
