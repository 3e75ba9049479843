"""Puts what happens to accounts on the audit trail."""

from functools import partial
from typing import Any

from allauth.account import signals as account
from allauth.mfa import signals as mfa
from django.contrib.auth.signals import user_login_failed

from apps.accounts.models import User
from apps.accounts.signals import account_changed
from apps.audit.services import record

_OWN_ACTS = {
    account.user_logged_in: ("signed_in", "Signed in."),
    account.password_set: ("password", "Set a password."),
    account.password_changed: ("password", "Changed the password."),
    account.password_reset: ("password", "Reset the password through a link."),
    mfa.authenticator_added: ("second_factor", "Set up the {factor}."),
    mfa.authenticator_reset: ("second_factor", "Replaced the {factor}."),
    mfa.authenticator_removed: ("second_factor", "Removed the {factor}."),
    mfa.authentication_failed: ("refused", "Gave the right password but a wrong code."),
}
_FACTORS = {"totp": "authenticator app", "recovery_codes": "recovery codes"}


def listen() -> None:
    for signal, (action, summary) in _OWN_ACTS.items():
        signal.connect(partial(_own_act, action, summary), weak=False)
    account_changed.connect(_changed)
    user_login_failed.connect(_wrong_password)


def _own_act(action: str, summary: str, user: User, authenticator: Any = None, **kwargs: Any) -> None:
    record(None, user, f"account.{action}", summary.format(factor=authenticator and _FACTORS[authenticator.type]))


def _changed(actor: User | None, action: str, summary: str, **kwargs: Any) -> None:
    record(None, actor, action, summary)


def _wrong_password(credentials: dict[str, str], **kwargs: Any) -> None:
    """An unknown address is left out: it may be a password typed into the wrong field."""
    if user := User.objects.filter(email=credentials.get("email", "").lower()).first():
        record(None, None, "account.refused", f"Refused a sign-in as {user.email}.")
