"""The suggested missing codes, rules, formulas and protections, settled in one go."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from apps.codebooks.edits.suggestions import settle_suggestions
from apps.codebooks.selectors import open_suggestions, plan_of, untaken_suggestions, variables_of
from apps.codebooks.templatetags.wording import proposal
from apps.codebooks.views.frame import codebook_page, tab
from apps.datasets.models import DatasetVersion
from apps.studies.access import StudyRequest
from apps.studies.models import Study
from sdcportal.engine.errors import InputError
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.suggest.suggestion import Suggestion

KINDS = {
    "missing": ("Missing codes", "Without its code, 999 or “Refused” would count as an answer."),
    "skip": (
        "Skip rules",
        "Without its rule, a question that was never asked would be filled in as if it were missing.",
    ),
    "derived": ("Derived variables", "With its formula, a variable stays in step when its sources are replaced."),
    "rule": ("Limits", "Without its limit, a run could make up an impossible record."),
    "protection": ("Protections", "What the HIPAA Safe Harbor method asks of ages and dates."),
}


@dataclass(frozen=True)
class Section:
    title: str
    sentence: str
    groups: list[list[Suggestion]]


@codebook_page
def suggestions(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    plan, variables = plan_of(study), variables_of(study)
    waiting = open_suggestions(study, version, plan)
    ticked = {each.key for each in waiting if not each.needs_thought}
    if request.method == "POST":
        ticked = set(request.POST.getlist("chosen"))
        try:
            accepted, refused = settle_suggestions(request.user, study, set(request.POST.getlist("shown")), ticked)
        except InputError as error:
            messages.error(request, f"Nothing was saved. {error}")
        else:
            rest = f", and turned down {refused:,}" if refused else ""
            messages.success(request, f"Accepted {accepted:,} suggestion{pluralize(accepted)}{rest}.")
            return redirect("design" if waiting else "suggestions", study.id)
    sections = [
        Section(title, sentence, groups)
        for kind, (title, sentence) in KINDS.items()
        if (groups := _grouped([each for each in waiting if each.kind == kind], variables))
    ]
    still_open = {each.key for each in waiting}
    turned_down = [each for each in untaken_suggestions(version, plan) if each.key not in still_open]
    context = {
        "sections": sections,
        "turned_down": _grouped(turned_down, variables),
        "ticked": ticked,
        "waiting": waiting,
        "variables": variables,
    }
    return tab(request, version, "suggestions", context)


def _grouped(found: list[Suggestion], variables: Mapping[str, Variable]) -> list[list[Suggestion]]:
    """One code or condition often holds for a whole part of a questionnaire. Doubtful cases come first, and singly."""
    alike = defaultdict(list)
    for each in found:
        if not each.needs_thought:
            alike[proposal(each, variables)].append(each)
    return [*([each] for each in found if each.needs_thought), *alike.values()]
