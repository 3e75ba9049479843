"""The obstacles that keep a study's data from being run."""

from collections.abc import Callable
from dataclasses import dataclass

from django.urls import reverse

from apps.codebooks.links import why_links_are_open
from apps.codebooks.questions import code_questions
from apps.codebooks.selectors import NO_DATA, linked_tables, open_consent_columns, plan_for, plan_of, repetitions_in
from apps.datasets.models import DataTable
from apps.datasets.selectors import (
    changes_in,
    current_version,
    outline_of,
    profile_of,
    unconfirmed_changes,
    version_being_read,
)
from apps.datasets.templatetags.tables import table_page
from apps.studies.models import Study
from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan import (
    UNDECIDED,
    Plan,
    check_codebook_names,
    consent_question,
    released_names,
    unclassified,
    why_withheld,
)
from sdcportal.engine.suggest import levels_of
from sdcportal.engine.tables import blocking_questions

_InTable = tuple[str, str, str, dict[str, str]]
"""The page that mends an obstacle, the action, the reason and the page's query."""


@dataclass(frozen=True)
class Obstacle:
    reason: str
    """Every member of the team may see it, so it names columns but never quotes a value."""
    action: str
    url: str


def why_not_classified(study: Study) -> str | None:
    obstacle = first_obstacle(study)
    return obstacle.reason if obstacle else None


def first_obstacle(study: Study) -> Obstacle | None:
    def fixed_on(page: str, action: str, reason: str) -> Obstacle:
        return Obstacle(reason, action, reverse(page, args=[study.id]))

    if version_being_read(study):
        return fixed_on("data", "See the progress", "The data is still being read.")
    version = current_version(study)
    if version is None:
        return fixed_on("data", "Upload the data", NO_DATA)
    plan = plan_of(study)
    if reason := why_links_are_open(version, plan):
        return fixed_on("links", "Confirm the links", reason)
    if repetitions := repetitions_in(version, plan):
        reason = f"{repetitions[0].sentence} Say which column identifies the person."
        return fixed_on("one_row_each", "See what to do", reason)
    if suspected := open_consent_columns(version, plan.consent):
        return fixed_on("consent", "Say who may be shared", consent_question(suspected[0]))
    tables = [(stored, plan_for(stored, plan)) for stored in linked_tables(version, plan).values()]

    def in_a_table(find: Callable[[DataTable, Plan], _InTable | None]) -> Obstacle | None:
        for stored, own in tables:
            if found := find(stored, own):
                page, action, reason, query = found
                place = f'In the table "{stored.title}": ' if plan.tables else ""
                return Obstacle(place + reason, action, table_page(page, study, stored.name, **query))
        return None

    if obstacle := in_a_table(_undescribed):
        return obstacle
    if unconfirmed_changes(version, plan):
        reason = f"What is new in {version} of the data has not been confirmed yet."
        return fixed_on("data_changes", "See what changed", reason)
    return in_a_table(_undecided)


def _undescribed(stored: DataTable, plan: Plan) -> _InTable | None:
    if left := unclassified(plan, outline_of(stored).types):
        subject = f"{listed(left)} has" if len(left) == 1 else f"{len(left):,} variables have"
        return "classify", "Classify the variables", f"{subject} no role yet.", {}
    if questions := blocking_questions(profile_of(stored).questions, plan):
        names = listed(dict.fromkeys(asked.column for asked in questions), at_most=3)
        return "data", "Answer the questions", f"The Upload page has a question about how to read {names}.", {}
    return None


def _undecided(stored: DataTable, plan: Plan) -> _InTable | None:
    types = outline_of(stored).types
    if unclear := [each.asked.variable for each in code_questions(stored, plan) if not each.answer]:
        reason = f"It is unclear what a value of {listed(dict.fromkeys(unclear), at_most=3)} stands for."
        return "suggestions", "Answer the questions", reason, {}
    if plan.design.replicates and plan.design.replicates.method == UNDECIDED:
        return "design", "Choose the method", "It is unclear how the replicate weights were made.", {}
    if name := _with_unplaced_answer(stored, plan):
        reason = f'"{name}" has a new answer. Put it in its place among the others, and save.'
        return "variable", "Open the variable", reason, {"name": name}
    try:
        check_codebook_names(plan, types)
    except InputError as error:
        return "classify", "Classify the variables", str(error), {}
    if not released_names(plan, types):
        return "classify", "Classify the variables", "Every variable is withheld, so there is nothing to release.", {}
    return None


def _with_unplaced_answer(stored: DataTable, plan: Plan) -> str | None:
    """A released variable whose listed levels lack an answer that is new in this version."""
    outline = outline_of(stored)
    for change in changes_in(stored, plan):
        name, entry = change.variable, plan.variables.get(change.variable)
        if entry and entry.levels and change.kind == "new_levels" and not why_withheld(name, plan, outline.types):
            unlisted = levels_of(outline.columns[name], entry)[len(entry.levels) :]
            if set(change.answers) & set(unlisted):
                return name
    return None
