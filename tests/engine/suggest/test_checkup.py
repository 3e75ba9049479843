import numpy as np
import pytest

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.suggest.checkup import check_on_outline, check_records, outline_of
from tests.records import plan_of, table_of

TABLE = table_of({"Age": [10, 30, 70], "Smoker": ["Yes", "Yes", "No"], "Started": [np.nan, 35, np.nan]})


def test_breaking_records_are_counted_and_listed_before_any_role_is_set():
    findings = check_records(
        TABLE, plan_of("rules = ['Started <= Age', 'Age > 0']\nvariables.Smoker.asked_when = 'Age >= 18'")
    )
    assert findings.checked == 3
    assert [(breach.variables, breach.count, breach.examples) for breach in findings.breaches] == [
        (("Started", "Age"), 1, {2: ("35", "30")}),
        (("Smoker", "Age"), 1, {1: ("Yes", "10")}),
    ]


def test_what_would_stop_a_run_is_the_fault():
    assert "not among its levels" in check_records(TABLE, plan_of("variables.Smoker.levels = ['Yes']")).fault


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"asked_when": "Smoker == 'Yess'"}, 'Did you mean "Yes"'),
        ({"asked_when": "Smokes == 'Yes'"}, 'Did you mean "Smoker"'),
        ({"asked_when": "Started > 1"}, "in a loop"),
        ({"year_only": True}, "not a date"),
        ({"levels": ["1"]}, r"not among its levels\. Add"),
    ],
)
def test_an_entry_is_tried_on_the_outline_alone(entry, message):
    with pytest.raises(InputError, match=message):
        check_on_outline(outline_of(TABLE), plan_of({"variables": {"Started": entry}}), ["Started"])


def test_values_that_a_formula_overrules_are_shown():
    table = table_of({"Years": range(30), "Months": [5, *range(12, 360, 12)]})
    (breach,) = check_records(table, plan_of("variables.Months.derived = 'Years * 12'")).breaches
    assert breach.examples == {1: ("5", "0")}
