"""Several tables are linked by their person, and released together."""

import tomllib
import zipfile

import numpy as np
import pandas as pd
import pytest

from sdcportal.api import open_release
from tests.engine.linked.cohort import QUICK, cohort, command, release, written

MODEL = """[[analyses]]
name = "Pressure"
table = "visits"
model = "linear"
outcome = "sbp"
predictors = ["age", "sex", "arm"]
"""


@pytest.fixture(scope="module")
def upload():
    people, visits, events = cohort()
    visits["gender"] = visits.patient_id.map(people.set_index("patient_id").sex).map({"F": "female", "M": "male"})
    visits.loc[::7, "sbp"] = np.nan
    # One person has it many times over, so counting rows would not find it rare.
    rare = pd.DataFrame({"patient_id": [people.patient_id[0]] * 9 + [1] * 6, "diagnosis": ["kuru"] * 9 + ["flu"] * 6})
    return {"people": people, "visits": visits, "events": pd.concat([events, rare], ignore_index=True)}


@pytest.fixture(scope="module")
def run(upload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    result = release(folder, written(folder, **upload), QUICK + MODEL)
    assert result.status in (0, 3), result.said
    return result


def test_person_id_joins_the_files_as_the_upload_was_joined(upload, run):
    person = dict(zip(run.table().person_id, upload["people"].patient_id[run.table().index], strict=True))
    for name in ("visits", "events"):
        file = run.table(name, number=2)
        assert list(file.columns[:2]) == ["record_id", "person_id"]
        assert "patient_id" not in file
        assert (file.person_id.map(person) == upload[name].patient_id[file.index]).all()
    assert list(run.table().columns) == ["record_id", "person_id", "sex", "age", "arm"]


def test_copies_of_a_key_follow_the_person(upload, run):
    joined = run.table("visits").merge(run.table(), on="person_id", suffixes=("", "_at_entry"))
    assert (joined.age == joined.age_at_entry + joined.visit).all()
    assert (joined.gender.str[0].str.upper() == joined.sex).all()
    assert (run.table().sex != upload["people"].sex[run.table().index]).mean() > 0.25


def test_blank_cells_are_filled_and_no_visit_is_added(upload, run):
    assert len(run.table("visits")) == len(upload["visits"])
    assert run.table("visits").sbp.notna().all()


def test_one_person_s_diagnosis_is_in_no_file(run):
    files = [path for path in run.out.rglob("*") if path.is_file() and "imputed" not in path.name]
    assert not [path.name for path in files if b"kuru" in path.read_bytes()]


def test_rows_of_unknown_people_are_counted(upload, run):
    assert len(run.table("events")) == len(upload["events"]) - 6
    assert 'In the table "events", 6 rows name a person who is not in the main table' in run.said


def test_every_table_has_every_format_and_is_in_the_manifest(run):
    manifest = open_release(run.out).manifest
    for path in ("data_2.csv", "stata/data_1.dta", "spss/data_1.sav", "sas/data_1.xpt", "codebook.html"):
        assert f"tables/visits/{path}" in manifest.checksums
    assert set(manifest.tables["visits"].synthesized) == {"age", "married", "gender"}
    assert "tables/visits/" in (run.out / "candidate" / "README.txt").read_text()


def test_the_release_is_analysed_across_the_join(run):
    opened = open_release(run.out)
    fit = opened.fit("linear", "sbp", ["sex"], table="visits")
    joins = (
        rows.merge(people, on="person_id")
        for rows, people in zip(opened.frames("visits"), opened.frames(), strict=True)
    )
    differences = [each.groupby("sex", observed=True).sbp.mean().diff().iloc[-1] for each in joins]
    assert fit.terms[1].estimate == pytest.approx(np.mean(differences))
    assert run.evidence["utility"]["declared"][0]["overlap"] > 0.93


def test_a_giveaway_in_another_table_is_found(tmp_path):
    people, visits, _ = cohort(150)
    male = visits.patient_id.map(people.set_index("patient_id").sex) == "M"
    visits["marker"] = (np.random.default_rng(0).normal(0, 1, len(visits)) + 20 * male).round(1)
    result = release(
        tmp_path,
        written(tmp_path, people=people, visits=visits[["patient_id", "visit", "marker"]]),
        "[synthesize]\nreplace_giveaways = false\ncopies = 2\n",
    )
    worst = result.evidence["risk"]["giveaways"][0]
    assert (result.status, worst["variable"], worst["sources"][0]["column"]) == (3, "sex", "visits.marker")


@pytest.mark.parametrize("method", ["days", "shift"])
def test_dates_in_every_table_share_one_time_line(tmp_path, method):
    people, visits, _ = cohort(150)
    rng = np.random.default_rng(2)
    people["enrolled"] = pd.Timestamp("2012-01-01") + pd.to_timedelta(rng.integers(0, 1000, len(people)), "D")
    visits = visits.sort_values(["patient_id", "visit"], ignore_index=True)
    days = pd.Series(rng.integers(200, 500, len(visits))).groupby(visits.patient_id).cumsum()
    visits["visit_date"] = visits.patient_id.map(people.set_index("patient_id").enrolled) + pd.to_timedelta(days, "D")
    people["last_contact"] = people.patient_id.map(visits.groupby("patient_id").visit_date.max())
    files = written(tmp_path, people=people, visits=visits[["patient_id", "visit_date", "sbp"]])
    recipe = "[synthesize]\nreplace_giveaways = false\ncopies = 2\n"
    result = release(
        tmp_path, files, recipe, lambda plan: plan.replace('method = "days"\n', f'method = "{method}"\nblur = 0.05\n')
    )
    assert result.status in (0, 3), result.said
    main, rows = result.table().set_index("person_id"), result.table("visits")
    assert (rows.groupby("person_id").visit_date.max() == main.last_contact).all()
    if method == "shift":
        assert (pd.to_datetime(main.enrolled).to_numpy() != people.enrolled[result.table().index].to_numpy()).all()
        rows["visit_date"] = (
            pd.to_datetime(rows.visit_date) - pd.to_datetime(rows.person_id.map(main.enrolled))
        ).dt.days
    ratio = np.log(rows.visit_date / days[rows.index])
    assert 0.015 < ratio.std() < 0.06


def plan_for(folder, *files):
    status, said = command("inspect", *files, "--write-plan", folder / "plan.toml")
    assert status == 0, said
    return tomllib.loads((folder / "plan.toml").read_text())


@pytest.mark.parametrize("kind", ["zip", "xlsx"])
def test_a_zip_s_files_and_a_workbook_s_sheets_are_tables(tmp_path, kind):
    people, visits, events = cohort(60)
    tables = {
        "about": pd.DataFrame({"note": ["made up", "for a test"]}),
        "events": events,
        "people": people,
        "visits": visits.rename(columns={"patient_id": "subject"}),
    }
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
            for name, table in tables.items():
                archive.writestr(f"export/{name}.csv", table.to_csv(index=False))
    else:
        with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
            for name, table in tables.items():
                table.to_excel(book, sheet_name=name, index=False)
    result = release(tmp_path, [tmp_path / f"study.{kind}"], recipe="")
    plan = tomllib.loads((tmp_path / "plan.toml").read_text())
    links = {name: (table["person"], table.get("time")) for name, table in plan["tables"].items()}
    assert links == {"events": ("patient_id", None), "visits": ("subject", "visit")}
    assert (len(result.table()), len(result.table("visits"))) == (len(people), len(visits))


def test_what_cannot_be_linked_is_refused(tmp_path):
    people, visits, _ = cohort(60)
    files = written(tmp_path, people=people, visits=visits, prices=pd.DataFrame({"item": ["a", "b"], "cost": [1, 2]}))
    assert 'No column of "prices" names the people' in command("inspect", *files)[1]
    assert "at most 40 tables" in command("inspect", *[tmp_path / f"{number}.csv" for number in range(41)])[1]
    plan_for(tmp_path, *files[:2])
    for given, cause in ((files[:1], "not among the files"), (files, 'does not describe "prices"')):
        status, said = command("run", *given, "--plan", tmp_path / "plan.toml", "--out", tmp_path / "out")
        assert status == 2
        assert cause in said


def test_too_many_rows_in_all_are_refused_before_a_table_is_read_to_its_end(tmp_path, monkeypatch):
    """Reading to the end would find the unclosed quote."""
    monkeypatch.setattr("sdcportal.engine.tables.limits.MAX_STUDY_ROWS", 1500)
    files = written(tmp_path, people=pd.DataFrame({"id": range(1000), "age": 40}))
    (tmp_path / "visits.csv").write_text("id,sbp\n" + "1,120\n" * 1000 + '1,"120\n')
    status, said = command("inspect", *files, tmp_path / "visits.csv")
    assert status
    assert "Together the tables have more than the limit of 1,500 rows" in said
