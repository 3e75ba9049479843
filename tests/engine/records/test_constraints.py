import numpy as np
import pytest

from sdcportal.engine.records.constraints import Constraints
from sdcportal.engine.records.donors import donor_values
from sdcportal.engine.records.records import DraftRows
from tests.records import records_of

NESTED = """
rules = ["Onset <= Age"]
[variables]
Age = { min = 10, max = 90 }
Tried = { asked_when = "Age >= 18 and Age <= 59" }
Regular = { asked_when = "Tried == 'Yes'" }
"""


def nested():
    return records_of(
        {
            "Age": [30, 15, np.nan, 40],
            "Onset": [25, np.nan, np.nan, np.nan],
            "Tried": ["No", None, None, "Yes"],
            "Regular": [None, None, "Yes", "No"],
        },
        NESTED,
    )


@pytest.mark.parametrize(
    ("row", "fitting"), [(0, [25, 59]), (1, [10, 17, 60, 90]), (2, [18, 24, 25, 59]), (3, [18, 24, 25, 59])]
)
def test_a_value_must_fit_bounds_rules_and_nested_follow_ups(row, fitting):
    records, ages = nested(), np.array([9.0, 10, 17, 18, 24, 25, 59, 60, 90, 91])
    broken = Constraints(records).broken("Age", DraftRows(records, np.full(len(ages), row), {"Age": ages}))
    assert ages[broken == 0].tolist() == fitting


def test_a_redrawn_follow_up_does_not_pin_its_gate():
    records = nested()
    draft = DraftRows(records, np.array([3]), {"Age": np.array([70.0])})
    assert not Constraints(records, redrawn=("Tried", "Regular")).broken("Age", draft).any()


def test_a_rule_on_a_derived_column_binds_its_source():
    plan = 'rules = ["Total <= 10"]\n[variables]\nTotal = { derived = "a + b" }'
    records = records_of({"a": [1, 2], "b": [4, 8]}, plan)
    draft = DraftRows(records, np.array([0, 1]), {"a": np.array([5.0, 5.0])})
    assert Constraints(records).broken("a", draft).tolist() == [0, 1]


def test_draws_fit_even_when_the_proposal_never_does():
    rng = np.random.default_rng(0)
    low = rng.uniform(0, 100, 300).round(3)
    records = records_of({"low": low, "x": low + 0.004, "high": low + 0.01}, 'rules = ["low < x", "x < high"]')
    drawn = Constraints(records).draw(
        "x", DraftRows(records, np.arange(300)), lambda rows: np.full(len(rows), -1.0), rng
    )
    assert ((low < drawn) & (drawn < low + 0.01)).all()
    assert np.mean(drawn == records["x"]) < 0.05


def test_rows_with_one_possible_value_are_found():
    data = {"Sex": ["f", "m", "f", "m"], "Age": [30, 30, 10, 10], "Births": [2, np.nan, np.nan, np.nan]}
    records = records_of(data, "[variables]\nBirths = { asked_when = \"Sex == 'f' and Age >= 20\" }")
    assert Constraints(records).leave_no_choice("Sex", DraftRows(records, np.arange(4))).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("name", ["case", "age"])
def test_the_sampling_stratum_keeps_its_meaning(name):
    rng = np.random.default_rng(1)
    case, age = rng.integers(0, 2, 600), rng.integers(20, 80, 600)
    stratum = np.where((case == 1) ^ (age >= 50), "a", "b")
    stratum[(case == 1) & (age >= 50)] = "c"
    records = records_of({"case": case, "age": age, "s": stratum}, '[design.sampling]\nstratum = "s"')
    drawn = Constraints(records).draw(
        name, DraftRows(records, np.arange(600)), lambda rows: rng.choice(records[name], len(rows)), rng
    )
    if name == "case":
        assert (drawn == case).all()
    else:
        assert ((drawn >= 50) == (age >= 50)).all()
        assert np.mean(drawn == age) < 0.1


def test_no_rare_number_is_lent_as_it_is():
    values = np.append(np.random.default_rng(2).normal(size=200), [0.5] * 20 + [1e6])
    lent = donor_values(values, records_of({"x": values}).variable("x"))
    assert set(lent) & set(values) == {0.5}
    assert lent.max() < 3e5


def test_a_common_number_at_either_end_is_lent_exactly():
    variable = records_of({"x": [np.pi]}).variable("x")
    for top in np.random.default_rng(3).uniform(1, 2, 100):
        lent = donor_values(np.concatenate([[-top] * 6, np.linspace(-0.9, 0.9, 20), [top] * 6]), variable)
        assert (np.abs(lent) == top).sum() == 12


@pytest.mark.parametrize("step", [500, 5, 0.25])
def test_blurred_numbers_keep_to_the_steps_of_the_true_ones(step):
    values = np.random.default_rng(0).lognormal(4, 1, 200).round() * step
    lent = donor_values(values, records_of({"x": values}).variable("x"))
    assert (lent % step == 0).all()
    assert lent.max() < values.max()


@pytest.mark.parametrize(("at_once", "most_calls"), [(1, 13), (100_000, 1)])
def test_several_proposals_at_once_give_the_same_truncated_distribution(at_once, most_calls):
    """A standard normal above zero has the mean of a half-normal, the root of 2/π."""
    rng, calls = np.random.default_rng(0), []
    records = records_of({"x": np.abs(rng.normal(size=4000))}, 'rules = ["x > 0"]')

    def propose(rows):
        calls.append(len(rows))
        return rng.normal(size=len(rows))

    drawn = Constraints(records).draw("x", DraftRows(records, np.arange(4000)), propose, rng, at_once=at_once)
    assert drawn.min() > 0
    assert drawn.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.03)
    assert len(calls) <= most_calls
