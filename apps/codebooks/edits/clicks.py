"""Edits from the list of variables.

Each says what the steward saw, so two stewards clash only on the same field, and then neither value is lost unseen.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from django.db import transaction

from apps.accounts.models import User
from apps.codebooks.edits.entries import Content, check_entries, update_entries
from apps.codebooks.selectors import plan_of, suggested_roles, version_in_use
from apps.codebooks.services import edit_plan
from apps.datasets.selectors import outline_of
from apps.pages.refusals import RefusedError
from apps.studies.models import Role, Study
from apps.studies.services import acting_as
from sdcportal.engine.errors import listed
from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.mentions import ColumnTypes, entries_of, holds_dates, unclassified, why_withheld
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan


class Click(Frozen):
    name: str
    field: Literal["role", "released", "section", "not_on", "type", "suggestion"]
    value: str | bool | list[str] | None = None
    was: str | bool | list[str] | None = None


def shown_fields(name: str, plan: Plan, types: ColumnTypes) -> Content:
    entry = plan.variables.get(name) or VariablePlan()
    fields = entry.model_dump(mode="json", include={"role", "section", "not_on", "type"})
    return fields | {"released": not why_withheld(name, plan, types)}


def is_exact(name: str, plan: Plan, types: ColumnTypes) -> bool:
    """It holds exact dates or free text, and so is released only by name."""
    entry = plan.variables.get(name) or VariablePlan()
    return (holds_dates(name, plan, types) and not entry.year_only) or (entry.type or types.get(name)) == "text"


@transaction.atomic
def apply_clicks(user: User, study: Study, clicks: Iterable[Click]) -> list[Click]:
    """Returns the clicks that were not applied, because another steward got there first."""
    study = acting_as(user, study, Role.STEWARD)
    version, plan = version_in_use(study), plan_of(study)
    types, suggested = outline_of(version).types, suggested_roles(version)
    known, left = entries_of(plan, types), set(unclassified(plan, types))
    conflicts = []
    design: dict[str, str] = {}
    updates: dict[str, Content] = defaultdict(dict)
    for click in clicks:
        if click.name not in known:
            raise RefusedError(f'"{click.name}" is no longer in the data. Reload the page.')
        if click.field == "suggestion":
            suggestion = suggested.get(click.name) if click.name in left else None
            if suggestion and suggestion.design and not getattr(plan.design, suggestion.design):
                design[suggestion.design] = click.name
            elif suggestion and not suggestion.design:
                updates[click.name] |= suggestion.keys
        elif shown_fields(click.name, plan, types)[click.field] not in (click.was, click.value):
            conflicts.append(click)
        elif keys := _keys_set_by(click, plan, types):
            updates[click.name] |= keys

    def change(draft: Content) -> None:
        update_entries(draft, updates)
        draft["design"] |= design

    if updates or design:
        plan = edit_plan(user, study, "plan.classified", _summary(updates, design), change)
        if retyped := [name for name, keys in updates.items() if "type" in keys]:
            check_entries(study, plan, retyped)
    return conflicts


def _keys_set_by(click: Click, plan: Plan, types: ColumnTypes) -> Content:
    if click.name in plan.design.frame and click.field in ("role", "released", "type"):
        return {}
    if click.field == "type" and click.value is None:
        # Listed levels alone would keep it a category.
        return {"type": None, "levels": [], "merge_below": None}
    if click.field != "released":
        return {click.field: click.value}
    if not click.value:
        return {"release": click.value}
    # Only what needs it is marked as released by name, so that a later change of type is still caught.
    direct = plan.variables.get(click.name, VariablePlan()).role == "direct"
    return {"release": True if is_exact(click.name, plan, types) and not direct else None}


def _summary(updates: Mapping[str, Content], design: Mapping[str, str]) -> str:
    names_by_setting = defaultdict(list, {f"design {part}": [name] for part, name in design.items()})
    for name, keys in updates.items():
        for key, value in keys.items():
            names_by_setting[_setting(key, value)].append(name)
    return "Set " + "; ".join(f"{setting} for {listed(names)}" for setting, names in names_by_setting.items()) + "."


def _setting(key: str, value: object) -> str:
    """An instrument's name is a cell's value, which the audit trail never holds."""
    if key in ("role", "release", "type"):
        return f"{key} {'default' if value is None else str(value).lower()}"
    return "instruments" if key == "not_on" else key.replace("_", " ")
