from apps.codebooks.selectors import NO_DATA, plan_of
from apps.datasets.selectors import (
    changes_in,
    current_version,
    outline_of,
    profile_of,
    unconfirmed_changes,
    version_being_read,
)
from apps.studies.models import Study
from sdcportal.engine.errors import InputError, listed
from sdcportal.engine.plan.mentions import check_codebook_names, released_names, unclassified, why_withheld
from sdcportal.engine.suggest.described import levels_of
from sdcportal.engine.tables.questions import blocking_questions


def why_not_classified(study: Study) -> str | None:
    """Every member of the team may see the reason, so it names columns but never quotes a value."""
    if version_being_read(study):
        return "The data is still being read."
    version = current_version(study)
    if version is None:
        return NO_DATA
    plan, types = plan_of(study), outline_of(version).types
    if left := unclassified(plan, types):
        return f"{listed(left)} has no role yet." if len(left) == 1 else f"{len(left):,} variables have no role yet."
    if questions := blocking_questions(profile_of(version).questions, plan):
        names = listed(dict.fromkeys(asked.column for asked in questions), at_most=3)
        return f"It is unclear how to read {names}. Answer the questions on the Upload page."
    if unconfirmed_changes(version, plan):
        return f"What is new in {version} of the data has not been confirmed yet."
    for change in changes_in(version, plan):
        entry = plan.variables.get(change.variable)
        if entry and entry.levels and change.kind == "new_levels" and not why_withheld(change.variable, plan, types):
            column = outline_of(version).columns[change.variable]
            if set(change.answers) & set(levels_of(column, entry)[len(entry.levels) :]):
                return f'"{change.variable}" has a new answer. Open it, put the answer in its place and save.'
    try:
        check_codebook_names(plan, types)
    except InputError as error:
        return str(error)
    return None if released_names(plan, types) else "Every variable is withheld, so there is nothing to release."
