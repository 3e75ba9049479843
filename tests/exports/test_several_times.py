"""Cohorts with several times, none of which may be lost or stay exact."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.plan import Plan
from sdcportal.engine.suggest import find_study
from tests.engine.linked.cohort import QUICK, release, written
from tests.exports.test_dates import cohort

BLUR = "[dates]\nblur = 0.05\n"
BLURRED = QUICK + BLUR


def endpoints(people=1200):
    """As in the Framingham study, a time is censored at death or at the end, and its name may be a shorthand."""
    rng = np.random.default_rng(0)
    end = np.minimum(30 + rng.exponential(9000, people), 8766).round()
    frame = pd.DataFrame({"ID": np.arange(people), "SEX": rng.integers(1, 3, people), "TIMEDTH": end})
    frame = frame.assign(AGE=rng.integers(35, 65, people), DEATH=1 * (end < 8766))
    for status, time, share in (("STROKE", "TIMESTRK", 0.05), ("ANGINA", "TIMEAP", 0.3)):
        frame[status] = 1 * (rng.random(people) < share)
        frame[time] = np.where(frame[status], (end * rng.uniform(0.2, 0.9, people)).round(), end)
    return frame


def visits(people=300):
    rng = np.random.default_rng(1)
    person = np.arange(people).repeat(4)
    gaps = pd.Series(rng.integers(200, 900, len(person)) * (np.arange(len(person)) % 4 > 0))
    frame = pd.DataFrame(
        {"id": person, "days": gaps.groupby(person).cumsum(), "born": rng.integers(7000, size=people)[person]}
    )
    return frame.assign(
        sex=rng.choice(["F", "M"], people)[person],
        score=(rng.normal(size=people)[person] + rng.normal(0, 0.5, len(person))).round(1),
    )


@pytest.fixture(scope="module")
def with_endpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endpoints")
    return release(folder, written(folder, cohort=endpoints()), BLURRED).table().sort_index()


@pytest.mark.parametrize(("status", "time"), [("STROKE", "TIMESTRK"), ("ANGINA", "TIMEAP")])
def test_events_keep_their_times_and_the_censored_keep_their_tie(with_endpoints, status, time):
    upload, released = endpoints(), with_endpoints
    had = upload[status] == 1
    assert np.abs(np.log(released[time] / upload[time]))[had].max() < 0.25
    assert (released[time] == upload[time])[had].mean() < 0.15
    assert (released[time] == released.TIMEDTH)[~had].all()
    assert (released.DEATH == upload.DEATH).all()


@pytest.mark.parametrize("unit", [1, 365.25])
def test_a_visit_time_with_no_unit_links_the_rows_and_is_blurred(tmp_path, unit):
    upload = visits().assign(time=lambda rows: ((rows.days + 7 + rows.born % 150) / unit).round(5))
    upload = upload.assign(visit=np.arange(len(upload)) % 4).drop(columns=["days", "born"])
    released = release(
        tmp_path, written(tmp_path, cohort=upload), BLURRED, lambda plan: plan.replace('"visit"', '"time"')
    )
    released = released.table().sort_index()
    assert (released.time == upload.time).mean() < 0.15
    assert np.abs(np.log(released.time / upload.time)).max() < 0.25
    assert (released.visit == upload.visit).all()


@pytest.mark.parametrize("numbered", [False, True])
def test_exact_ages_at_visits_give_neither_the_true_gaps_nor_the_true_age(tmp_path, numbered):
    rows = visits()
    rows = rows.assign(visit=rows.index % 4) if numbered else rows
    upload = rows.assign(age=(50 + (rows.born + rows.days) / 365.25).round(4)).drop(columns=["days", "born"])
    released = release(tmp_path, written(tmp_path, cohort=upload), BLURRED).table().sort_index()
    true, gaps = (each.age.groupby(upload.id).diff().dropna() * 365.25 for each in (upload, released))
    assert (np.abs(gaps - true) < 0.5).mean() < 0.15
    assert np.abs(np.log(gaps / true)).max() < 0.3
    assert np.allclose(
        released.age - released.age.groupby(upload.id).transform("min"), released.years_followed, atol=2e-3
    )
    assert abs(np.corrcoef(upload.age.groupby(upload.id).min(), released.age.groupby(upload.id).min())[0, 1]) < 0.3


@pytest.mark.parametrize(("name", "traits"), [("id", []), ("num", ["sex", "age"])])
def test_a_person_is_found_though_no_two_visits_share_a_time(name, traits):
    rows = visits()
    rows = rows.assign(time=(rows.days + rows.born / 70) / 365.25, age=40 + rows.born / 365.25, **{name: rows.id})
    content = rows[[name, "time", "score", *traits]].to_csv(index=False).encode()
    design = find_study([("cohort.csv", content)], Plan()).plan.design
    assert (design.person, design.time) == (name, "time")


@pytest.mark.parametrize("dates", [["dob", "dx_date", "last_contact_date"], []])
def test_a_top_coded_age_at_the_end_follows_the_blurred_time(tmp_path, dates):
    upload = cohort(600)
    upload["futime"] = (upload.last_contact_date - upload.dx_date).dt.days
    for age, date in (("age_dx", "dx_date"), ("age_last", "last_contact_date")):
        upload[age] = ((upload[date] - upload.dob).dt.days / 365.25).round(3)
    files = written(tmp_path, cohort=upload[[*dates, "futime", "dead", "sex", "age_dx", "age_last"]])
    released = release(tmp_path, files, QUICK, lambda plan: plan.partition("[dates]")[0] + BLUR).table().sort_index()
    days = ((released.age_last - released.age_dx) * 365.25)[released.age_last < 90]
    assert released.age_last.max() == 90
    assert (np.abs(days - upload.futime) < 1).sum() < 0.1 * len(days)
    assert (np.abs(days - released.futime) < 1).sum() > 0.9 * len(days)


def test_the_end_of_each_spell_is_blurred_with_the_start_of_the_next(tmp_path):
    rows = visits().assign(time0=lambda rows: (rows.days / 365).round(3))
    upload = rows.assign(time1=rows.time0.groupby(rows.id).shift(-1)).dropna().drop(columns=["days", "born"])
    released = release(tmp_path, written(tmp_path, cohort=upload), BLURRED).table().sort_index()
    assert (released.time1 == upload.time1.to_numpy()).mean() < 0.15
    assert (released.time0 == released.time1.groupby(upload.id.to_numpy()).shift()).sum() == 600


def test_ages_and_gaps_in_numbered_visits_agree_with_the_blurred_dates(tmp_path):
    rows = visits()
    start, end = pd.Timestamp("2010-01-01") + pd.to_timedelta(rows.born % 900, "D"), 3000 + rows.born % 777
    people = rows[["id", "sex"]].assign(enrol_date=start, last_date=start + pd.to_timedelta(end, "D")).drop_duplicates()
    upload = rows[["id", "score"]].assign(visit=rows.index % 4, visit_date=start + pd.to_timedelta(rows.days, "D"))
    upload = upload.assign(age=(50 + (rows.born + rows.days) / 365.25).round(2), q1=end - rows.days)
    upload["q2"] = rows.days.groupby(rows.id).diff()
    result = release(
        tmp_path, written(tmp_path, people=people, visits=upload), QUICK, lambda plan: plan + "blur = 0.05\n"
    )
    released = result.table("visits").sort_index()
    last = released.person_id.map(result.table().set_index("person_id").last_date)
    along = released.groupby("person_id")
    assert (released.visit_date == rows.days)[released.visit > 0].mean() < 0.15
    assert (released.q1 == last - released.visit_date).all()
    assert (released.q2 == along.visit_date.diff())[released.visit > 0].all()
    assert np.abs(along.age.diff() * 365.25 - along.visit_date.diff()).max() < 8
    assert "years_followed" not in released


@pytest.mark.parametrize(("name", "per_day"), [("weeks", 1 / 7), ("age_months", 12 / 365.25), ("age_days", 1)])
def test_any_column_that_tells_the_days_between_numbered_visits_is_blurred(tmp_path, name, per_day):
    rows = visits(150)
    upload = rows.assign(visit=rows.index % 4, **{name: ((rows.days + rows.born * ("age" in name)) * per_day).round(1)})
    files = written(tmp_path, cohort=upload.drop(columns=["days", "born"]))
    released = release(tmp_path, files, BLURRED).table().sort_index()
    true, gaps = (each[name].groupby(upload.id).diff().dropna() for each in (upload, released))
    assert np.isclose(gaps, true).mean() < 0.25
    assert np.abs(np.log(gaps / true)).max() < 0.3


def test_an_age_at_death_is_the_drawn_age_plus_the_time_and_the_living_have_none(tmp_path):
    upload = cohort(400)
    days, age = (upload.last_contact_date - upload.dx_date).dt.days, (upload.dx_date - upload.dob).dt.days / 365.25 - 12
    upload = upload[["sex", "dead"]].assign(futime=days, age=age // 1)
    upload["age_death"] = ((age + days / 365.25) // 1).where(upload.dead == 1)
    released = release(tmp_path, written(tmp_path, cohort=upload), BLURRED).table().sort_index()
    assert (released.age == upload.age).mean() < 0.2
    assert (released.age_death.notna() == (upload.dead == 1)).all()
    assert (released.age_death - released.age - released.futime / 365.25).abs().max() <= 0.51
