"""What the codebook's pages share: they need data that has been read, and they show the same tabs."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from apps.codebooks.links import why_links_are_open
from apps.codebooks.questions import code_questions
from apps.codebooks.selectors import linked_tables, open_suggestions, plan_for, plan_of, time_line_of
from apps.datasets.models import DatasetVersion, DataTable
from apps.datasets.selectors import current_version, outline_of, unconfirmed_changes, version_being_read
from apps.datasets.templatetags.tables import table_choices, table_of, table_page
from apps.studies.access import StudyRequest, View, for_roles
from apps.studies.models import Role, Study
from sdcportal.engine.plan import MAIN, Plan, unclassified

_BEFORE_TIME_LINE = ("links", "classify", "changes", "suggestions")


def codebook_page(view: Callable[..., HttpResponse]) -> View:
    """A steward's page, which gets the study and the version of the data in use."""

    @for_roles(Role.STEWARD)
    @wraps(view)
    def wrapper(request: StudyRequest, study: Study, **kwargs: Any) -> HttpResponse:
        version, reading = current_version(study), version_being_read(study)
        # A page that is already open goes on working, and saving, while a new version is being read.
        if version is None or (reading and request.method != "POST" and not request.htmx):
            return render(request, "codebooks/no_data.html", {"reading": reading})
        return view(request, study, version, **kwargs)

    return wrapper


def waiting_suggestions(study: Study, tables: Mapping[str, DataTable], plan: Plan) -> dict[str, int]:
    """How many suggestions and questions are open in each table."""
    plans = {name: plan_for(stored, plan) for name, stored in tables.items()}
    return {
        name: len(open_suggestions(study, stored, plans[name]))
        + sum(not each.answer for each in code_questions(stored, plans[name]))
        for name, stored in tables.items()
    }


def _after_suggestions(tables: Mapping[str, DataTable], plan: Plan, template: str) -> tuple[str, str]:
    """The way to a run passes only the pages that this study needs. The others stay in the tabs."""
    has_dates = any("date" in outline_of(each).types.values() for each in tables.values())
    if has_dates and template in _BEFORE_TIME_LINE:
        return "time_line", "time line"
    if plan.design.mentions() and template in (*_BEFORE_TIME_LINE, "time_line"):
        return "design", "survey design"
    return "analyses", "analyses"


def url_after_suggestions(study: Study, version: DatasetVersion) -> str:
    plan = plan_of(study)
    tables = linked_tables(version, plan)
    waiting = waiting_suggestions(study, tables, plan) if plan.tables else {}
    if left := [name for name, count in waiting.items() if count]:
        return table_page("suggestions", study, left[0])
    return table_page(_after_suggestions(tables, plan, "suggestions")[0], study, MAIN)


def tab(request: StudyRequest, version: DatasetVersion, template: str, context: dict[str, Any]) -> HttpResponse:
    study, plan = request.study, plan_of(request.study)
    tables, unconfirmed = linked_tables(version, plan), unconfirmed_changes(version, plan)
    waiting = waiting_suggestions(study, tables, plan)
    roleless = {name: len(unclassified(plan_for(each, plan), outline_of(each).types)) for name, each in tables.items()}
    has_times = any(
        time_line_of(each).durations or "date" in outline_of(each).types.values() for each in tables.values()
    )
    early, table = template in ("links", "classify", "changes"), MAIN
    here = table_of(request) if template == "classify" else None
    if unconfirmed and template != "changes":
        next_page, next_title = "data_changes", "what changed"
    elif template == "links":
        next_page, next_title = "classify", "variables"
    elif early and plan.tables and (left := [name for name, count in roleless.items() if count and name != here]):
        next_page, next_title, table = "classify", tables[left[0]].title, left[0]
    elif (early or template == "suggestions") and (left := [name for name, count in waiting.items() if count]):
        next_page, next_title, table = "suggestions", "suggested rules", left[0]
    else:
        next_page, next_title = _after_suggestions(tables, plan, template)
    to_do = {"classify": roleless, "suggestions": waiting, "rules": {}}.get(template)
    frame = {
        "version": version,
        "plan": plan,
        "suggestion_count": sum(waiting.values()),
        "unconfirmed": unconfirmed,
        "has_times": has_times,
        "has_links": version.main_name or plan.design.person or why_links_are_open(version, plan),
        "table_choices": [] if to_do is None else table_choices(request, tables.values(), to_do),
        "next_url": table_page(next_page, study, table),
        "next_title": next_title,
    }
    return render(request, f"codebooks/{template}.html", frame | context)
