"""A steward's changes to the codebook.

Each change says what the steward saw. It is applied field by field, so two stewards clash only where both have
changed the same field, and then neither value is lost unseen.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.codebooks.selectors import draft_of, for_version, open_suggestions, plan_of, version_in_use
from apps.codebooks.services import edit_plan
from apps.datasets.selectors import outline_of, suggestions_of
from apps.pages.refusals import RefusedError
from apps.studies.models import Role, Study
from apps.studies.services import acting_as
from sdcportal.engine.errors import listed
from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.mentions import check_codebook_names, entries_of, unclassified, why_withheld
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan

Content = dict[str, Any]
_NOT_FOR_MASKED = {"role", "release", "bands", "bottom_code", "top_code", "merge_below", "year_only"}


class FieldEdit(Frozen):
    """One click on the classification page."""

    name: str
    field: Literal["role", "released", "section", "not_on", "suggestion"]
    value: str | bool | list[str] | None = None
    was: str | bool | list[str] | None = None


class ConflictError(RefusedError):
    def __init__(self, theirs: Content) -> None:
        super().__init__("Another steward changed the same setting meanwhile.")
        self.theirs = theirs


def shown_state(name: str, plan: Plan, types: Mapping[str, str]) -> Content:
    """The fields of the classification page."""
    entry = plan.variables.get(name) or VariablePlan()
    released = not why_withheld(name, plan, types)
    return {"role": entry.role, "released": released, "section": entry.section, "not_on": list(entry.not_on)}


@transaction.atomic
def classify(user: User, study: Study, edits: Iterable[FieldEdit]) -> list[FieldEdit]:
    """Returns the edits that were not applied, because another steward got there first."""
    study = acting_as(user, study, Role.STEWARD)
    version, plan = version_in_use(study), plan_of(study)
    types = outline_of(version).types
    known, left = entries_of(plan, types), set(unclassified(plan, types))
    suggested = {item.variable: item for item in suggestions_of(version).items if item.kind == "role"}
    conflicts = []
    design: dict[str, str] = {}
    updates: dict[str, Content] = {}
    for edit in edits:
        if edit.name not in known:
            raise RefusedError(f'"{edit.name}" is no longer in the data. Reload the page.')
        if edit.field == "suggestion":
            suggestion = suggested.get(edit.name) if edit.name in left else None
            if suggestion and suggestion.design and not getattr(plan.design, suggestion.design):
                design[suggestion.design] = edit.name
            elif suggestion and not suggestion.design:
                updates.setdefault(edit.name, {}).update(suggestion.keys)
        elif shown_state(edit.name, plan, types)[edit.field] in (edit.was, edit.value):
            updates.setdefault(edit.name, {}).update(_keys(edit, known[edit.name], plan, types))
        else:
            conflicts.append(edit)

    def change(draft: Content) -> None:
        _update_entries(draft, updates)
        draft["design"] |= design

    if updates or design:
        edit_plan(user, study, "plan.classified", _summary(updates, design), change)
    return conflicts


@transaction.atomic
def save_variable(user: User, study: Study, name: str, seen: Content, wanted: Content) -> None:
    study = acting_as(user, study, Role.STEWARD)
    changes = _merged(plan_of(study).variables.get(name, VariablePlan()).model_dump(mode="json"), seen, wanted)
    if changes:
        summary = f"Changed {', '.join(changes)} of “{name}”."
        plan = edit_plan(user, study, "plan.variable", summary, lambda draft: _update_entries(draft, {name: changes}))
        _try_on_outline(study, plan, [name])


@transaction.atomic
def remove_variable(user: User, study: Study, name: str) -> None:
    study = acting_as(user, study, Role.STEWARD)
    plan = edit_plan(
        user, study, "plan.variable", f"Removed “{name}”.", lambda draft: draft["variables"].pop(name, None)
    )
    for place, mentioned in plan.codebook_mentions():
        if mentioned == name:
            raise RefusedError(f'"{name}" is still named in {place}.')


@transaction.atomic
def save_design(user: User, study: Study, seen: Content, wanted: Content) -> None:
    study = acting_as(user, study, Role.STEWARD)
    changes = _merged(draft_of(study).design.model_dump(mode="json"), seen, wanted)

    def change(draft: Content) -> None:
        draft["design"] |= changes
        # These are released masked, which takes the place of a role and of protections.
        masked = (changes[part] for part in ("weight", "strata", "psu", "family") if changes.get(part))
        _update_entries(draft, dict.fromkeys(masked, VariablePlan().model_dump(include=_NOT_FOR_MASKED)))
        if "instrument" in changes:
            _update_entries(draft, {name: {"not_on": []} for name in draft["variables"]})

    if changes:
        plan = edit_plan(user, study, "plan.design", f"Changed the survey design: {', '.join(changes)}.", change)
        version = version_in_use(study)
        check_codebook_names(
            Plan(variables=_roles_only(for_version(plan, version)), design=plan.design), outline_of(version).types
        )


@transaction.atomic
def add_rule(user: User, study: Study, rule: str) -> None:
    def change(draft: Content) -> None:
        draft["rules"] = list(dict.fromkeys([*draft["rules"], rule]))

    _try_on_outline(study, edit_plan(user, study, "plan.rules", "Added a rule.", change), rules=(rule,))


def remove_rule(user: User, study: Study, rule: str) -> None:
    def change(draft: Content) -> None:
        draft["rules"] = [other for other in draft["rules"] if other != rule]

    edit_plan(user, study, "plan.rules", "Removed a rule.", change)


@transaction.atomic
def settle_suggestions(user: User, study: Study, chosen: set[str], accept: bool) -> int:
    """`chosen` holds the suggestions' keys. Returns how many of them were still open."""
    study = acting_as(user, study, Role.STEWARD)
    plan = plan_of(study)
    suggestions = [each for each in open_suggestions(study, version_in_use(study), plan) if each.key in chosen]
    names = listed(dict.fromkeys(each.variable for each in suggestions))
    if not suggestions:
        return 0
    if not accept:
        for each in suggestions:
            study.dismissals.create(variable=each.variable, kind=each.kind)
        record(study.id, user, "plan.suggestions", f"Turned down suggestions for {names}.")
        return len(suggestions)
    updates: dict[str, Content] = {}
    for each in suggestions:
        entry, keys = plan.variables.get(each.variable, VariablePlan()), each.keys
        for key in set(keys) & {"missing_codes", "skip_codes"}:
            keys[key] = [
                *getattr(entry, key),
                *(code for code in keys[key] if code not in entry.missing_codes + entry.skip_codes),
            ]
        updates.setdefault(each.variable, {}).update(keys)
    plan = edit_plan(
        user,
        study,
        "plan.suggestions",
        f"Accepted suggestions for {names}.",
        lambda draft: _update_entries(draft, updates),
    )
    _try_on_outline(study, plan, updates)
    return len(suggestions)


