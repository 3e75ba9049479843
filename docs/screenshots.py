"""Make the manual's pictures from a fresh demo: `.venv/bin/python -m docs.screenshots`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from sdcportal.samples.studies import COHORT
from tests.browser.portal import demo_passwords, running_portal, sign_in
from tests.browser.steps import RUN_MILLISECONDS, click, start_study, upload

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_portal(Path(folder), "demo") as demo,
        sync_playwright() as tool,
    ):
        browser, passwords = tool.chromium.launch(executable_path=shutil.which("chromium")), demo_passwords(demo)

        def page_of(account: str) -> Page:
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            sign_in(page, demo.address, f"{account}@example.org", passwords[account])
            return page

        reviewer = page_of("reviewer1")
        click(reviewer, "Review the release")
        _save(reviewer, "verdict")
        release_url = reviewer.url
        reviewer.goto(f"{release_url}?tab=risk")
        reviewer.locator(".main-svg").first.wait_for()
        _save(reviewer, "risk")
        steward = page_of("steward")
        steward.goto(release_url.partition("releases/")[0] + "codebook/")
        _save(steward, "classify")
        # The demo's own cohort has its links confirmed already.
        study_url = start_study(page_of("coordinator"), "Cohort study", "steward@example.org")
        upload(steward, study_url, COHORT.filename, COHORT.data(), COHORT.further())
        click(steward, "Next: tables and links")
        steward.get_by_text("Every row fits").first.wait_for(timeout=RUN_MILLISECONDS)
        _save(steward, "links")


def _save(page: Page, name: str) -> None:
    page.wait_for_load_state("networkidle")
    page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
