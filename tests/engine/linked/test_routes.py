"""The high-risk and tract routes work on the people of a linked study."""

import numpy as np
import pytest

from sdcportal.samples.simulated_tracts import simulated_homes, simulated_tracts
from tests.engine.linked.cohort import Released, cohort, command, release, written

HIGH_RISK = """[synthesize]
[synthesize.high_risk]
core = ["sex"]
keys = ["race"]
[policy]
judge_by = "weighted_n"
"""
GEOGRAPHY = """[synthesize]
replace_giveaways = false
copies = 2
[geography]
tract = "home_tract"
id = "tract"
population = "population"
features = ["median_income", "fraction_poverty"]
[policy]
min_cluster_records = 1
"""


def tables_of(people, visits, long):
    visits = visits[["patient_id", "visit", "sbp"]]
    return {"long": visits.merge(people)} if long else {"people": people, "visits": visits}


@pytest.mark.parametrize("long", [True, False])
def test_a_high_risk_person_is_changed_in_all_of_their_rows(tmp_path, long):
    people, visits, _ = cohort(300)
    rng = np.random.default_rng(0)
    people["race"] = rng.choice(["White", "Black", "Asian", "Other"], len(people), p=[0.6, 0.3, 0.05, 0.05])
    people["sampling_weight"] = np.where(people.race.isin(["Asian", "Other"]), 20, 9000) + rng.integers(9, size=300)
    tables = tables_of(people, visits, long)
    if not long:
        tables["visits"] = tables["visits"].merge(people[["patient_id", "race"]])
    result = release(tmp_path, written(tmp_path, **tables), HIGH_RISK)
    assert result.status in (0, 3), result.said
    rows = result.table("" if long else "visits")
    true = tables["long" if long else "visits"].race[rows.index]
    assert set(true[rows.race != true]) in ({"Asian"}, {"Other"}, {"Asian", "Other"})
    assert (rows.race == rows.person_id.map(result.table().groupby("person_id").race.first())).all()
    assert result.evidence["records"] == 300


@pytest.mark.parametrize("long", [True, False])
def test_each_person_gets_one_cluster_s_features_and_no_tract(tmp_path, long):
    (people, visits, _), tracts = cohort(200), simulated_tracts(60, states=1)
    people["home_tract"] = simulated_homes(tracts, len(people))
    files, plan = written(tmp_path, **tables_of(people, visits, long)), tmp_path / "plan.toml"
    command("inspect", *files, "--write-plan", plan)
    plan.write_text(plan.read_text().partition("[impute]")[0] + GEOGRAPHY)
    options = ["--tracts", *written(tmp_path, tracts=tracts), "--out", tmp_path / "out", "--seed=1", "--workers=1"]
    result = Released(*command("run", *files, "--plan", plan, *options), tmp_path)
    assert result.status in (0, 3), result.said
    file = result.table()
    assert "home_tract" not in file
    assert file.median_income.nunique() > 1
    assert file.groupby("person_id").median_income.nunique().max() == 1
    people_in_clusters = file.groupby("median_income").person_id.nunique()
    assert result.evidence["geography"]["smallest"]["records"] == people_in_clusters.min()
