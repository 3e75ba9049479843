"""Each kind of identifier under a name that says nothing, beside the measurements that look like it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.recognize.column import IDENTIFYING, recognize, recognize_table
from tests.records import table_of

RNG = np.random.default_rng(3)
N = 400
SYLLABLES = ["ba", "ko", "lu", "mi", "ren", "sa", "tov", "wel", "zu", "dor"]


def pick(values, size=N):
    return RNG.choice(np.array(list(values), dtype=object), size).tolist()


def made_up(count):
    return ["".join(RNG.choice(SYLLABLES, 3)).title() for _ in range(count)]


def days(first, last):
    return pd.Series(pd.to_datetime(pick(pd.date_range(first, last))))


def counted(dates, zero):
    return (dates - pd.Timestamp(zero)).dt.days


def among(common, *rare):
    return [*pick(common), *rare]


def kind_of(name, values, **more):
    return recognize(name, replace(table_of({name: values})[name], **more)).kind


NINETIES, EIGHTIES = days("1990-01-01", "1996-12-31"), days("1982-01-01", "1988-12-31")
FULL_NAMES = [f"{first} {last}" for first, last in zip(made_up(19), made_up(19), strict=True)]
BY_VALUES = {
    "name": [
        pick(made_up(150)),
        pick(["Mary", "James", "Linda", "Jose", "Wei", "Ngozi"]),
        pick(["SMITH, JOHN", "GARCIA, ANA", "OYELARAN, TUNDE", "LEE, MIN"]),
        [*FULL_NAMES, *[None] * 381],
        among(["friend", "carer"], *(f"{name} next door" for name in FULL_NAMES[:4])),
        among(["none", "ok"], "asked for Dr Okonjo"),
    ],
    "contact": [
        among(["ok", "no"], "write to ab@example.org"),
        among(["ok", "no"], "ring me on 555-0142"),
        among(["ok", "no"], "(212) 555-0100 evenings"),
        among(["ok", "no"], "moved to 12 Elm Street"),
    ],
    "record_number": [
        RNG.permutation(200) * 7 + 100,
        RNG.integers(10**8, 10**9, N),
        RNG.integers(1, 10**9, N),
        pick(RNG.integers(10**6, 10**7, 90)),
        RNG.permutation(np.repeat(np.arange(1, 101), 4)),
        np.repeat(np.arange(1, 101), RNG.integers(1, 7, 100)),
        pick(f"P{number:03}" for number in range(80)),
        pick(f"01-70{number % 3}-{1000 + number}" for number in range(80)),
        [f"Canaryname {number}" for number in range(N)],
        pick(RNG.bytes(8).hex() for _ in range(80)),
    ],
    "place": [
        pick(RNG.integers(60001, 60900, 60)),
        pick([2138, 2139, 2141, 2143, 2144, 2148, 2149, 2151, 2472, 2474, 2476, 2478]),
        pick(range(60601, 60662)),
        np.random.default_rng(0).integers(1001, 2791, 40).repeat(8),
        RNG.integers(1001, 99950, N),
        pick(17031000000 + RNG.integers(10100, 840000, 50)),
        pick(360610000000 + RNG.integers(1000, 3000000, 50)),
        pick(17001 + 2 * np.arange(60)),
        RNG.uniform(-88, -87, N).round(5),
        pick(["Cook County", "Lake County"]),
        pick(["41.8781 -87.6298 180 5", "41.9012 -87.7001 178 4"]),
    ],
    "date": [
        *(NINETIES.dt.strftime(form) for form in ("%Y-%m", "%b %Y", "%d%b%Y", "%d %B %Y", "%m/%Y", "%B")),
        *(NINETIES.dt.strftime(form) for form in ("%m/%y", "%m-%d", "%Y %m %d")),
        counted(NINETIES, "2000-01-01"),
        *(NINETIES.dt.strftime(form).astype(int) for form in ("%Y%m", "%y%m%d", "%Y%m%d", "%m%d%Y", "%y%m", "%d%m%y")),
        (NINETIES.dt.year + NINETIES.dt.day_of_year / 366).round(4),
        counted(NINETIES, "1970-01-01") * 86400 + RNG.integers(0, 86400, N),
        *(counted(EIGHTIES, zero) for zero in ("1899-12-30", "1960-01-01", "1970-01-01")),
        counted(pd.Series(pd.to_datetime(pick(pd.bdate_range("1961-01-01", "1964-01-01")))), "1960-01-01"),
        among(["none", "ok"], "fell on 3 March 2019"),
    ],
}


@pytest.mark.parametrize(("kind", "at"), [(kind, at) for kind, cases in BY_VALUES.items() for at in range(len(cases))])
def test_identifiers_are_known_by_their_values(kind, at):
    values = BY_VALUES[kind][at]
    assert kind_of("v1", pd.Series(values).infer_objects()) == kind


HARMLESS = {
    "diagnoses": pick(
        ["Asthma", "Psoriasis", "Crohn Disease", "Melanoma", "Sciatica", "Glaucoma", "Anemia", "Gout"], 12
    ),
    "drugs": pick(["Lisinopril", "Losartan", "Zolpidem", "Atorvastatin", "Sertraline", "Omeprazole"], 9),
    "occupations": pick(["Nurse", "Baker", "Electrician", "Teacher", "Florist", "Cook", "Taxi Driver"], 12),
    "states": pick(["Virginia", "Georgia", "New York", "North Dakota", "Ohio", "Maryland", "Washington"], 12),
    "countries": pick(["Chad", "Jordan", "Sri Lanka", "Costa Rica", "Peru", "Togo", "Israel"], 12),
    "icd": pick(f"{letter}{number}" for letter in "CEIJ" for number in range(10, 40)),
    "bands": pick(["0-499", "500-1000", "1001-2500", "25000-34999"]),
    "cycles": pick(["2009-10", "2011-12"]),
    "weeks": pick(f"Week {number}" for number in range(1, 30)),
    "areas": pick((f"area {number}" for number in range(20)), 1500),
    "germs": pick(
        f"{genus} {kind}" for genus in ("Listeria", "Proteus", "Vibrio") for kind in ("alba", "rubra", "nana")
    ),
    "scans": pick(["1 Chest CT", "2 Head CT", "3 Other place"]),
    "items": np.arange(60) % 23,
    "costs": RNG.lognormal(10, 0.8, N).round(),
    "prices": RNG.lognormal(12.6, 0.25, N).round(),
    "platelets": RNG.normal(260_000, 50_000, N).round(),
    "survival": RNG.exponential(900, N).round(),
    "grams": RNG.normal(3300, 500, N).round(),
    "scores": RNG.integers(0, 101, N),
    "pressures": RNG.normal(120, 6, N).round(),
    "midpoints": pick([2500, 7500, 12500, 17500, 22500, 30000, 40000, 50000]),
    "salaries": RNG.normal(32_000, 7000, N).round(),
    "ounces in grams": (RNG.normal(118, 12, N).round() * 28.35).round(),
    "years": RNG.integers(1990, 2020, N),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_measurements_and_classifications_are_no_identifiers(case):
    assert kind_of("v1", pd.Series(HARMLESS[case]).infer_objects()) not in IDENTIFYING


TWELVE, TWO = RNG.integers(1, 13, N), RNG.integers(0, 2, N)
SOME_IDS = np.array(pick(RNG.integers(1, 9000, 150)), dtype=int)


@pytest.mark.parametrize(
    ("kind", "names", "values"),
    [
        ("person_id", "RANDID studyid Subject patient USUBJID person_id patientIdNumber record_id nr", SOME_IDS),
        ("record_number", "hhid family ResponseId instanceID SEQNO visit_occurrence_id schoolNR", SOME_IDS),
        ("clinical", "lipid condition_concept_id cpt_code", SOME_IDS),
        ("date_part", "admit_month dob_mm month_of_birth IMONTH month monthfm", TWELVE),
        ("date_part", "birth_day adm_dy IDAY day", RNG.integers(1, 32, N)),
        ("clinical", "months tumor_mm followup_month", TWELVE),
        ("clinical", "visit_month", RNG.choice([0, 3, 6, 12], N)),
        ("date", "RANDDT BRTHDT visit_date dob born_on", RNG.integers(-9000, 3000, N)),
        ("clinical", "cost survival_days total_charges", RNG.integers(10_000, 40_000, N)),
        ("sensitive", "income", RNG.integers(100_000, 999_999, N)),
        ("clinical", "platelets", RNG.integers(150_000, 450_000, N)),
        ("place", "blockgroup county countyAtDx", TWO + 1),
        ("place", "county city", pick(["Cook", "Lake"])),
        ("region", "city urban", TWO),
        ("place", "zip3", RNG.choice([100, 606, 893], N)),
        ("place", "zip3", pick(["100xx", "036xx"])),
        ("place", "home res", pick([2138, 2446, 1701, 926])),
        ("place", "home lives_in", pick(made_up(12))),
        ("place", "county_of_residence", pick([17031, 17043])),
        ("clinical", "hospital", RNG.poisson(3, N)),
        ("region", "zip3 hospital _STATE SITEID", RNG.choice([100, 606, 900], N)),
        ("clinical", "hospital", RNG.poisson(0.4, N)),
        ("clinical", "site", pick(["Lung", "Breast", "Colon"])),
        ("demographic", "Black afam Nat.Am RIAGENDR SEXVAR gender_concept_id spanishHispanicOrigin", TWO),
        ("demographic", "q2", pick(["Male", "Female"])),
        ("clinical", "white_blood_cells", TWO),
        ("name", "health_proxy treating_doctor", FULL_NAMES),
        ("region", "q3", pick(["NY", "NJ", "CT", "PA", "MA"])),
        ("unknown", "q17", TWELVE),
    ],
)
def test_names_count_where_the_values_fit_them(kind, names, values):
    assert {name: kind_of(name, values) for name in names.split()} == dict.fromkeys(names.split(), kind)


def test_value_labels_are_read_as_answers():
    assert (
        kind_of("v1", RNG.integers(0, 19, N), value_labels=dict(zip(map(str, range(19)), FULL_NAMES, strict=True)))
        == "name"
    )


def test_a_latitude_is_known_by_the_longitude_beside_it():
    table = table_of({"y": RNG.uniform(41, 42, N), "x": RNG.uniform(-88, -87, N), "bmi": RNG.normal(27, 4, N)})
    assert [each.kind for each in recognize_table(table).values()] == ["place", "place", "clinical"]


def test_counts_of_days_are_known_by_an_age_or_a_year_beside_them():
    rng = np.random.default_rng(0)
    born, seen = rng.normal(1500, 3000, N).round(), rng.integers(700, 2900, N)
    table = {"age": (19_000 - born) // 365.25, "year": 1960 + seen // 365.25, "v1": born, "v2": seen}
    table |= {"v3": 60_000 - 365 * table["age"] + rng.lognormal(8.5, 1, N).round(), "v4": rng.integers(700, 2900, N)}
    assert [name for name, each in recognize_table(table_of(table)).items() if each.kind == "date"] == ["v1", "v2"]


def test_a_plain_name_is_not_put_down_to_a_standard():
    table = table_of({"race": TWO, "RIDRETH1": TWO})
    assert [each.reason.split(" suggests")[0] for each in recognize_table(table).values()] == [
        "Its name",
        "Its name in NHANES",
    ]


def test_dates_of_death_are_dates_although_the_living_share_the_last_day():
    days = np.minimum(np.random.default_rng(0).integers(8400, 13_000, 500), 11_504)
    assert recognize("death", table_of({"x": days})["x"]).kind == "date"


def test_a_few_passport_numbers_are_record_numbers():
    passports = [f"X{79835501 + 1237 * at}X" if at < 6 else None for at in range(27)]
    assert recognize("PASSPORT", table_of({"PASSPORT": passports})["PASSPORT"]).kind == "record_number"
