import time

import pytest
from allauth.mfa.models import Authenticator
from django.db import transaction
from django.test import Client
from django.urls import reverse

from apps.accounts import services
from apps.accounts.middleware import LAST_ACTIVE
from apps.audit.models import Event
from tests.apps.inbox import code_of, delivered, path_in
from tests.apps.people import APP_KEY, person, signed_in

pytestmark = pytest.mark.django_db

PASSWORD = "correct horse battery"


@pytest.fixture
def user():
    user = person()
    user.set_password(PASSWORD)
    user.save()
    return user


def sign_in(user, password=PASSWORD, code=None):
    client = Client()
    client.last = client.post(reverse("account_login"), {"login": user.email, "password": password}, follow=True)
    if code:
        client.last = client.post(reverse("mfa_authenticate"), {"code": code})
    return client


def is_in(client):
    return client.get(reverse("home")).status_code == 200


def test_it_takes_the_password_and_a_code_that_works_once(user):
    code = code_of(APP_KEY)
    assert not is_in(sign_in(user))
    assert not is_in(sign_in(user, "another password", code))
    assert not is_in(sign_in(user, code="no code"))
    assert is_in(sign_in(user, code=code))
    assert not is_in(sign_in(user, code=code))
    assert Event.objects.filter(action="account.signed_in").count() == 1
    assert Event.objects.filter(action="account.refused").count() == 3


def test_a_recovery_code_works_once_and_the_secrets_are_sealed(user):
    code = Authenticator.objects.get(type="recovery_codes").wrap().get_unused_codes()[0]
    assert [is_in(sign_in(user, code=code)) for _ in range(2)] == [True, False]
    assert APP_KEY not in str(Authenticator.objects.get(type="totp").data)


@pytest.mark.parametrize("wrong", [{"password": "a wrong password"}, {"code": "no code"}], ids=["password", "code"])
def test_five_failures_lock_the_account_for_a_while(user, wrong, monkeypatch):
    for _ in range(5):
        sign_in(user, **wrong)
    assert not is_in(sign_in(user, code=code_of(APP_KEY)))
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert is_in(sign_in(user, code=code_of(APP_KEY)))


def test_without_a_second_factor_only_its_set_up_opens(user, monkeypatch):
    monkeypatch.setattr(transaction, "on_commit", lambda act: act())
    Authenticator.objects.all().delete()
    owner, thief = sign_in(user), sign_in(user)
    assert owner.get(reverse("catalogue")).url == reverse("mfa_activate_totp")
    key = owner.get(reverse("mfa_activate_totp")).context["form"].secret
    assert "not shown again" in owner.post(reverse("mfa_activate_totp"), {"code": code_of(key)}, follow=True).text
    assert is_in(owner)
    assert not is_in(thief)


def test_only_the_demo_goes_without_a_second_factor(user, settings):
    Authenticator.objects.all().delete()
    settings.DEMO = True
    assert is_in(sign_in(user))


def test_replacing_the_app_takes_a_fresh_code(user):
    client, replace = signed_in(user), reverse("mfa_deactivate_totp")
    asked = client.post(replace).url
    assert asked.startswith(reverse("mfa_reauthenticate"))
    assert client.get(reverse("mfa_generate_recovery_codes")).url.startswith(reverse("mfa_reauthenticate"))
    client.post(asked, {"code": code_of(APP_KEY)})
    assert client.get(reverse("home")).url == reverse("mfa_activate_totp")


def test_a_reset_link_changes_the_password_but_keeps_the_second_factor(user):
    client, new = Client(), "a brand new password"
    for address in (user.email, "nobody@example.org"):
        assert (
            "Look in your inbox" in client.post(reverse("account_reset_password"), {"email": address}, follow=True).text
        )
    (message,) = delivered()
    client.post(client.get(path_in(message)).url, {"password1": new, "password2": new})
    assert not is_in(client)
    assert not is_in(sign_in(user, new))
    assert is_in(sign_in(user, new, code_of(APP_KEY)))
    assert Client().get(path_in(message)).context["token_fail"]


@pytest.mark.parametrize(("mode", "stays"), [("navigate", True), ("cors", False)])
def test_an_idle_session_ends_even_if_its_page_keeps_polling(user, monkeypatch, mode, stays):
    client = signed_in(user)
    assert is_in(client)
    start = client.session[LAST_ACTIVE]
    monkeypatch.setattr(time, "time", lambda: start + 20 * 60)
    client.get(reverse("home"), headers={"Sec-Fetch-Mode": mode})
    monkeypatch.setattr(time, "time", lambda: start + 40 * 60)
    assert ("HX-Refresh" not in client.get(reverse("home"), headers={"HX-Request": "true"})) == stays
    assert is_in(client) == stays


def test_closing_an_account_or_resetting_its_factor_ends_its_sessions(user):
    administrator, other = person(is_superuser=True), person()
    clients = signed_in(user), signed_in(other)
    services.set_rights(administrator, user, {"is_active": False})
    services.reset_second_factor(administrator, other)
    assert [is_in(client) for client in clients] == [False, False]
    assert not is_in(sign_in(user, code=code_of(APP_KEY)))


def test_there_is_no_sign_up_and_no_django_admin():
    client = signed_in(person(is_superuser=True))
    assert [client.get(path).status_code for path in ("/admin/", "/accounts/signup/")] == [404, 404]
