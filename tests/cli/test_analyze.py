import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from sdcportal.cli.main import main
from sdcportal.engine.package.candidate import candidate_zip
from tests.engine.inference import studies
from tests.engine.inference.made_up import people
from tests.engine.inference.releases import release_of, unpacked
from tests.reference import reference_json

LINEAR = '[[analyses]]\nname = "Pressure"\nmodel = "linear"\noutcome = "bp"\npredictors = ["race", "age"]\n'


@pytest.fixture
def analyze(tmp_path, capsys):
    def run(source, plan, *options):
        (tmp_path / "plan.toml").write_text(plan)
        status = main(["analyze", str(source), "--plan", str(tmp_path / "plan.toml"), *options])
        return status, *capsys.readouterr()

    return run


def terms(output):
    return pd.DataFrame(json.loads(output)["analyses"][0]["terms"]).set_index("term")


def test_a_data_file_needs_only_analyses(tmp_path, analyze):
    people().to_csv(tmp_path / "data.csv", index=False)
    status, output, _ = analyze(tmp_path / "data.csv", LINEAR, "--json")
    expected = smf.ols("bp ~ race + age", people()).fit()
    assert status == 0
    assert terms(output)[["low", "high"]].values == pytest.approx(expected.conf_int().values)
    assert "race: b" in analyze(tmp_path / "data.csv", LINEAR)[1]


@pytest.mark.parametrize("source", ["out", "out/candidate", "out/candidate/manifest.json", "release.zip"])
def test_a_release_is_combined_by_its_manifests_rule(tmp_path, analyze, source):
    frames, candidate = release_of(people(), {}, copies=4)
    unpacked(candidate, tmp_path / "out" / "candidate")
    (tmp_path / "release.zip").write_bytes(candidate_zip(candidate.files))
    fits = [smf.ols("bp ~ race + age", frame).fit() for frame in frames]
    variance = np.mean([fit.bse**2 for fit in fits], axis=0) + np.var([fit.params for fit in fits], axis=0, ddof=1) / 4
    # The plan's own recipe, and its withheld variables, have no say.
    plan = '[variables]\nname = { role = "direct" }\n[impute]\nm = 4\n' + LINEAR
    assert terms(analyze(tmp_path / source, plan, "--json")[1]).se.values == pytest.approx(np.sqrt(variance))


def test_a_plan_may_choose_a_reference_and_derive_a_variable(tmp_path, analyze):
    (frame,), candidate = release_of(people(), {"design": {"weight": "w"}})
    plan = '[variables]\nrace = { levels = ["c", "a", "b"] }\ndecades = { derived = "age / 10" }\n'
    found = terms(analyze(unpacked(candidate, tmp_path), plan + LINEAR.replace('"age"', '"decades"'), "--json")[1])
    expected = smf.wls("bp ~ C(race, Treatment('c')) + I(age / 10)", frame, weights=frame.w).fit()
    assert found.estimate.values == pytest.approx(expected.params.values)


def test_one_file_of_several_gets_a_warning(tmp_path, analyze):
    unpacked(release_of(people(), {}, copies=2)[1], tmp_path)
    assert "too narrow" in analyze(tmp_path / "data_1.csv", LINEAR)[2]


@pytest.mark.parametrize(
    ("source", "plan", "message"),
    [
        ("absent.zip", LINEAR, "cannot be opened"),
        ("scripts", LINEAR, "manifest.json is absent"),
        (".", "", "declares no analysis"),
        (".", LINEAR.replace('"age"', '"aeg"'), 'no variable "aeg"'),
        (".", '[design]\nweight = "wt"\n' + LINEAR, 'no variable "wt"'),
    ],
)
def test_bad_input_gets_one_message(tmp_path, analyze, source, plan, message):
    unpacked(release_of(people(), {})[1], tmp_path)
    status, output, errors = analyze(tmp_path / source, plan)
    assert (status, output) == (2, "")
    assert message in errors


@pytest.mark.reference
def test_the_wilms_sample_is_analysed_and_compared(tmp_path, analyze):
    studies.wilms_sample().to_csv(tmp_path / "wilms.csv", index=False)
    output = analyze(tmp_path / "wilms.csv", studies.WILMS_PLAN.read_text(), "--json", "--compare")[1]
    expected = reference_json("stratified")["nwtco_strat"]
    assert terms(output).se.values == pytest.approx(expected["semiparametric"]["se"], abs=1e-6)
    weighted = json.loads(output)["comparisons"][0]["rows"][1]
    efficiency = (np.array(expected["semiparametric"]["se"]) / expected["weighted_twophase"]["se"]) ** 2
    assert [term["efficiency"] for term in weighted["terms"]] == pytest.approx(efficiency, abs=1e-5)


@pytest.mark.reference
def test_a_release_of_the_wilms_sample_keeps_its_inference(tmp_path, analyze, capsys):
    studies.wilms_sample().to_csv(tmp_path / "wilms.csv", index=False)
    run = ["run", str(tmp_path / "wilms.csv"), "--plan", str(studies.WILMS_PLAN), "--out", str(tmp_path / "out")]
    assert main([*run, "--seed", "1"]) == 0
    capsys.readouterr()
    # With no design in the plan, the sizes can only have come from the manifest.
    plan = "[[analyses]]" + studies.WILMS_PLAN.read_text().partition("[[analyses]]")[2]
    found, expected = terms(analyze(tmp_path / "out", plan, "--json")[1]), reference_json("stratified")["nwtco_strat"]
    assert (abs(found.estimate - expected["semiparametric"]["estimate"]) < 0.2 * found.se).all()
