"""Suggested rules, the study's own rules, and the records that break them."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from apps.audit.services import record
from apps.codebooks import edits, services
from apps.codebooks.forms.simple import RuleForm
from apps.codebooks.selectors import current_checkup, findings_of, open_suggestions, plan_of, variables_of
from apps.codebooks.views.frame import codebook_page, tab
from apps.datasets.models import DatasetVersion
from apps.pages.refusals import shown_on
from apps.studies.access import StudyRequest
from apps.studies.models import Study
from sdcportal.engine.errors import InputError, listed

KINDS = {
    "missing": ("Missing codes", "Settle these first. The rules below were found with these codes taken as no answer."),
    "skip": (
        "Skip rules",
        "Without its rule, a question that was never asked would be filled in as if it were missing.",
    ),
    "derived": (
        "Derived variables",
        "With its formula, a variable stays in step when its sources change. Tick those that you know to be right.",
    ),
    "protection": ("Protections", "What the HIPAA Safe Harbor method asks of ages and dates."),
}


@codebook_page
def suggestions(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    chosen = set(request.POST.getlist("chosen"))
    if request.method == "POST":
        accept = "dismiss" not in request.POST
        try:
            count = edits.settle_suggestions(request.user, study, chosen, accept)
        except InputError as error:
            messages.error(request, f"Nothing was accepted. {error}")
        else:
            if count:
                verb = "Accepted" if accept else "Turned down"
                messages.success(request, f"{verb} {count:,} suggestion{pluralize(count)}.")
            else:
                messages.warning(request, "Tick a suggestion first.")
            return redirect("suggestions", study.id)
    found = open_suggestions(study, version, plan_of(study))
    groups = [(kind, *words, [each for each in found if each.kind == kind]) for kind, words in KINDS.items()]
    ticked = chosen or {each.key for each in found if not each.needs_thought}
    return tab(request, version, "suggestions", {"groups": groups, "ticked": ticked, "variables": variables_of(study)})


@codebook_page
def rules(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    if "remove" in request.POST:
        edits.remove_rule(request.user, study, request.POST["remove"])
        return redirect("rules", study.id)
    variables = variables_of(study)
    form = RuleForm(request.POST or None, variables)
    if form.is_valid():
        with shown_on(form):
            edits.add_rule(request.user, study, form.cleaned_data["rule"])
            return redirect("rules", study.id)
    return tab(request, version, "rules", {"form": form, "rules": plan_of(study).rules, "variables": variables})


@codebook_page
def checkup(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    """A part of the rules page. It is sent to start a check, and then fetched until the check has ended."""
    if request.method == "POST":
        services.start_checkup(request.user, study)
    current = current_checkup(study)
    return render(request, "codebooks/checkup.html", {"checkup": current, "findings": current and findings_of(current)})


@codebook_page
def breaking_records(request: StudyRequest, study: Study, version: DatasetVersion, number: int) -> HttpResponse:
    current = current_checkup(study)
    findings = findings_of(current) if current else None
    if findings is None:
        return redirect("rules", study.id)
    if not 0 < number <= len(findings.breaches):
        raise Http404
    breach = findings.breaches[number - 1]
    summary = (
        f"Viewed {listed(breach.variables)} in {len(breach.examples):,} of the records of {version} that break a rule."
    )
    record(study.id, request.user, "records.viewed", summary)
    return render(request, "codebooks/breaking_records.html", {"breach": breach})
