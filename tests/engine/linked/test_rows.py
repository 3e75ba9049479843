"""What a person's rows tell together: rare codes and sequences, the edges of bands, and rules."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.plan import MAIN, Plan
from sdcportal.engine.records.study import people_of
from sdcportal.engine.tables import read_table
from tests.engine.linked.cohort import cohort, long_file, release, written

KEEP = "[synthesize]\nreplace_giveaways = false\ncopies = 2\n"
PARTS = ["arm", "leg", "hip", "knee", "foot", "hand", "eye", "ear", "chest", "back"]


def released(folder, recipe=KEEP, edit=lambda plan: plan, **tables):
    result = release(folder, written(folder, **tables), recipe, edit)
    assert result.status in (0, 3), result.said
    assert "PASSED     Faithful" in result.said
    return result


@pytest.mark.parametrize("column", ["icd9", "what"])
def test_one_person_s_numeric_code_is_not_released(tmp_path, column):
    people, _, events = cohort(150)
    events[column] = events.pop("diagnosis").map({"asthma": 493, "gout": 274, "flu": 487})
    rare = pd.DataFrame({"patient_id": [people.patient_id[0]] * 9, column: 46})
    result = released(tmp_path, people=people, events=pd.concat([events, rare]))
    file = result.table("events")
    assert "46" not in set(file[column].astype(str))
    assert file.groupby(column).person_id.nunique().min() >= 5


def test_a_count_keeps_its_mean_when_its_rare_high_values_are_hidden(tmp_path):
    people, visits, _ = cohort(150)
    stays = np.random.default_rng(0).choice(3, len(visits), p=[0.8, 0.15, 0.05])
    stays[visits.drop_duplicates("patient_id").index[:6]] = [8, 11, 15, 19, 26, 41]
    file = released(tmp_path, people=people, visits=visits.assign(stays=stays)).table("visits")
    assert set(file.stays) == {0, 1, 2, 20}
    assert file.stays.sum() == stays.sum()


def test_numbered_diagnoses_are_merged_and_a_withheld_column_s_copy_is_withheld(tmp_path):
    people, _, events = cohort(150)
    events["dx"] = np.append(410 + np.arange(len(events) - 6) % 25, np.arange(700, 706))
    events["arm"] = events.patient_id.map(people.set_index("patient_id").arm)
    events = events.drop(columns="diagnosis")
    withheld = "[variables.arm]\nrelease = false\n"
    file = released(
        tmp_path, edit=lambda plan: plan.replace("[variables.arm]\n", withheld), people=people, events=events
    )
    assert set(file.table("events").dx[np.flatnonzero(events.dx >= 700)]) == {"Other (rare answers)"}
    assert "arm" not in file.table("events")


def test_one_rare_diagnosis_costs_no_common_one(tmp_path):
    people, _, events = cohort(100)
    events.loc[0, "diagnosis"] = "kuru"
    file = released(tmp_path, people=people, events=events).table("events")
    assert set(file.diagnosis) == {"asthma", "gout", "flu", "Other (rare answers)"}
    assert file.groupby("diagnosis").person_id.nunique().min() == 5


def test_a_copy_of_a_key_with_a_rare_answer_agrees_with_the_person(tmp_path):
    people, _, events = cohort(100)
    people["race"] = ["Samoan", *["Black"] * 20, *["White"] * 79]
    result = released(tmp_path, people=people, events=events.merge(people[["patient_id", "race"]]))
    rows = result.table("events")
    assert (rows.race == rows.person_id.map(result.table().set_index("person_id").race)).all()
    assert not any(b"Samoan" in path.read_bytes() for path in (result.out / "candidate").rglob("*.*"))


def test_an_unusual_order_of_common_events_is_hidden(tmp_path):
    people, _, _ = cohort(200)
    events = pd.DataFrame({"patient_id": people.patient_id.repeat(3), "visit": [1, 2, 3] * 200}).reset_index(drop=True)
    events["event"] = ["diagnosis", "surgery", "relapse"] * 200
    events.loc[[1, 2], "event"] = ["relapse", "surgery"]
    events["setting"] = events.event.map({"diagnosis": "clinic", "surgery": "theatre", "relapse": "clinic"})
    file = released(tmp_path, people=people, events=events).table("events")
    assert not file.setting[file.event == "Other (rare answers)"].isin(["clinic", "theatre"]).any()
    pairs = file.merge(file, on="person_id").query("visit_x < visit_y")
    assert pairs.query("event_x == 'relapse' and event_y == 'surgery'").empty
    assert file.groupby("event").person_id.nunique().min() >= 5
    assert (file.event != events.event[file.index]).sum() == 5


@pytest.mark.parametrize("order", ["abc", "abcd"])
def test_an_unusual_order_is_hidden_though_its_parts_are_common(order):
    """Everyone else has all of the events but one, in that order, and hundreds have each."""
    histories = [order, *[order.replace(each, "") for each in order] * 100]
    rows = [(person, day, each) for person, history in enumerate(histories) for day, each in enumerate(history)]
    events = pd.DataFrame(rows, columns=["id", "day", "event"]).to_csv(index=False).encode()
    plan = Plan(
        design={"person": "id", "time": "day"}, variables={"event": {"role": "clinical"}, "day": {"role": "clinical"}}
    )
    child = people_of(read_table(events, "events.csv", plan), plan).children[MAIN].records
    said = pd.Series(np.array(child.variable("event").levels)[child["event"].astype(int)])
    assert (said[: len(order)] == "Other (rare answers)").sum() == 1
    assert (said == "Other (rare answers)").sum() == 5


def test_sequences_are_hidden_in_a_table_whose_rows_say_more(tmp_path):
    people, _, _ = cohort(100)
    events = pd.DataFrame({"patient_id": people.patient_id.repeat(10), "visit": [*range(10)] * 100})
    events = events.reset_index(drop=True).assign(ward=[*"abcdefghij"] * 100, cost=np.arange(1000) * 37 % 501)
    events.loc[[0, 1], "ward"] = ["b", "a"]
    file = released(tmp_path, "[impute]\nm = 2\n" + KEEP, people=people, events=events).table("events")
    assert "Other (rare answers)" in set(file.ward[[0, 1]])


@pytest.mark.parametrize("recipe", [KEEP, "[impute]\nm = 2\niterations = 1\n" + KEEP])
def test_a_list_price_does_not_name_a_merged_event(tmp_path, recipe):
    people, _, _ = cohort(100)
    events = pd.DataFrame({"patient_id": people.patient_id.repeat(10), "visit": [*range(10)] * 100})
    events = events.reset_index(drop=True).assign(event=[f"{part} scan" for part in PARTS] * 100)
    events.loc[[0, 1, 15], "event"] = ["leg scan", "arm scan", "heart transplant"]
    prices = {f"{part} scan": 100.25 + 37 * at for at, part in enumerate(PARTS)} | {"heart transplant": 281.13}
    events["cost"] = events.event.map(prices)
    file = released(tmp_path, recipe, people=people, events=events).table("events").sort_index()
    merged = file.event == "Other (rare answers)"
    assert merged[[0, 15]].all()
    assert 281.13 not in set(file.cost)
    assert file.cost[0] != prices["leg scan"]
    assert (file.cost == events.cost)[~merged].all()


@pytest.mark.parametrize(("kinds", "status"), [(40, "FAILED"), (4, "PASSED")])
def test_the_sequences_that_are_left_are_judged(tmp_path, kinds, status):
    people, rng = cohort(200)[0], np.random.default_rng(0)
    events = pd.DataFrame({"patient_id": people.patient_id.repeat(3), "visit": [1, 2, 3] * 200})
    names = [f"{side} {part} pain" for side in ("left", "right", "mild", "acute") for part in PARTS]
    events["event"] = [names[each] for _ in range(200) for each in rng.permutation(kinds)[:3]]
    result = released(tmp_path, people=people, events=events)
    file = result.table("events")
    pairs = file.merge(file, on="person_id").query("visit_x < visit_y and event_x != event_y")
    holders = pairs.groupby(["event_x", "event_y"]).person_id.transform("nunique")
    found = result.evidence["risk"]["measurements"]
    assert found["sequence_match"]["share"] == pytest.approx((1 / holders).mean() - 1 / 200, rel=0.03)
    assert found["sequence_true_match"]["share"] == pytest.approx((holders == 1).mean(), abs=0.015)
    assert f"{status}     Expected matches: knows two events" in result.said
    assert f"{status}     True matches: knows two events" in result.said


def test_years_of_service_follow_the_clock_when_they_are_replaced(tmp_path):
    rows = long_file(100).drop(columns="married")
    rows["service"] = rows.patient_id % 23 + rows.visit
    file = released(tmp_path, KEEP + 'also_replace = ["service"]\n', long=rows).table()
    assert (file.service - file.visit).groupby(file.person_id).nunique().max() == 1
    assert (file.service != rows.service[file.index]).mean() > 0.8


def test_a_kept_count_of_days_moves_with_the_blurred_time_and_is_faithful(tmp_path):
    rows = long_file(150).drop(columns=["married", "age"])
    rows["day"] = 200 * rows.pop("visit") + np.random.default_rng(0).integers(0, 190, len(rows))
    rows["dos"] = rows.day + rows.patient_id * 7 % 400
    file = released(tmp_path, long=rows).table().sort_index()
    assert (file.day != rows.day).mean() > 0.2
    assert (file.dos - file.day == rows.dos - rows.day).all()


def test_a_question_for_women_at_each_visit_is_not_filled_in_for_men(tmp_path):
    people, visits, _ = cohort(200)
    people.loc[::3, "sex"] = "F"
    women = visits.patient_id.isin(people.patient_id[people.sex == "F"])
    visits = visits[["patient_id", "visit", "sbp"]].assign(pregnant=visits.married.where(women))
    result = released(tmp_path, "[impute]\nm = 2\niterations = 1\n[synthesize]\n", people=people, visits=visits)
    rows = result.table("visits")[["person_id", "pregnant"]].merge(result.table())
    assert rows.pregnant.isin(["yes", "no"]).tolist() == (rows.sex == "F").tolist()
    assert result.status == 0, result.said
    assert (result.table().sex != people.sex[result.table().index]).mean() > 0.2


@pytest.mark.parametrize("own", ["", "merge_below = 5"])
def test_a_copy_in_the_visits_takes_the_top_code_of_the_person(tmp_path, own):
    people, visits, _ = cohort(100)
    people["grade"] = np.arange(100) % 5 + 1
    visits = visits[["patient_id", "visit", "sbp"]].merge(people[["patient_id", "grade"]])

    def edit(plan):
        for table, protection in (("[", "top_code = 3"), ("[tables.visits.", own)):
            title = f"{table}variables.grade]"
            entry = f'{title}\nrole = "clinical"\ntype = "category"\n{protection}\n'
            plan = re.sub(rf"(?ms)^{re.escape(title)}.*?(?=^\[|\Z)", entry, plan)
        return plan

    file = released(tmp_path, "", edit, people=people, visits=visits).table("visits")
    assert set(file.grade) == {"1", "2", "3 or more"}


def test_a_key_that_is_also_the_stratum_is_not_copied_to_the_visits(tmp_path):
    people, visits, _ = cohort(100)
    women = visits.patient_id.isin(people.patient_id[people.sex == "F"])
    visits = visits[["patient_id", "visit", "sbp"]].assign(pregnant=visits.married.where(women))
    by_sex = lambda plan: plan.replace("[design]", '[design]\nstrata = "sex"')  # noqa: E731
    assert "sex" not in released(tmp_path, "", by_sex, people=people, visits=visits).table("visits")


def test_ids_that_start_again_in_each_site_name_different_people(tmp_path):
    people, visits, _ = cohort(100)
    tables = {"people": people, "visits": visits[["patient_id", "visit", "sbp"]]}
    numbered = {
        name: each.assign(center=each.patient_id // 50, patient_id=each.patient_id % 50)
        for name, each in tables.items()
    }
    result = released(tmp_path, **numbered)
    owners = pd.concat(
        result.table(name).person_id.to_frame().join(tables[name or "people"].patient_id) for name in ("", "visits")
    )
    assert len(owners.drop_duplicates()) == owners.person_id.nunique() == 100


@pytest.mark.parametrize("long", [True, False])
def test_visits_do_not_sharpen_a_band_of_age(tmp_path, long):
    people, visits, _ = cohort(150)
    tables = {"long": long_file(150)} if long else {"people": people, "visits": visits}
    result = released(
        tmp_path, "", lambda plan: plan.replace("[variables.age]\n", "[variables.age]\nbands = [45, 60]\n"), **tables
    )
    rows = result.table("" if long else "visits")
    assert rows.age.nunique() == 3
    assert rows.groupby("person_id").age.nunique().max() == 1


def test_a_rule_on_a_key_holds_in_every_row(tmp_path):
    rows = long_file(200)
    rows["pension"] = np.where((rows.age >= 60) & (rows.visit > 0) & (rows.patient_id % 3 == 0), "yes", "no")
    rule = "rules = [\"pension == 'no' or age >= 60\"]\n"
    result = released(tmp_path, edit=lambda plan: rule + plan[plan.index("[variables") :], long=rows)
    for file in (result.table(), result.table(number=2)):
        assert file.query("pension == 'yes'").age.min() >= 60
        assert (file.age != rows.age[file.index])[file.pension == "yes"].mean() > 0.5


def test_the_intruder_knows_a_kept_key_in_every_row(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"patient_id": np.repeat(np.arange(150), 6), "visit": np.tile(np.arange(6), 150)})
    rows["sex"], rows["married"] = np.where(rows.patient_id % 2, "F", "M"), rng.choice(["yes", "no"], len(rows))
    paths = rows.groupby("patient_id").married.sum()
    (intruder,) = released(tmp_path, KEEP + 'variables = ["sex"]\n', long=rows).evidence["risk"]["intruders"]
    assert max(each["expected_rate"] for each in intruder["attempts"]) >= 0.9 * paths.nunique() / len(paths)


def test_no_note_quotes_an_answer_that_one_person_gives_in_many_rows(tmp_path):
    people, _, _ = cohort(60)
    rng = np.random.default_rng(0)
    tests = pd.DataFrame({"patient_id": people.patient_id.repeat(6), "visit": np.tile(np.repeat([0, 1, 2], 2), 60)})
    tests = tests.assign(test=["hdl", "ldl"] * 180, value=rng.normal(100, 9, 360).round(), fasting="yes")
    tests.iloc[::7, 3], tests.iloc[::3, 4] = np.nan, "no"
    rare = pd.DataFrame({"patient_id": people.patient_id[0], "visit": range(3, 28), "test": "prion", "fasting": "no"})
    tables = {"people": people, "tests": pd.concat([tests, rare])}
    result = released(tmp_path, "[impute]\nm = 2\n" + KEEP, lambda plan: plan.replace("asked_when", "#"), **tables)
    assert "a group of under 5 people" in result.said
    assert "prion" not in result.said + str(result.evidence)


def test_a_protected_grouping_of_a_replaced_key_is_listed_as_synthesised(tmp_path):
    upload = long_file(150)
    number = upload.patient_id - 7000
    upload["centre"] = "C" + (number // 3).where(number < 30, 10 + number % 4).astype(str)
    north, south = ([f"C{each}" for each in range(start, 14, 2)] for start in (0, 1))
    upload["zone"] = np.where(upload.centre.isin(north), "north", "south")

    def with_formula(plan):
        plan = re.sub(r"(?ms)^\[variables\.(centre|zone)\]\n.*?\n\n", "", plan)
        zone = f"'north' if centre in {north} else 'south' if centre in {south} else missing()"
        return plan + f'[variables.centre]\nrole = "quasi"\n[variables.zone]\nrole = "clinical"\nderived = "{zone}"\n'

    result = release(tmp_path, written(tmp_path, visits=upload), edit=with_formula)
    assert (result.table().sort_index().zone != upload.zone).mean() > 0.2
    assert "zone" in json.loads((result.out / "candidate/manifest.json").read_text())["synthesized"]
