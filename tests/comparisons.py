"""Comparisons for the tests of risk and utility, straight from data frames."""

import numpy as np
import pandas as pd

from sdcportal.engine.records.records import Comparison
from tests.records import plan_of, records_of
from tests.reference import shared_frame

QUASI = ("age", "sex", "race")
PLAN = {"variables": {name: {"role": "quasi"} for name in QUASI} | {"smoker": {"role": "sensitive"}}}


def people(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(20, 80, rows), rng.choice(["F", "M"], rows)
    race = rng.choice(["A", "B", "C", "D"], rows, p=[0.5, 0.25, 0.15, 0.1])
    return pd.DataFrame(
        {
            "age": age,
            "sex": sex,
            "race": race,
            "pressure": np.round(100 + 0.5 * age + 6 * (sex == "M") + rng.normal(0, 12, rows)),
            "smoker": np.where(rng.random(rows) < 0.2 + 0.25 * (race == "B"), "Yes", "No"),
            "site": rng.choice(["north", "south", "west"], rows),
        }
    )


def scrambled(frame, names=QUASI, copies=3, seed=1):
    """Copies in which each of these variables is shuffled on its own."""
    rng = np.random.default_rng(seed)
    columns = {name: frame[name].to_numpy() for name in names}
    return [frame.assign(**{name: rng.permutation(columns[name]) for name in names}) for _ in range(copies)]


def coded_alike(frames, plan=PLAN):
    stacked = records_of(pd.concat(frames, ignore_index=True), plan)
    return [stacked.take(rows) for rows in np.split(np.arange(len(stacked)), len(frames))]


def comparison_of(observed, files, synthesized=QUASI, plan=PLAN, earlier=()):
    first, *others = coded_alike([observed, *files], plan)
    return Comparison(first, [first], others, tuple(synthesized), earlier)


def plan_with(**parts):
    return plan_of(PLAN | parts)


def reference_comparison(topic, plan=""):
    observed = shared_frame(f"reference/{topic}_observed.csv.gz").drop(columns="ID")
    copies = shared_frame(f"reference/{topic}_synthetic.csv.gz").drop(columns="ID").groupby("syn")
    synthesized = [name for name in observed if name.startswith(("Age", "Gender", "Race", "Education", "Marital"))]
    return comparison_of(observed, [copy.drop(columns="syn") for _, copy in copies], synthesized, plan)
