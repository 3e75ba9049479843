"""Unlocked code passes on SQLite, which has one writer at a time, so these run on PostgreSQL."""

import pytest

from tests.services.races import RACES

pytestmark = pytest.mark.services


@pytest.mark.parametrize("race", [race.__name__ for race in RACES])
def test_simultaneous_acts_never_publish_wrongly(site, finished_study, race):
    site.call("races.race", finished_study[0], race, 3)


def test_the_audit_chain_is_whole_after_them(site, finished_study):
    assert "is whole" in site.command("admin", "verify").stdout


@pytest.mark.parametrize(
    "change", ["UPDATE audit_event SET actor = ''", "DELETE FROM audit_event", "TRUNCATE audit_event"]
)
def test_postgres_refuses_to_change_the_audit_trail(site, finished_study, change):
    assert "append-only" in site.call("inside.refusal_of", change)
