"""What investigators see."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.text import slugify

from apps.pages.downloads import download
from apps.releases import downloads, selectors
from apps.studies.access import StudyRequest, for_roles
from apps.studies.models import Role, Study


@for_roles(*Role)
def published(request: StudyRequest, study: Study) -> HttpResponse:
    releases = [(each, downloads.why_cannot_download(request.user, each)) for each in selectors.ever_published(study)]
    return render(request, "releases/published.html", {"releases": releases})


@for_roles(Role.INVESTIGATOR)
def download_release(request: StudyRequest, study: Study, number: int) -> HttpResponse:
    release = get_object_or_404(selectors.ever_published(study), number=number)
    filename = f"{slugify(release.title) or 'release'}.zip"
    return download(downloads.archive_for(request.user, release), filename, "application/zip")
