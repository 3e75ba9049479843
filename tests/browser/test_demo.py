import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.portal import running_portal, sign_in
from tests.browser.steps import click

pytestmark = pytest.mark.browser


def test_the_demo_prints_passwords_and_holds_a_run_that_waits_for_review(browser, tmp_path, look):
    with running_portal(tmp_path, "demo") as demo:
        while "The sample studies are ready" not in (printed := demo.log.read_text()):
            assert "could not be prepared" not in printed, printed
            time.sleep(0.5)
        passwords = dict(re.findall(r"(\w+)@example\.org\s+(\S+)", printed))
        assert len(set(passwords.values())) == 5
        page = browser.new_page()
        sign_in(page, demo.address, "reviewer1@example.org", passwords["reviewer1"])
        expect(page.get_by_role("heading", level=2)).to_have_count(3)
        look(page, "home")
        click(page, "Review the release")
        expect(page.locator(".verdict")).to_contain_text("Within policy")
        look(page, "demo-verdict")
