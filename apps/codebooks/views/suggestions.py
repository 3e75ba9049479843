"""The suggested missing codes, rules, formulas and protections, accepted or dismissed on one page."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from apps.codebooks.edits.suggestions import DecisionResult, decide_suggestions
from apps.codebooks.questions import code_questions
from apps.codebooks.selectors import (
    open_suggestions,
    table_in_use,
    unapplied_suggestions,
    variables_of,
)
from apps.codebooks.templatetags.wording import proposal
from apps.codebooks.views.frame import codebook_page, tab, url_after_suggestions
from apps.datasets.models import DatasetVersion
from apps.datasets.templatetags.tables import table_of, table_page
from apps.studies.access import StudyRequest
from apps.studies.models import Study
from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan import Variable
from sdcportal.engine.suggest import Suggestion

KINDS = {
    "missing": ("Missing codes", "A ticked code, such as 999 or “Refused”, is treated as a missing answer."),
    "skip": (
        "Skip rules",
        "A skip rule says who was asked a question. For everyone else it stays empty, and is not imputed.",
    ),
    "derived": ("Derived variables", "A derived variable is computed again after its sources are imputed or replaced."),
    "rule": ("Consistency rules", "Imputed and synthetic values obey these rules. Real answers are not changed."),
    "follow_up": (
        "Times to an event",
        "A time and its event indicator are modelled together, as survival data. No value is changed.",
    ),
    "protection": ("Protections", "Ways to make ages and dates less identifying, from the HIPAA Safe Harbor method."),
}


@dataclass(frozen=True)
class SuggestionGroup:
    title: str
    sentence: str
    groups: list[list[Suggestion]]


@codebook_page
def suggestions(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    stored, plan = table_in_use(study, table := table_of(request))
    variables = variables_of(study, table)
    waiting = open_suggestions(study, stored, plan)
    questions = sorted(code_questions(stored, plan), key=lambda each: each.code)
    asking = [each for each in questions if not each.answer]
    ticked = {each.key for each in waiting if not each.needs_review}
    if request.method == "POST":
        ticked = set(request.POST.getlist("chosen"))
        try:
            shown = set(request.POST.getlist("shown"))
            result = decide_suggestions(request.user, study, shown, ticked, _answers(request), table)
        except InputError as error:
            messages.error(request, f"Nothing was saved. {error}")
        else:
            _report(request, result)
            unanswered = any(not each.answer for each in code_questions(*table_in_use(study, table)))
            moves_on = (waiting or asking) and not (unanswered or result.conflicts)
            here = table_page("suggestions", study, table)
            return redirect(url_after_suggestions(study, version) if moves_on else here)
    sections = [
        SuggestionGroup(title, sentence, groups)
        for kind, (title, sentence) in KINDS.items()
        if (groups := _grouped([each for each in waiting if each.kind == kind], variables))
    ]
    still_open = {each.key for each in waiting}
    turned_down = [each for each in unapplied_suggestions(stored, plan) if each.key not in still_open]
    context = {
        "sections": sections,
        "turned_down": _grouped(turned_down, variables),
        "asking": asking,
        "answered": [each for each in questions if each.answer],
        "ticked": ticked,
        "waiting": waiting,
        "variables": variables,
    }
    return tab(request, version, "suggestions", context)


def _answers(request: StudyRequest) -> dict[str, tuple[str, str]]:
    keys = (name.removeprefix("meaning-") for name in request.POST if name.startswith("meaning-"))
    return {key: (request.POST.get(f"was-{key}", ""), request.POST.get(f"meaning-{key}", "")) for key in keys}


def _report(request: StudyRequest, result: DecisionResult) -> None:
    counts = (
        ("Answered", result.answered, "question"),
        ("Accepted", result.accepted, "suggestion"),
        ("Turned down", result.refused, "suggestion"),
    )
    if done := [f"{act} {count:,} {thing}{pluralize(count)}." for act, count, thing in counts if count]:
        messages.success(request, " ".join(done))
    if result.conflicts:
        names = listed(dict.fromkeys(result.conflicts))
        messages.warning(
            request,
            f"Someone decided otherwise on {names} after you opened this page. "
            "Their decision stays. You can change it below, or on the variable’s page.",
        )
    elif not done:
        messages.info(request, "Nothing was changed.")


def _grouped(found: list[Suggestion], variables: Mapping[str, Variable]) -> list[list[Suggestion]]:
    """One code or condition often holds for a whole part of a questionnaire. Doubtful cases come first, and singly."""
    alike, doubtful = defaultdict(list), []
    for each in found:
        # Releasing only years is one decision about all the dates, and no doubt about any one of them.
        if each.needs_review and not each.change.year_only:
            doubtful.append([each])
        else:
            alike[proposal(each, variables)].append(each)
    return [*doubtful, *alike.values()]
