import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.plan.files import plan_from_toml
from sdcportal.engine.records.classification import classify
from sdcportal.engine.tables.read import read_table
from tests.engine.impute.imputing import hidden, impute
from tests.generated_cancors import generated_cancors
from tests.reference import SHARED

SMOKING = """
[variables]
daily = { asked_when = "smoker == 'yes'" }
packs = { asked_when = "daily == 'yes'" }
"""


def smokers(rows, rng):
    smoker = np.where(rng.random(rows) < 0.4, "yes", "no")
    daily = np.where(smoker == "yes", rng.choice(["yes", "no"], rows), None)
    packs = np.where(daily == "yes", rng.integers(1, 30, rows), np.nan)
    return pd.DataFrame({"x": rng.normal(size=rows), "smoker": smoker, "daily": daily, "packs": packs})


def test_imputed_gates_decide_nested_follow_ups_and_answers_pin_them():
    rng = np.random.default_rng(1)
    data = smokers(600, rng).apply(hidden, args=(0.3, rng))
    for frame in impute(data, SMOKING, m=2).frames:
        assert frame["smoker"].notna().all()
        assert (frame["daily"].notna() == (frame["smoker"] == "yes")).all()
        assert (frame["packs"].notna() == (frame["daily"] == "yes")).all()


@pytest.mark.parametrize("refusals", [0, 0.5, 1])
def test_a_gate_keeps_its_share_whether_or_not_its_follow_ups_go_missing_with_it(refusals):
    rng = np.random.default_rng(2)
    data = smokers(4000, rng)
    gone = rng.random(4000) < 0.4
    truth = (data["smoker"][gone] == "yes").mean()
    data.loc[gone, "smoker"] = None
    data.loc[gone & (rng.random(4000) < refusals), ["daily", "packs"]] = None
    assert impute(data, SMOKING, m=3).drawn("smoker").mean() == pytest.approx(truth, abs=0.035)


def test_a_numeric_gate_learns_from_its_answered_follow_ups():
    rng = np.random.default_rng(3)
    age = rng.integers(1, 80, 1500).astype(float)
    pressure = np.where(age >= 8, 90 + age + rng.normal(0, 5, 1500), np.nan)
    result = impute({"age": hidden(age, 0.3, rng), "bp": pressure}, '[variables]\nbp = { asked_when = "age >= 8" }')
    assert np.corrcoef(result.drawn("age")[0], age[result.original.missing("age")])[0, 1] > 0.9


def test_a_skip_that_rests_on_answered_opens_once_its_gate_is_filled():
    rng = np.random.default_rng(4)
    first = hidden(rng.normal(size=200), 0.2, rng)
    data = {"first": first, "second": first + rng.normal(size=200)}
    frame = impute(data, '[variables]\nsecond = { asked_when = "answered(first)" }').frames[0]
    assert frame.notna().all(axis=None)


def test_a_chain_of_rules_holds_when_several_of_its_values_are_missing():
    rng = np.random.default_rng(5)
    a, b, c = np.sort(rng.integers(0, 100, (3, 800)), axis=0)
    data = {"a": hidden(a, 0.4, rng), "b": hidden(b, 0.5, rng), "c": hidden(c, 0.1, rng)}
    assert not impute(data, 'rules = ["a <= b", "b <= c"]', m=2).unfilled()


def test_a_total_is_solved_for_its_missing_part():
    rng = np.random.default_rng(6)
    wage, other = rng.integers(0, 90_000, (2, 300))
    data = {"wage": hidden(wage, 0.2, rng), "other": hidden(other, 0.2, rng), "total": wage + other}
    assert not impute(data, 'rules = ["wage + other == total"]').unfilled()


def test_several_missing_parts_of_a_total_stay_in_range_unless_the_answers_force_them_out():
    rng = np.random.default_rng(11)
    parts = rng.integers(0, 10, (3, 400))
    parts[:, 0] = 15, 1, 2
    data = pd.DataFrame({name: hidden(part, 0.3, rng) for name, part in zip("abc", parts, strict=True)})
    data.loc[0] = np.nan, 1, 2
    for frame in impute(data.assign(total=parts.sum(axis=0)), 'rules = ["a + b + c == total"]', m=3).frames:
        assert frame["a"][0] == 15
        assert frame[["a", "b", "c"]][1:].isin(range(10)).all().all()


def test_a_cell_that_nothing_fits_stays_empty_and_is_explained():
    age = np.arange(1.0, 61)
    data = {"age": age, "onset": np.where(age % 10 < 8, np.nan, age % 10)}
    result = impute(
        data, 'rules = ["onset <= age"]\n[variables]\nonset = { min = 7 }\n[impute]\nmostly_blank = ["onset"]'
    )
    (cells,) = result.unfilled()["onset"]
    assert (cells.cells, cells.reason[:22]) == (6, "No value is consistent")


def test_observed_answers_beyond_the_bounds_stay_and_are_noted_but_are_never_lent():
    rng = np.random.default_rng(7)
    income = hidden(np.where(rng.random(300) < 0.3, -8, rng.integers(10, 90, 300)), 0.3, rng)
    result = impute({"income": income, "x": rng.normal(size=300)}, "[variables]\nincome = { min = 0 }")
    assert result.drawn("income").min() >= 10
    assert '"income" is below its minimum of 0' in result.notes


