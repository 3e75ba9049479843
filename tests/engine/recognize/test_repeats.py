import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.recognize.repeats import check_one_row_each, find_repetitions
from sdcportal.engine.tables.read import read_table


def table_of(frame):
    return read_table(frame.to_csv(index=False).encode(), "data.csv", Plan())


def found_in(frame):
    return [(each.column, each.people) for each in find_repetitions(table_of(frame))]


def people(count=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": 1000 + np.arange(count),
            "sex": rng.choice(["F", "M"], count),
            "age": rng.integers(20, 80, count),
            "race": rng.choice(list("abcd"), count),
            "bmi": rng.normal(27, 4, count).round(1),
        }
    )


def visits(each=4, count=300):
    base = people(count)
    frame = base.loc[base.index.repeat(each)].reset_index(drop=True)
    sbp = np.random.default_rng(1).integers(100, 160, len(frame))
    return frame.assign(visit=frame.groupby("id").cumcount() + 1, sbp=sbp)


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)


def grouped(name, size, count=600):
    """One row for each person. A group shares its race and its income."""
    group = np.arange(count) // size
    frame = people(count).drop(columns="id")
    return frame.assign(**{name: group + 1}, race=frame.race[group].values, income=(20_000 + group * 7919 % 5000))


def matched(name, mark):
    frame = visits(3).drop(columns=["visit", "race", "bmi"]).rename(columns={"id": name})
    return frame.assign(**{mark: np.tile([1, 0, 0], 300)})


def with_errors(frame):
    return frame.assign(sex=frame.sex.mask(np.arange(len(frame)) % 70 == 3, "F"))


def on_first_row_only(frame):
    return frame.assign(**{name: frame[name].where(frame.visit == 1) for name in ("sex", "age", "race", "bmi")})


