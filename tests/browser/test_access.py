"""An outsider requests a release, gets it, and hears of its recall."""

import pytest
from django.db import transaction
from playwright.sync_api import expect

from apps.accounts.models import User
from apps.runs.services import start_run
from tests.apps.factories import classified, release_in
from tests.apps.people import new_team
from tests.browser.steps import click
from tests.services.servers import until

pytestmark = pytest.mark.browser


def publish_a_release():
    """Runs inside the portal's shell. Only the coordinator of the browser's people is in this study."""
    team = new_team("Lakeside cohort")
    team.study.description = "Adults of four regions, followed for ten years."
    team.study.save()
    team.study.memberships.create(user=User.objects.get(email="coordinator@example.org"), role="coordinator")
    with transaction.atomic():  # Or the portal's own worker would take the upload first.
        start_run(classified(team).steward, team.study)
    until(lambda: not team.study.runs.get().batch.running, seconds=900)
    release_in("published", team, team.study.runs.get())
    print(team.study.get_absolute_url())


def test_a_release_is_requested_granted_downloaded_and_recalled(portal, page_of, look):
    study_url = portal.address + portal.shell(f"import {__name__}; {__name__}.publish_a_release()").strip()
    coordinator, outsider = page_of("coordinator"), page_of("investigator")
    coordinator.goto(study_url)
    click(coordinator, "Choose who can get it")
    coordinator.get_by_label("On request").check()
    click(coordinator, "Save the offer")

    click(outsider, "Catalogue")
    look(outsider, "catalogue")
    click(outsider, "See it and request it")
    outsider.get_by_label("Purpose").fill("Body mass and illness by region, at the University of Example.")
    outsider.get_by_label("I have read the agreement").check()
    look(outsider, "request")
    click(outsider, "Send the request")
    expect(outsider.get_by_text("Your request is waiting")).to_be_visible()

    coordinator.goto(f"{study_url}access/")
    click(coordinator, "Answer")
    click(coordinator, "Grant access")
    expect(coordinator.get_by_role("status")).to_contain_text("can now download")
    outsider.reload()
    with outsider.expect_download():
        click(outsider, "Download the ZIP")

    coordinator.goto(f"{study_url}releases/1/recall/")
    coordinator.get_by_label("Reason").fill("A participant withdrew consent.")
    click(coordinator, "Recall the release")
    expect(coordinator.get_by_text("Deletion not confirmed")).to_be_visible()
    look(coordinator, "access")
    click(outsider, "Home")
    look(outsider, "recall-at-home")
    click(outsider, "Read why, and confirm")
    look(outsider, "recalled")
    click(outsider, "I have deleted every copy")
    expect(outsider.get_by_role("status")).to_contain_text("Thank you")

    coordinator.goto(f"{study_url}erase/")
    coordinator.get_by_label("Type the study’s name").fill("Lakeside cohort")
    click(coordinator, "Delete it for good")
    expect(coordinator.get_by_role("heading", level=1)).to_contain_text("is deleted")
    look(coordinator, "erased")
