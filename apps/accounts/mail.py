"""E-mail. A message says that something happened and links to it; what people typed stays in the portal."""

import logging
import smtplib
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone

from apps.accounts.models import Mail, User

GIVE_UP_AFTER = timedelta(days=7)

logger = logging.getLogger(__name__)


class TerminalBackend(BaseEmailBackend):
    """Without a mail server, whoever runs the portal passes the links on. They hold its keys anyway."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            print(f"\nThere is no mail server, so pass this on to {message.to[0]}:\n\n{message.body}", flush=True)
        return len(email_messages)


def has_mail_server() -> bool:
    return f"{__name__}.{TerminalBackend.__name__}" != settings.EMAIL_BACKEND


def post(to: str, subject: str, sentence: str, path: str) -> None:
    Mail.objects.create(
        to=to, subject=f"[SDC Portal] {' '.join(subject.split())}", body=f"{sentence}\n\n{settings.ADDRESS}{path}\n"
    )


def notify(people: Iterable[User], subject: str, sentence: str, path: str) -> None:
    """News that the portal's own pages show too, so it is not worth passing on by hand."""
    if has_mail_server():
        for person in set(people):
            post(person.email, subject, sentence, path)


def send_waiting() -> None:
    for mail in Mail.objects.order_by("id"):
        try:
            EmailMessage(mail.subject, mail.body, to=[mail.to]).send()
        except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError, ValueError):
            logger.warning("E-mail %s was refused. It is tried again for %s days.", mail.id, GIVE_UP_AFTER.days)
            if mail.created_at > timezone.now() - GIVE_UP_AFTER:
                continue
        mail.delete()
