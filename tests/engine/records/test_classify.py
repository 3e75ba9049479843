import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.records.classification import classify
from sdcportal.engine.records.consistency import rederived
from sdcportal.engine.tables.read import read_table
from sdcportal.engine.tables.table import Column
from tests.records import frame_of, plan_of, records_of, table_of

NAN = np.nan
DATES = Column("date", np.array([0.0, 19753.5, -25567]))
LABELLED = Column("integer", np.array([1.0, 2, 9, 1]), value_labels={"1": "Yes", "2": "No", "9": "Refused"})


def one_column(column, **entry):
    table = {"x": column, "y": Column("integer", np.zeros(len(column.values)))}
    return classify(table, plan_of({"variables": {"x": {"role": "quasi", **entry}, "y": {"role": "clinical"}}}))


@pytest.mark.parametrize(
    ("answers", "code", "missing"),
    [
        (["a", "-8", "-8.0"], "−8", [False, True, True]),
        (["a", "Don’t  know", "DON'T KNOW"], "don't know", [False, True, True]),
        (["a", "09", "01"], 9, [False, True, False]),
        (["1", "01", "001"], 1, [True, False, False]),
        ([1.5, float(np.float32(99.9)), 99.9], 99.9, [False, True, True]),
    ],
)
def test_a_missing_code_is_found_however_it_is_spelled(answers, code, missing):
    assert one_column(table_of({"x": answers})["x"], missing_codes=[code]).missing("x").tolist() == missing


def test_numbers_with_a_word_for_missing_are_numbers():
    records = one_column(table_of({"x": ["31", "Refused", "5"]})["x"], missing_codes=["refused"])
    assert_array_equal(records["x"], [31, NAN, 5])


def test_labelled_numbers_are_categories_and_may_be_named_by_label():
    records = one_column(LABELLED, missing_codes=["Refused"], levels=["no", "Yes"])
    assert records.variable("x").levels == ("2", "1")
    assert_array_equal(records.truth("x == 'Yes'"), [1, 0, NAN, 1])
    assert one_column(LABELLED).variable("x").type == "category"
    assert_array_equal(one_column(LABELLED, type="integer").truth("x == 'Refused'"), [0, 0, 1, 0])


def test_levels_keep_the_plans_order_and_the_files_spelling():
    records = one_column(table_of({"x": ["Male", "Female", "male"]})["x"], levels=["MALE", "female", "Other"])
    assert records.variable("x").levels == ("Male", "Female", "Other")
    assert records["x"].tolist() == [0, 1, 0]


def test_levels_that_differ_only_in_case_stay_apart_when_both_are_listed():
    assert one_column(table_of({"x": ["a", "A"]})["x"], levels=["A", "a"])["x"].tolist() == [1, 0]


def test_an_unlisted_answer_is_refused_without_being_shown():
    with pytest.raises(InputError, match="not among its levels, first in record 2") as error:
        one_column(table_of({"x": ["a", "canary"]})["x"], levels=["a"])
    assert "canary" not in str(error.value)


def test_dates_are_withheld_under_any_type_and_read_as_dates_when_released():
    assert "x" not in one_column(DATES, type="category").codebook
    assert "x" not in one_column(table_of({"x": ["3/4/2020", "05JAN2021"]})["x"], type="category").codebook
    records = one_column(DATES, type="category", release=True, missing_codes=["1900-01-01"])
    assert records.variable("x").levels == ("1970-01-01", "2024-01-31 12:00:00")


def test_a_shifted_date_is_withheld_and_an_interval_is_not():
    plan = "[variables]\nOn.type = 'date'\nOut.type = 'date'\nDue.derived = 'On + 30'\nStay.derived = 'Out - On'"
    records = records_of({"On": ["2024-02-27"], "Out": ["2024-03-01"]}, plan)
    assert records.codebook.released == ("Stay",)
    assert records["Stay"].tolist() == [3]


