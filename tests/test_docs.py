"""The manual's examples, diagram and links are true, and its reference is whole."""

import re
import shlex
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

from apps.releases.workflow import NEXT_STATES
from sdcportal.cli.main import command_parser, main
from sdcportal.engine.package.candidate import candidate_zip
from sdcportal.engine.plan.files import plan_from_toml
from sdcportal.engine.plan.plan import Plan
from tests.small_study import small_study

ROOT = Path(__file__).parents[1]
PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
MANUAL = "\n".join(PAGES.values())


def examples(language, text=MANUAL):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def run_in(folder, data, plan):
    (folder / "plan.toml").write_text(plan)
    data.to_csv(folder / "data.csv", index=False)
    paths = [str(folder / "data.csv"), "--plan", str(folder / "plan.toml"), "--out", str(folder)]
    return main(["run", *paths, "--seed=1", "--workers=1"])


def test_the_example_plan_runs(tmp_path):
    data = small_study()[["mrn", "age", "sex", "region", "bmi", "smoker", "ill"]]
    assert run_in(tmp_path, data, examples("toml", PAGES["docs/plan.md"])[0]) == 0


def test_the_investigator_s_examples_run(tmp_path, monkeypatch, capsys):
    names = {"age": "Age", "sex": "Gender", "region": "Race1", "bmi": "BPSysAve", "ill": "Diabetes"}
    roles = "\n".join(f'{name} = {{ role = "clinical" }}' for name in names.values())
    run_in(tmp_path, small_study()[list(names)].rename(columns=names), f"[variables]\n{roles}")
    folder, guide = tmp_path / "candidate", PAGES["docs/guides/investigator.md"]
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    monkeypatch.chdir(tmp_path)
    Path("release.zip").write_bytes(candidate_zip(files))
    Path("plan.toml").write_text(examples("toml", guide)[0])
    assert main(shlex.split(examples("sh", guide)[0])[1:]) == 0
    assert "Blood pressure by race" in capsys.readouterr().out
    exec(examples("python", guide)[0], {})
    assert "Age × Gender" in capsys.readouterr().out


def test_the_codebook_s_example_does_what_it_says(tmp_path):
    rng = np.random.default_rng(1)
    age, smoked = rng.integers(20, 100, 400), rng.random(400) < 0.5
    data = pd.DataFrame({"MRN": range(400), "Age": [999, *age[1:]], "Smoked": np.where(smoked, "Yes", "No")})
    data["SmokeAge"] = np.where(smoked, rng.integers(12, 20, 400), np.nan)
    run_in(tmp_path, data, examples("toml", PAGES["docs/codebook.md"])[0])
    released = pd.read_csv(tmp_path / "candidate/data_1.csv")
    assert "MRN" not in released
    assert (released.Age.max(), released.Age.isna().sum()) == (90, 1)
    assert released.SmokeAge.isna().equals(released.Smoked == "No")


def test_the_tutorial_s_commands_give_its_result(tmp_path, monkeypatch, capsys):
    """Making the release takes too long for every test run, so the slow test does that."""
    follow_tutorial(tmp_path, monkeypatch, leave_out="release")
    assert age_effects(capsys.readouterr().out) == [0.44]


@pytest.mark.slow
def test_the_tutorial_s_run_passes_and_keeps_its_analysis(tmp_path, monkeypatch, capsys):
    follow_tutorial(tmp_path, monkeypatch)
    printed = capsys.readouterr().out
    assert "Within policy." in printed
    assert age_effects(printed) == pytest.approx([0.44, 0.44], abs=0.02)


def follow_tutorial(folder, monkeypatch, leave_out=None):
    monkeypatch.chdir(folder)
    page = PAGES["docs/tutorial.md"]
    for _, *arguments in map(shlex.split, "".join(examples("sh", page)).splitlines()):
        if not {"demo", leave_out} & set(arguments):
            assert main([*arguments, "--seed=1"] if "run" in arguments else arguments) == 0
        if "--write-plan" in arguments:
            Path("plan.toml").write_text(Path("plan.toml").read_text() + examples("toml", page)[0])


def age_effects(printed):
    return [round(float(estimate), 2) for estimate in re.findall(r"^  age +([\d.]+)", printed, re.M)]


def test_the_sample_overwrites_nothing(tmp_path):
    (tmp_path / "people.csv").write_text("mine")
    assert main(["sample", str(tmp_path)]) == 2
    assert (tmp_path / "people.csv").read_text() == "mine"


def test_the_buttons_that_the_guides_name_exist():
    files = [*ROOT.glob("templates/**/*.html"), *ROOT.glob("apps/**/*.py"), *ROOT.glob("sdcportal/**/*.py")]
    source = "".join(file.read_text() for file in files)
    guides = " ".join(text for name, text in PAGES.items() if re.search("guides/|tutorial|review|verification", name))
    named = set(re.findall(r"\*\*(.+?)\*\*", " ".join(guides.split())))
    assert {name for name in named if not name.endswith(".") and name.removeprefix("Next: ") not in source} == set()


def test_every_piece_of_a_plan_is_valid():
    plans = [plan_from_toml(example.encode()) for example in examples("toml")]
    assert plans
    assert Plan() not in plans


def test_every_command_is_understood():
    commands = re.findall(r"\bsdcportal (.*)", "\n".join(examples("sh")))
    assert commands
    assert all("handler" in command_parser().parse_args(shlex.split(each, comments=True)) for each in commands)


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield from (name, *keys_of(field.annotation))
    for part in get_args(annotation):
        yield from keys_of(part)


def test_every_key_of_the_plan_is_described():
    code = [*re.findall(r"`([^`\n]+)`", MANUAL), *examples("toml")]
    assert set(keys_of(Plan)) - set(re.findall(r"\w+", " ".join(code))) == set()


def test_the_state_diagram_is_the_workflow():
    drawn = set(re.findall(r"(\w+) --> (\w+)", PAGES["docs/review.md"]))
    assert drawn == {(state, following) for state, allowed in NEXT_STATES.items() for following in allowed}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[name]):
        target = (ROOT / name).parent / file if file else ROOT / name
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
