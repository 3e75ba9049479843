"""Each act takes the study's lock, so that none slips past a recall, a revocation or a revised agreement."""

from datetime import date
from typing import Any

from django.db import transaction
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from apps.access import policies, selectors
from apps.access.models import AccessRequest, Audience, Offer
from apps.accounts.mail import notify
from apps.accounts.models import User
from apps.audit.services import record
from apps.pages.refusals import RefusedError, refuse_if
from apps.releases.models import Release, State
from apps.runs.selectors import archive_of
from apps.studies import services as studies
from apps.studies.models import Role, Study
from apps.studies.selectors import members_with


def archive_for(user: User, release: Release) -> bytes:
    """The one way by which a release's files leave the portal."""
    refuse_if(policies.why_cannot_use(user, release))
    run = release.round.run
    # This checks the files against the approved hash, which takes too long to do under the lock.
    archive = archive_of(run)
    with transaction.atomic():
        release = _locked(release)
        refuse_if(policies.why_cannot_use(user, release))
        acceptance = selectors.acceptance_of(user, release.study)
        assert acceptance is not None
        release.downloads.create(user=user, acceptance=acceptance, candidate_hash=run.candidate_hash)
        record(release.study_id, user, "release.downloaded", f"Downloaded {release}, with hash {run.candidate_hash}.")
    return archive


def add_first_agreement(study: Study, **kwargs: Any) -> None:
    study.agreements.create(number=1, text=render_to_string("access/first_agreement.txt").strip())


@transaction.atomic
def revise_agreement(user: User, study: Study, text: str) -> None:
    current = selectors.current_agreement(studies.acting_as(user, study, Role.COORDINATOR))
    text = "\n".join(text.splitlines())
    if text == current.text:
        raise RefusedError("The text is the same as the present version’s.")
    revised = study.agreements.create(number=current.number + 1, text=text)
    record(study.id, user, "access.agreement", f"Wrote {revised}, with hash {revised.digest}.")


@transaction.atomic
def accept_agreement(user: User, study: Study, text_hash: str) -> None:
    agreement = selectors.current_agreement(studies.locked(study))
    if text_hash != agreement.digest:
        raise RefusedError("The agreement was revised while you were reading. Read the new version.")
    if agreement.acceptances.get_or_create(user=user, text_hash=text_hash)[1]:
        record(study.id, user, "access.accepted", f"Accepted {agreement}, with hash {text_hash}.")


@transaction.atomic
def set_offer(user: User, release: Release, audience: str, citation: str) -> None:
    studies.acting_as(user, release.study, Role.COORDINATOR)
    refuse_if(policies.why_not_available(_locked(release)))
    Offer.objects.update_or_create(release=release, defaults={"audience": audience, "citation": citation})
    record(release.study_id, user, "access.offered", f"Set who can get {release}: {Audience(audience).label.lower()}.")


@transaction.atomic
def request_access(user: User, release: Release, purpose: str) -> AccessRequest:
    release = _locked(release)
    refuse_if(policies.why_cannot_request(user, release) or policies.why_not_agreed(user, release))
    asked, study = release.requests.create(user=user, purpose=purpose), release.study
    sentence, path = f"{user.email} requests {release}.", reverse("access", args=[study.id])
    notify(members_with(study, Role.COORDINATOR), f"A request for access to {study}", sentence, path)
    record(study.id, user, "access.requested", f"Requested {release}: {purpose}")
    return asked


@transaction.atomic
def grant(user: User, asked: AccessRequest, last_day: date) -> None:
    asked = _current(asked)
    refuse_if(policies.why_cannot_answer(user, asked))
    if last_day < timezone.localdate():
        raise RefusedError("The last day of access cannot be in the past.")
    asked.last_day = last_day
    _settle(user, asked, AccessRequest.State.GRANTED, f"Granted {asked}, until {last_day}.")


@transaction.atomic
def decline(user: User, asked: AccessRequest, reason: str) -> None:
    asked = _current(asked)
    refuse_if(policies.why_cannot_answer(user, asked))
    asked.reason = reason
    _settle(user, asked, AccessRequest.State.DECLINED, f"Declined {asked}: {reason}")


@transaction.atomic
def revoke(user: User, asked: AccessRequest, reason: str) -> None:
    asked = _current(asked)
    refuse_if(policies.why_cannot_revoke(user, asked))
    asked.reason = reason
    _settle(user, asked, AccessRequest.State.REVOKED, f"Revoked what was granted on {asked}: {reason}")


def revoke_with_membership(study: Study, user: User, member: User, **kwargs: Any) -> None:
    for asked in selectors.requests_to(study).filter(user=member):
        if asked.in_force:
            revoke(user, asked, "Removed from the study.")


@transaction.atomic
def confirm_destruction(user: User, release: Release) -> None:
    if _locked(release).state != State.RECALLED:
        raise RefusedError("This release has not been recalled.")
    if release.downloads.filter(user=user, destroyed_at=None).update(destroyed_at=timezone.now()):
        record(release.study_id, user, "access.destroyed", f"Confirmed deleting every copy of {release}.")


def _settle(user: User, asked: AccessRequest, state: str, summary: str) -> None:
    asked.state, release = state, asked.release
    asked.save()
    sentence = f"Your access to {release} was {state}."
    notify([asked.user], f"Access to {release.study} is {state}", sentence, selectors.page_of(release))
    record(release.study_id, user, f"access.{state}", summary)


def _locked(release: Release) -> Release:
    return studies.locked(release.study).releases.get(id=release.id)


def _current(asked: AccessRequest) -> AccessRequest:
    return _locked(asked.release).requests.get(id=asked.id)
