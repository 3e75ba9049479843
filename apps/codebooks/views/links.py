"""The study's tables and their links, drawn for the steward to confirm or correct."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from apps.codebooks.checkups import current_checkup, findings_of, start_checkup
from apps.codebooks.edits.links import change_main, save_links
from apps.codebooks.forms.links import LinksForm
from apps.codebooks.links import proposed_plan, why_links_are_open
from apps.codebooks.models import Checkup
from apps.codebooks.selectors import is_long, plan_of
from apps.codebooks.views.frame import codebook_page, tab
from apps.datasets.models import DatasetVersion, DataTable
from apps.datasets.selectors import column_of, profile_of, tables_of
from apps.pages.forms import posted
from apps.pages.refusals import shown_on
from apps.studies.access import StudyRequest, under_lock
from apps.studies.models import Study
from sdcportal.engine.plan import MAIN, Plan, plan_of_table


@codebook_page
@under_lock
def links(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    plan, tables = plan_of(study), tables_of(version)
    proposed = proposed_plan(version, plan)
    form = LinksForm(posted(request), tables, proposed)
    if form.is_valid():
        with shown_on(form):
            save_links(request.user, study, form.wanted())
            if form.has_changed():
                messages.success(request, "The links are saved. Check below how the rows fit them.")
                return redirect("links", study.id)
            return redirect("classify", study.id)
    main, *further = (_box(stored, proposed, form) for stored in tables.values())
    further.sort(key=lambda box: not box["included"])
    context = {
        "form": form,
        "main": main,
        "branches": [main, *further] if main["is_long"] else further,
        "further": further,
        "possible_mains": _possible_mains(version),
        "unconfirmed_links": why_links_are_open(version, plan),
    }
    return tab(request, version, "links", context)


def _possible_mains(version: DatasetVersion) -> list[str]:
    """None where the tables were split from one plain file, as the forms of a REDCap export are."""
    holds_tables = len(version.filenames) > 1 or version.filename.lower().endswith(".zip")
    return [*tables_of(version)][1:] if holds_tables or len(profile_of(version).layout.sheets) > 1 else []


def _box(stored: DataTable, plan: Plan, form: LinksForm) -> dict[str, Any]:
    profile, included = profile_of(stored), stored.name in (MAIN, *plan.tables)
    design = plan_of_table(plan, stored.name).design if included else Plan().design
    person = column_of(stored, design.person) if design.person else None
    return {
        "stored": stored,
        "rows": profile.rows,
        "people": person and person.distinct,
        "is_long": is_long(stored, design.person),
        "included": included,
        "fields": form.of_table(stored.name),
        "columns": [each.name for each in profile.variables if each.name not in (design.person, design.time)],
    }


@codebook_page
def link_check(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    """A part of a page. It is sent to start a check, and then fetched until the check has ended."""
    if request.method == "POST":
        start_checkup(request.user, study, Checkup.LINKS)
    current, tables = current_checkup(study, Checkup.LINKS), tables_of(version)
    findings = findings_of(current)
    if findings and "reload" in request.GET:
        return HttpResponse(headers={"HX-Refresh": "true"})
    counts = [(tables[name], each) for name, each in findings.links.items() if name in tables] if findings else []
    context = {"checkup": current, "findings": findings, "counts": counts, "url": request.get_full_path()}
    return render(request, "codebooks/link_check.html", context)


@codebook_page
@require_POST
def main_table(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    if request.POST.get("main") in _possible_mains(version):
        change_main(request.user, study, request.POST["main"])
    return redirect("links", study.id)
