"""What a released version stored must open, whole, in this one."""

import json
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from sdcportal.api import open_release
from tests.stored.sample import command_line_run

ARCHIVES = {path.name.removesuffix(".tar.xz"): path for path in Path(__file__).parent.glob("*.tar.xz")}


@pytest.fixture(params=sorted(ARCHIVES))
def stored(request, tmp_path):
    with tarfile.open(ARCHIVES[request.param]) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_this_version_has_left_a_sample():
    assert version("sdcportal") in ARCHIVES


def test_a_portal_opens_and_its_work_goes_on(stored):
    command = [sys.executable, "-m", "tests.stored.sample", "use", stored]
    used = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert used.returncode == 0, used.stderr


def test_a_release_gives_the_estimates_that_it_gave(stored):
    fitted = open_release(stored / "run").fit("linear", "bmi", ["age"])
    then = json.loads((stored / "estimates.json").read_text())
    np.testing.assert_allclose([[term.estimate, term.se] for term in fitted.terms], then)


def test_a_plan_runs_again_beside_its_earlier_release(stored):
    command_line_run(stored, stored / "second", "--earlier", stored / "run", stored / "data.csv")
    risk = json.loads((stored / "second/confidential/report.json").read_text())["evidence"]["risk"]
    assert (risk["earlier_files"], risk["traced"]) == (2, 1)