@pytest.mark.parametrize(
    ("formula", "recorded", "expected"),
    [
        ("bands(Age, 18, 65)", ["child", "adult", "senior", "adult"], ["senior", "child", "adult", "adult"]),
        ("bands(Age, 18, 65)", [1, 2, 3, 2], ["3", "1", "2", "2"]),
        ("Age >= 65", ["No", "No", "Yes", "No"], ["Yes", "No", "No", "No"]),
        ("Age / 3", [1.7, 10.0, 23.3, 13.3], [26.7, 0.7, 10.0, 13.3]),
    ],
)
def test_a_derived_column_keeps_the_files_own_words(formula, recorded, expected):
    records = records_of({"Age": [5, 30, 70, 40], "d": recorded}, {"variables": {"d": {"derived": formula}}})
    changed = rederived(records.with_columns({"Age": np.array([80.0, 2, 30, 40])}), ["Age"])
    assert frame_of(changed)["d"].tolist() == expected


def test_a_recorded_value_survives_where_its_source_is_missing():
    records = records_of({"Age": [2, NAN], "Months": [24, 60]}, "variables.Months.derived = 'Age * 12'")
    assert records["Months"].tolist() == [24, 60]


def test_instruments_are_matched_in_any_case():
    plan = "design.instrument = 'Form'\nvariables.y.not_on = ['BRIEF']"
    assert records_of({"Form": ["Full", "Brief"], "y": [1, NAN]}, plan).off_instrument("y").tolist() == [False, True]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("design.instrument = 'Form'\nvariables.Age.not_on = ['Breif']", 'no such value. Did you mean "Brief"'),
        ("variables.Age.not_on = ['Brief']", "no instrument column"),
        (
            "design.instrument = 'Form'\nvariables.Form.role = 'direct'",
            "survey design, but is withheld because it is a direct",
        ),
        ("design.weight = 'Age'\nvariables.Age.release = false", "survey design, but is withheld"),
        ("policy.intruders.a = ['Agee']", 'no variable "Agee", named in the intruders. keys. Did you mean "Age"'),
        ("variables.Age.release = false\nsynthesize.variables = ['Age']", "named in the synthesis, but is withheld"),
        ("variables.Months.derived = 'Age * 10'", "does not give the values in the file: 2 of 2"),
        ("variables.Months.asked_when = \"Form == 'Short'\"", 'skip rule of "Months"'),
        ("variables.Months.asked_when = 'Age > 1'\nvariables.Age.derived = 'Months / 12'", "in a loop"),
    ],
)
def test_a_plan_that_does_not_fit_the_file_is_explained(plan, message):
    with pytest.raises(InputError, match=message):
        records_of({"Form": ["Full", "Brief"], "Age": [2, 3], "Months": [24, 36]}, plan)


def day_read_from(cell, **entry):
    plan = plan_of({"variables": {"x": {"role": "quasi", "type": "date", "release": True, **entry}}})
    return classify(read_table(f"x\n{cell}\n".encode(), "file.csv", plan), plan)["x"].astype("M8[D]")[0]


@pytest.mark.parametrize(("cell", "entry"), [(43831, {}), (21915, {"days_since": "1960-01-01"}), (20200101, {})])
def test_a_date_saved_as_a_number_is_converted(cell, entry):
    assert day_read_from(cell, **entry) == np.datetime64("2020-01-01")


def test_a_count_of_days_that_fits_two_programs_is_asked_about():
    with pytest.raises(InputError, match="Set days_since"):
        day_read_from(21915)


def test_dates_saved_as_numbers_are_withheld_under_a_dates_name():
    days = np.arange(43_001, 43_029)
    data = {"visit_date": days, "DOB": days - 43_000 + 19500100, "votes_candidate": days, "days_to_date": days - 43_000}
    assert records_of(data).codebook.released == ("votes_candidate", "days_to_date")
    assert "DOB" in records_of(data, {"variables": {"DOB": {"release": True}}}).codebook.released
