"""The web service as the proxy in front of it sees it."""

import re
import subprocess
import sys

import pytest
import requests

from tests.services.servers import until
from tests.services.site import ROOT

pytestmark = pytest.mark.services

THROUGH_THE_PROXY = {"Host": "portal.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}


@pytest.fixture(scope="module")
def ask(site):
    address = site.start_web()

    def request(path, form=None, headers=THROUGH_THE_PROXY):
        with requests.Session() as session:
            session.trust_env = False
            method = "POST" if form else "GET"
            return session.request(method, address + path, data=form, headers=headers, allow_redirects=False)

    yield request
    site.stop("web")


def test_django_s_deployment_check_is_clean(site):
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level=WARNING"]
    subprocess.run(command, env=site.environment, cwd=ROOT, check=True)


def test_pages_are_served_over_tls_only_under_a_strict_policy(ask):
    assert ask("/", headers={"Host": "portal.example.org"}).headers["Location"] == "https://portal.example.org/"
    assert ask("/", headers=THROUGH_THE_PROXY | {"Host": "elsewhere.example.org"}).status_code == 400
    page = ask("/accounts/login/")
    assert "Secure" in page.headers["Set-Cookie"]
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    for path in re.findall(r'"(/static/[^"]+\.(?:css|js))"', page.text):
        assert "immutable" in ask(path).headers["Cache-Control"]
    assert ask("/static/plotly/plotly.min.js").headers["Content-Encoding"] == "gzip"


def test_health_names_the_part_that_fails(site, ask):
    until(lambda: ask("/health/", headers={}).status_code == 200)
    site.broker.stop()
    try:
        answer = ask("/health/", headers={})
    finally:
        site.broker.start()
    assert (answer.status_code, answer.json()["failing"]) == (503, ["broker"])


def test_failed_sign_ins_count_across_processes(site, ask):
    token, email = "t" * 32, site.call("inside.fail_to_sign_in", 5)
    form = {"login": email, "password": "a sixth try", "csrfmiddlewaretoken": token}
    headers = THROUGH_THE_PROXY | {"Cookie": f"csrftoken={token}", "Origin": "https://portal.example.org"}
    assert "Too many failed" in ask("/accounts/login/", form, headers).text


def test_an_invitation_goes_out_by_smtp_and_its_link_opens(site, ask):
    site.call("inside.invite", "ada@example.org")
    (message,) = until(lambda: [each for each in site.mail.messages if "To: ada@example.org" in each])
    assert "Create my account" in ask(re.search(r"https://portal\.example\.org(\S+)", message)[1]).text
    assert "/accounts/join/" not in site.log
