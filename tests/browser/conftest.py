import pytest
from playwright.sync_api import expect

from tests.browser.looking import look_at
from tests.browser.portal import running_chromium, running_portal, sign_in

ROLES = {
    "coordinator": "coordinator",
    "steward": "steward",
    "reviewer1": "reviewer",
    "reviewer2": "reviewer",
    "investigator": "investigator",
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="session")
def portal(tmp_path_factory):
    """One portal for all tests, with an account `<name>@example.org` for each of ROLES."""
    with running_portal(tmp_path_factory.mktemp("portal")) as running:
        running.shell(f"from tests.browser.portal import make_accounts; make_accounts({list(ROLES)})")
        yield running


@pytest.fixture
def study_url(portal, request):
    """A new study with the whole team in it."""
    path = portal.shell(
        "from apps.studies.services import create_study\n"
        f"study = create_study(User.objects.get(email='coordinator@example.org'), 'Cohort study')\n"
        f"for name, role in {list(ROLES.items())[1:]}:\n"
        "    study.memberships.create(user=User.objects.get(email=f'{name}@example.org'), role=role)\n"
        "print(study.get_absolute_url())"
    )
    return portal.address + path.strip()


@pytest.fixture
def page_of(browser, portal):
    """A page, signed in if given a name in ROLES. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def open_page(name=None):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 860}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
        if name:
            sign_in(page, portal.address, f"{name}@example.org", code=next(portal.codes))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def look():
    """Call it on each page that a test reaches."""
    return look_at
