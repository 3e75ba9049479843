"""What people do in the browser, for the tests that follow a release through it."""

import json
import zipfile

from playwright.sync_api import expect

# A first run compiles its inner loops, and the machine may be busy with other tests.
RUN_MILLISECONDS = 600_000


def click(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()
    page.wait_for_load_state()


def step(page, title):
    page.get_by_role("navigation", name="Steps to a release").get_by_role("link", name=title).click()


def file_of(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def start_study(coordinator, name, stewards_email):
    """Returns the study's address."""
    click(coordinator, "New study")
    coordinator.get_by_label("Name").fill(name)
    click(coordinator, "Create the study")
    coordinator.get_by_label("E-mail address").fill(stewards_email)
    coordinator.locator("[type=radio][value=steward]").check()
    click(coordinator, "Add the member")
    return coordinator.url.partition("team/")[0]


def upload(page, study_url, filename, content, more=()):
    page.goto(f"{study_url}data/")
    page.locator("[name=file]").set_input_files([file_of(*each) for each in ((filename, content), *more)])
    with page.expect_navigation():
        page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_role("heading", name="Reading")).to_have_count(0, timeout=RUN_MILLISECONDS)
    expect(page.get_by_role("link", name="Next: ")).to_be_visible(timeout=RUN_MILLISECONDS)


def import_plan(page, study_url, plan):
    page.goto(f"{study_url}codebook/import/")
    page.get_by_label("Plan file").set_input_files(file_of("plan.toml", plan.encode()))
    click(page, "Import the plan")
    expect(page.locator(".messages .success")).to_be_visible()


def import_policy(page, study_url, plan):
    """As the coordinator: take the plan's limits and intruders, and confirm them."""
    page.goto(f"{study_url}policy/")
    if "[policy" in plan:
        page.get_by_text("Take the policy from a plan file").click()
        page.get_by_label("Plan file").set_input_files(file_of("plan.toml", plan.encode()))
        click(page, "Import the policy")
        expect(page.get_by_text("The policy is imported.")).to_be_visible()
    click(page, "Confirm the intruders")
    expect(page.get_by_text("The intruders are confirmed.")).to_be_visible()


def start_run(page, look=None):
    """From the recipe page to the finished run."""
    click(page, "Save and start a run")
    expect(page.get_by_role("progressbar")).to_be_visible(timeout=RUN_MILLISECONDS)
    if look:
        look(page, "progress")
    expect(page.get_by_role("progressbar")).to_have_count(0, timeout=RUN_MILLISECONDS)
    expect(page.locator(".verdict")).to_be_visible()


def submit(page):
    """From a run's page to its release's."""
    click(page, "Submit for review")
    page.get_by_role("button", name="Submit for review").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("In review")
    return page.url


def look_at_evidence(page, look, prefix="tab"):
    """Open each tab, see that its charts are drawn, and return all that the browser was sent."""
    sent = []
    for link in page.locator("nav.tabs a[href*='?tab=']").evaluate_all("links => links.map((link) => link.href)"):
        sent.append(page.goto(link).text())
        look(page, f"{prefix}-{link.rpartition('=')[2]}")
    return "".join(sent)


def decide(page, release_url, verdict, reason):
    page.goto(release_url)
    page.locator(f"[name=verdict][value={verdict}]").check()
    page.get_by_label("Reason", exact=True).fill(reason)
    click(page, "Sign the decision")


def approve(page, release_url):
    decide(page, release_url, "approve", "The risk is low, and the analyses hold.")
    expect(page.get_by_text("Your decision is recorded.")).to_be_visible()


def download_release(page, study_url):
    page.goto(study_url)
    click(page, "Get the release")
    page.get_by_label("I have read the agreement").check()
    click(page, "Accept the agreement")
    with page.expect_download() as download:
        click(page, "Download the ZIP")
    return download.value.path()


def prepare(coordinator, steward, study_url, filename, data, plan):
    """Upload, import the plan, and have its policy taken and confirmed. Leaves the steward on the recipe page."""
    upload(steward, study_url, filename, data)
    import_plan(steward, study_url, plan)
    import_policy(coordinator, study_url, plan)
    step(steward, "Recipe")


def publish_and_download(page_of, coordinator, study_url, release_url):
    """Returns the investigator's page and the ZIP's manifest."""
    for reviewer in ("reviewer1", "reviewer2"):
        approve(page_of(reviewer), release_url)
    coordinator.goto(release_url)
    click(coordinator, "Publish the release")
    expect(coordinator.get_by_text("The release is published.")).to_be_visible()
    investigator = page_of("investigator")
    with zipfile.ZipFile(download_release(investigator, study_url)) as archive:
        return investigator, json.loads(archive.read("manifest.json"))
