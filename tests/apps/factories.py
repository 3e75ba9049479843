"""A study, run or release in any state, made through the real services."""

from apps.codebooks.services import import_plan
from apps.datasets.services import upload
from apps.releases import services as releases
from apps.releases.models import State
from apps.releases.selectors import Review, current_scope
from apps.runs.services import start_run
from apps.studies.services import change_policy
from tests.apps.people import work_off
from tests.records import plan_of
from tests.small_study import PLAN, small_csv

KEYS = {"A neighbour": ["age", "sex", "region"]}


def classified(team, data=None, plan=PLAN):
    team.study = change_policy(team.coordinator, team.study, plan_of(plan).policy.model_dump())
    upload(team.steward, team.study, "study.csv", data or small_csv())
    work_off()
    import_plan(team.steward, team.study, plan.encode())
    return team


def finished_run(team):
    run = start_run(team.steward, team.study)
    work_off()
    run = team.study.runs.get(id=run.id)
    assert run.batch.done, run.batch.error
    return run


def copy_of(run):
    """Another finished run with the same results, without the wait."""
    made = start_run(run.started_by, run.study)
    made.batch.jobs.all().delete()
    type(made.batch).objects.filter(id=made.batch_id).update(state="done")
    results = ("candidate", "candidate_hash", "evidence", "evidence_hash", "assembly", "riskiest")
    run.study.runs.filter(id=made.id).update(**{name: getattr(run, name) for name in results})
    return run.study.runs.get(id=made.id)


def confirm_keys(team, keys=KEYS):
    releases.confirm_keys(team.coordinator, team.study, keys, current_scope(team.study))
    team.study.refresh_from_db()


def decide(reviewer, release, verdict="approve", reason="Because."):
    """As the reviewer would, from a page that is up to date. Returns the release's new state."""
    releases.decide(reviewer, release, verdict, reason, review_of(release).seal)
    return review_of(release).release.state


def review_of(release):
    return Review.of(type(release).objects.get(id=release.id))


def release_in(state, team, run, keys=KEYS):
    confirm_keys(team, keys)
    if state == State.DRAFT:
        return releases.save_draft(team.steward, run, "Public file", "")
    release = releases.submit(team.steward, run, "Public file", "Please review.")
    objections = {State.CHANGES_REQUESTED: "request_changes", State.REJECTED: "reject"}
    if state in objections:
        decide(team.reviewer, release, objections[state])
    if state == State.WITHDRAWN:
        releases.withdraw(team.steward, release, "A mistake.")
    if state in (State.APPROVED, State.PUBLISHED, State.RECALLED):
        decide(team.reviewer, release)
        decide(team.second_reviewer, release)
    if state in (State.PUBLISHED, State.RECALLED):
        releases.publish(team.coordinator, release)
    if state == State.RECALLED:
        releases.recall(team.coordinator, release, "A consent was withdrawn.")
    release.refresh_from_db()
    assert release.state == state
    return release
