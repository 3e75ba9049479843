"""The search for the best recipe."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from apps.codebooks.selectors import plan_of
from apps.pages.forms import posted
from apps.pages.merging import ReplacingForm
from apps.pages.refusals import RefusedError
from apps.runs import services
from apps.runs.forms.recipe import SearchForm
from apps.runs.selectors import result_of
from apps.studies.access import StudyRequest, for_roles, under_lock
from apps.studies.models import Role, Study
from sdcportal.charts.render import sections_html
from sdcportal.charts.search import search_sections, trials_grid


@for_roles(Role.STEWARD)
@require_POST
def start(request: StudyRequest, study: Study) -> HttpResponse:
    form = SearchForm(request.POST)
    if not form.is_valid():
        raise RefusedError("Choose one of the times on offer for the search.")
    return redirect(services.start_search(request.user, study, form.cleaned_data["minutes"]))


@for_roles(Role.STEWARD)
@under_lock
def search(request: StudyRequest, study: Study, number: int) -> HttpResponse:
    found = get_object_or_404(study.searches, number=number)
    if "cancel" in request.POST:
        services.cancel(request.user, found)
        return redirect(found)
    if not found.batch.done:
        return render(request, "runs/search.html", {"search": found})
    result, plan = result_of(found), plan_of(study)
    coarsened = (name for trial in result.trials for name in trial.variation.coarsened)
    form = ReplacingForm(
        posted(request), {name: plan.variables.get(name) for name in coarsened} | {"The recipe": plan.synthesize}
    )
    if "recipe" in request.POST and form.is_current():
        return redirect(services.run_found_recipe(request.user, found, request.POST["recipe"]))
    grid = trials_grid(result)
    context = {
        "form": form,
        "search": found,
        "result": result,
        "outdated": found.plan != plan,
        "sections": sections_html(search_sections(result, found.plan.policy)),
        "note": grid.note,
        "rows": list(zip(result.trials, grid.rows, strict=True)),
    }
    return render(request, "runs/search.html", context)