SOME = np.where(np.arange(300) % 30 == 0, 2, 1)
LONG = {
    "plain": (visits(), "id"),
    "in any order": (shuffled(visits()), "id"),
    "without a time": (visits().drop(columns="visit"), "id"),
    "without traits": (visits()[["id", "visit", "sbp"]], "id"),
    "only a name": (visits()[["id", "sbp"]].rename(columns={"id": "patient_no"}), "patient_no"),
    "an id that says nothing": (shuffled(visits().rename(columns={"id": "zq"}).drop(columns="visit")), "zq"),
    "names that say nothing": (visits().set_axis([f"V{n}" for n in range(1, 8)], axis=1), "V1"),
    "no name, visit or sex": (shuffled(visits().rename(columns={"id": "zq"}).drop(columns=["visit", "sex"])), "zq"),
    "no name, visit or age": (shuffled(visits().rename(columns={"id": "zq"}).drop(columns=["visit", "age"])), "zq"),
    "no names and no visit": (visits().drop(columns="visit").set_axis(list("jklmno"), axis=1), "j"),
    "an id of words": (visits().assign(id=lambda frame: "P-" + frame.id.astype(str)), "id"),
    "called a family": (visits().rename(columns={"id": "family"}), "family"),
    "ageing": (visits().assign(age=lambda frame: frame.age + 2 * frame.visit).drop(columns="visit"), "id"),
    "with errors": (with_errors(visits()), "id"),
    "traits on the first row": (on_first_row_only(visits()).drop(columns="visit"), "id"),
    "a few repeat": (visits(SOME).drop(columns="visit"), "id"),
    "a few repeat, unnamed": (visits(SOME).drop(columns="visit").rename(columns={"id": "zq"}), "zq"),
    "with a row number": (visits().rename(columns={"id": "mrn"}).rename_axis("record_id").reset_index(), "mrn"),
    "within sites": (visits().assign(site=lambda frame: frame.id // 50, id=lambda frame: frame.id % 50), "id"),
    "with a key for each row": (visits().assign(lab_record_id=range(1200)), "id"),
    "a crossover": (visits(2).drop(columns="visit").assign(treatment=np.tile([0, 1], 300)), "id"),
    "deliveries": (visits(2).drop(columns=["sex", "visit"]).assign(baby_sex=people(600, 5).sex), "id"),
    "copies": (visits(15)[["sex", "age", "race", "bmi"]], None),
    "copies of some": (
        shuffled(visits(np.tile([1, 1, 4], 100))[["sex", "age", "race", "bmi"]]),
        None,
    ),
    "the id and the visit removed": (visits().drop(columns=["id", "visit"]), None),
    "only years of service": (
        visits().assign(exp=lambda frame: frame.age - 20 + frame.visit).drop(columns=["id", "visit", "age"]),
        None,
    ),
    "each loudness with each noise": (
        visits(12).eval("loud = visit % 4\nnoise = visit % 3")[["id", "loud", "noise", "sbp"]],
        "id",
    ),
    "within sites, with no sex or age": (
        visits().assign(site=lambda frame: frame.id // 50, id=lambda frame: frame.id % 50)[
            ["site", "id", "visit", "sbp"]
        ],
        "id",
    ),
    "within one small site": (
        visits().assign(site=lambda frame: frame.id // 1280, id=lambda frame: 1000 + (frame.id - 1000) % 280),
        "id",
    ),
    "with a code that is named like an id": (visits().assign(ind_code=np.arange(1200) // 2 % 11), "id"),
    "in both arms of a crossover": (
        visits().eval("arm = visit % 2\nvisit = visit // 3\nsbp = sbp + 10 * bmi")[["id", "arm", "visit", "sbp"]],
        "id",
    ),
    "once in each block": (visits().rename(columns={"visit": "block"})[["id", "block", "age", "sbp"]], "id"),
    "moving between sites": (visits().assign(site=np.arange(1200) % 7), "id"),
    "the id removed": (visits(15).drop(columns="id"), None),
}


@pytest.mark.parametrize("kind", LONG)
def test_several_rows_for_a_person_are_found(kind):
    frame, column = LONG[kind]
    assert found_in(frame) == [(column, pytest.approx(300, abs=0 if column else 5))]


@pytest.mark.parametrize("columns", [["arm"], ["arm", "period"], ["arm", "visit"], ["treatment"]])
@pytest.mark.parametrize("name", ["id", "subject"])
def test_a_small_crossover_without_sex_or_age_is_not_split_by_arm(name, columns):
    frame = visits(6 if "visit" in columns else 2, 30).rename(columns={"id": name})
    frame["period"], frame["visit"] = frame.visit % 2, (frame.visit - 1) // 2
    frame["arm"] = frame["treatment"] = np.where((frame[name] + frame.period) % 2, "drug", "placebo")
    assert found_in(frame[[name, *columns, "sbp"]]) == [(name, 30)]


def test_ids_that_start_again_in_each_arm_are_different_people_if_their_ages_say_so():
    assert found_in(people(60).assign(arm=np.arange(60) // 30, id=np.arange(60) % 30)) == []


def test_visits_are_found_without_an_id_in_any_order():
    assert found_in(shuffled(visits(5).drop(columns="id"))) == [(None, 300)]


def small_categories():
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.integers(0, 3, 4500) for name in ("sex", "race", "smokes", "stage")})


def questionnaire():
    """Most people tick the lowest answer throughout, so the items are far from independent."""
    rng = np.random.default_rng(0)
    severity = rng.normal(-1, 1.5, (5000, 1))
    return pd.DataFrame((severity + rng.normal(0, 0.6, (5000, 12))).round().clip(0, 3).astype(int)).add_prefix("item")


def rates():
    cells = pd.MultiIndex.from_product([range(2000, 2010), range(20, 60), ["F", "M"]], names=["year", "age", "sex"])
    return cells.to_frame(index=False).assign(deaths=np.random.default_rng(0).integers(0, 500, len(cells)))


WIDE = {
    **{name: grouped(name, size) for name, size in [("site", 60), ("school", 20), ("hhid", 3), ("psu", 8), ("zq", 3)]},
    "a family called id": grouped("id", 3),
    "a household with line numbers": grouped("serial", 3).assign(person=np.tile([1, 2, 3], 200)),
    "a household with its head": grouped("zq", 3).assign(head_sex=visits(2).sex, head_age=visits(3).age),
    "a class of one sex and age": visits(20, 30).drop(columns="visit").rename(columns={"id": "class"}),
    "twins": visits(2).drop(columns="visit").rename(columns={"id": "pair"}),
    "twins with ids of their own": visits(2).drop(columns="visit").assign(participant_id=range(600)),
    "matched sets": matched("set", "ill"),
    "matched sets called id": matched("id", "case"),
    "matched sets, unnamed": matched("zq", "status"),
    "ids restart in each site": people().assign(site=np.arange(300) // 50, id=np.arange(300) % 50),
    "subjects restart in each site": people()[["bmi"]].assign(site=np.arange(300) // 50, subject=np.arange(300) % 50),
    "ids restart in a file sorted by sex": people(4000).sort_values("sex").assign(id=np.arange(4000) % 25),
    "relatives of a proband": grouped("id", 2)[["id", "income"]].assign(proband=np.tile([1, 0], 300)),
    "ids restart each year": people().assign(year=2000 + np.arange(300) // 50, id=np.arange(300) % 50),
    "ids restart each year, with no sex or age": people(900)[["race", "bmi"]].assign(
        year=2000 + np.arange(900) // 300, id=np.arange(900) % 300
    ),
    "a household with no sex or age": grouped("serial", 3).drop(columns=["sex", "age"]).assign(pernum=[1, 2, 3] * 200),
    "a code for no id": people().assign(id=lambda frame: frame.id.mask(frame.index % 9 == 0, -1)),
    "a weight for each age and sex": people(900).assign(zq=lambda frame: frame.age * 70 + (frame.sex == "F") * 9001),
    "sorted, with a survival time": people(900)
    .drop(columns="id")
    .sort_values(["sex", "age"])
    .assign(time=people(900, 3).bmi.values),
    "sorted by site and traits": people(6000)
    .drop(columns="id")
    .assign(age=lambda frame: frame.age // 10, site=np.arange(6000) % 6)
    .sort_values(["site", "sex", "age", "race"]),
    "children in order of sex": grouped("family", 4)
    .assign(childNum=[1, 2, 3, 4] * 150, sex=np.where(np.arange(600) % 4 < np.arange(600) // 4 % 5 // 4 + 2, "M", "F"))
    .drop(columns="age"),
    "expanded from counts": visits().drop(columns=["id", "visit"]).assign(sbp=np.arange(1200) % 4),
    "a few categories": small_categories(),
    "a questionnaire": questionnaire(),
    "a table of rates": rates(),
}


@pytest.mark.parametrize("kind", WIDE)
def test_one_row_for_each_person_is_let_through(kind):
    assert found_in(WIDE[kind]) == []


@pytest.mark.parametrize("part", ["family", "psu", "strata"])
def test_the_design_does_not_excuse_a_persons_id(part):
    with pytest.raises(InputError, match="300 people in 1,200 rows"):
        check_one_row_each(table_of(visits()), Plan(design={part: "id"}))


def test_the_design_is_believed_where_the_values_suit_a_family():
    table = table_of(grouped("id", 3)[["id", "income", "bmi"]])
    with pytest.raises(InputError, match="200 people in 600 rows"):
        check_one_row_each(table, Plan())
    assert "survey design says" in check_one_row_each(table, Plan(design={"family": "id"}))[0]


def test_clearing_one_column_does_not_clear_another():
    table = table_of(visits().assign(patient_id=lambda frame: frame.id // 2, sex="F", age=40))
    with pytest.raises(InputError, match='"id" repeats'):
        check_one_row_each(table, Plan(people={"shared_ids": "patient_id", "alike_by_chance": True}))


def test_a_shared_id_must_be_a_column():
    with pytest.raises(InputError, match='Did you mean "id"'):
        check_one_row_each(table_of(people()), Plan(people={"shared_ids": "ids"}))
