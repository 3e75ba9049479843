"""Each rule of the review, stated once. A page shows the reason, and the service enforces it."""

from apps.accounts.models import User
from apps.codebooks.selectors import draft_of
from apps.datasets.selectors import current_version
from apps.releases import selectors
from apps.releases.keys import KeyScope
from apps.releases.models import CheckException, Decision, Release, State
from apps.releases.remeasuring import recheck_of
from apps.releases.selectors import Review
from apps.releases.workflow import why_cannot_move
from apps.runs.models import Run
from apps.runs.policies import why_keys_are_unknown
from apps.runs.selectors import evidence_of, published_runs
from apps.studies.models import Role, Study
from apps.studies.policies import why_not_in_role
from sdcportal.engine.core import listed


def why_keys_are_unconfirmed(study: Study, scope: KeyScope) -> str | None:
    """Roles alone would let a steward choose the intruders' keys."""
    confirmation = selectors.key_confirmation(study)
    if confirmation is None or confirmation.intruders != study.policy.model_dump(mode="json")["intruders"]:
        return "The coordinator has not yet confirmed which variables an intruder could know."
    confirmed = KeyScope.model_validate(confirmation.scope)
    if new := [name for name in scope.released if name not in confirmed.released]:
        return f"The coordinator must confirm the intruders again, now that {listed(new)} would be released too."
    if changed := scope.changed_keys(confirmed, study.policy.mentions()):
        names = listed(changed)
        return f"The coordinator must confirm the intruders again, because the quasi-identifiers changed: {names}."
    if scope.high_risk not in (None, confirmed.high_risk):
        return "The coordinator must confirm the intruders again, because the definition of high risk has changed."
    return why_keys_are_unknown(study)


def why_run_lacks_keys(run: Run) -> str | None:
    """A variable of these files became a quasi-identifier after the run. No confirmation measures it afterwards."""
    then = KeyScope.of(run.plan, evidence_of(run).released)
    if new := set(selectors.current_scope(run.study).quasi or ()).intersection(then.released) - set(then.quasi or ()):
        return (
            f"Since {run} was made, the quasi-identifiers have gained {listed(sorted(new))}, "
            "which its verdict does not allow for. It needs a new run."
        )
    return None


def why_consent_is_outdated(run: Run) -> str | None:
    """Withdrawals arrive as a new upload, and must stop any further use of the records before it."""
    consent = draft_of(run.study).consent
    if not consent.columns:
        return None
    if not consent.allows(run.plan.consent):
        return f"Who may be shared, or for what, has changed since {run} was made. It needs a new run."
    if run.version != current_version(run.study):
        return f"The data was replaced after {run} was made, so people may have withdrawn. It needs a new run."
    return None


def why_run_is_overtaken(run: Run) -> str | None:
    return why_run_lacks_keys(run) or (None if run.published else why_consent_is_outdated(run))


def why_review_is_busy(study: Study) -> str | None:
    release = selectors.open_release(study)
    if release and release.state not in (State.DRAFT, State.CHANGES_REQUESTED):
        return (
            f"Release {release.number} is {release.get_state_display().lower()}. "
            "A study reviews one release at a time, so wait until it is settled, or withdraw it."
        )
    return None


def why_needs_new_run(run: Run) -> str | None:
    """Why this finished run cannot be submitted, however long the steward waits."""
    if Decision.objects.filter(round__run=run).exclude(verdict=Decision.Verdict.APPROVE).exists():
        return "A reviewer objected to this run. Make a new run that answers the objection."
    if set(published_runs(run.study)) - set(run.earlier.all()):
        return "A release was published after this run began. Make a new run, so that the risk is measured over both."
    if _why_unconfirmed(run) and not why_keys_are_unconfirmed(run.study, selectors.current_scope(run.study)):
        return (
            "The plan changed after this run, and the coordinator confirmed the intruders for the new plan. "
            "Make a new run."
        )
    return why_run_is_overtaken(run)


def why_waits_for_coordinator(run: Run, submitter: User | None) -> str | None:
    if reason := _why_unconfirmed(run):
        return why_keys_are_unconfirmed(run.study, selectors.current_scope(run.study)) or reason
    if selectors.policy_authors(run.study) & {submitter, *selectors.contributors_to(run)}:
        return (
            "Someone who helped to prepare this run has set the policy. Another coordinator must confirm the intruders."
        )
    return None


