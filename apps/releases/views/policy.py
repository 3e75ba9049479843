"""The coordinator's policy: its limits and its intruders. The rest of the team can read it."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from apps.codebooks.selectors import further_variables, plan_of, quasi_names, released_variables, variables_of
from apps.datasets.selectors import current_version
from apps.pages.refusals import RefusedError, shown_on
from apps.releases import policies, selectors, services
from apps.releases.forms import IntrudersForm, LimitsForm, PolicyFileForm
from apps.studies.access import StudyRequest, for_roles, under_lock
from apps.studies.models import TEAM, Role, Study
from apps.studies.policy_words import policy_values, title_of
from apps.studies.services import change_policy
from sdcportal.engine.core import listed
from sdcportal.engine.plan import DEFAULT_INTRUDER, MAX_PLAN_BYTES, plan_from_toml


@for_roles(*TEAM)
def policy(request: StudyRequest, study: Study, **bound_forms: Any) -> HttpResponse:
    scope = selectors.current_scope(study)
    context = {
        "editable": request.role == Role.COORDINATOR,
        "limits": LimitsForm(initial=policy_values(study.policy)),
        "intruders": _intruders_form(study),
        "file_form": _file_form(study),
        "scope": scope,
        "default_intruder": DEFAULT_INTRUDER,
        "has_tracts": plan_of(study).geography is not None,
        "unknown_quasi": selectors.quasi_that_no_intruder_knows(study),
        "unconfirmed": policies.why_keys_are_unconfirmed(study, scope),
        "confirmation": selectors.key_confirmation(study),
        "release": selectors.open_release(study),
    }
    return render(request, "releases/policy.html", context | bound_forms)


@for_roles(Role.COORDINATOR)
@require_POST
@under_lock
def limits(request: StudyRequest, study: Study) -> HttpResponse:
    form = LimitsForm(request.POST, initial=policy_values(study.policy))
    if form.is_valid():
        with shown_on(form):
            change_policy(request.user, study, form.changes())
            messages.success(request, "The limits are saved.")
            return redirect("policy", study.id)
    return policy(request, study.id, limits=form)


@for_roles(Role.COORDINATOR)
@require_POST
@under_lock
def intruders(request: StudyRequest, study: Study) -> HttpResponse:
    form = _intruders_form(study, request.POST)
    if form.is_valid():
        with shown_on(form):
            scope = selectors.current_scope(study)
            if request.POST.get("scope") != scope.digest():
                raise RefusedError("A steward changed what is released while you were reading. Check it again.")
            chosen = form.rows.intruders()
            services.confirm_keys(request.user, study, chosen, scope)
            messages.success(request, "The intruders are confirmed.")
            offered = set(selectors.usual_keys(study))
            if DEFAULT_INTRUDER in chosen and (left := sorted(offered - set(chosen[DEFAULT_INTRUDER]))):
                still = f"“{DEFAULT_INTRUDER}” still knows {listed(left)}. To assume less, give it another name."
                messages.warning(request, still)
            return redirect("policy", study.id)
    return policy(request, study.id, intruders=form)


@for_roles(Role.COORDINATOR)
@require_POST
@under_lock
def import_policy(request: StudyRequest, study: Study) -> HttpResponse:
    form = _file_form(study, request.POST, request.FILES)
    if form.is_valid() and form.is_current():
        with shown_on(form):
            imported = plan_from_toml(form.cleaned_data["file"].read(MAX_PLAN_BYTES + 1)).policy
            services.import_policy(request.user, study, imported)
            messages.success(request, "The policy is imported. Check it below.")
            return redirect("policy", study.id)
    return policy(request, study.id, file_form=form)


def _file_form(study: Study, data: Any = None, files: Any = None) -> PolicyFileForm:
    return PolicyFileForm(
        data, {title_of(key): value for key, value in policy_values(study.policy).items()}, files=files
    )


def _intruders_form(study: Study, data: Any = None) -> IntrudersForm:
    # A withheld quasi-identifier is on offer too, since a released column can stand in for it.
    quasi = quasi_names(plan_of(study))
    known = variables_of(study) if current_version(study) else {}
    variables = (
        {name: known[name] for name in quasi if name in known} | released_variables(study) | further_variables(study)
    )
    possible = selectors.possible_keys(study)
    intruders = study.policy.intruder_keys(selectors.usual_keys(study)).items()
    return IntrudersForm(data, {name: [key for key in keys if key in possible] for name, keys in intruders}, variables)
