from functools import lru_cache
from typing import TYPE_CHECKING

from apps.codebooks.models import Dismissal, Draft
from apps.datasets.models import DatasetVersion, DataTable
from apps.datasets.selectors import (
    column_of,
    current_version,
    outline_of,
    profile_of,
    suggestions_of,
    table_named,
    table_of,
    tables_of,
)
from apps.studies.models import Study
from sdcportal.engine.core import InputError
from sdcportal.engine.plan import (
    ADDED_LABELS,
    AGE_AT_INDEX,
    MAIN,
    STARTING_SYNTHESIS,
    Consent,
    Dates,
    Imputation,
    Plan,
    Repetition,
    TimeLine,
    Variable,
    VariablePlan,
    added_for_dates,
    is_timed,
    needing_no_role,
    parse,
    plan_of_table,
    qualified,
    unexplained_repetitions,
    why_withheld,
)
from sdcportal.engine.suggest import ColumnOutline, Suggestion, describe_variables

if TYPE_CHECKING:
    from sdcportal.engine.records import Records

STARTING_PLAN = Plan(dates=Dates(), impute=Imputation(), synthesize=STARTING_SYNTHESIS)
NO_DATA = "No data has been uploaded yet."


def draft_of(study: Study) -> Plan:
    stored = Draft.objects.filter(study=study).values_list("plan_json", flat=True).first()
    return _parsed(stored) if stored else STARTING_PLAN


def plan_of(study: Study) -> Plan:
    """The plan that a run would freeze now: the stewards' draft, how the file is read, and the coordinator's policy."""
    plan, version = draft_of(study).model_copy(update={"policy": study.policy}), current_version(study)
    return for_version(plan, version) if version else plan


def for_version(plan: Plan, version: DatasetVersion) -> Plan:
    """The draft keeps the entries of columns and tables that are gone, in case a later version has them again."""

    def as_read(variables: dict[str, VariablePlan], stored: DataTable) -> dict[str, object]:
        columns = outline_of(stored).columns
        present = {name: entry for name, entry in variables.items() if name in columns or entry.derived}
        return {"read": stored.reading, "variables": present}

    stored, left_out = (tables_of(version), left_out_of(version)) if plan.tables else ({}, set())
    tables = {
        name: own.model_copy(update=as_read(own.variables, stored[name]))
        for name, own in plan.tables.items()
        if name in stored and name not in left_out
    }
    shared_ids = tuple(name for name in plan.people.shared_ids if name in outline_of(version).columns)
    people = plan.people.model_copy(update={"shared_ids": shared_ids})
    return plan.model_copy(update=as_read(plan.variables, version) | {"people": people, "tables": tables})


def left_out_of(version: DatasetVersion) -> set[str]:
    """The tables that the stewards have said are no part of the release."""
    dismissals = Dismissal.objects.filter(study_id=version.study_id, kind=Dismissal.TABLE)
    return set(dismissals.values_list("variable", flat=True))


def linked_tables(version: DatasetVersion, plan: Plan) -> dict[str, DataTable]:
    stored = tables_of(version) if plan.tables else {}
    return {MAIN: version, **{name: each for name, each in stored.items() if name in plan.tables}}


def is_linked(version: DatasetVersion, plan: Plan) -> bool:
    """Whether a person has several rows, in one table or in more."""
    return bool(plan.tables) or is_long(version, plan.design.person)


def is_long(stored: DataTable, person: str | None) -> bool:
    column = column_of(stored, person) if person else None
    return column is not None and column.distinct < profile_of(stored).rows - column.missing


def plan_for(stored: DataTable, plan: Plan) -> Plan:
    """The study's plan as the pages about this table see it."""
    if plan.dates and not plan.dates.index and is_linked(stored.version, plan):
        lines = [time_line_of(each) for each in linked_tables(stored.version, plan).values()]
        # Dates of birth alone give a run no index date, so it withholds them.
        plan = plan if any(line.index != line.birth for line in lines) else plan.model_copy(update={"dates": None})
    if stored.name == MAIN:
        return plan
    own = plan_of_table(plan, stored.name)
    dates = plan.dates and own.dates and own.dates.model_copy(update={"method": plan.dates.method})
    return own.model_copy(update={"dates": dates})


