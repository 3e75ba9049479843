"""The one way by which a release's files leave the portal."""

from apps.accounts.models import User
from apps.audit.services import record
from apps.pages.refusals import refuse_if
from apps.releases.models import Release, State
from apps.releases.policies import why_not_approved
from apps.releases.selectors import Review
from apps.runs.selectors import archive_of
from apps.studies.models import Role
from apps.studies.policies import why_not_in_role


def why_cannot_download(user: User, release: Release) -> str | None:
    if release.state == State.RECALLED:
        return "This release was recalled, so it can no longer be downloaded."
    if release.state != State.PUBLISHED:
        return "This release is not published."
    return why_not_in_role(user, release.study, Role.INVESTIGATOR)


def archive_for(user: User, release: Release) -> bytes:
    review = Review.of(release)
    # The approvals count only for the run's hash, and `archive_of` checks the files against that hash.
    refuse_if(why_cannot_download(user, release) or why_not_approved(review))
    archive = archive_of(review.round.run)
    record(release.study_id, user, "release.downloaded", f"Downloaded {release}.")
    return archive
