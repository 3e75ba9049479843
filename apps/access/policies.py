"""Who may have a release's files. `why_cannot_use` is the one rule behind every way to them."""

from apps.access import selectors
from apps.access.models import AccessRequest, Audience
from apps.accounts.models import User
from apps.releases.models import Decision, Release, State
from apps.releases.selectors import Review
from apps.studies.models import Role
from apps.studies.policies import why_not_in_role
from apps.studies.selectors import role_of

# The web server holds all of a release's files while it fits a model.
MOST_CELLS_TO_FIT = 50_000_000


def why_cannot_use(user: User, release: Release) -> str | None:
    return (
        why_not_available(release)
        or why_not_entitled(user, release)
        or why_not_agreed(user, release)
        or _why_not_the_approved_files(release)
    )


def why_not_available(release: Release) -> str | None:
    if release.state == State.RECALLED:
        return "This release was recalled, so it can no longer be downloaded."
    return None if release.state == State.PUBLISHED else "This release is not published."


def why_not_entitled(user: User, release: Release) -> str | None:
    """A coordinator who makes someone the study's investigator has thereby granted them its releases."""
    asked, audience = selectors.latest_request(user, release), selectors.offer_of(release).audience
    if role_of(user, release.study) == Role.INVESTIGATOR or (asked and asked.in_force):
        return None
    if audience == Audience.OPEN and not _was_revoked(user, release):
        return None
    if asked is None:
        if audience == Audience.MEMBERS:
            return "This release is for the study’s own investigators."
        return "The study’s coordinator grants access on request."
    if asked.state == AccessRequest.State.PENDING:
        return "Your request is waiting for the coordinator."
    if asked.expired:
        return f"Your access ended on {asked.last_day:%d %b %Y}."
    return "Your request was declined." if asked.state == AccessRequest.State.DECLINED else "Your access was revoked."


def why_not_agreed(user: User, release: Release) -> str | None:
    return None if selectors.acceptance_of(user, release.study) else "Accept the data-use agreement first."


def _why_not_the_approved_files(release: Release) -> str | None:
    review = Review.of(release)
    approvals = review.round.decisions.filter(
        verdict=Decision.Verdict.APPROVE, candidate_hash=review.round.run.candidate_hash, lapsed_because=""
    )
    if len({decision.author_id for decision in approvals}) < review.policy.approvals:
        return "These are not the files that the reviewers approved, so they are withheld. Tell the coordinator."
    return None


def why_too_large_to_fit(release: Release) -> str | None:
    manifest = selectors.manifest_of(release)
    if manifest.records * len(manifest.codebook.variables) * len(manifest.data_files) > MOST_CELLS_TO_FIT:
        return "These files are too large to be analysed while you wait. Download them, and use the scripts inside."
    return None


def why_cannot_request(user: User, release: Release) -> str | None:
    if reason := why_not_available(release):
        return reason
    if not why_not_entitled(user, release):
        return "You already have access."
    if release.requests.filter(user=user, state=AccessRequest.State.PENDING).exists():
        return "Your request is waiting for the coordinator."
    return "This release takes no requests." if selectors.offer_of(release).audience == Audience.MEMBERS else None


def why_cannot_answer(user: User, asked: AccessRequest) -> str | None:
    if asked.user == user:
        return "Another coordinator must answer your own request."
    if asked.state != AccessRequest.State.PENDING:
        return "This request has already been answered."
    return why_not_in_role(user, asked.release.study, Role.COORDINATOR) or why_not_available(asked.release)


def why_cannot_revoke(user: User, asked: AccessRequest) -> str | None:
    if not asked.in_force:
        return "This access has already ended."
    return why_not_in_role(user, asked.release.study, Role.COORDINATOR)


def _was_revoked(user: User, release: Release) -> bool:
    """Opening a release to all does not undo a revocation; only a new grant does."""
    decided = release.requests.filter(user=user, state__in=[AccessRequest.State.GRANTED, AccessRequest.State.REVOKED])
    return decided.values_list("state", flat=True).first() == AccessRequest.State.REVOKED