def test_derived_columns_follow_their_sources_gate_other_questions_and_keep_their_bounds():
    rng = np.random.default_rng(8)
    height, weight = rng.normal(1.7, 0.08, 500).round(2), rng.uniform(55, 100, 500).round()
    diet = np.where(weight / height**2 >= 28, rng.choice(["yes", "no"], 500), None)
    data = {"height": hidden(height, 0.2, rng), "weight": hidden(weight, 0.2, rng), "diet": hidden(diet, 0.2, rng)}
    plan = '[variables]\nbmi = { derived = "weight / height ** 2", max = 36 }\ndiet = { asked_when = "bmi >= 28" }'
    result = impute(data, plan)
    frame = result.frames[0]
    assert frame["bmi"].to_numpy() == pytest.approx(frame["weight"] / frame["height"] ** 2)
    assert (frame["diet"].notna() == (frame["bmi"] >= 28)).all()
    assert ("bmi",) not in result.model("weight").predictors


def test_a_derived_value_that_the_file_gives_stays_and_binds_its_missing_sources():
    rng = np.random.default_rng(12)
    height, age = rng.normal(168, 9, 500).round(1), rng.integers(18, 90, 500)
    weight = (0.45 * height + rng.normal(0, 11, 500)).round(1)
    data = {name: hidden(values, 0.2, rng) for name, values in {"ht": height, "wt": weight, "age": age}.items()}
    data |= {"bmi": (weight / (height / 100) ** 2).round(1), "group": np.where(age >= 65, "old", "young")}
    plan = """[variables]
    bmi = { derived = "wt / (ht / 100) ** 2" }
    group = { derived = "'old' if age >= 65 else 'young'" }"""
    for frame in impute(data, plan, m=3).frames:
        assert frame["bmi"].tolist() == data["bmi"].tolist()
        assert (frame["wt"] / (frame["ht"] / 100) ** 2).tolist() == pytest.approx(data["bmi"], abs=0.21)
        assert ((frame["age"] >= 65) == (age >= 65)).all()
        assert frame["ht"].between(height.min() - 1, height.max() + 1).all()


def test_a_derived_value_whose_source_was_skipped_is_not_erased():
    rng = np.random.default_rng(13)
    data = smokers(300, rng)
    data = data.assign(yearly=data["packs"].fillna(0) * 52, packs=hidden(data["packs"], 0.3, rng))
    frame = impute(data, SMOKING + 'yearly = { derived = "packs * 52" }').frames[0]
    assert frame["yearly"].tolist() == data["yearly"].tolist() == (frame["packs"].fillna(0) * 52).tolist()


def test_a_follow_up_of_a_withheld_and_missing_gate_is_explained():
    data = smokers(300, np.random.default_rng(9))
    data.loc[:19, ["smoker", "daily", "packs"]] = None
    (cells,) = impute(data, SMOKING + "smoker = { release = false }").unfilled()["daily"]
    assert (cells.cells, cells.reason[:34]) == (20, "It is unknown whether it was asked")


@pytest.mark.parametrize("keep_blocks", [False, True])
def test_blocks_that_an_instrument_lacks_are_restored_unless_kept(keep_blocks):
    study = generated_cancors(people=500, variables=62)
    result = impute(study.frame, study.plan | {"impute": {"within": "cancer", "keep_blocks": keep_blocks}})
    table, lacked = result.tables[0], 0
    for name in table.codebook.released:
        off = table.off_instrument(name)
        assert not table.missing(name)[slice(None) if keep_blocks else ~off].any()
        assert keep_blocks or np.isnan(table[name][off]).all()
        lacked += off.sum()
    assert lacked > 1000


@pytest.mark.parametrize("keep_blocks", [False, True])
def test_follow_ups_leave_an_instrument_with_their_gate(keep_blocks):
    data = smokers(300, np.random.default_rng(10)).assign(form=["long", "short", "long"] * 100)
    short = data["form"] == "short"
    data.loc[short, ["smoker", "daily", "packs"]] = None
    plan = SMOKING + 'smoker = { not_on = ["short"] }\n[design]\ninstrument = "form"\n[impute]\n'
    result = impute(data, plan + f"keep_blocks = {str(keep_blocks).lower()}")
    frame = result.frames[0]
    assert (frame["packs"].notna() == (frame["daily"] == "yes")).all()
    assert frame["packs"][short].notna().any() == keep_blocks
    assert not result.notes
    reasons = {name: [(each.cells, each.by_design) for each in cells] for name, cells in result.unfilled().items()}
    assert reasons == ({} if keep_blocks else {name: [(100, True)] for name in ("smoker", "daily", "packs")})


def test_a_follow_up_that_an_instrument_asks_without_its_gate_is_not_left_off():
    data = smokers(300, np.random.default_rng(10)).assign(form=["long", "short", "long"] * 100)
    data.loc[data["form"] == "short", "smoker"] = None
    result = impute(data, SMOKING + 'smoker = { not_on = ["short"] }\n[design]\ninstrument = "form"')
    assert result.original.variable("daily").not_on == result.original.variable("packs").not_on == ()


@pytest.mark.reference
def test_all_of_nhanes_is_filled_without_breaking_a_skip_or_rule():
    plan = plan_from_toml((SHARED / "plans/nhanes.toml").read_bytes())
    records = classify(read_table((SHARED / "data/nhanes.csv.gz").read_bytes(), "nhanes.csv.gz", plan), plan)
    result = impute(records, plan.model_dump() | {"impute": {"iterations": 1}})
    assert not any(result.tables[0].missing(name).any() for name in records.codebook.released)
    assert {("WTINT2YR",), ("SDMVSTRA",), ("SDMVPSU",)} <= set(result.model("BMI").predictors)
