import os

import pytest

from tests.services.inside import SEED
from tests.services.servers import program
from tests.services.site import Site, servers
from tests.small_study import canaries_in


@pytest.fixture(scope="package")
def real_servers():
    if not (program("initdb") and program("redis-server")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL or Redis is not installed.")
    with servers() as running:
        yield running


@pytest.fixture(scope="package")
def site(real_servers):
    with Site(*real_servers, LEASE_SECONDS="4") as running:
        for service in ("worker 1", "worker 2", "sweeper"):
            running.start(service)
        yield running


@pytest.fixture(autouse=True)
def _log(site):
    """What the site logged during a test holds no planted value and no seed, and is shown if the test fails."""
    before = len(site.log)
    yield
    print(site.log[before:])
    assert canaries_in(site.log, SEED.value) == []


@pytest.fixture(scope="package")
def finished_study(site):
    study = site.call("inside.new_study")
    site.call("inside.start", study)
    outcome = site.outcome(study)
    assert outcome.state == "done", (outcome, site.log)
    return study, outcome.files
