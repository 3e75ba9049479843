"""Calibration by each person's sums over their rows, and one answer that is coded as several columns."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core import no_progress
from sdcportal.engine.plan import MAIN, Plan
from sdcportal.engine.records.joins import main_table
from sdcportal.engine.records.study import people_of
from sdcportal.engine.synthesize.indicator_sets import IndicatorSets
from sdcportal.engine.synthesize.methods.calibrated.row_sums import with_row_sums
from sdcportal.engine.synthesize.stage import synthesize
from sdcportal.engine.synthesize.trajectories import with_rows_drawn
from sdcportal.engine.tables import read_table
from tests.engine.linked.cohort import long_file

JOBS = ["job_a", "job_b", "job_c", "job_d"]


def classified(frame, keys, **synthesis):
    roles = {name: {"role": "quasi" if name in keys else "clinical"} for name in frame if name != "patient_id"}
    design = {"person": "patient_id", "time": "visit"} if "patient_id" in frame else {}
    plan = Plan(design=design, variables=roles, synthesize={"copies": 2, **synthesis})
    return people_of(read_table(frame.to_csv(index=False).encode(), "data.csv", plan), plan), plan


def drawn(people, plan):
    rng = np.random.default_rng(0)
    copies = with_rows_drawn(people, synthesize(people, plan, rng, no_progress)[0], plan, rng, no_progress)
    return [pd.DataFrame(dict(main_table(each).columns)) for each in copies]


def row_sums(frame):
    people, _ = classified(frame, ["sex", "married"])
    summed, features = with_row_sums(people, ["sex", "married"], np.random.default_rng(0))
    return np.column_stack([summed[each.factors[0].name] for each in features])


def test_row_sums_span_those_of_a_regression_and_hold_no_replaced_column():
    rows = long_file(150).sort_values(["patient_id", "visit"])[["patient_id", "visit", "sex", "married", "sbp"]]
    sums = row_sums(rows)
    for term in ("sbp", "visit", "sbp * visit", "sbp * sbp"):
        wanted = rows.eval(term).groupby(rows.patient_id).sum().to_numpy(float)
        assert (wanted - sums @ np.linalg.lstsq(sums, wanted)[0]).std() < 0.02 * wanted.std(), term
    assert np.array_equal(sums, row_sums(rows.assign(married=rows.married.to_numpy()[::-1])))


def test_calibration_keeps_a_relation_that_only_later_rows_show():
    """The models of the people see first rows only here, so all that is kept is calibration's doing."""
    rows = long_file(300)[["patient_id", "visit", "sex", "sbp"]]
    rows["sbp"] += 8 * rows.visit * (rows.sex == "M")

    def gap(file):
        return file[file.visit > 1].groupby("sex").sbp.mean().diff().iloc[-1]

    assert abs(np.mean([*map(gap, drawn(*classified(rows, ["sex"], method="cart")))])) < 0.25 * gap(rows)
    assert np.mean([*map(gap, drawn(*classified(rows, ["sex"])))]) > 0.5 * gap(rows)


def with_jobs(rows, stays):
    rng = np.random.default_rng(0)
    job = (
        pd.Series(rng.choice(4, len(rows), p=[0.1, 0.2, 0.3, 0.4])).mask(stays & (rng.random(len(rows)) < 0.7)).ffill()
    )
    return rows.reset_index(drop=True).assign(**{name: 1 * (job == at) for at, name in enumerate(JOBS)})


@pytest.mark.parametrize("long", [True, False])
def test_columns_that_code_one_answer_are_drawn_as_one(long):
    rows = long_file(150).sort_values(["patient_id", "visit"])[["patient_id", "visit", "sbp"]]
    rows = with_jobs(rows, rows.visit.to_numpy() > 0).drop(columns=[] if long else ["patient_id", "visit"])
    people, plan = classified(rows, JOBS)
    assert (MAIN in people.children) == long
    for file in drawn(people, plan):
        assert (file[JOBS].sum(axis=1) == 1).all()
        assert file[JOBS].mean().tolist() == pytest.approx(rows[JOBS].mean().tolist(), abs=0.03)
        assert (file[JOBS] == rows[JOBS]).all(axis=1).mean() < 0.45


def test_two_sets_are_told_apart_in_words_too():
    rng = np.random.default_rng(0)
    rows = with_jobs(pd.DataFrame({"region": rng.choice(3, 300), "smokes": rng.choice(2, 300)}), False)
    rows = rows.assign(north=np.where(rows.region == 0, "Yes", "No"), south=np.where(rows.region == 1, "Yes", "No"))
    people, plan = classified(rows.drop(columns="region"), [*JOBS, "north", "south", "smokes"])
    assert {*IndicatorSets.among(people, people.columns).members.values()} == {tuple(JOBS), ("north", "south")}
    file = drawn(people, plan)[0]
    assert (file.north + file.south).max() == 1
    assert file.north.mean() == pytest.approx((rows.region == 0).mean(), abs=0.03)
