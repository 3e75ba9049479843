"""Every page in the access table, which lists every URL, is looked at. The other tests add its rarer states."""

import time
from types import SimpleNamespace

import pytest
from allauth.account.internal.flows.login import AUTHENTICATION_METHODS_SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.staticfiles import finders
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, reverse

from apps.jobs import worker
from tests.apps.factories import classified, finished_run
from tests.apps.people import agreed, new_team, person, signed_in
from tests.apps.test_access import ROWS, routes

pytestmark = pytest.mark.browser

# From the access table's world these lead elsewhere, so the test named beside each looks at it.
LOOKED_AT_ELSEWHERE = {
    "breaking_records": "test_codebook",
    "mfa_authenticate": "test_accounts",
    "mfa_activate_totp": "test_accounts",
}


@pytest.fixture(scope="module")
def answers(django_db_setup, django_db_blocker):
    """Fetched before the browser starts, since Django refuses its database beside Playwright's event loop."""
    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "RENEW_EVERY_SECONDS", 3600)
        team = classified(new_team())
        agreed(team.investigator, team.study)
        world = SimpleNamespace(team=team, study=team.study, run=finished_run(team))
        found = {name: answer_to(name, route, world) for name, route in routes(get_resolver().url_patterns)}
        transaction.set_rollback(True)
    return found


def answer_to(name, route, world):
    row = ROWS[name]
    with transaction.atomic():
        world.study.refresh_from_db()
        url = reverse(name, kwargs=row.arguments(world) | ({"study_id": world.study.id} if "study_id" in route else {}))
        for visitor in sorted(row.allowed):
            answer = client_of(visitor, world.team).get(url)
            if answer.status_code != 302:
                break
        transaction.set_rollback(True)
    return answer


def client_of(visitor, team):
    if visitor == "anonymous":
        return Client()
    # Only someone who has no password is asked to set one.
    client = signed_in(getattr(team, visitor, None) or person(is_superuser=True, password=make_password(None)))
    session = client.session
    session[AUTHENTICATION_METHODS_SESSION_KEY] = [{"method": "mfa", "at": time.time()}]
    session.save()
    return client


def is_a_page(answer):
    return "Content-Disposition" not in answer and answer.content.lstrip().startswith(b"<!doctype html>")


@pytest.mark.django_db
def test_no_page_escapes_by_leading_elsewhere(answers):
    assert {name for name, answer in answers.items() if answer.status_code == 302} == set(LOOKED_AT_ELSEWHERE)


def test_every_page_is_accessible_and_fits_a_tablet(answers, browser, look):
    def serve(route):
        path = route.request.url.removeprefix("http://localhost/")
        if path.startswith("static/"):
            route.fulfill(path=finders.find(path.removeprefix("static/")))
        elif route.request.is_navigation_request():
            route.fulfill(body=answers[path].content, headers=dict(answers[path].items()))
        else:
            route.fulfill(status=204)

    page, faults = browser.new_page(viewport={"width": 1366, "height": 860}), []
    page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
    page.route("**/*", serve)
    pages = [name for name, answer in answers.items() if is_a_page(answer)]
    for name in pages:
        page.goto(f"http://localhost/{name}")
        look(page, f"page-{name}")
    assert {"account_login", "release", "published_release"} <= set(pages)
    assert not faults
