"""A whole release, from a new study to the download, by forms alone. From the review on, nobody has a mouse."""

import hashlib
import json
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ROLES
from tests.browser.keyboard import follow, tab_to, type_into
from tests.browser.steps import click, look_at_evidence, start_run, step, upload
from tests.small_study import canaries_in, small_csv

pytestmark = pytest.mark.browser

CLASSIFICATION = {
    "Direct": ["mrn", "name", "clinic", "salary"],
    "Quasi": ["age", "sex", "region"],
    "Clinical": ["bmi", "ill", "seen"],
    "Sensitive": ["smoker", "note"],
}


def test_a_release_goes_from_a_new_study_to_the_download(portal, page_of, look):
    coordinator = page_of("coordinator")
    study_url = create_study(coordinator)

    steward = page_of("steward")
    upload(steward, study_url, "cohort.csv", small_csv())
    step(steward, "Classify")
    for role, names in CLASSIFICATION.items():
        for name in names:
            steward.locator(f"tr[data-name={name}] [data-role={role.lower()}]").click()
    expect(steward.locator("#saved")).to_contain_text("saved", ignore_case=True)
    declare_analysis(steward, look)

    step(steward, "Recipe")
    steward.get_by_label("Imputations", exact=True).fill("3")
    expect(steward.get_by_text("The saved recipe can run.")).to_be_visible()
    start_run(steward, look)
    click(steward, "Prepare a draft")
    expect(steward.get_by_role("button", name="Submit for review")).to_be_disabled()

    coordinator.goto(study_url)
    look(coordinator, "overview")
    follow(coordinator, "Confirm the intruders")
    follow(coordinator, "Confirm the intruders")
    expect(coordinator.get_by_text("The intruders are confirmed.")).to_be_visible()

    steward.reload()
    click(steward, "Submit for review")
    expect(steward.get_by_role("heading", level=1)).to_contain_text("In review")
    release_url = steward.url

    reviewer = page_of("reviewer1")
    reviewer.goto(release_url)
    seen_by_reviewer = look_at_evidence(reviewer, look)
    for each in (reviewer, page_of("reviewer2")):
        approve_by_keyboard(each, study_url)

    coordinator.goto(release_url)
    look(coordinator, "approved")
    follow(coordinator, "Publish the release")
    with zipfile.ZipFile(download_by_keyboard(page_of("investigator"), study_url)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    checksums = json.loads(files.pop("manifest.json"))["checksums"]
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == checksums
    assert {"data_1.csv", "data_2.csv", "data_3.csv", "codebook.html", "README.txt"} <= set(files)
    seeds = portal.shell(
        "from apps.runs.inputs import seed_of\n"
        "for run in Run.objects.filter(study__erased_at=None): print(seed_of(run).value)"
    ).split()
    assert seeds
    assert canaries_in(b"".join([*files.values(), portal.log.read_bytes(), seen_by_reviewer.encode()]), *seeds) == []

    click(coordinator, "Audit trail")
    for act in ("Created", "Added", "Changed the policy", "Uploaded", "Declared", "Started", "Submitted", "Downloaded"):
        expect(coordinator.get_by_role("table")).to_contain_text(act)


def approve_by_keyboard(page, study_url):
    page.goto(study_url)
    follow(page, "Review the release")
    follow(page, "go to the decision")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="the note on which analyses held")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("radio", name="Approve")).to_be_focused()
    page.keyboard.press("Space")
    type_into(page, "Reason", "The risk is low.")
    follow(page, "Sign the decision")
    expect(page.get_by_text("Your decision is recorded.")).to_be_visible()


def download_by_keyboard(page, study_url):
    page.goto(study_url)
    follow(page, "Get the release")
    tab_to(page, page.get_by_label("I have read the agreement"))
    page.keyboard.press("Space")
    follow(page, "Accept the agreement")
    tab_to(page, page.get_by_role("link", name="Download the ZIP"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    return download.value.path()


def create_study(page):
    click(page, "New study")
    page.get_by_label("Name").fill("Heart <b>health</b> cohort")
    click(page, "Create the study")
    for name, role in list(ROLES.items())[1:]:
        page.get_by_label("E-mail address").fill(f"{name}@example.org")
        page.locator(f"[type=radio][value={role}]").check()
        click(page, "Add the member")
        expect(page.get_by_role("status")).to_contain_text(f"{name}@example.org")
    click(page, "Next: the policy")
    page.get_by_label("Overlap in other analyses").fill("0.5")
    page.get_by_label("True matches").fill("5")
    click(page, "Save the limits")
    expect(page.get_by_text("The limits are saved.")).to_be_visible()
    return page.url.removesuffix("policy/")


def declare_analysis(page, look):
    step(page, "Analyses")
    look(page, "analyses-empty")
    click(page, "Declare an analysis")
    page.get_by_label("Name", exact=True).fill("Illness")
    page.get_by_label("Outcome", exact=True).select_option("ill")
    page.get_by_label("The answer that is the event").select_option("Yes")
    for name in ("age", "sex", "bmi"):
        page.get_by_role("checkbox", name=name, exact=True).check()
    click(page, "Save the analysis")
    expect(page.get_by_text("Logistic regression of ill = Yes on age, sex, bmi")).to_be_visible()
