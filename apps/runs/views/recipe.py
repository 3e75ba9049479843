"""Setting the recipe, with what can be known of it before a run."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from apps.codebooks.policies import first_obstacle
from apps.codebooks.selectors import count_open_rules, draft_of
from apps.datasets.selectors import current_version
from apps.pages.forms import posted
from apps.pages.refusals import RefusedError, shown_on
from apps.runs import previews, remedies, services
from apps.runs.forms.recipe import ImputationForm, OverrideForm, SearchForm, SynthesisForm
from apps.runs.recipe import save_override, save_recipe
from apps.runs.selectors import recipe_variables
from apps.studies.access import StudyRequest, for_roles, under_lock
from apps.studies.models import Role, Study
from sdcportal.engine.core import InputError
from sdcportal.engine.evidence import floor_warning
from sdcportal.engine.plan import Override, uncongenial

ROUTES = ("high_risk", "tracts")
"""The pages beside the form, which save it on the way."""


@for_roles(Role.STEWARD)
@under_lock
def recipe(request: StudyRequest, study: Study) -> HttpResponse:
    plan, variables = draft_of(study), recipe_variables(study)
    imputation = ImputationForm(posted(request), variables, plan.impute)
    synthesis = SynthesisForm(posted(request), variables, plan.synthesize)
    if imputation.is_valid() & synthesis.is_valid():
        with shown_on(synthesis):
            settings = {"impute": imputation.settings(), "synthesize": synthesis.settings()}
            save_recipe(request.user, study, "Saved the recipe.", **settings)
            if request.POST.get("then") in ROUTES:
                return redirect(request.POST["then"], study.id)
            if "run" not in request.POST:
                messages.success(request, "The recipe is saved.")
            elif (saved := draft_of(study)) != plan and uncongenial(saved):
                messages.warning(request, "The recipe is saved, but read the warning beside it before you start a run.")
            else:
                try:
                    return redirect(services.start_run(request.user, study))
                except InputError as error:
                    messages.error(request, f"The recipe is saved, but no run was started. {error}")
            return redirect("recipe", study.id)
    context = {
        "plan": plan,
        "version": current_version(study),
        "variables": variables,
        "imputation": imputation,
        "synthesis": synthesis,
        "search_form": SearchForm(),
        "findings": uncongenial(plan),
        "unsettled": count_open_rules(study),
    }
    return render(request, "runs/recipe.html", context)


@for_roles(Role.STEWARD)
def preview(request: StudyRequest, study: Study) -> HttpResponse:
    try:
        found = previews.preview(study)
    except RefusedError as error:
        # Without an answer in its place, the card would seem to be checking for ever.
        found = previews.Preview(refusal=str(error))
    kept = {name: floor for name, floor in (found.floors or {}).items() if floor.kept_keys}
    floors = [(name, floor, floor_warning(floor, study.policy)) for name, floor in kept.items()]
    revealed = dict.fromkeys((found.giveaways | found.also_replaced).values())
    columns = found.giveaways | found.also_replaced
    cannot_withhold = columns and remedies.why_cannot_withhold(study, columns)
    context = {"preview": found, "floors": floors, "revealed": revealed, "cannot_withhold": cannot_withhold}
    return render(request, "runs/preview.html", context | {"obstacle": first_obstacle(study)})


@for_roles(Role.STEWARD)
@require_POST
@under_lock
def remedy(request: StudyRequest, study: Study) -> HttpResponse:
    for finding in uncongenial(draft_of(study)):
        if finding.analysis == request.POST.get("analysis"):
            summary = f"Changed the synthesis to suit the analysis “{finding.analysis}”."
            save_recipe(request.user, study, summary, synthesize=finding.remedy.model_dump())
            messages.success(request, summary)
    return redirect("recipe", study.id)


@for_roles(Role.STEWARD)
@require_POST
@under_lock
def protect_columns(request: StudyRequest, study: Study) -> HttpResponse:
    """From a run's page it starts the next run, unless that one is already seen to fail."""
    chosen: remedies.Remedy = next((each for each in remedies.REMEDIES if each in request.POST), "replace")
    done = remedies.protect_columns(request.user, study, request.POST.getlist("column"), chosen)
    page = redirect("recipe", study.id)
    try:
        if "run" in request.POST and not ((found := previews.preview(study)).giveaways or found.refusal):
            page = redirect(services.start_run(request.user, study))
    except InputError as error:
        messages.error(request, f"No run was started. {error}")
    messages.success(request, done)
    return page


@for_roles(Role.STEWARD)
@under_lock
def override(request: StudyRequest, study: Study) -> HttpResponse:
    name, imputation = request.GET.get("variable", ""), draft_of(study).impute
    current = (imputation.variables.get(name or request.POST.get("variable", "")) if imputation else None) or Override()
    form = OverrideForm(posted(request), recipe_variables(study), name, current)
    if "reset" in request.POST:
        if form.is_current():
            save_override(request.user, study, name, Override())
            return redirect("recipe", study.id)
    elif form.is_valid():
        with shown_on(form):
            save_override(request.user, study, form.cleaned_data["variable"], form.override())
            return redirect("recipe", study.id)
    return render(request, "runs/override.html", {"form": form, "name": name})
