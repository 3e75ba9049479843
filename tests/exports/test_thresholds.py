"""A number that a steward copied from the data into a bound, a code or a condition is someone's own value."""

import json

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.records.protections import protect
from tests.engine.linked.cohort import command, written
from tests.records import plan_of, records_of

RICHEST, RICH, MIDDLING, POOREST = 912347, 187341, 41273, 1117
PLAN = f"""
rules = ["income <= {RICHEST}", "age >= 18"]
[variables]
age = {{ role = "quasi", min = 18, max = 87 }}
income = {{ role = "quasi", min = {POOREST}, top_code = {RICH} }}
pay = {{ role = "clinical", bands = [20000, {MIDDLING}] }}
tax = {{ role = "clinical", asked_when = "income > {POOREST}" }}
[synthesize]
method = "cart"
replace_giveaways = false
[[analyses]]
name = "The better off"
model = "mean"
outcome = "tax"
subset = "income >= {MIDDLING}"
"""


def people():
    rng = np.random.default_rng(0)
    income = np.append([RICHEST, RICH, MIDDLING, POOREST], rng.lognormal(10.6, 0.5, 296).round())
    age, tax = np.append([87, 18], rng.integers(19, 65, 298)), np.where(income > POOREST, rng.poisson(9, 300), np.nan)
    return pd.DataFrame({"age": age, "income": income, "pay": rng.permutation(income), "tax": tax})


def test_no_file_of_a_release_quotes_one(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    data, out = written(tmp_path, data=people()), tmp_path / "out"
    status, said = command("run", *data, "--plan", tmp_path / "plan.toml", "--out", out, "--seed=1", "--workers=1")
    assert status in (0, 3), said
    assert "so it is rounded" in said
    for path in (each for each in (out / "candidate").rglob("*.*") if each.suffix != ".parquet"):
        text = path.read_bytes()
        assert not [each for each in (RICHEST, RICH, MIDDLING, f" {POOREST}") if str(each).encode() in text], path
    codebook = json.loads((out / "candidate/manifest.json").read_text())["codebook"]
    variables = codebook["variables"]
    assert (variables["age"]["min"], variables["age"].get("max"), codebook["rules"]) == (18, None, ["age >= 18"])
    assert (variables["income"]["coarsening"]["top"], variables["pay"]["coarsening"]["edges"]) == (
        187300,
        [20000, 41200],
    )


@pytest.mark.parametrize(
    ("entry", "sentence"),
    [
        ({"bands": [100, 126]}, "Released in bands that start at 100, 126."),
        ({"top_code": 126}, "126 stands for 126 or more."),
        ({"top_code": 283}, "290 stands for 290 or more."),
    ],
)
def test_a_usual_threshold_stays_although_one_person_has_it(entry, sentence):
    plan = plan_of({"variables": {"glucose": entry}})
    records = records_of({"glucose": [*range(70, 160, 2), 283]}, plan)
    assert protect([records], records, plan)[0].variable("glucose").coarsening.sentence == sentence
