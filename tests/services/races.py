"""People who act at the same moment, each on a database connection of their own. Runs inside a site."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from django.db import connection

from apps.access import services as access
from apps.audit.models import Event
from apps.jobs.models import Batch
from apps.pages.refusals import RefusedError, refuse_if
from apps.releases import services as releases
from apps.releases.models import State
from apps.releases.policies import why_not_approved
from apps.releases.selectors import open_release
from apps.runs.selectors import published_runs
from apps.studies.services import change_policy
from tests.apps.factories import confirm_keys, decide, release_in, review_of
from tests.apps.people import Team, agreed


def race(study_id, name, rounds):
    team = Team.of(study_id)
    for turn in range(rounds):
        team.study = change_policy(team.coordinator, team.study, {"approvals": 2})
        if leftover := open_release(team.study):
            releases.withdraw(team.steward, leftover, "Next round.")
        globals()[name](team, _copy_of_first_run(team.study), partial(_at_once, turn))


def two_approvals_and_double_clicks(team, run, at_once):
    release = release_in(State.IN_REVIEW, team, run)
    first, second = _signing(team.reviewer, release), _signing(team.second_reviewer, release)
    assert sum(at_once(first, first, second, second)) == 2
    assert (review_of(release).release.state, release.round.decisions.count()) == (State.APPROVED, 2)


def last_approval_objection_and_publication(team, run, at_once):
    release, third = release_in(State.IN_REVIEW, team, run), team.join("reviewer")
    decide(team.reviewer, release)
    publish = partial(releases.publish, team.coordinator, release)
    approved, objected, published = at_once(
        _signing(team.second_reviewer, release), _signing(third, release, "reject"), publish
    )
    assert approved != objected
    assert not (objected and published)
    expected = State.REJECTED if objected else State.PUBLISHED if published else State.APPROVED
    assert review_of(release).release.state == expected


def publication_withdrawal_and_double_click(team, run, at_once):
    release = release_in(State.APPROVED, team, run)
    publish = partial(releases.publish, team.coordinator, release)
    *published, withdrawn = at_once(publish, publish, partial(releases.withdraw, team.steward, release, "Stop."))
    assert sum(published) + withdrawn == 1
    assert review_of(release).release.state == (State.WITHDRAWN if withdrawn else State.PUBLISHED)
    assert published_runs(team.study).contains(run) != withdrawn


def publication_and_a_stricter_policy(team, run, at_once):
    release = release_in(State.APPROVED, team, run)
    tighten = partial(change_policy, team.coordinator, team.study, {"approvals": 3})
    published, _ = at_once(partial(releases.publish, team.coordinator, release), tighten)
    review = review_of(release)
    assert review.release.state == (State.PUBLISHED if published else State.IN_REVIEW)
    assert (why_not_approved(review) is None) == published
    assert _last_acts(team, "release.published", "policy.changed")[0] == "policy.changed"


def double_submission(team, run, at_once):
    confirm_keys(team)
    submissions = [partial(releases.submit, team.steward, team.study.runs.get(id=run.id), "File", "") for _ in range(2)]
    assert sorted(at_once(*submissions)) == [False, True]
    assert run.rounds.count() == 1


def download_and_recall(team, run, at_once):
    release = release_in(State.PUBLISHED, team, run)
    download = partial(access.archive_for, agreed(team.investigator, team.study), release)
    downloaded, _ = at_once(download, partial(releases.recall, team.coordinator, release, "Stop."))
    assert release.downloads.count() == downloaded
    assert _last_acts(team, "release.downloaded", "release.recalled")[0] == "release.recalled"


RACES = [
    two_approvals_and_double_clicks,
    last_approval_objection_and_publication,
    publication_withdrawal_and_double_click,
    publication_and_a_stricter_policy,
    double_submission,
    download_and_recall,
]


def _at_once(turn, *acts):
    """Whether each act went through. Each dawdles between a check and its write, and they take turns to lead."""
    barrier = threading.Barrier(len(acts))

    def dawdle(reason):
        refuse_if(reason)
        time.sleep(0.1)

    def attempt(place):
        connection.ensure_connection()
        barrier.wait()
        time.sleep(0 if place == turn % len(acts) else 0.03)
        try:
            acts[place]()
        except RefusedError:
            return False
        finally:
            connection.close()
        return True

    with ExitStack() as stack:
        for module in (releases, access):
            stack.enter_context(patch.object(module, "refuse_if", dawdle))
        return list(stack.enter_context(ThreadPoolExecutor(len(acts))).map(attempt, range(len(acts))))


def _signing(reviewer, release, verdict="approve"):
    return partial(releases.decide, reviewer, release, verdict, "Because.", review_of(release).seal)


def _last_acts(team, *actions):
    return list(Event.objects.filter(study_id=team.study.id, action__in=actions).values_list("action", flat=True))


def _copy_of_first_run(study):
    """Each release needs a run of its own, and making a real one takes too long."""
    run = study.runs.last()
    run.id, run.number, run.published = None, study.runs.count() + 1, False
    run.batch = Batch.objects.create(study_id=study.id, state=Batch.State.DONE)
    run.save(force_insert=True)
    run.earlier.set(published_runs(study))
    return run