def table_in_use(study: Study, table: str = MAIN) -> tuple[DataTable, Plan]:
    """A table of the version in use, with its own plan."""
    stored, plan = table_named(version_in_use(study), table), plan_of(study)
    if table != MAIN and table not in plan.tables:
        raise InputError(f'The table "{table}" is not linked to the study’s people. Link it under Tables and links.')
    return stored, plan_for(stored, plan)


def repetitions_in(version: DatasetVersion, plan: Plan) -> list[Repetition]:
    """The signs of several rows for one person that would stop a run."""
    found = profile_of(version).repetitions
    if is_long(version, plan.design.person):
        # A run looks again, among the people and not the rows.
        return []
    return unexplained_repetitions(found, plan.people, plan.design)


def columns_of(tables: dict[str, DataTable]) -> dict[str, tuple[str, str, ColumnOutline]]:
    """By the name that the whole study knows it by: its table, its name there and its outline."""
    return {
        qualified(table, name): (table, name, column)
        for table, stored in tables.items()
        for name, column in outline_of(stored).columns.items()
    }


def open_consent_columns(version: DatasetVersion, consent: Consent) -> list[str]:
    """Also in tables that are left out, since a form about consent is just what a steward would leave out."""
    return [
        known_as
        for known_as, (table, name, each) in columns_of(tables_of(version)).items()
        if each.type != "date"
        and consent.is_open_question(
            name, each.label, (each.value_labels.get(code, code) for code in each.answers or ()), table
        )
    ]


def version_in_use(study: Study) -> DatasetVersion:
    version = current_version(study)
    if version is None:
        raise InputError(NO_DATA)
    return version


def variables_of(study: Study, table: str = MAIN) -> dict[str, Variable]:
    """Every variable, released or not, with its true values."""
    stored, plan = table_in_use(study, table)
    return describe_variables(outline_of(stored), plan, as_released=False)


def quasi_names(plan: Plan) -> list[str]:
    """Of every table, released or not."""
    tables = {MAIN: plan.variables, **{name: own.variables for name, own in plan.tables.items()}}
    return [qualified(table, name) for table, own in tables.items() for name in own if own[name].role == "quasi"]


def released_variables(study: Study, table: str = MAIN) -> dict[str, Variable]:
    """The variables as they will be in the candidate."""
    if current_version(study) is None:
        return {}
    stored, plan = table_in_use(study, table)
    variables = describe_variables(outline_of(stored), plan, as_released=True)
    attached = plan.geography.attached if plan.geography else ()
    features = {name: Variable(name=name, type="number", role="clinical") for name in attached}
    return (
        {name: variable for name, variable in variables.items() if variable.released}
        | _times(stored, plan, variables)
        | features
    )


def place_of(plan: Plan, name: str) -> tuple[str, str]:
    """The table and the column that the recipe, the policy and the evidence mean by this name."""
    for table, own in plan.tables.items():
        if name.startswith(f"{table}.") and (column := name.removeprefix(f"{table}.")) in own.variables:
            return table, column
    return MAIN, name


def further_variables(study: Study) -> dict[str, Variable]:
    """The further tables' released variables, under the names that the recipe and the policy give them.

    A column that orders the rows, or has the name of one of the person's own, is no variable of its own.
    """
    plan = plan_of(study)
    return {
        qualified(table, name): each.model_copy(update={"name": qualified(table, name), "of_rows": "first"})
        for table, own in plan.tables.items()
        for name, each in released_variables(study, table).items()
        if name != own.time and name not in plan.variables and each.type != "text"
    }


def time_line_of(stored: DataTable) -> TimeLine:
    return suggestions_of(stored).time_line or TimeLine()


