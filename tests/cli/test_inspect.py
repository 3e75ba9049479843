import json

import pytest

from sdcportal.cli.main import main
from sdcportal.engine.plan.files import plan_from_toml
from tests.engine.tables.reading import CASES

FILE = str(CASES / "na_none_categories.csv")


def test_json_has_each_variables_summary(capsys):
    assert main(["inspect", FILE, "--json"]) == 0
    profile = json.loads(capsys.readouterr().out)
    bmi = {key: profile["variables"][-1][key] for key in ("name", "type", "missing", "mean")}
    assert profile["rows"] == 120
    assert bmi == {"name": "bmi", "type": "number", "missing": 9, "mean": pytest.approx(26.6757, abs=5e-5)}


def test_the_report_says_how_to_settle_a_question_and_passes_no_control_codes(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("seen;colour\n01/02/2024;\x1b[31mred\n")
    assert main(["inspect", str(tmp_path / "data.csv")]) == 0
    report = capsys.readouterr().out
    assert 'separator ";"' in report
    assert '[read.columns."seen"], set date_order = "dmy"' in report
    assert "\x1b" not in report


def test_a_starting_plan_is_written_but_never_over_another(tmp_path, capsys):
    path = tmp_path / "plan.toml"
    assert main(["inspect", FILE, "--write-plan", str(path)]) == 0
    assert plan_from_toml(path.read_bytes()).variables["id"].role == "direct"
    path.write_text("# mine")
    assert main(["inspect", FILE, "--write-plan", str(path)]) == 2
    assert (path.read_text(), "exists" in capsys.readouterr().err) == ("# mine", True)


def test_a_starting_plan_offers_the_answers_to_an_open_question(tmp_path):
    (tmp_path / "data.csv").write_text("seen\x1b,x\n01/02/2024,1\n")
    assert main(["inspect", str(tmp_path / "data.csv"), "--write-plan", str(tmp_path / "plan.toml")]) == 0
    chosen = (tmp_path / "plan.toml").read_bytes().replace(b'# date_order = "mdy"', b'date_order = "mdy"')
    assert plan_from_toml(chosen).read.of_column("seen\x1b").date_order == "mdy"


def test_bad_input_gets_one_message(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3\n4,5\n")
    assert main(["inspect", str(tmp_path / "data.csv")]) == 2
    assert capsys.readouterr().err.startswith("sdcportal: Line 3 has 1 cell")
