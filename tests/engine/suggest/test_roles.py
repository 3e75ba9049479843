from dataclasses import replace

import numpy as np
import pytest

from sdcportal.engine.suggest.roles import suggest_roles
from sdcportal.engine.suggest.search import suggest
from sdcportal.engine.tables.table import Column
from tests.records import table_of

RNG = np.random.default_rng(1)
MANY = RNG.integers(0, 60, 300)
YES_NO = ["Yes", "No"] * 20


def suggest_role(name, column):
    return suggest_roles({name: column})[name]


def protections(table):
    return {each.variable: each.keys for each in suggest(table).items if each.kind == "protection"}


def column_of(values):
    return table_of({"x": values})["x"]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        *(
            (name, MANY, "direct")
            for name in ("ptFirstName", "LNAME", "SSN", "home_phone", "MRN", "acct_no", "USUBJID")
        ),
        *((name, MANY, "direct") for name in ("zip", "county", "Street Address", "device serial number", "Latitude")),
        *((name, MANY, "quasi") for name in ("AGE", "age_dx", "Ethnicity", "birth_year")),
        *((name, MANY, "sensitive") for name in ("HIVStatus", "hhincome", "phq9_total")),
        *((name, MANY, "clinical") for name in ("stage", "dosage", "lipid", "drug_name", "steroid", "weight", "bmi")),
        *((name, MANY, "quasi") for name in ("SchoolYears", "Work", "JobRole", "job")),
        *((name, MANY % 7, "quasi") for name in ("labor force status", "number of persons in household")),
        ("year of the index date", 2102 + MANY, "clinical"),
        ("zip3", MANY + 300, "quasi"),
        ("JobSatisfaction", MANY, "clinical"),
        ("v1", 17001 + np.arange(200) % 20 + np.arange(200) // 20 * 10_000, "direct"),
        ("days_off_work", MANY, "clinical"),
        ("has_phone", YES_NO, "clinical"),
        ("urinary tract infection", MANY, "clinical"),
        ("v1", [f"p{n}@example.org" for n in range(9)], "direct"),
        ("v1", [f"(555) 010-{n:04}" for n in range(9)], "direct"),
        ("v1", [f"900-00-{n:04}" for n in range(9)], "direct"),
        ("v1", [f"{n} Elm St, Apt 2" for n in range(9)], "direct"),
        ("v1", [f"Told the nurse about visit {n}" for n in range(30)], "direct"),
        ("v1", ["02458", "07094", "10463"], "direct"),
        ("seen_at", 4000 + 9 * MANY, "direct"),
        ("v1", 43000 + 7 * MANY, "direct"),
        ("v1", 20000 + 500 * MANY, "clinical"),
        ("v1", np.arange(500, 600), "direct"),
        ("v1", 20240100 + np.arange(1, 29), "direct"),
        ("visit_date", 21000 + 9 * MANY, "direct"),
        ("v1", RNG.integers(1000, 90000, 200), "clinical"),
    ],
)
def test_roles_follow_names_and_values(name, values, role):
    assert suggest_role(name, column_of(values)).change.role == role


@pytest.mark.parametrize(("common", "merged"), [(20, 5), (200, None)])
def test_comments_are_not_released_in_one_persons_own_words(common, merged):
    typed = [
        f"{how} {what}" for how in ("sudden", "slow", "second") for what in ("bleed", "fall", "fit", "clot", "cut")
    ]
    change = suggest_role("v1", column_of(["tumour", "sepsis"] * (common // 2) + typed)).change
    assert (change.role, change.merge_below) == ("clinical", merged)


def test_a_label_counts_and_the_reason_says_so():
    suggestion = suggest_role("q7", replace(column_of(MANY), label="Patient's last name"))
    assert (suggestion.change.role, suggestion.reason) == ("direct", "Its label suggests a person's name.")


@pytest.mark.parametrize(
    ("name", "values", "part"),
    [
        ("finalwt", MANY, "weight"),
        ("final_weight", 55 + MANY, None),
        ("birth_weight", 3000 + MANY, None),
        ("PERWT", 55 + MANY, "weight"),
        ("weight", 55 + MANY, None),
        ("weight", (10 + MANY) / (10 + MANY).mean(), "weight"),
        ("birth_weight", (10 + MANY) / (10 + MANY).mean(), None),
        ("weight", 50 + 40 * MANY, "weight"),
        ("tumour_weight", 50 + 40 * MANY, None),
    ],
)
def test_a_survey_weight_is_told_from_a_bodys(name, values, part):
    assert suggest_role(name, column_of(values)).design == part


@pytest.mark.parametrize("names", [("dweight", "pspwght", "anweight"), ("dweight", "pspwght"), ("dweight",)])
def test_the_most_adjusted_of_several_weights_is_used_and_the_others_withheld(names):
    found = suggest_roles({name: column_of(0.2 + MANY / 30) for name in names})
    assert found[names[-1]].design == "weight"
    assert not any(found[name].change.release for name in names[:-1])


def test_dates_are_offered_as_years():
    assert protections({"seen": Column("date", np.zeros(2))}) == {"seen": {"year_only": True}}


@pytest.mark.parametrize(
    ("name", "per_year", "top_code"),
    [
        ("age", 1, 90),
        ("age_6_months_later", 1, 90),
        ("agea", 1, 90),
        ("AgeMonths", 1, None),
        ("age in weeks at entry", 1, None),
        ("weight_at_age_25", 1, None),
        ("Age2IQ", 1, None),
        ("AgeMonths", 12, 1080),
        ("age_at_dx_days", 365, 32873),
    ],
)
def test_ages_over_89_are_top_coded_in_their_own_unit(name, per_year, top_code):
    found = protections({name: column_of(np.arange(60, 97) * per_year)})
    assert found == ({name: {"top_code": top_code}} if top_code else {})


def test_a_squared_age_is_top_coded_too():
    assert protections({"agesq": column_of(np.arange(60, 97) ** 2)}) == {"agesq": {"top_code": 8100}}


def test_a_year_of_birth_is_limited_by_the_year_that_the_ages_show():
    ages = np.tile(np.arange(30, 97), 2)
    found = protections(table_of({"age": ages, "yob": 2020 - ages}))
    assert found == {"age": {"top_code": 90}, "yob": {"bottom_code": 1930}}


def test_a_copy_of_an_id_is_withheld_but_the_measurement_that_the_file_was_sorted_by_is_not():
    ids = np.arange(1, 301)
    roles = suggest_roles(table_of({"id": ids, "v1": np.log(ids), "v2": np.sort(RNG.normal(size=300))}))
    assert [each.change.role for each in roles.values()] == ["direct", "direct", "clinical"]


def test_a_column_that_nothing_recognised_says_so():
    known, unknown = suggest_roles(table_of({"sbp": MANY + 100, "q17": MANY[::-1]})).values()
    assert (known.recognized, unknown.recognized, unknown.change.role) == (True, False, "clinical")
    assert unknown.reason.startswith("Not recognised")
