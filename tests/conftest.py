import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.reference import SHARED

# Tests run side by side, as workers do, so each keeps to one thread.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck), database=None
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not Path(SHARED, "reference").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The reference data in ../shared is absent.")
