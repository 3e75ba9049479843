"""A long file goes out in the shape that it came in, with one person behind each set of rows."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.engine.linked.cohort import QUICK, command, long_file, release, written

MODEL = '[[analyses]]\nname = "Pressure"\nmodel = "linear"\noutcome = "sbp"\npredictors = ["age", "sex", "married"]\n'


@pytest.fixture(scope="module")
def upload():
    data = long_file()
    data["true_sbp"] = data.sbp
    data.loc[np.random.default_rng(1).random(len(data)) < 0.25, "sbp"] = np.nan
    repeated = data.index[data.groupby("patient_id").visit.transform("size") == 5]
    data.loc[repeated[0], "sex"] = {"F": "M", "M": "F"}[data.sex[repeated[0]]]
    data.loc[data.index[data.visit == 4][-1], "patient_id"] = np.nan
    return data


@pytest.fixture(scope="module")
def run(upload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    result = release(folder, written(folder, study=upload.drop(columns="true_sbp")), QUICK + MODEL)
    assert result.status in (0, 3), result.said
    return result


def test_every_row_of_a_person_goes_out_with_its_kept_values(upload, run):
    file = run.table()
    assert list(file.columns) == ["record_id", "person_id", "visit", "age", "married", "sbp", "sex", "arm"]
    assert sorted(file.index) == list(upload.index[upload.patient_id.notna()])
    true = upload.loc[file.index]
    assert (file.visit == true.visit).all()
    assert (file.arm == true.arm).all()
    assert (file.sbp == true.sbp)[true.sbp.notna()].all()
    assert (true.groupby(file.person_id).patient_id.nunique() == 1).all()
    assert abs(np.corrcoef(file.person_id, true.patient_id)[0, 1]) < 0.2


def test_a_person_has_one_sex_and_an_age_that_follows_the_clock(upload, run):
    file = run.table()
    assert (file.groupby("person_id").sex.nunique() == 1).all()
    assert ((file.age - file.visit).groupby(file.person_id).nunique() == 1).all()
    assert file.age.max() <= upload.age.max()
    assert (file.age != upload.age[file.index]).mean() > 0.8


def test_a_changing_key_is_replaced_and_changes_as_often_as_it_did(upload, run):
    def rate(data, person):
        before = data.sort_values("visit").groupby(person).married.shift()
        return (before.dropna() != data.married[before.dropna().index]).mean()

    file = run.table()
    assert (file.married != upload.married[file.index]).mean() > 0.3
    assert rate(file, "person_id") == pytest.approx(rate(upload, "patient_id"), abs=0.03)


def test_imputed_visits_keep_the_correlation_within_people(upload, run):
    def intraclass(data, column, person):
        pairs = data.reset_index().merge(data.reset_index(), on=person).query("index_x != index_y")
        return pairs[f"{column}_x"].corr(pairs[f"{column}_y"])

    released = np.mean([intraclass(run.table(number=number), "sbp", "person_id") for number in (1, 2)])
    assert released == pytest.approx(intraclass(upload.dropna(subset="patient_id"), "true_sbp", "patient_id"), abs=0.06)


def test_faults_in_the_upload_are_counted(run):
    notes = " ".join(run.evidence["notes"])
    assert "fewer than 5 rows name no person" in notes
    assert 'fewer than 5 people contradict themselves on "sex"' in notes


def test_risk_counts_people(upload, run):
    assert run.evidence["risk"]["records"] == upload.patient_id.nunique()


def test_a_declared_model_is_kept(run):
    (declared,) = run.evidence["utility"]["declared"]
    assert declared["overlap"] > 0.93


def test_analyze_clusters_errors_by_person(upload, run):
    status, said = command("analyze", run.folder / "study.csv", "--plan", run.folder / "plan.toml", "--json")
    assert status == 0, said
    data = upload.dropna()
    clusters = {"groups": pd.factorize(data.patient_id)[0], "use_correction": False}
    expected = smf.ols("sbp ~ age + sex + married", data).fit(cov_type="cluster", cov_kwds=clusters)
    age = next(term for term in json.loads(said)["analyses"][0]["terms"] if term["term"] == "age")
    assert (age["estimate"], age["se"]) == pytest.approx((expected.params["age"], expected.bse["age"]), rel=0.005)
    assert command("analyze", run.out, "--plan", run.folder / "plan.toml")[0] == 0


def test_a_method_that_would_leave_later_values_true_is_refused(tmp_path):
    result = release(tmp_path, written(tmp_path, study=long_file(60)), '[synthesize]\nmethod = "suppress"\n')
    assert result.status == 2
    assert '"married" changes from row to row' in result.said


def test_no_dose_is_invented_for_a_row_that_holds_a_measurement(tmp_path):
    rows = long_file(60).drop(columns="married").sort_values(["patient_id", "visit"], ignore_index=True)
    rows = pd.concat([rows, *(rows.tail(1).assign(visit=each) for each in (5, 6, 7, 8))], ignore_index=True)
    rows["serial"] = 1 + rows.groupby("patient_id").cumcount()
    rows["dose"], rows["sbp"] = (rows.sbp * 7 % 90).where(rows.index % 3 > 0), rows.sbp.where(rows.index % 3 == 0)
    timed = rows.assign(visit=rows.visit**2)
    file = release(tmp_path, written(tmp_path, doses=timed)).table().sort_index()
    assert file.serial.tolist() == rows.serial.tolist(), "a row's number is no rare code"
    assert file.dose.isna().tolist() == rows.dose.isna().tolist()


def test_the_ages_at_which_everyone_is_seen_stay(tmp_path):
    rows = long_file(80).query("visit > 0 or patient_id % 3 > 0").reset_index(drop=True)
    rows = rows.assign(age=rows.visit.map({0: 2, 1: 3, 2: 5, 3: 9, 4: 13})).drop(columns=["visit", "married"])
    assert release(tmp_path, written(tmp_path, ages=rows)).table().sort_index().age.tolist() == rows.age.tolist()