@transaction.atomic
def import_dictionary(user: User, study: Study, content: bytes) -> tuple[int, list[str]]:
    """Fill what is unset from a REDCap data dictionary. Returns the number of variables, and what was left out."""
    from sdcportal.engine.suggest.redcap import merged_into, read_dictionary

    study = acting_as(user, study, Role.STEWARD)
    outline = outline_of(version_in_use(study))
    dictionary = merged_into(plan_of(study), read_dictionary(content, outline.columns), outline)
    entries = {name: entry.model_dump(mode="json") for name, entry in dictionary.variables.items()}
    summary = f"Imported a REDCap data dictionary for {len(entries):,} variables."
    edit_plan(user, study, "plan.redcap", summary, lambda draft: draft["variables"].update(entries))
    return len(entries), list(dictionary.notes)


def _merged(current: Content, seen: Content, wanted: Content) -> Content:
    changes = {key: value for key, value in wanted.items() if value != seen.get(key) and value != current[key]}
    if theirs := {key: current[key] for key in changes if current[key] != seen.get(key)}:
        raise ConflictError(theirs)
    return changes


def _update_entries(draft: Content, updates: Mapping[str, Content]) -> None:
    for name, keys in updates.items():
        entry = draft["variables"].setdefault(name, {})
        entry |= keys
        if keys.get("role") == "direct" and entry.get("release"):
            entry["release"] = None


def _keys(edit: FieldEdit, entry: VariablePlan, plan: Plan, types: Mapping[str, str]) -> Content:
    if edit.name in plan.design.frame and edit.field in ("role", "released"):
        return {}
    if edit.field != "released":
        return {edit.field: edit.value}
    if edit.value is None or (edit.value and entry.role == "direct"):
        return {"release": None}
    # Only a date or free text is marked as released by name, so that a later change of type is still caught.
    unset = plan.model_copy(
        update={"variables": plan.variables | {edit.name: entry.model_copy(update={"release": None})}}
    )
    return {"release": None if edit.value and not why_withheld(edit.name, unset, types) else edit.value}


def _summary(updates: Mapping[str, Content], design: Mapping[str, str]) -> str:
    by_setting: dict[str, list[str]] = {f"design {part}": [name] for part, name in design.items()}
    for name, keys in updates.items():
        for key, value in keys.items():
            # An instrument's name is a cell's value, which the audit trail never holds.
            setting = {"not_on": "instruments", "section": "the section"}.get(
                key
            ) or f"{key} {'default' if value is None else str(value).lower()}"
            by_setting.setdefault(setting, []).append(name)
    return "Set " + "; ".join(f"{setting} for {listed(names)}" for setting, names in by_setting.items()) + "."


def _roles_only(plan: Plan) -> dict[str, VariablePlan]:
    """So that a fault elsewhere in the codebook does not stand in the way of saving the design."""
    return {
        name: plan.variables[name].model_copy(update={"asked_when": None})
        for name in plan.design.mentions()
        if name in plan.variables
    }


def _try_on_outline(study: Study, plan: Plan, names: Iterable[str] = (), rules: tuple[str, ...] = ()) -> None:
    from sdcportal.engine.suggest.checkup import check_on_outline

    version = version_in_use(study)
    check_on_outline(outline_of(version), for_version(plan, version), names, rules)
