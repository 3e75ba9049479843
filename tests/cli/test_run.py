import hashlib
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sdcportal.cli.main import main
from sdcportal.engine.core.seeds import Seed
from tests.reference import SHARED
from tests.small_study import PLAN, UNPROTECTED, canaries_in, small_csv, small_study

SECRET_SEED = 271828182845904523536028747135266249775
# A run this small would be over before a second worker had started.
EAGER_WORKERS = """
import sys
from sdcportal.cli import cores, main

class Awaited(cores._Worker):
    def __init__(self, function):
        super().__init__(function)
        self.future.result()

cores._Worker, cores.START_AFTER_SECONDS = Awaited, 0
sys.exit(main.main())
"""


def arguments(folder, plan=PLAN, data=None, out="out"):
    (folder / "data.csv").write_bytes(small_csv() if data is None else data)
    (folder / "plan.toml").write_text(plan)
    return ["run", str(folder / "data.csv"), "--plan", str(folder / "plan.toml"), "--out", str(folder / out)]


def run(folder, *options, **inputs):
    return main([*arguments(folder, **inputs), "--workers=1", *map(str, options)])


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def report_in(out):
    return json.loads((out / "confidential" / "report.json").read_text())


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """One run as a user makes it: its own process, and two workers."""
    folder = tmp_path_factory.mktemp("run")
    command = [sys.executable, "-c", EAGER_WORKERS, *arguments(folder), f"--seed={SECRET_SEED}", "--workers=2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return SimpleNamespace(folder=folder, out=folder / "out", printed=result.stdout + result.stderr)


def test_the_link_leads_from_each_record_to_its_kept_values(done):
    source, link = small_study(), pd.read_csv(done.out / "confidential" / "link.csv")
    assert sorted(link["row"]) == list(range(1, len(source) + 1))
    assert abs(np.corrcoef(link["record_id"], link["row"])[0, 1]) < 0.15
    for number in (1, 2):
        imputed = pd.read_csv(done.out / "confidential" / f"imputed_{number}.csv")
        assert imputed.notna().all().all()
        pd.testing.assert_frame_equal(imputed.where(source[imputed.columns].notna()), source[imputed.columns])
        file = pd.read_csv(done.out / "candidate" / f"data_{number}.csv")
        assert list(file.columns) == ["record_id", "age", "sex", "region", "bmi", "smoker", "ill"]
        before = imputed.iloc[link["row"] - 1].reset_index(drop=True)
        pd.testing.assert_frame_equal(file[["bmi", "smoker", "ill"]], before[["bmi", "smoker", "ill"]])
        assert file["age"].dtype == int
        assert file["age"].between(20, 79).all()
        assert (file["age"] == before["age"]).mean() < 0.1


def test_no_planted_value_seed_or_hash_of_the_input_gets_out(done):
    secrets = (SECRET_SEED, f"{SECRET_SEED:x}", hashlib.sha256(small_csv()).hexdigest())
    assert len(canaries_in(small_csv())) == 6
    shown = files_in(done.out / "candidate") | {"printed": done.printed}
    shown |= {name: (done.out / "confidential" / name).read_bytes() for name in ("report.json", "report.html")}
    assert {name: found for name, content in shown.items() if (found := canaries_in(content, *secrets))} == {}


def test_one_seed_gives_the_same_files_on_any_number_of_workers(done, tmp_path):
    assert run(tmp_path, "--seed", SECRET_SEED) == 0
    assert files_in(tmp_path / "out") == files_in(done.out)


@pytest.mark.parametrize("seed", [0, 42, 2**127, 10**38, int("1234567890" * 4)])
def test_short_round_and_repeating_seeds_are_guessable(seed):
    assert Seed(seed).guessable


def test_only_a_secret_seed_makes_a_publishable_candidate(done, tmp_path):
    run(tmp_path, "--seed", 1)
    manifests = [json.loads((out / "candidate" / "manifest.json").read_text()) for out in (done.out, tmp_path / "out")]
    assert [manifest["publishable"] for manifest in manifests] == [True, False]


def test_an_unprotected_file_is_written_but_fails_the_policy_with_its_remedy(tmp_path, capsys):
    assert run(tmp_path, plan=UNPROTECTED) == 3
    assert "FAILED" in capsys.readouterr().out
    assert not report_in(tmp_path / "out")["within_policy"]


def test_an_earlier_release_adds_to_the_risk_although_the_rows_have_moved(done, tmp_path):
    (first := tmp_path / "first").mkdir()
    run(first, plan=UNPROTECTED)
    refreshed = pd.concat([small_study().sample(frac=1, random_state=0), small_study(520, seed=2).tail(20)])
    data = refreshed.to_csv(index=False).encode()
    assert run(tmp_path, "--earlier", first / "out", first / "data.csv", data=data) == 3
    assert run(tmp_path, "--seed", SECRET_SEED, data=data, out="alone") == 0


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"data": b""}, ["empty"]),
        ({"data": small_csv() + b"1,2,3\n" + small_csv(3).partition(b"\n")[2]}, ["502"]),
        ({"plan": PLAN.replace("iterations", "iteratons")}, ["iteratons", '"iterations"']),
        ({"plan": PLAN.replace('bmi = { role = "clinical" }', "")}, ["role", '"bmi"']),
        ({"plan": PLAN.replace('"sex", "bmi"]', '"sex", "bim"]')}, ["Illness", '"bmi"']),
        ({"plan": PLAN.replace('event = "Yes"', 'event = "Yes"\nsubset = "age > 200"')}, ["Illness"]),
    ],
    ids=["empty", "ragged", "unknown key", "unclassified", "unknown variable", "cannot be fitted"],
)
def test_bad_input_gets_one_message_with_its_cause_and_place(tmp_path, capsys, inputs, words):
    assert run(tmp_path, **inputs) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(word in message for word in words), message
    assert not (tmp_path / "out").exists()


