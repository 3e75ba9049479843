import smtplib
from datetime import timedelta

import pytest
from django.core.mail import EmailMessage
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from apps.accounts import mail
from apps.accounts.models import Mail, User
from apps.studies.services import add_member
from tests.apps.inbox import delivered, path_in
from tests.apps.people import person, signed_in

pytestmark = pytest.mark.django_db

JOINING = {"name": "Ada", "password": "correct horse battery", "again": "correct horse battery"}


def test_a_new_member_is_invited_and_only_they_see_the_link(team):
    page = signed_in(team.coordinator).post(
        reverse("team", args=[team.study.id]), {"email": "Ada@Example.org", "role": "reviewer"}, follow=True
    )
    (message,) = delivered()
    assert message.to == ["ada@example.org"]
    assert "has not joined yet" in page.text
    assert "/accounts/join/" not in page.text

    ada = Client()
    assert "too short" in ada.post(path_in(message), JOINING | {"password": "short", "again": "short"}).text
    assert "differ" in ada.post(path_in(message), JOINING | {"again": "another long password"}).text
    assert "Protect your account" in ada.post(path_in(message), JOINING, follow=True).text
    assert team.study.memberships.get(user__name="Ada").role == "reviewer"
    assert Client().post(path_in(message), JOINING).status_code == 410


@pytest.mark.parametrize(
    "change", [{"invited_at": timezone.now() - timedelta(days=8)}, {"is_active": False}, {"password": "set by a reset"}]
)
def test_an_invitation_lapses(team, change):
    invitee = add_member(team.coordinator, team.study, "ada@example.org", "steward").user
    User.objects.filter(id=invitee.id).update(**change)
    assert Client().get(path_in(*delivered())).status_code == 410


def test_a_new_invitation_replaces_the_last_and_a_joined_member_gets_none(team):
    client = signed_in(team.coordinator)
    invited = add_member(team.coordinator, team.study, "ada@example.org", "steward")
    for membership in (invited, team.steward.memberships.get()):
        client.post(reverse("member", args=[team.study.id, membership.id]), {"invite": ""})
    assert [Client().get(path_in(message)).status_code for message in delivered()] == [410, 200]


def test_an_administrator_invites_and_manages_others_but_not_themselves():
    administrator = person(is_superuser=True)
    client = signed_in(administrator)
    client.post(reverse("people"), {"email": "ada@example.org", "may_create_studies": "on"})
    assert User.objects.get(email=delivered()[0].to[0]).may_create_studies
    assert client.post(reverse("person", args=[administrator.id]), {"is_active": "on"}).status_code == 409


@pytest.mark.parametrize(("code", "later"), [(450, [["gone@example.org"]]), (550, [])])
def test_mail_outlasts_an_outage_and_a_refused_address_holds_up_no_other(monkeypatch, code, later):
    for address in ("gone@example.org", "ada@example.org"):
        mail.post(address, "A\nsubject", "A sentence.", "/")
    send = EmailMessage.send

    def refuse(message):
        if message.to == ["gone@example.org"]:
            raise error
        return send(message)

    monkeypatch.setattr(EmailMessage, "send", refuse)
    error = ConnectionRefusedError()
    with pytest.raises(ConnectionRefusedError):
        delivered()
    error = smtplib.SMTPRecipientsRefused({"gone@example.org": (code, b"")})
    assert [message.to for message in delivered()] == [["ada@example.org"]]
    monkeypatch.undo()
    assert delivered() == []
    Mail.objects.update(due_at=timezone.now())
    assert [message.to for message in delivered()] == later
