from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts.policies import why_not_administrator
from apps.accounts.requests import Request
from apps.audit.forms import FilterForm
from apps.audit.models import Event
from apps.audit.services import record
from apps.pages.downloads import download

_COLUMNS = ["at", "study", "actor", "action", "summary", "previous_hash", "hash"]


def site_trail(request: Request) -> HttpResponse:
    if reason := why_not_administrator(request.user):
        raise PermissionDenied(reason)
    return trail(request, None)


def trail(request: Request, study_id: UUID | None) -> HttpResponse:
    """One study's events, or those of no study. The caller has checked who may see them."""
    events = Event.objects.filter(study_id=study_id)
    form = FilterForm(request.GET, events)
    if "export" in request.GET and form.is_valid():
        from sdcportal.engine.tables.write_csv import csv_rows

        rows = [[*event.content(), event.hash] for event in form.matching().order_by("id")]
        record(study_id, request.user, "audit.exported", f"Exported {len(rows):,} events of the audit trail.")
        return download(csv_rows([_COLUMNS, *rows]), "audit-trail.csv", "text/csv; charset=utf-8")
    context = {
        "form": form,
        "page": Paginator(form.matching(), 50).get_page(request.GET.get("page")),
        "newest": events.first(),
    }
    return render(request, "audit/trail.html", context)
