"""A reviewer's own comparison of the observed and the released inference."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from apps.pages.refusals import shown_on
from apps.releases import own_analyses
from apps.releases.query_form import QueryForm
from apps.releases.views.review import release_for
from apps.studies.access import StudyRequest, for_roles
from apps.studies.models import Role, Study
from sdcportal.charts.render import sections_html
from sdcportal.charts.utility import analysis_section


@for_roles(Role.REVIEWER)
def own_analysis(request: StudyRequest, study: Study, number: int) -> HttpResponse:
    """htmx sends the form when a variable is chosen, only to fetch that variable's groups."""
    release = release_for(request, number)
    run, asking = release.round.run, request.method == "POST" and not request.htmx
    form = QueryForm(request.POST if asking else None, request.POST, own_analyses.offers_of(run))
    if form.is_valid():
        with shown_on(form):
            own_analyses.ask(request.user, release, form.query)
            return redirect("own_analysis", study.id, number)
    answered = [] if request.htmx else run.own_analyses.filter(author=request.user, answer__isnull=False)
    context = {
        "release": release,
        "form": form,
        "cannot_ask": own_analyses.why_cannot_ask(request.user, release),
        "sections": sections_html([analysis_section(own_analyses.answer_of(each)) for each in answered]).strip(),
    }
    return render(request, "releases/own_analysis.html", context)