def test_an_earlier_run_is_never_overwritten(done, capsys):
    before = files_in(done.out)
    assert run(done.folder) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert files_in(done.out) == before


@pytest.mark.reference
@pytest.mark.parametrize(
    ("data", "plan"),
    [("adult20", "adults"), ("cat25", "high_risk"), pytest.param("nhanes", "nhanes", marks=pytest.mark.slow)],
)
def test_the_reference_plans_run_within_their_policies(tmp_path, data, plan):
    data, plan = SHARED / "data" / f"{data}.csv.gz", SHARED / "plans" / f"{plan}.toml"
    assert main(["run", str(data), "--plan", str(plan), "--out", str(tmp_path), "--seed=1", "--workers=1"]) == 0


def test_direct_identifiers_in_the_design_leave_only_their_grouping(tmp_path):
    rows = np.arange(200)
    labels = {"site": rows % 4, "ward": rows % 4 * (rows % 3), "home": rows % 96}
    source = small_study(200).assign(
        **{name: [f"Canary{name}{at}" for at in numbers] for name, numbers in labels.items()}
    )
    roles = "".join(f'{name} = {{ role = "direct" }}\n' for name in labels)
    plan = PLAN.replace("[impute]", roles + '[design]\nstrata = "site"\npsu = "ward"\nfamily = "home"\n[impute]')
    assert run(tmp_path, plan=plan, data=source.to_csv(index=False).encode()) in (0, 3)
    leaks = [name for name, content in files_in(tmp_path / "out").items() if b"Canary" in content]
    assert sorted(leaks) == ["confidential/imputed_1.csv", "confidential/imputed_2.csv"]
    file = pd.read_csv(tmp_path / "out" / "candidate" / "data_1.csv")
    assert file[list(labels)].nunique().tolist() == [4, 10, 96]


@pytest.mark.parametrize(("slips", "count"), [(2, "fewer than 5"), (6, "6")])
def test_a_note_says_where_a_formula_overrules_the_file(tmp_path, capsys, slips, count):
    source = small_study(200)
    source["months"] = source["age"] * 12 + (source.index < slips)
    plan = PLAN.replace("[impute]", 'months = { role = "quasi", derived = "age * 12" }\n[impute]')
    run(tmp_path, plan=plan, data=source.to_csv(index=False).encode())
    assert f'Note: "months" differs from its formula in {count} records.' in capsys.readouterr().err


def test_a_column_replaced_for_anothers_sake_may_have_been_published_before(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 800)
    dose = np.where(rng.random(800) < 0.15, age * 100, rng.integers(0, 2, 800))
    data, plan = tmp_path / "data.csv", tmp_path / "plan.toml"
    pd.DataFrame({"age": age, "dose": dose}).to_csv(data, index=False)

    def revealed(out, setting, *more):
        roles = '[variables]\nage = { role = "quasi" }\ndose = { role = "clinical" }\n'
        plan.write_text(f'{roles}[synthesize]\nmethod = "logit"\ncopies = 1\n{setting}')
        main(["run", str(data), f"--plan={plan}", f"--out={tmp_path / out}", "--seed=1", "--workers=1", *more])
        risk = json.loads((tmp_path / out / "confidential/report.json").read_text())["evidence"]["risk"]
        return risk["synthesized"], {each["variable"]: each["share"] for each in risk["giveaways"]}

    _, before = revealed("first", "")
    after = revealed("second", "replace_giveaways = true", "--earlier", str(tmp_path / "first"), str(data))
    assert after == (["age", "dose"], before)
