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

SHORTEST_WAIT, GIVE_UP_AFTER = timedelta(minutes=1), timedelta(days=7)
_BAD_ADDRESS = 553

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
    """Raises if the mail server is away, and then everything stays for the next time."""
    for mail in Mail.objects.filter(due_at__lte=timezone.now()).order_by("id"):
        reply, age = _send(mail), timezone.now() - mail.created_at
        if reply:
            logger.warning("E-mail %s was refused with code %s.", mail.id, reply)
        if 400 <= reply < 500 and age < GIVE_UP_AFTER:
            mail.due_at = timezone.now() + max(age, SHORTEST_WAIT)
            mail.save(update_fields=["due_at"])
        else:
            mail.delete()


def _send(mail: Mail) -> int:
    """The SMTP code of a refusal, or 0. A code from 400 to 499 means "try later"."""
    try:
        EmailMessage(mail.subject, mail.body, to=[mail.to]).send()
    except smtplib.SMTPRecipientsRefused as refusal:
        return max(code for code, _ in refusal.recipients.values())
    except smtplib.SMTPDataError as refusal:
        return refusal.smtp_code
    except ValueError:
        return _BAD_ADDRESS
    return 0
