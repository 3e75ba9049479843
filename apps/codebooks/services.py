from collections.abc import Callable
from typing import Any

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.codebooks.links import why_links_are_open, why_tables_cannot_run
from apps.codebooks.models import Dismissal, Draft
from apps.codebooks.selectors import (
    draft_of,
    for_version,
    linked_tables,
    plan_for,
    plan_of,
    table_in_use,
    version_in_use,
)
from apps.datasets.selectors import (
    current_version,
    outline_of,
    profile_of,
    tables_of,
    unconfirmed_changes,
    version_being_read,
)
from apps.datasets.services import read_again
from apps.jobs import services as jobs
from apps.pages.refusals import RefusedError, refuse_if
from apps.studies.models import Role, Study
from apps.studies.services import acting_as
from sdcportal.engine.core import listed
from sdcportal.engine.plan import (
    MAIN,
    Plan,
    Reading,
    plan_from_toml,
    plan_of_table,
    synthesis_following_roles,
    validated,
    why_edit_breaks,
    why_plan_cannot_run,
)
from sdcportal.engine.suggest import levels_of


@transaction.atomic
def edit_plan(
    user: User, study: Study, action: str, summary: str, change: Callable[[dict[str, Any]], None], table: str = MAIN
) -> Plan:
    """Apply `change` to the draft as it is now, under the lock, so that two stewards' edits both stay.

    For a further table, `change` gets that table's part, which has its `variables` and `rules`.
    """
    study = acting_as(user, study, Role.STEWARD)
    before, version = draft_of(study), current_version(study)
    content = before.model_dump(mode="json")
    if table != MAIN:
        table_in_use(study, table)
        summary = f"In the table “{table}”: {summary}"
    change(content if table == MAIN else content["tables"][table])
    plan = _as_draft(content)
    if version:
        types, before = outline_of(version).types, for_version(before, version)
        plan = plan.model_copy(update={"synthesize": synthesis_following_roles(before, plan, types)})
        after = for_version(plan, version)
        refuse_if(why_edit_breaks(before, after, types))
        if (fault := why_tables_cannot_run(version, after)) and not why_tables_cannot_run(version, before):
            raise RefusedError(fault)
    return save_draft(user, study, action, summary, plan)


def _as_draft(content: dict[str, Any]) -> Plan:
    """How a table is read belongs to the version of the data."""
    tables = {name: own | {"read": {}} for name, own in content["tables"].items()}
    return validated(Plan, content | {"policy": {}, "read": {}, "tables": tables})


def save_draft(user: User, study: Study, action: str, summary: str, plan: Plan) -> Plan:
    draft, _ = Draft.objects.update_or_create(
        study=study, defaults={"plan_json": plan.model_dump_json(exclude_defaults=True)}
    )
    draft.contributors.add(user)
    record(study.id, user, action, summary)
    return plan


@transaction.atomic
def import_plan(user: User, study: Study, content: bytes) -> Plan:
    """Replace the codebook, analyses and recipe. The policy is the coordinator's, and stays."""
    study = acting_as(user, study, Role.STEWARD)
    plan, newest, version = plan_from_toml(content), study.versions.first(), current_version(study)
    if version and not plan.read.split_dates and plan.variables.keys() & set(profile_of(version).layout.date_parts):
        # As on the command line, a plan that names a date's parts gets them.
        reading = version.latest_reading if plan.read == Reading() else plan.read
        plan = plan.model_copy(update={"read": reading.model_copy(update={"split_dates": "keep"})})
    study.dismissals.filter(kind=Dismissal.TABLE, variable__in=plan.tables).delete()
    stored = tables_of(newest) if newest else {}
    readings = {name: plan_of_table(plan, name).read for name in (MAIN, *plan.tables) if name in stored}
    corrected = {name: each for name, each in readings.items() if each not in (Reading(), stored[name].latest_reading)}
    for name, wanted in corrected.items():
        read_again(user, study, stored[name].version.number, lambda _, wanted=wanted: wanted, name)  # type: ignore[misc]
    if version and version == newest and not corrected:
        if absent := plan.tables.keys() - stored.keys():
            raise RefusedError(f"The plan describes {listed(sorted(absent))}, but the data has no such table.")
        refuse_if(why_plan_cannot_run(plan, outline_of(version).types) or why_tables_cannot_run(version, plan))
    if "study" not in plan.model_fields_set:
        plan = plan.model_copy(update={"study": draft_of(study).study})
    save_draft(user, study, "plan.imported", "Imported a plan file.", _as_draft(plan.model_dump(mode="json")))
    Draft.objects.filter(study=study).update(set_aside_json="{}")
    return plan


@transaction.atomic
def import_dictionary(user: User, study: Study, content: bytes) -> tuple[int, list[str]]:
    """Fill what is unset from a REDCap data dictionary. Returns the number of variables, and what was left out."""
    from sdcportal.engine.suggest import merged_into, read_dictionary

    study = acting_as(user, study, Role.STEWARD)
    version, plan = version_in_use(study), plan_of(study)
    if version_being_read(study):
        raise RefusedError("The data is still being read. Import the dictionary when that is done.")
    if reason := why_links_are_open(version, plan):
        raise RefusedError(f"{reason} Settle that under Tables and links, so that the dictionary reaches every table.")
    columns = {name for stored in tables_of(version).values() for name in outline_of(stored).columns}
    found = {}
    for table, stored in linked_tables(version, plan).items():
        outline = outline_of(stored)
        found[table] = merged_into(plan_for(stored, plan), read_dictionary(content, outline.columns, columns), outline)

    def change(draft: dict[str, Any]) -> None:
        for table, dictionary in found.items():
            entries = {name: entry.model_dump(mode="json") for name, entry in dictionary.variables.items()}
            (draft if table == MAIN else draft["tables"][table])["variables"].update(entries)

    count = len({name for dictionary in found.values() for name in dictionary.variables})
    edit_plan(user, study, "plan.redcap", f"Imported a REDCap data dictionary for {count:,} variables.", change)
    # The labels may tell what the names did not, such as that "q1" is an age.
    step = jobs.Step("Look for identifiers in the labels", "apps.codebooks.jobs.suggest_from_labels")
    version.batch = jobs.start(study.id, [step], jobs.QUICK)
    version.save(update_fields=["batch"])
    return count, list(dict.fromkeys(note for dictionary in found.values() for note in dictionary.notes))


@transaction.atomic
def confirm_changes(user: User, study: Study, outline_id: str) -> None:
    """`outline_id` says which reading of which version the steward looked at. New answers join the listed levels."""
    study = acting_as(user, study, Role.STEWARD)
    version, plan = version_in_use(study), plan_of(study)
    changes = unconfirmed_changes(version, plan)
    if str(version.outline_id) != outline_id or version.batch.running:
        raise RefusedError("The data has changed since you opened this page. Look at it again.")

    def change(draft: dict[str, Any]) -> None:
        for table, name in {(table, each.variable) for table, each in changes if each.kind == "new_levels"}:
            entry = plan_of_table(plan, table).variables.get(name)
            # Where an ordered level belongs is for the steward to say.
            if entry and entry.levels and entry.type != "ordinal":
                column = outline_of(tables_of(version)[table]).columns[name]
                (draft if table == MAIN else draft["tables"][table])["variables"][name]["levels"] = levels_of(
                    column, entry
                )

    edit_plan(user, study, "data.confirmed", f"Confirmed what is new in {version} of the data.", change)
    version.changes_confirmed = True
    version.save(update_fields=["changes_confirmed"])
