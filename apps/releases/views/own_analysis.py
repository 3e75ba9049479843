"""A reviewer's own comparison of the observed and the released inference."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from apps.pages.refusals import shown_on
from apps.releases import own_analyses
from apps.releases.query_form import QueryForm, chosen_for, chosen_in
from apps.releases.views.review import release_for
from apps.runs.selectors import evidence_of
from apps.studies.access import StudyRequest, for_roles
from apps.studies.models import Role, Study
from sdcportal.charts.render import sections_html
from sdcportal.charts.utility import analysis_section


@for_roles(Role.REVIEWER)
def own_analysis(request: StudyRequest, study: Study, number: int) -> HttpResponse:
    """htmx sends the form when a variable is chosen, only to fetch that variable's groups."""
    release = release_for(request, number)
    run, asking = release.round.run, request.method == "POST" and not request.htmx
    answered = run.own_analyses.filter(author=request.user, answer__isnull=False)
    last = answered.first()
    chosen = chosen_for(last.query) if last and not request.POST else chosen_in(request.POST)
    labels = {each.variable: each.label for each in evidence_of(run).treatments}
    form = QueryForm(request.POST if asking else None, chosen, own_analyses.offers_of(run), labels)
    if form.is_valid():
        with shown_on(form):
            own_analyses.ask(request.user, release, form.query)
            return redirect(f"{request.path}#answers")
    answers = [] if request.htmx else [analysis_section(own_analyses.answer_of(each)) for each in answered]
    context = {
        "release": release,
        "form": form,
        "cannot_ask": own_analyses.why_cannot_ask(request.user, release),
        "sections": sections_html(answers).strip(),
    }
    return render(request, "releases/own_analysis.html", context)
