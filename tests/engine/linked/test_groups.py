"""Households, sites and physicians."""

import io

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.plan import MAIN, Plan
from sdcportal.engine.records.classification import classify
from sdcportal.engine.risk.prescreen import addable_columns
from sdcportal.engine.suggest import find_study
from sdcportal.engine.suggest.roles import suggest_roles
from sdcportal.engine.suggest.suggestion import entries_from
from sdcportal.engine.tables import read_table, read_upload
from tests.engine.impute.imputing import impute
from tests.engine.linked.cohort import cohort, long_file, release, written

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


def households(size=120):
    """A head, often a spouse, and children. The households' own answers are on every member's row."""
    rng = np.random.default_rng(0)
    members = rng.integers(1, 6, size)
    home = np.repeat(np.arange(size), members)
    frame = pd.DataFrame({"hhid": 3 * home + 11})
    rank = frame.groupby("hhid").cumcount().to_numpy()
    frame["relate"] = np.select([rank == 0, (rank == 1) & (home % 4 > 0)], ["Head", "Spouse"], "Child")
    frame["age"] = rng.integers(30, 60, size)[home] + rng.integers(0, 3, len(home)) - 28 * (frame.relate == "Child")
    frame["sex"] = rng.choice(["F", "M"], len(home))
    return frame.assign(
        hsize=members[home],
        region=rng.choice(["North", "South", "East"], size)[home],
        rent=rng.integers(200, 900, size)[home],
    )


def roles_of(frame):
    return suggest_roles(read_table(frame.to_csv(index=False).encode(), "survey.csv", Plan()))


@pytest.mark.parametrize("signs", [["hsize"], ["region", "rent"], ["relate", "rent"]])
def test_a_household_is_found_by_what_its_rows_share(signs):
    assert (
        roles_of(households()[["hhid", "age", "sex", *signs]].rename(columns={"hhid": "q1"}))["q1"].design == "family"
    )