def _times(stored: DataTable, plan: Plan, variables: dict[str, Variable]) -> dict[str, Variable]:
    """The dates as the numbers that models see, and the quasi-identifiers that a run adds for them."""
    types, birth = outline_of(stored).types, time_line_of(stored).birth
    days = {
        name: each.model_copy(update={"type": "number", "role": "clinical" if each.role == "quasi" else each.role})
        for name, each in variables.items()
        if is_timed(name, plan, types)
    }
    added = added_for_dates(plan, types) if stored.name == MAIN else []
    added = [name for name in added if name != AGE_AT_INDEX or birth in days]
    return days | {name: Variable(name=name, type="integer", role="quasi", label=ADDED_LABELS[name]) for name in added}


def records_of(version: DatasetVersion, plan: Plan) -> "Records":
    """The people, with the rows of their further tables as children."""
    from sdcportal.engine.records import people_of
    from sdcportal.engine.tables import Upload

    tables = {name: table_of(stored) for name, stored in linked_tables(version, plan).items()}
    return people_of(Upload(tables.pop(MAIN), tables), plan)


def suggested_roles(stored: DataTable) -> dict[str, Suggestion]:
    return {each.variable: each for each in suggestions_of(stored).items if each.kind == "role"}


def unapplied_suggestions(stored: DataTable, plan: Plan) -> list[Suggestion]:
    """The suggestions other than roles that are neither in the codebook nor about an unused variable."""
    types = outline_of(stored).types
    sources = {name for _, name in plan.codebook_mentions()} - needing_no_role(plan)

    def is_released_amount(name: str) -> bool:
        recoded = plan.variables.get(name, VariablePlan()).type in ("category", "ordinal")
        return not recoded and not why_withheld(name, plan, types)

    def is_unapplied(suggestion: Suggestion) -> bool:
        if suggestion.rule:
            return suggestion.rule not in plan.rules and all(map(is_released_amount, parse(suggestion.rule).names))
        entry = plan.variables.get(suggestion.variable) or VariablePlan()
        # A withheld column's 999 would still go into a formula or a skip rule that names it.
        feeds_release = suggestion.kind == "missing" and suggestion.variable in sources
        if (entry.role == "direct" or entry.release is False) and not feeds_release:
            return False
        taken = {
            "missing": set(suggestion.codes) <= {*entry.missing_codes, *entry.skip_codes, *entry.codes},
            "protection": entry.protected or suggestion.variable in plan.design.mentions(),
            "skip": entry.asked_when or entry.not_on,
            "derived": entry.derived,
            "follow_up": entry.status,
        }
        return not taken.get(suggestion.kind, True)

    return list(filter(is_unapplied, suggestions_of(stored).items))


def open_suggestions(study: Study, stored: DataTable, plan: Plan) -> list[Suggestion]:
    """The unapplied suggestions that no steward has dismissed."""
    dismissed = set(study.dismissals.values_list("variable", "kind", "proposal"))
    unapplied = unapplied_suggestions(stored, plan)
    if suggestions_of(stored).version == 1:
        # Version 1 kept only the kind of what was turned down.
        unapplied = [each for each in unapplied if (each.variable, each.kind, "") not in dismissed]
    return [
        each
        for each in unapplied
        if (qualified(stored.name, each.variable), each.kind, each.proposal_key) not in dismissed
    ]


def count_open_rules(study: Study) -> int:
    """How many suggestions are open, apart from the optional ones: formulas, times to events and a date's year."""
    version, plan = current_version(study), plan_of(study)
    tables = linked_tables(version, plan).values() if version else ()
    found = (each for stored in tables for each in open_suggestions(study, stored, plan_for(stored, plan)))
    return sum(each.kind not in ("derived", "follow_up") and not each.change.year_only for each in found)


@lru_cache(maxsize=16)
def _parsed(plan_json: str) -> Plan:
    return Plan.model_validate_json(plan_json)
