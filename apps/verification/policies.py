"""Who may ask for a verification, and who may answer."""

from apps.access.policies import refusal_of, why_cannot_use, why_not_available
from apps.accounts.models import User
from apps.releases.models import Release, Verification
from apps.releases.policies import why_consent_is_outdated
from apps.studies.models import TEAM, Role
from apps.studies.policies import why_not_in_role
from apps.studies.selectors import role_of

MAX_QUOTA = 100


def why_cannot_offer(release: Release) -> str | None:
    if release.study.erased_at:
        return "The study’s confidential data has been deleted, so nothing more can be verified."
    if why_consent_is_outdated(release.round.run):
        return "People may have withdrawn since this release was made, so its confidential data can no longer be used."
    return why_not_available(release)


def why_not_offered(user: User, release: Release) -> str | None:
    if reason := why_cannot_offer(release):
        return reason
    if not release.verification_quota:
        return "The coordinator does not offer verification for this release."
    if role_of(user, release.study) in TEAM:
        return "The study’s own team sees requests before they are released, so its members cannot make one."
    return None


def requests_left(user: User, release: Release) -> int:
    """A refused request counts too, since a refusal tells a little. One that ended unanswered does not."""
    used = release.verifications.filter(asker=user).exclude(state=Verification.Status.ENDED)
    return max(0, release.verification_quota - used.count())


def why_cannot_ask(user: User, release: Release, count: int = 1) -> str | None:
    if reason := why_cannot_use(user, release) or why_not_offered(user, release):
        return reason
    if count > (left := requests_left(user, release)):
        return f"You can ask for {left} more. Choose fewer." if left else "You have used all your requests."
    return None


def why_it_ends(asked: Verification) -> str | None:
    """None of these reasons depends on the data."""
    refusal = refusal_of(asked.asker, asked.release)
    ended = refusal and refusal.ends_access and f"Its asker can no longer use the release ({refusal.label.lower()})."
    return why_not_offered(asked.asker, asked.release) or ended or None


def why_cannot_decide(user: User, asked: Verification) -> str | None:
    if asked.state != Verification.Status.WAITING:
        return "This request has already been answered, or has ended."
    if reason := why_not_in_role(user, asked.release.study, Role.REVIEWER) or why_it_ends(asked):
        return reason
    return None if asked.checked else "The analysis is still being fitted."


def why_cannot_release(asked: Verification) -> str | None:
    return None if asked.compared else "It has not passed the automatic checks, so it can only be refused."


def why_not_failed(asked: Verification) -> str | None:
    return None if asked.batch and asked.batch.error else "The work on this request has not failed."
