import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core import InputError
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.recognize.follow_up import find_follow_ups
from sdcportal.engine.records.classification import as_analysed
from sdcportal.engine.records.follow_up import event_kinds, nelson_aalen
from sdcportal.engine.suggest.search import suggest
from sdcportal.engine.tables.table import Column

_RNG = np.random.default_rng(1)
_EVENT_TIME, _END = _RNG.exponential(900, 300), _RNG.uniform(700, 1500, 300)
TIME, DIED = np.minimum(_EVENT_TIME, _END).round() + 1, (_EVENT_TIME < _END) * 1.0
CAUSE, OTHER = DIED * _RNG.integers(1, 3, 300), _RNG.integers(0, 2, 300) * 1.0


def column(values, label=""):
    if values.dtype.kind == "U":
        codes, levels = pd.factorize(values, sort=True)
        return Column("category", codes * 1.0, tuple(levels), label)
    return Column("integer", values, label=label)


def found(**columns):
    table = {name: each if isinstance(each, Column) else column(each) for name, each in columns.items()}
    return {name: (each.status, each.events) for name, each in find_follow_ups(table).items()}


@pytest.mark.parametrize(
    ("time", "status", "values", "events"),
    [
        ("futime", "fustat", DIED, ("1",)),
        ("time", "status", DIED + 1, ("2",)),
        ("time", "status", 2 - DIED, ("1",)),
        ("survtime", "status", CAUSE, ("1", "2")),
        ("OS_MONTHS", "OS_STATUS", np.where(DIED, "1:DECEASED", "0:LIVING"), ("1:DECEASED",)),
        ("survival_months", "vital_status", np.where(DIED, "Dead, not of cancer", "Alive"), ("Dead, not of cancer",)),
        ("AVAL", "CNSR", 1 - DIED, ("0",)),
        ("AVAL", "CNSR", (1 - DIED) * (1 + OTHER), ("0",)),
        ("days", "censored", np.where(DIED, "No", "Yes"), ("No",)),
        ("time", "censor", DIED, ("1",)),
        ("time", "censor", 1 - DIED, ("0",)),
        ("TIMECHD", "CHD", DIED, ("1",)),
        ("TIMESTRK", "STROKE", DIED, ("1",)),
        ("rel", "rel.s", DIED, ("1",)),
        ("TIMEMI", "HOSPMI", DIED, ("1",)),
        ("days_to_discharge", "discharged", DIED, ("1",)),
    ],
)
def test_a_time_is_found_with_its_status_and_events(time, status, values, events):
    assert found(**{"sex": OTHER, time: TIME, status: values}) == {time: (status, events)}


def test_each_of_several_times_gets_its_own_status():
    pairs = found(rtime=TIME, dtime=TIME + 5, death=DIED, recur=OTHER)
    assert pairs == {"rtime": ("recur", ("1",)), "dtime": ("death", ("1",))}


def test_labels_stand_in_for_names():
    pairs = found(v1=column(TIME, "Overall survival (days)"), v2=column(1 - DIED, "Vital status (1 = alive)"))
    assert pairs == {"v1": ("v2", ("0",))}


@pytest.mark.parametrize(
    "columns",
    [
        {"time": TIME, "marital_status": OTHER},
        {"TIMEAP": TIME, "PREVAP": OTHER},
        {"income": TIME, "income_s": OTHER},
        {"years_smoked": TIME, "smoked": OTHER},
        {"year": TIME % 20 + 1990, "death": DIED},
        {"days_to_death": np.where(DIED, TIME, np.nan), "death": DIED},
        {"time": TIME, "status": np.where(OTHER, "good", "poor")},
    ],
)
def test_other_columns_are_left_alone(columns):
    assert found(**columns) == {}


def test_the_pair_is_suggested_and_the_codebook_overrules_it():
    table = {"time": column(TIME), "status": column(CAUSE), "ended": column(1 - DIED)}
    (suggestion,) = (each for each in suggest(table).items if each.kind == "follow_up")
    assert (suggestion.variable, suggestion.keys) == ("time", {"status": "status", "events": ["1", "2"]})

    def follow_ups(**entry):
        return as_analysed(table, Plan(variables={"time": entry})).codebook.follow_ups

    records = as_analysed(table, Plan())
    assert (event_kinds(records, follow_ups()["time"]) == CAUSE).all()
    assert (event_kinds(records, follow_ups(status="ended", events=[0])["time"]) == DIED).all()
    assert follow_ups(status=False) == {}
    with pytest.raises(InputError, match='"ended" is never "7"'):
        follow_ups(status="ended", events=[7])


def test_the_cumulative_hazard_adds_events_over_those_at_risk():
    times, hazard = nelson_aalen(np.array([1, 2, 2, 3, 4, np.nan]), np.array([1, 1, 0, 0, 1, 1.0]))
    assert times.tolist() == [1, 2, 3, 4]
    assert hazard == pytest.approx([0.2, 0.45, 0.45, 1.45])
