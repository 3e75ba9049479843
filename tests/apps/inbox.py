"""What people receive, and the codes that their phones show."""

import re
import time

from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.conf import settings
from django.core import mail

from apps.accounts.mail import send_waiting


def delivered():
    """The e-mails since the last look."""
    send_waiting()
    messages, mail.outbox[:] = mail.outbox[:], []
    return messages


def path_in(message):
    return re.search(rf"{re.escape(settings.ADDRESS)}(/\S*)", message.body)[1]


def code_of(key):
    return format_hotp_value(hotp_value(key, int(time.time()) // 30))