def test_a_file_that_is_sorted_by_a_measurement_has_no_households():
    frame = households()[["hhid", "age", "sex"]].rename(columns={"hhid": "q1"})
    assert roles_of(frame.assign(root=frame.q1**0.5, tens=frame.q1 // 10))["q1"].design is None


def test_an_amount_that_a_group_shares_is_not_its_id():
    assert roles_of(households().drop(columns="hhid").rename(columns={"rent": "q1"}))["q1"].design is None


def test_a_weight_that_households_share_is_the_surveys_and_its_clusters_are_psus():
    frame = households().assign(cluster=lambda each: 5000 + each.hhid // 12)
    assert roles_of(frame)["cluster"].change.mask
    roles = roles_of(frame.assign(weight=2 + frame.cluster * 7 % 31 / 3))
    assert (roles["weight"].design, roles["cluster"].design) == ("weight", "psu")


def test_a_run_never_adds_the_size_of_a_household():
    plan = Plan(design={"family": "hhid"}, variables=entries_from(roles_of(households()).values()), synthesize={})
    records = classify(read_table(households().to_csv(index=False).encode(), "survey.csv", plan), plan)
    assert {"hsize", "rent"} & addable_columns(records, plan) == {"rent"}


def test_drawn_households_have_one_head_and_one_region(tmp_path):
    upload = households()
    upload["faith"] = upload.region.map({"North": "a", "South": "b", "East": "c"}).where(upload.relate == "Child", "d")
    recipe = RECIPE + 'method = "cart"\nvariables = ["age", "relate", "region"]\n'
    file = release(tmp_path, written(tmp_path, homes=upload), recipe).table().sort_index()
    assert ((file.relate == "Head").groupby(file.hhid).sum() == 1).mean() > 0.95
    assert (file.relate != upload.relate).any()
    assert file.groupby("hhid").region.nunique().max() == 1


def test_a_state_that_changes_for_most_people_is_no_place():
    visits = long_file(80).sort_values(["patient_id", "visit"])
    assert roles_of(visits.assign(state=1 + visits.visit.clip(0, 2)))["state"].change.role == "clinical"
    assert roles_of(visits.assign(state=1 + visits.patient_id % 3))["state"].change.role == "quasi"


def test_advice_names_columns_and_not_the_summaries_of_rows(tmp_path):
    visits = long_file(120).drop(columns="married")
    visits["employed"] = np.where(visits.visit < visits.groupby("patient_id").visit.transform("max"), "yes", "no")
    said = release(tmp_path, written(tmp_path, visits=visits), RECIPE).said
    assert 'rows cannot be replaced. Withhold "employed", or release "employed" unchanged.' in said


def homes_and_members():
    frame = households()
    homes = frame.groupby("hhid", as_index=False)[["region", "rent"]].first().sample(frac=1, random_state=0)
    return homes.assign(income=10 * homes.rent), frame.drop(columns="rent").assign(income=frame.index % 50)


def test_a_table_of_households_is_joined_to_its_members(tmp_path):
    homes, members = homes_and_members()
    result = release(tmp_path, written(tmp_path, homes=homes[1:], members=members), RECIPE + 'method = "cart"\n')
    file, expected = result.table().sort_index(), members.merge(homes[1:], on="hhid", how="left")
    assert file.rent.equals(expected.rent)
    assert file.homes_income.equals(expected.income_y)
    assert "homes_region" not in file
    assert "and the family’s make-up" in result.said
    assert "whose household is not in it" in result.said


def test_a_workbook_of_households_is_read_again_as_it_was_found():
    (homes, members), content = homes_and_members(), io.BytesIO()
    with pd.ExcelWriter(content) as book:
        homes.assign(built="01/02/1990").to_excel(book, sheet_name="homes", index=False)
        members.to_excel(book, sheet_name="members", index=False)
    files = [("survey.xlsx", content.getvalue())]
    found = find_study(files, Plan())
    assert [each.column for each in found.tables[MAIN].questions] == ["built"]
    plan = found.plan.model_copy(update={"read": found.plan.read.answered("built", "date_order", "dmy")})
    for read in (read_upload(files, plan), find_study(files, plan).tables):
        assert read[MAIN].table["built"].values.tolist() == [7336] * len(members)


def test_the_relatives_of_patients_are_not_their_households():
    homes, members = homes_and_members()
    tables = {"patients": homes.assign(sex=["F", "M"] * 60), "scores": homes, "relatives": members}
    files = [
        (f"{name}.csv", each.rename(columns={"hhid": "id"}).to_csv(index=False).encode())
        for name, each in tables.items()
    ]
    assert find_study(files, Plan()).plan.tables.keys() == {"scores", "relatives"}


def test_a_sparse_amount_is_drawn_given_the_relatives(tmp_path):
    upload = households(200)
    upload["wage"] = (1000 + 7.3 * upload.index).where(
        (upload.relate == "Head") & (upload.hhid % 5 < 2) | (upload.index % 9 == 0)
    )
    assert release(tmp_path, written(tmp_path, homes=upload), RECIPE + 'variables = ["wage"]\n').status != 1


def test_pairs_and_investigators_are_masked_and_not_withheld():
    frame = couples().rename(columns={"household_id": "pair"}).sample(frac=1, random_state=0)
    roles = roles_of(frame.assign(InvestId=1 + frame.pair % 40, invest=1000 + frame.sbp.astype(int) * 5))
    assert roles["pair"].design == "family"
    assert (roles["InvestId"].change.mask, bool(roles["invest"].change.mask)) == (True, False)


def test_a_further_tables_question_to_adults_is_not_imputed_for_children(tmp_path):
    people = households()[["age", "sex"]].assign(person_no=lambda each: 100 + each.index)
    people.loc[people.age > 57, "age"] += 35
    hours = np.random.default_rng(0).normal(35, 8, len(people)).round()
    work = people[["person_no"]].assign(hours=np.where(people.age >= 16, hours, np.nan), score=people.index % 7)
    result = release(tmp_path, written(tmp_path, people=people, work=work))
    file, rows = result.table().sort_index(), result.table("work").sort_index()
    assert rows.hours.isna().equals(people.age < 16)
    assert rows.hours.isna().equals(file.age < 16)
    assert rows.age.tolist() == file.age.tolist()
    assert file.age.max() == 90


def test_a_households_missing_answer_is_imputed_once_or_taken_from_a_member():
    frame = households()
    lacks = (frame.hhid % 4 == 0) | (frame.index % 7 == 0)
    plan = {"design": {"family": "hhid"}, "impute": {}}
    (table,) = impute(frame.assign(rent=frame.rent.mask(lacks)), plan).tables
    rent = pd.Series(table["rent"])
    assert (rent.groupby(frame.hhid).nunique(dropna=False) == 1).all()
    assert rent.notna().all()
    assert (rent == frame.rent)[~lacks.groupby(frame.hhid).transform("all")].all()


def test_a_day_and_a_month_with_meaningless_names_are_withheld():
    rng = np.random.default_rng(1)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(20_000, size=1500), "D")
    codes = {"q4": rng.integers(1, 32, 1500), "q5": rng.integers(1, 13, 1500)}
    roles = roles_of(pd.DataFrame({"q1": born.day, "q2": born.month, "q3": rng.normal(size=1500), **codes}))
    assert [name for name, each in roles.items() if each.change.role == "direct"] == ["q1", "q2"]