def _why_unconfirmed(run: Run) -> str | None:
    return why_keys_are_unconfirmed(run.study, KeyScope.of(run.plan, evidence_of(run).released))


def why_cannot_prepare(user: User, run: Run) -> str | None:
    """Why this run cannot go into a release, even as a draft."""
    if reason := why_not_in_role(user, run.study, Role.STEWARD):
        return reason
    if not run.batch.done:
        return "Only a finished run can be submitted."
    return why_review_is_busy(run.study) or why_needs_new_run(run)


def why_cannot_draft(user: User, run: Run) -> str | None:
    if run.study.releases.filter(state=State.CHANGES_REQUESTED).exists():
        return "This release has already been in review, so it cannot become a draft again."
    return why_cannot_prepare(user, run)


def why_cannot_submit(user: User, run: Run) -> str | None:
    return why_cannot_prepare(user, run) or why_waits_for_coordinator(run, user)


def why_cannot_set_policy(user: User, study: Study) -> str | None:
    release = selectors.open_release(study)
    if release and user in selectors.contributors(release):
        return f"You helped to prepare {release}, so another coordinator must set the policy while it is open."
    return None


def why_cannot_review(user: User, review: Review) -> str | None:
    release = review.release
    if reason := why_not_in_role(user, release.study, Role.REVIEWER):
        return reason
    if release.state != State.IN_REVIEW:
        return "This release is not in review."
    if user in selectors.contributors(release):
        return "You helped to prepare this release, so someone else must review it."
    exceptions = CheckException.objects.filter(round__run__rounds__release=release, author=user)
    if exceptions.exists() or user in selectors.policy_authors(release.study):
        return "You set the terms on which this release is judged, so someone else must review it."
    if review.standing_decisions().filter(author=user).exists():
        return "You have already given your decision."
    return None


def why_cannot_approve(review: Review) -> str | None:
    if reason := why_run_is_overtaken(review.round.run):
        return reason
    if count := len(review.blocking_checks()):
        checks = "a check that is" if count == 1 else f"{count} checks that are"
        return f"Approval is blocked by {checks} not met. It needs a new run, or an exception from the coordinator."
    return None


def why_cannot_except(user: User, review: Review) -> str | None:
    if reason := why_not_in_role(user, review.release.study, Role.COORDINATOR):
        return reason
    if review.release.state != State.IN_REVIEW:
        return "An exception can be recorded only while the release is in review."
    if user in selectors.contributors(review.release):
        return "You helped to prepare this release, so another coordinator must decide on an exception."
    return None


def why_cannot_comment(user: User, review: Review) -> str | None:
    if review.release.state not in (State.IN_REVIEW, State.CHANGES_REQUESTED):
        return "The discussion of this release is closed."
    return why_not_in_role(user, review.release.study, Role.REVIEWER, Role.STEWARD, Role.COORDINATOR)


def why_not_approved(review: Review) -> str | None:
    if review.approvals() < review.policy.approvals:
        return f"It has {review.approvals()} of the {review.policy.approvals} approvals that it needs."
    return why_cannot_approve(review)


def why_cannot_publish(user: User, review: Review) -> str | None:
    return (
        why_not_in_role(user, review.release.study, Role.COORDINATOR)
        or why_cannot_move(review.release, State.PUBLISHED)
        or why_not_approved(review)
        or _why_fails_today(review.release)
    )


def _why_fails_today(release: Release) -> str | None:
    recheck = recheck_of(release)
    return "These files fail today’s checks of risk. Withdraw the release." if recheck and recheck.failed else None


def why_cannot_withdraw(user: User, release: Release) -> str | None:
    return why_not_in_role(user, release.study, Role.STEWARD, Role.COORDINATOR) or why_cannot_move(
        release, State.WITHDRAWN
    )


def why_cannot_recall(user: User, release: Release) -> str | None:
    return why_not_in_role(user, release.study, Role.COORDINATOR) or why_cannot_move(release, State.RECALLED)


def why_stale(review: Review, seal: str) -> str | None:
    if seal != review.seal:
        return "The release, its policy or an exception changed while you were reading. Check it again, then sign."
    return None
