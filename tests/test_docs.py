"""The manual's examples, diagram and links are true."""

import re
from pathlib import Path

import pytest

from apps.releases.workflow import NEXT_STATES
from sdcportal.cli.main import main
from tests.small_study import small_study

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_the_example_plan_runs(tmp_path):
    (tmp_path / "plan.toml").write_text(re.search(r"```toml\n(.*?)```", (ROOT / "docs/plan.md").read_text(), re.S)[1])
    small_study()[["mrn", "age", "sex", "region", "bmi", "smoker", "ill"]].to_csv(tmp_path / "data.csv", index=False)
    paths = [str(tmp_path / "data.csv"), "--plan", str(tmp_path / "plan.toml"), "--out", str(tmp_path)]
    assert main(["run", *paths, "--seed=1", "--workers=1"]) == 0


def test_the_state_diagram_is_the_workflow():
    drawn = set(re.findall(r"(\w+) --> (\w+)", (ROOT / "docs/review.md").read_text()))
    assert drawn == {(state, following) for state, allowed in NEXT_STATES.items() for following in allowed}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
