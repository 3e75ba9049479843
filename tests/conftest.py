import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sdcportal.process import set_up_process
from tests.reference import SHARED

# Tests run side by side, as workers do, and share their compiled code with the commands that they start.
set_up_process()

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck), database=None
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not Path(SHARED, "reference").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The reference data in ../shared is absent.")
