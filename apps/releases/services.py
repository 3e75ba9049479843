"""Each transition locks the study and the release, checks its rule, and writes its audit event, in one transaction."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from apps.accounts.mail import notify
from apps.accounts.models import User
from apps.audit.services import record
from apps.codebooks.selectors import plan_of
from apps.datasets.selectors import current_version
from apps.pages.refusals import RefusedError, refuse_if
from apps.releases import policies, selectors
from apps.releases.keys import KeyScope
from apps.releases.models import OPEN_STATES, CheckException, Decision, KeyConfirmation, Release, State
from apps.releases.selectors import Review
from apps.releases.signals import release_moved
from apps.releases.workflow import why_cannot_move
from apps.runs.models import Run
from apps.studies import services as studies
from apps.studies.models import TEAM, Role, Study
from apps.studies.selectors import members_with, role_of
from sdcportal.engine.plan import DEFAULT_INTRUDER, Policy, require_known

OBJECTIONS: dict[str, State] = {
    Decision.Verdict.REQUEST_CHANGES: State.CHANGES_REQUESTED,
    Decision.Verdict.REJECT: State.REJECTED,
}


@transaction.atomic
def confirm_keys(user: User, study: Study, intruders: Mapping[str, Sequence[str]], scope: KeyScope) -> None:
    if not intruders or not all(intruders.values()):
        raise RefusedError("Name at least one intruder, and give each at least one variable that they know.")
    refuse_if(policies.why_cannot_set_policy(user, studies.locked(study)))
    _check_keys(study, intruders)
    if usual := intruders.get(DEFAULT_INTRUDER):
        # It knows these anyway. Named, one that a run does not make, or finds to be a copy, would stop the run.
        implied = set(selectors.usual_keys(study)) - plan_of(study).variables.keys()
        intruders = {**intruders, DEFAULT_INTRUDER: [key for key in usual if key not in implied]}
    policy = studies.change_policy(user, study, {"intruders": intruders}).policy
    confirmed = {"intruders": policy.intruders, "scope": scope.model_dump(), "author": user}
    KeyConfirmation.objects.update_or_create(study=study, defaults=confirmed)
    record(study.id, user, "policy.keys_confirmed", "Confirmed the intruders and the variables that they know.")


@transaction.atomic
def import_policy(user: User, study: Study, imported: Policy) -> None:
    """What the file does not mention stays as it is: a default could be looser than the study's own limit."""
    if not imported.model_fields_set:
        raise RefusedError("That file has no [policy] table, so nothing was changed.")
    _check_keys(study, imported.intruders)
    limits = studies.locked(study).policy.limits | imported.limits
    studies.change_policy(user, study, imported.model_dump(exclude_unset=True) | {"limits": limits})


def _check_keys(study: Study, intruders: Mapping[str, Sequence[str]]) -> None:
    """Keys that are named before there is any data are checked when a run starts."""
    if current_version(study):
        mentions = ((f'the intruder "{name}"', key) for name, keys in intruders.items() for key in keys)
        require_known(mentions, selectors.possible_keys(study))


@transaction.atomic
def save_draft(user: User, run: Run, title: str, note: str) -> Release:
    run.study = studies.locked(run.study)
    refuse_if(policies.why_cannot_draft(user, run))
    release = _with_new_round(user, run, title, note)
    if policies.why_keys_are_unconfirmed(run.study, selectors.current_scope(run.study)):
        sentence = f"{user.email} cannot submit {release} until you confirm what an intruder could know."
        coordinators = members_with(run.study, Role.COORDINATOR)
        notify(coordinators, f"Confirm the intruders of {run.study}", sentence, reverse("policy", args=[run.study_id]))
    record(run.study_id, user, "release.draft", f"Saved {release}, “{title}”, as a draft with {run}.")
    return release


@transaction.atomic
def submit(user: User, run: Run, title: str, note: str) -> Release:
    run.study = studies.locked(run.study)
    refuse_if(policies.why_cannot_submit(user, run))
    release = _locked(_with_new_round(user, run, title, note))
    release.rounds.filter(submitted_at=None).update(submitted_at=timezone.now())
    _move(user, release, State.IN_REVIEW, f"Submitted {release} for review, with {run}.")
    return release


@transaction.atomic
def decide(user: User, release: Release, verdict: str, reason: str, seal: str) -> None:
    review = Review.of(_locked(release))
    release = review.release
    refuse_if(policies.why_cannot_review(user, review) or policies.why_stale(review, seal))
    if verdict not in OBJECTIONS:
        refuse_if(policies.why_cannot_approve(review))
    decision = review.round.decisions.create(author=user, verdict=verdict, reason=reason, **review.hashes)
    record(
        release.study_id, user, "release.decision", f"Reviewed {release}. {decision.get_verdict_display()}: {reason}"
    )
    if verdict in OBJECTIONS:
        _move(user, release, OBJECTIONS[verdict], f"An objection ended the review of {release}.")
    else:
        _update_state(user, review)


@transaction.atomic
def grant_exception(user: User, release: Release, check_key: str, reason: str, seal: str) -> None:
    review = Review.of(_locked(release))
    refuse_if(policies.why_cannot_except(user, review) or policies.why_stale(review, seal))
    check = next((check for check in review.blocking_checks() if check.key == check_key), None)
    if check is None:
        raise RefusedError("That check does not block the release.")
    review.round.exceptions.create(author=user, check_key=check_key, reason=reason, **review.hashes)
    record(release.study_id, user, "release.exception", f"Excepted “{check.title}” for {release}: {reason}")


