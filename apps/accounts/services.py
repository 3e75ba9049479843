"""Accounts exist only by invitation. An actor of None is whoever runs the command line.

No page shows an invitation's link: a coordinator or administrator who saw it could become that person.
"""

import hashlib
import secrets
from datetime import timedelta

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from apps.accounts import mail, policies
from apps.accounts.models import User
from apps.accounts.signals import account_changed, account_closed
from apps.pages.refusals import RefusedError, refuse_if

INVITATION_LASTS = timedelta(days=7)
RIGHTS = {"may_create_studies": "may create studies", "is_superuser": "administrator", "is_active": "may sign in"}


@transaction.atomic
def account_for(actor: User | None, email: str) -> User:
    """The account with this address, made if there is none."""
    user, created = User.objects.get_or_create(email=email.lower())
    if created:
        user.set_unusable_password()
        user.save()
        # Every way into a new account proves the address.
        EmailAddress.objects.create(user=user, email=user.email, primary=True, verified=True)
        _tell(actor, "created", f"Created an account for {user.email}.")
    if not user.is_active:
        raise RefusedError(f"The account of {user.email} is closed. An administrator can open it again.")
    return user


@transaction.atomic
def create_administrator(email: str) -> User:
    user = account_for(None, email)
    user.is_superuser = user.may_create_studies = True
    user.save()
    _tell(None, "changed", f"Made {user.email} an administrator.")
    return user


def new_invitation(user: User) -> str:
    """The path of a link that works once. Any earlier link stops working."""
    if not user.invited:
        raise RefusedError(f"{user.email} has already joined, and can reset a lost password on the sign-in page.")
    token = secrets.token_urlsafe(32)
    User.objects.filter(id=user.id).update(invitation_hash=_hashed(token), invited_at=timezone.now())
    return reverse("join", args=[token])


@transaction.atomic
def send_invitation(actor: User, user: User) -> None:
    sentence = (
        f"{actor.email} invites you to SDC Portal. "
        f"Choose your password at this link, which works once, within {INVITATION_LASTS.days} days."
    )
    mail.post(user.email, "You are invited", sentence, new_invitation(user))
    _tell(actor, "invited", f"Sent an invitation to {user.email}.")


def invitation_notice(user: User) -> str:
    if mail.has_mail_server():
        return f"An invitation is on its way to {user.email}."
    return (
        f"This portal has no mail server, so the invitation for {user.email} appears in a few seconds in the "
        "terminal where the portal was started. Have it passed on."
    )


def invitee(token: str) -> User | None:
    recent = User.objects.filter(is_active=True, invited_at__gt=timezone.now() - INVITATION_LASTS)
    user = recent.filter(invitation_hash=_hashed(token)).first()
    return user if user and user.invited else None


@transaction.atomic
def join(user: User, name: str, password: str) -> None:
    if not User.objects.filter(id=user.id, invitation_hash=user.invitation_hash).update(invitation_hash=""):
        raise RefusedError("This invitation has just been used.")
    user.name = name
    user.set_password(password)
    user.save(update_fields=["name", "password"])
    _tell(user, "joined", "Accepted the invitation.")


@transaction.atomic
def set_rights(actor: User, user: User, rights: dict[str, bool]) -> None:
    refuse_if(policies.why_cannot_manage(actor, user))
    changes = [f"{RIGHTS[key]}: {'yes' if has else 'no'}" for key, has in rights.items() if getattr(user, key) != has]
    User.objects.filter(id=user.id).update(**rights)
    if rights.get("is_active") is False:
        _end_sessions(user)
        account_closed.send(User, actor=actor, user=user)
    if changes:
        _tell(actor, "changed", f"Changed the account of {user.email} ({'; '.join(changes)}).")


@transaction.atomic
def reset_second_factor(actor: User | None, user: User) -> None:
    """For a lost phone. The person sets up another when they next sign in."""
    refuse_if(policies.why_cannot_manage(actor, user) if actor else None)
    Authenticator.objects.filter(user=user).delete()
    _end_sessions(user)
    sentence = "An administrator removed your authenticator app. Sign in now to set it up again."
    mail.notify([user], "Your second factor was reset", sentence, reverse("account_login"))
    _tell(actor, "second_factor", f"Reset the second factor of {user.email}.")


def _end_sessions(user: User) -> None:
    for session in Session.objects.all():
        if session.get_decoded().get(SESSION_KEY) == str(user.id):
            session.delete()


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _tell(actor: User | None, action: str, summary: str) -> None:
    account_changed.send(User, actor=actor, action=f"account.{action}", summary=summary)
