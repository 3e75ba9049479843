"""What reviewers see of a linked study's rows, and the scripts that join its tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from sdcportal.engine.evidence.longitudinal import Sides
from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.records.groupings import Grouping
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.utility.longitudinal import _trajectories, intraclass_correlation
from tests.engine.linked.cohort import QUICK, cohort, release, written
from tests.engine.linked.test_tables import MODEL
from tests.engine.package.test_scripts import in_python, in_r, needs_r


@pytest.fixture(scope="module")
def upload():
    people, visits, events = cohort()
    visits["pulse"] = np.random.default_rng(3).normal(70, 8, len(visits)).round()
    visits.loc[::5, "pulse"] = np.nan
    visits["tablets_so_far"] = visits.visit * 30 + visits.patient_id % 7
    return {"people": people, "visits": visits, "events": events}


@pytest.fixture(scope="module")
def run(upload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("longitudinal")
    model = MODEL.replace('"age", "sex", "arm"', '"sex", "arm", "married"')
    result = release(folder, written(folder, **upload), QUICK + model)
    assert result.status in (0, 3), result.said
    return result


def measure(run, name):
    return next(each for each in run.evidence["longitudinal"]["measures"] if each["name"].startswith(name))


def joined(run, number):
    return run.table("visits", number).merge(run.table("", number).drop(columns="age"), on="person_id")


def test_a_running_count_is_not_charted_in_place_of_a_measure(run):
    assert "tablets_so_far" in run.table("visits")
    charted = {each["name"] for each in run.evidence["longitudinal"]["measures"]}
    assert "visits.pulse" in charted
    assert "visits.tablets_so_far" not in charted


def test_a_trajectory_is_the_mean_by_visit_and_key_on_both_sides(upload, run):
    found, true = measure(run, "visits.sbp"), upload["visits"].merge(upload["people"].drop(columns="age"))
    key = found["trajectories"][0]["group"].partition(":")[0]

    def means(rows):
        edge = key == "age" and float(found["trajectories"][1]["group"].split()[1])
        return rows.groupby([rows.age >= edge if edge else rows[key], "visit"]).sbp.mean().to_numpy()

    cells = [cell for each in found["trajectories"] for cell in each["means"]]
    shown = np.array([cell is not None for cell in cells])
    assert shown.sum() >= 8
    assert [cell["observed"] for cell in cells if cell] == pytest.approx(means(true)[shown], abs=0.06)
    released = (means(joined(run, 1)) + means(joined(run, 2))) / 2
    assert [cell["released"] for cell in cells if cell] == pytest.approx(released[shown], abs=0.06)


def test_a_cell_of_few_people_is_hidden_with_its_period_however_many_rows_they_have():
    person = np.concatenate([np.tile(np.arange(40), 2), np.repeat([0, 1, 2], 20), np.arange(20, 40)])
    columns = {"y": 1.0 * person, "t": np.repeat([0.0, 1.0, 2.0], [40, 40, 80]), "g": 1.0 * (person >= 20)}
    codebook = Codebook(variables={name: Variable(name=name, type="number") for name in columns})
    rows = Records(codebook, columns, people=PersonIndex(person)).take(np.argsort(person, kind="stable"))
    groups, periods = Grouping("g", ("a", "b"), (0.5,)), Grouping("t", ("0", "1", "2"), (0.5, 1.5))
    first, second = _trajectories(Comparison(rows, [rows], [rows], ()), lambda each: each["y"], False, groups, periods)
    # The 95% margin of the mean of 0 to 19 is 1.96 * 5.77 / sqrt(20).
    assert first.means == (Sides(observed=9.5, released=9.5, margin=2.5),) * 2 + (None,)
    assert second.means[2] is None


def test_the_intraclass_correlation_is_that_of_shrout_and_fleiss():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert intraclass_correlation(np.ravel(ratings), np.repeat(np.arange(6), 4)) == pytest.approx(0.17, abs=0.005)


def test_correlations_and_a_mixed_model_are_compared(upload, run):
    visits = upload["visits"].sort_values(["patient_id", "visit"])
    pressure, married = measure(run, "visits.sbp"), measure(run, "visits.married")
    serial = visits.sbp.corr(visits.groupby("patient_id").sbp.shift())
    assert pressure["serial_correlation"]["observed"] == pytest.approx(serial, abs=1e-3)
    assert "mixed model" in pressure["model"]["name"]
    assert (married["replaced"], married["is_share"], pressure["replaced"]) == (True, True, False)
    assert married["intraclass_correlation"]["released"] != married["intraclass_correlation"]["observed"]
    assert "Within-person correlation" in (run.out / "confidential" / "report.html").read_text()


def test_the_battery_has_models_of_every_table_with_errors_clustered_by_person(upload, run):
    battery = run.evidence["utility"]["battery"]
    assert any(each["name"].endswith("in events") and each["touched"] for each in battery)
    model = next(each for each in battery if each["name"].startswith("sbp on") and each["name"].endswith("in visits"))
    terms = model["name"].removeprefix("sbp on ").removesuffix(", in visits").replace(" × ", ":").split(", ")
    rows = upload["visits"].merge(upload["people"].drop(columns="age"))
    clustered = {"groups": rows.patient_id, "use_correction": False}
    fit = smf.ols(f"sbp ~ {' + '.join(terms)}", rows).fit(cov_type="cluster", cov_kwds=clustered)
    visit = next(term["observed"] for term in model["terms"] if term["term"] == "visit")
    assert visit["se"] == pytest.approx(fit.bse["visit"], rel=1e-3)


def test_a_child_tables_imputation_is_diagnosed(upload, run):
    imputation = run.evidence["imputation"]
    (pulse,) = imputation["variables"]
    assert (pulse["name"], pulse["rows"]) == ("visits.pulse", len(upload["visits"]))
    assert pulse["imputed"] == imputation["cells_imputed"] == upload["visits"].pulse.isna().sum()
    assert pulse["shift"]["observed"] == pytest.approx(upload["visits"].pulse.mean(), abs=0.05)
    assert np.shape(pulse["traces"]) == (2, 2)


@pytest.mark.parametrize("language", [in_python, pytest.param(in_r, marks=needs_r)])
def test_the_scripts_join_the_tables_and_cluster_by_person(run, language):
    fits = [
        smf.ols("sbp ~ sex + arm + married", rows).fit(
            cov_type="cluster", cov_kwds={"groups": rows.person_id, "use_correction": False}
        )
        for rows in (joined(run, 1), joined(run, 2))
    ]
    estimates = pd.DataFrame([fit.params for fit in fits])
    errors = np.sqrt(np.mean([fit.bse**2 for fit in fits], axis=0) + 1.5 * estimates.var())
    result = language(run.out / "candidate")
    assert np.abs(result.estimate[1:]).tolist() == pytest.approx(estimates.mean().abs()[1:].tolist())
    assert result.se[1:].tolist() == pytest.approx(errors[1:].tolist())


def test_a_table_that_no_analysis_names_gets_an_example_of_the_join(run):
    candidate = run.out / "candidate"
    assert in_python(candidate, "analyze_2").se.gt(0).all()
    stata, sas = ((candidate / "scripts" / f"analyze_2.{ending}").read_text() for ending in ("do", "sas"))
    assert "merge 1:m person_id" in stata
    assert "group(person_id)" in stata
    assert "call symputx('table', 'events')" in sas
    assert "cluster person_id;" in sas
