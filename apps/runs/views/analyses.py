"""Declaring the analyses that a release must keep."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from apps.codebooks.selectors import draft_of
from apps.pages.forms import posted
from apps.pages.refusals import shown_on
from apps.runs import previews, recipe
from apps.runs.forms.analysis import AnalysisForm
from apps.runs.selectors import model_variables
from apps.studies.access import StudyRequest, for_roles
from apps.studies.models import Role, Study
from sdcportal.engine.evidence.recipe import describe_analysis


@for_roles(Role.STEWARD)
def analyses(request: StudyRequest, study: Study) -> HttpResponse:
    if "remove" in request.POST:
        recipe.remove_analysis(request.user, study, request.POST["remove"])
        return redirect("analyses", study.id)
    variables = model_variables(study)
    declared = [(each.name, describe_analysis(each, variables)) for each in draft_of(study).analyses]
    return render(request, "runs/analyses.html", {"analyses": declared, "variables": variables})


@for_roles(Role.STEWARD)
def analysis(request: StudyRequest, study: Study) -> HttpResponse:
    """`?edit=` names the analysis, since another steward's change could shift a position."""
    plan, name = draft_of(study), request.GET.get("edit")
    existing = next((each for each in plan.analyses if each.name == name), None)
    if name and not existing and request.method != "POST":
        raise Http404
    form = AnalysisForm(
        posted(request), model_variables(study), existing, request.GET.get("outcome"), bool(plan.design.sampling)
    )
    if form.is_valid():
        with shown_on(form):
            previews.check_analysis(study, form.analysis)
            recipe.save_analysis(request.user, study, form.analysis, replaces=name)
            messages.success(request, f"“{form.analysis.name}” is saved.")
            return redirect("analyses", study.id)
    return render(request, "runs/analysis.html", {"form": form, "existing": existing})
