import io
import zipfile
from functools import lru_cache

from django.conf import settings
from django.db.models import Count, Max, Q, QuerySet
from django.urls import reverse

from apps.access.models import Acceptance, AccessRequest, Agreement, Audience, Download, Offer
from apps.accounts.models import User
from apps.releases.models import EVER_PUBLISHED, Release, State
from apps.runs.models import Run
from apps.runs.selectors import archive_of
from apps.studies.models import Study
from sdcportal.engine.package.manifest import MANIFEST, Manifest


def visible_releases(user: User) -> QuerySet[Release]:
    """Those of the user's own studies, those in the catalogue, and those that the user has had dealings with."""
    visible = (
        Q(study__in=user.memberships.values("study"))
        | Q(state=State.PUBLISHED, offer__audience__in=[Audience.ON_REQUEST, Audience.OPEN])
        | Q(id__in=user.access_requests.values("release"))
        | Q(id__in=user.downloads.values("release"))
    )
    releases = Release.objects.filter(visible, state__in=EVER_PUBLISHED)
    return releases.select_related("study", "offer").order_by("-published_at")


def newer_release(user: User, release: Release) -> Release | None:
    return visible_releases(user).filter(study=release.study, state=State.PUBLISHED, number__gt=release.number).first()


def page_of(release: Release) -> str:
    return reverse("published_release", args=[release.study_id, release.number])


def offer_of(release: Release) -> Offer:
    return getattr(release, "offer", None) or Offer(release_id=release.id)


def citation_of(release: Release) -> str:
    assert release.published_at is not None
    return offer_of(release).citation or (
        f"{release.study} ({release.published_at.year}). {release.title} (Version {release.number}) [Data set]. "
        f"{settings.ADDRESS}{page_of(release)}"
    )


def manifest_of(release: Release) -> Manifest:
    run = release.round.run
    return _manifest(run, run.candidate_id)


@lru_cache(maxsize=32)
def _manifest(run: Run, file_id: object) -> Manifest:
    with zipfile.ZipFile(io.BytesIO(archive_of(run))) as archive:
        return Manifest.model_validate_json(archive.read(MANIFEST))


def current_agreement(study: Study) -> Agreement:
    return study.agreements.latest("number")


def acceptance_of(user: User, study: Study) -> Acceptance | None:
    agreement = current_agreement(study)
    return agreement.acceptances.filter(user=user, text_hash=agreement.digest).first()


def latest_request(user: User, release: Release) -> AccessRequest | None:
    return release.requests.filter(user=user).first()


def requests_to(study: Study) -> QuerySet[AccessRequest]:
    return AccessRequest.objects.filter(release__study=study).select_related("user", "release")


def pending_requests(study: Study) -> QuerySet[AccessRequest]:
    return requests_to(study).filter(state=AccessRequest.State.PENDING, release__state=State.PUBLISHED)


def holders_of(release: Release) -> QuerySet[User]:
    return User.objects.filter(id__in=release.downloads.values("user"))


def downloads_from(study: Study) -> QuerySet:
    """A row for each person and release."""
    rows = Download.objects.filter(release__study=study).values("user__email", "release__number", "release__state")
    totals = rows.annotate(times=Count("id"), last=Max("at"), destroyed=Max("destroyed_at"))
    return totals.order_by("-release__number", "user__email")


def recalls_to_confirm(user: User) -> QuerySet[Release]:
    kept = user.downloads.filter(destroyed_at=None).values("release")
    return Release.objects.filter(state=State.RECALLED, id__in=kept)
