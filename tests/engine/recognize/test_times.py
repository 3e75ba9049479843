import numpy as np
import pytest

from sdcportal.engine.recognize.durations import find_durations
from sdcportal.engine.recognize.times import birth_date, index_date
from sdcportal.engine.tables.table import Column

DAYS = np.random.default_rng(0).integers(1, 3000, 300).astype(float)


def durations(name, values, to_events=()):
    return find_durations({name: Column("number" if (values % 1).any() else "integer", values)}, to_events, {})


@pytest.mark.parametrize(
    ("name", "values", "days"),
    [
        ("futime", DAYS, 1),
        ("days_to_death", DAYS, 1),
        ("icu_los", DAYS // 100, 1),
        ("os_months", (DAYS / 30.44).round(3), 30.44),
        ("followup_years", (DAYS / 365.25).round(4), 365.25),
        ("survival", DAYS / 365.25, 365.25),
        ("tox", (DAYS / 365.25).round(4), 365.25),
    ],
)
def test_durations_that_give_the_day(name, values, days):
    timing = durations(name, values)[name]
    assert timing.to_the_day
    assert timing.days == pytest.approx(days, abs=0.01)


def test_a_number_that_often_equals_a_time_is_a_time_and_one_that_does_by_chance_is_not():
    rng = np.random.default_rng(1)
    stay = 1.0 + rng.poisson(12, 3000)
    columns = {"los": stay, "q7": np.where(rng.random(3000) < 0.6, stay, stay // 2), "score": rng.permutation(stay)}
    assert [*find_durations({name: Column("integer", each) for name, each in columns.items()}, (), {})] == ["los", "q7"]


def test_whole_months_do_not_give_the_day():
    assert not durations("os_months", DAYS // 30)["os_months"].to_the_day


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight_followup", DAYS / 10),
        ("age_days", DAYS),
        ("daily_dose", (DAYS / 365).round(4)),
        ("mortgage", np.append(DAYS * 1000, 1234.567)),
        ("creatinine", (DAYS / 884).round(3)),
        ("poor_health_days", DAYS % 31),
        ("hours_worked", DAYS),
        ("cigarettes_per_day", DAYS % 60),
        ("reaction_time_ms", DAYS),
        ("survey_year", 1990 + DAYS % 20),
        ("years_of_school", DAYS % 20),
    ],
)
def test_other_numbers_are_left_alone(name, values):
    assert not durations(name, values)


def test_the_index_is_a_start_that_nearly_everyone_has():
    def dates(**offsets):
        return {name: Column("date", DAYS + offset) for name, offset in offsets.items()}

    assert index_date(dates(dob=-20000, onset=-300, enrolled=0, death=900)) == "enrolled"
    assert index_date(dates(DISONSDT=-900, VISIT1DT=-7, TRTSDT=0)) == "TRTSDT"
    assert index_date(dates(a=-20000, b=50, c=0)) == "c"
    assert birth_date(dates(a=-20000, b=50, c=0)) == "a"
    assert index_date(dates(randomised=np.where(DAYS > 1500, np.nan, 0), seen=5)) == "seen"