@transaction.atomic
def comment(user: User, release: Release, check_key: str, text: str) -> None:
    review = Review.of(_locked(release))
    refuse_if(policies.why_cannot_comment(user, review))
    check = next((check for check in review.checks if check.key == check_key), None)
    if check is None:
        raise RefusedError("That check is no longer part of this release.")
    review.round.comments.create(author=user, role=role_of(user, release.study) or "", check_key=check_key, text=text)
    earlier = review.round.comments.filter(check_key=check_key).values("author")
    concerned = members_with(release.study, *TEAM).filter(id__in=earlier)
    notify(
        {*concerned, *members_with(release.study, Role.STEWARD)} - {user},
        f"A comment on {release} of {release.study}",
        f"{user.email} commented on a check.",
        release.get_absolute_url(),
    )
    record(release.study_id, user, "release.comment", f"Commented on “{check.title}” in {release}.")


@transaction.atomic
def publish(user: User, release: Release) -> None:
    review = Review.of(_locked(release))
    refuse_if(policies.why_cannot_publish(user, review))
    review.release.published_at = timezone.now()
    review.release.use_limit = review.round.run.plan.consent.statement
    Run.objects.filter(id=review.round.run_id).update(published=True)
    _move(user, review.release, State.PUBLISHED, f"Published {release}, with hash {review.round.run.candidate_hash}.")


@transaction.atomic
def withdraw(user: User, release: Release, reason: str) -> None:
    release = _locked(release)
    refuse_if(policies.why_cannot_withdraw(user, release))
    release.closing_reason = reason
    _move(user, release, State.WITHDRAWN, f"Withdrew {release}: {reason}")


@transaction.atomic
def recall(user: User, release: Release, reason: str) -> None:
    release = _locked(release)
    refuse_if(policies.why_cannot_recall(user, release))
    release.closing_reason = reason
    _move(user, release, State.RECALLED, f"Recalled {release}: {reason}")


def on_policy_changed(study: Study, user: User, **kwargs: Any) -> None:
    """Decisions are bound to the policy, so a change can take an approval away."""
    refuse_if(policies.why_cannot_set_policy(user, study))
    if review := _undecided_review(study):
        for signed in (review.round.decisions, review.round.exceptions):
            _lapse(user, review, signed.filter(lapsed_because=""), "the policy changed")
        _update_state(user, review)


def on_role_ended(study: Study, user: User | None, member: User, **kwargs: Any) -> None:
    """Someone may be removed as untrustworthy, so their approval lapses with their role."""
    review = _undecided_review(study)
    if review and (approval := review.standing_decisions().filter(author=member)):
        _lapse(user, review, approval, "they ceased to be a reviewer")
        _update_state(user, review)


def _lapse(
    user: User | None, review: Review, signed: QuerySet[Decision] | QuerySet[CheckException], because: str
) -> None:
    """Those who signed are told if they are still in the team, and so are the stewards and coordinators."""
    release, authors = review.release, {each.author for each in signed}
    if not authors:
        return
    what = "approval" if signed.model is Decision else "exception"
    signed.update(lapsed_because=because)
    for author in authors:
        summary = f"The {what} of {release} by {author.email} lapsed, because {because}."
        record(release.study_id, user, "release.lapsed", summary)
    still_members = authors.intersection(members_with(release.study, *TEAM))
    concerned = {*members_with(release.study, Role.STEWARD, Role.COORDINATOR), *still_members}
    subject, url = f"An {what} of {release} of {release.study} has lapsed", release.get_absolute_url()
    notify([each for each in concerned if each != user], subject, f"{subject}. Its page says why.", url)


def _undecided_review(study: Study) -> Review | None:
    """The review whose outcome can still change."""
    release = study.releases.filter(state__in=[State.IN_REVIEW, State.APPROVED]).first()
    return Review.of(_locked(release)) if release else None


def _with_new_round(user: User, run: Run, title: str, note: str) -> Release:
    """The study's open release, or a new one. A round that no reviewer has seen is replaced."""
    release = selectors.open_release(run.study) or Release(study=run.study, number=run.study.releases.count() + 1)
    release.title = title
    release.save()
    release.rounds.filter(submitted_at=None).delete()
    release.rounds.create(number=release.rounds.count() + 1, run=run, note=note, submitted_by=user)
    return release


def _locked(release: Release) -> Release:
    """The study first, so that its policy and team cannot change under the transition."""
    study = studies.locked(release.study)
    return study.releases.select_for_update(no_key=True).get(id=release.id)


def _update_state(user: User | None, review: Review) -> None:
    release, approved = review.release, policies.why_not_approved(review) is None
    if approved and release.state == State.IN_REVIEW:
        _move(user, release, State.APPROVED, f"The reviewers have approved {release}.")
    elif not approved and release.state == State.APPROVED:
        _move(user, release, State.IN_REVIEW, f"An approval lapsed, so {release} is in review again.")


def _move(user: User | None, release: Release, state: State, summary: str) -> None:
    refuse_if(why_cannot_move(release, state))
    release.state = state
    release.save()
    if state == State.CHANGES_REQUESTED or state not in OPEN_STATES:
        release.rounds.filter(final_policy_json="").update(final_policy_json=release.study.policy_json)
    record(release.study_id, user, f"release.{state}", summary)
    release_moved.send(Release, release=release, user=user)
