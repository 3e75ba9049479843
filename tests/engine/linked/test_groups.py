"""Households, sites and physicians."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.plan import Plan
from sdcportal.engine.suggest.roles import suggest_roles
from sdcportal.engine.tables import read_table
from tests.engine.linked.cohort import cohort, release, written

RECIPE = "[synthesize]\nreplace_giveaways = false\ncopies = 2\n"


def couples(size=200):
    rng, home = np.random.default_rng(0), np.repeat(np.arange(size), 2)
    frame = pd.DataFrame({"household_id": 500 + home, "sex": ["F", "M"] * size})
    frame["age"] = rng.integers(25, 80, size)[home] + rng.integers(-3, 4, len(home))
    frame["race"] = rng.choice(["Asian", "Black", "White"], size)[home]
    frame["sbp"] = (100 + 0.3 * frame.age + rng.normal(0, 15, len(home))).round()
    return frame


@pytest.mark.parametrize("method", ["calibrated", "cart"])
def test_members_share_a_value_and_are_drawn_given_one_another(tmp_path, method):
    upload = couples()
    result = release(tmp_path, written(tmp_path, homes=upload), RECIPE + f'method = "{method}"\n')
    assert "every quasi-identifier, and the family’s make-up" in result.said
    for file in (result.table().sort_index(), result.table(number=2).sort_index()):
        assert file.groupby("household_id").race.nunique().max() == 1
        assert (file.race != upload.race).mean() > 0.4
        assert (file.groupby("household_id").sex.nunique() == 2).mean() > 0.8, "drawn apart, it would be a half"
        assert np.corrcoef(file.age[::2], file.age[1::2])[0, 1] > 0.8
        assert (file.age != upload.age).mean() > 0.9


def test_kept_keys_of_a_household_find_it(tmp_path):
    result = release(tmp_path, written(tmp_path, homes=couples()), RECIPE + 'variables = ["race"]\n')
    assert "FAILED     True matches: every quasi-identifier, and the family’s make-up" in result.said


def test_models_find_a_household_that_they_would_not_find_in_its_members(tmp_path):
    """A tax tells each age to within a few years, which singles out few people but most couples."""
    upload, rng = couples().drop(columns=["race", "sbp"]), np.random.default_rng(1)
    upload["age"] = rng.integers(25, 80, len(upload))
    upload["tax"] = (upload.age + rng.normal(0, 2, len(upload))).round(1)
    (intruder,) = release(tmp_path, written(tmp_path, homes=upload), RECIPE).evidence["risk"]["intruders"]
    ages, taxes = (upload[name].to_numpy().reshape(-1, 2) for name in ("age", "tax"))
    distances = np.minimum(*(((ages[:, None] - each) ** 2).sum(axis=2) for each in (taxes, taxes[:, ::-1])))
    by_hand = np.mean(distances.argmin(axis=1) == np.arange(len(ages)))
    assert max(each["expected_rate"] for each in intruder["attempts"]) < by_hand / 3
    assert intruder["family"]["knowing_relatives"]["expected_rate"] > by_hand / 2


def test_a_household_keeps_its_size_and_a_rent_that_tells_nothing(tmp_path):
    upload = couples().drop(index=range(0, 100, 4))
    upload["famsize"] = upload.groupby("household_id").age.transform("size")
    upload["rent"] = 500 + upload.household_id * 37 % 401
    result = release(tmp_path, written(tmp_path, homes=upload), RECIPE)
    assert {each["variable"]: each["share"] for each in result.evidence["risk"]["giveaways"]}["race"] == 0
    file = result.table()
    assert (file.famsize == file.groupby("household_id").age.transform("size")).all()


def test_the_commonest_answer_of_twins_is_not_taken_for_their_number():
    upload = couples().iloc[1:].assign(race=2)
    upload.loc[2:11, "race"] = [1, 3] * 5
    table = read_table(upload.to_csv(index=False).encode(), "twins.csv", Plan())
    assert suggest_roles(table)["race"].change.role == "quasi"


def test_a_high_risk_value_changes_for_the_whole_household(tmp_path):
    upload = couples()
    upload.loc[upload.household_id % 10 == 0, "race"] = "Other"
    upload["sampling_weight"] = 20 + upload.household_id % 7
    upload.loc[1::40, "race"] = None
    recipe = '[synthesize.high_risk]\ncore = ["sex"]\nkeys = ["race"]\nmin_weighted_n = 800\n'
    file = release(tmp_path, written(tmp_path, homes=upload), recipe).table().sort_index()
    assert (file.race != upload.race)[upload.race.notna()].any()
    assert file.race.isna().equals(upload.race.isna()), "an answer in a blank would show which households changed"
    assert file.groupby("household_id").race.nunique().max() == 1


def test_sites_and_physicians_keep_their_clusters_under_random_labels(tmp_path):
    people, visits, _ = cohort(150)
    people["site"] = np.array(["Zyxton", "Qwell", "Vorbix", "Kzar"])[people.patient_id % 4]
    visits["site"] = visits.patient_id.map(people.set_index("patient_id").site)
    visits["physician_id"] = [f"DRX{900 + number % 11}" for number in range(len(visits))]
    result = release(tmp_path, written(tmp_path, people=people, visits=visits), RECIPE)
    assert "PASSED     Identifiers" in result.said
    assert "PASSED     Faithful" in result.said
    main, rows = result.table(), result.table("visits")
    assert pd.crosstab(main.site, people.site[main.index]).astype(bool).sum().tolist() == [1] * 4
    assert pd.crosstab(rows.physician_id, visits.physician_id[rows.index]).astype(bool).sum().tolist() == [1] * 11
    assert (rows.site == rows.person_id.map(main.set_index("person_id").site)).all()
    contents = [path.read_bytes() for path in result.out.rglob("*") if path.is_file()]
    assert not any(b"Zyxton" in each or b"DRX90" in each for each in contents)


def test_matched_sets_keep_what_they_were_matched_on(tmp_path):
    rng, stratum = np.random.default_rng(0), np.repeat(np.arange(90), 3)
    upload = pd.DataFrame({"stratum": stratum + 1, "case": [1, 0, 0] * 90, "age": rng.integers(21, 45, 90)[stratum]})
    upload["education"] = np.array(["Primary"] * 4 + ["Secondary", "Degree"] * 43)[stratum]
    result = release(tmp_path, written(tmp_path, sets=upload.assign(births=rng.poisson(1, 270))), RECIPE)
    assert "PASSED     Real values" in result.said
    assert "PASSED     Faithful" in result.said
    file = result.table().sort_index()
    assert file.groupby("stratum")[["age", "education"]].nunique().max(axis=None) == 1
    assert (file.age != upload.age).mean() > 0.8


def test_a_village_has_one_value_of_what_its_people_share(tmp_path):
    rng, village = np.random.default_rng(0), np.arange(600) % 40
    upload = pd.DataFrame({"village_id": 101 + village, "rural": np.where(village % 3, "Yes", "No")})
    upload["altitude"], upload["age"] = rng.integers(0, 3000, 40)[village], rng.integers(18, 80, 600)
    file = release(tmp_path, written(tmp_path, people=upload), "[synthesize]\ncopies = 2\n").table().sort_index()
    assert file.groupby("village_id")[["rural", "altitude"]].nunique().max(axis=None) == 1
    assert (file.rural != upload.rural).mean() > 0.3
