"""From the first administrator to a colleague's first sign-in, on a portal with no mail server."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.apps.inbox import code_of
from tests.browser.portal import PASSWORD
from tests.browser.steps import click, start_study
from tests.services.servers import until
from tests.services.site import SDCPORTAL

pytestmark = pytest.mark.browser

LINK = r"http://\S+/accounts/(?:join|reset)/\S+"


def join(page, link, name, look=lambda *_: None):
    page.goto(link)
    page.get_by_label("Your name").fill(name)
    for label in ("Password", "The same again"):
        page.get_by_label(label).fill(PASSWORD)
    look(page, "join")
    click(page, "Create my account")
    key = page.locator("#key").inner_text()
    look(page, "second-factor")
    page.get_by_label("Authenticator code").fill(code_of(key))
    click(page, "Confirm the code")
    expect(page.locator(".codes li")).to_have_count(10)
    look(page, "recovery-codes")
    click(page, "I have saved them")
    return key


def passed_on(portal, email):
    """The link that the portal's terminal shows for someone."""
    return until(lambda: re.findall(rf"to {email}:\s+.*\s+({LINK})", portal.log.read_text()))


def test_the_first_administrator_gets_in_and_brings_a_colleague(portal, page_of, look):
    assert "sdcportal admin create" in portal.log.read_text()
    command = [*SDCPORTAL, "admin", "create", "Grace@example.org"]
    printed = subprocess.run(command, env=portal.environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    grace = page_of()
    key = join(grace, re.search(LINK, printed)[0], "Grace Hopper", look)

    start_study(grace, "Harbour cohort", "ada@example.org")
    expect(grace.get_by_role("status")).to_contain_text("terminal where the portal was started")
    look(grace, "team-invited")
    ada = page_of()
    join(ada, passed_on(portal, "ada@example.org")[0], "Ada Lovelace")
    click(ada, "Upload the data")

    grace.get_by_role("link", name="Remove").click()
    click(grace, "Remove the member")
    expect(grace.get_by_role("status")).to_contain_text("no longer has access")
    assert ada.reload().status == 404

    click(grace, "Sign out")
    click(grace, "Forgot your password?")
    grace.get_by_label("Email").fill("grace@example.org")
    click(grace, "Send the link")
    grace.goto(passed_on(portal, "grace@example.org")[0])
    for field in grace.get_by_label("New Password").all():
        field.fill("another long password")
    look(grace, "new-password")
    click(grace, "Save the password")
    expect(grace.get_by_role("status")).to_contain_text("Password successfully changed")
    grace.get_by_label("Email").fill("grace@example.org")
    grace.get_by_label("Password").fill("another long password")
    click(grace, "Sign in")
    look(grace, "code")
    grace.get_by_label("Code").fill(code_of(key))
    click(grace, "Continue")
    expect(grace.get_by_role("navigation", name="Account")).to_be_visible()
