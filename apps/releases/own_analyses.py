"""Answering a reviewer's own analysis from the confidential records, without letting it read them."""

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.jobs import questions
from apps.pages.refusals import refuse_if
from apps.releases.answered import Answered, answered_in, cells_to_read, records_and_answers
from apps.releases.models import OwnAnalysis, Release, State
from apps.runs.models import Run
from apps.studies import services as studies
from apps.studies.models import Role
from apps.studies.policies import why_not_in_role
from apps.vault import services as vault
from sdcportal.engine.core import InputError
from sdcportal.engine.evidence import AnalysisComparison, Query, QueryVariable

MAX_PER_RUN = 50


def why_cannot_ask(user: User, release: Release) -> str | None:
    if release.state != State.IN_REVIEW:
        return "You can run analyses only while the release is in review."
    if release.round.run.own_analyses.filter(author=user).count() >= MAX_PER_RUN:
        return f"A reviewer can try {MAX_PER_RUN} analyses of their own in one round."
    return why_not_in_role(user, release.study, Role.REVIEWER)


def offers_of(run: Run, table: str | None = None) -> tuple[QueryVariable, ...]:
    return questions.ask(
        run.study_id, "Finding the groups that can be asked about", _offers, run.id, table, cells=cells_to_read(run)
    )


def ask(user: User, release: Release, query: Query) -> OwnAnalysis:
    """An answer is kept only if it was checked against all that is on record, so two at once cannot miss each other."""
    run, refusal = release.round.run, None
    with transaction.atomic():
        study = studies.locked(release.study)
        refuse_if(why_cannot_ask(user, study.releases.get(id=release.id)))
        answered = answered_in(study)
        asked = run.own_analyses.create(author=user, query_json=query.model_dump_json())
        record(study.id, user, "release.own_analysis", f"Asked of {run}: {query.description}.")
        cells = cells_to_read(run, answered)
        answer = questions.ask(study.id, "Fitting your analysis", _answer, run.id, query, answered, cells=cells)
        if isinstance(answer, str):
            asked.refused, refusal = True, answer
            record(study.id, user, "release.own_analysis", f"Was refused an answer to: {query.description}.")
        else:
            asked.answer = vault.store(study.id, answer.canonical())
        asked.save()
    refuse_if(refusal)
    return asked


def answer_of(asked: OwnAnalysis) -> AnalysisComparison:
    assert asked.answer is not None
    return AnalysisComparison.model_validate_json(vault.read(asked.answer))


def _offers(run_id: int, table: str | None) -> tuple[QueryVariable, ...]:
    from apps.runs.inputs import assembly_of
    from sdcportal.engine.utility import query_choices

    return query_choices(assembly_of(Run.objects.get(id=run_id)).comparison().observed[0], table)


def _answer(run_id: int, query: Query, answered: list[Answered]) -> AnalysisComparison | str:
    """Or the reason for a refusal."""
    from sdcportal.engine.utility import answer_query

    run = Run.objects.get(id=run_id)
    comparison, earlier, elsewhere = records_and_answers(run, answered)
    try:
        return answer_query(comparison.observed, comparison.files, query, earlier, run.plan.analyses, elsewhere)
    except InputError as error:
        return str(error)
