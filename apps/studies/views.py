from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from apps.accounts.requests import Request
from apps.audit.models import Event
from apps.pages.forms import posted
from apps.pages.refusals import shown_on
from apps.studies import policies, services
from apps.studies.access import for_roles
from apps.studies.forms import MemberForm, RoleForm, StudyForm
from apps.studies.models import Role, Study


def new_study(request: Request) -> HttpResponse:
    if reason := policies.why_cannot_create_study(request.user):
        raise PermissionDenied(reason)
    form = StudyForm(posted(request))
    if form.is_valid():
        study = services.create_study(request.user, **form.cleaned_data)
        messages.success(request, "The study is ready. Add a steward and at least two reviewers.")
        return redirect("team", study.id)
    return render(request, "studies/new.html", {"form": form})


@for_roles(Role.COORDINATOR)
def team(request: Request, study: Study) -> HttpResponse:
    form = MemberForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            membership = services.add_member(request.user, study, **form.cleaned_data)
            messages.success(request, f"{membership.user} has joined as {membership.role}.")
            return redirect("team", study.id)
    memberships = study.memberships.select_related("user")
    return render(request, "studies/team.html", {"form": form, "memberships": memberships, "roles": Role.choices})


@for_roles(Role.COORDINATOR)
@require_POST
def member(request: Request, study: Study, membership_id: int) -> HttpResponse:
    membership = get_object_or_404(study.memberships, id=membership_id)
    form = RoleForm(request.POST)
    if "remove" in request.POST:
        services.remove_member(request.user, membership)
        messages.success(request, f"{membership.user} no longer has access to this study.")
    elif form.is_valid():
        services.change_role(request.user, membership, form.cleaned_data["role"])
        messages.success(request, f"{membership.user} is now {form.cleaned_data['role']}.")
    return redirect("team", study.id)


@for_roles(Role.COORDINATOR, Role.STEWARD)
def audit_trail(request: Request, study: Study) -> HttpResponse:
    """Reviewers cannot open it, because it shows when the others have decided."""
    page = Paginator(Event.objects.filter(study_id=study.id), 50).get_page(request.GET.get("page"))
    return render(request, "audit/trail.html", {"page": page})
