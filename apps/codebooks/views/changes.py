"""What a new version of the data changed."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.codebooks import services
from apps.codebooks.selectors import plan_of
from apps.codebooks.views.frame import codebook_page, tab
from apps.datasets.models import DatasetVersion
from apps.datasets.selectors import changes_in, outline_of
from apps.studies.access import StudyRequest
from apps.studies.models import Study


@codebook_page
def changes(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    if request.method == "POST":
        services.confirm_changes(request.user, study, request.POST.get("outline", ""))
        messages.success(request, f"The changes in {version} are confirmed.")
        return redirect("classify", study.id)
    plan, before = plan_of(study), version.compared_with
    found = sorted(changes_in(version, plan), key=lambda change: not change.needs_confirming)
    context = {"changes": found, "records": before and (outline_of(before).rows, outline_of(version).rows)}
    return tab(request, version, "changes", context)
