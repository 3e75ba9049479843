"""Dates and durations from the upload to the files, compared with the upload in pandas."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from sdcportal.cli.main import main
from tests.exports.defaults import DefaultRun, default_run

DATES = ["dob", "dx_date", "relapse_date", "last_contact_date"]


def days(numbers):
    return pd.to_timedelta(np.round(numbers), "D")


def cohort(people=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, stage = rng.uniform(40, 89, people), rng.integers(1, 4, people)
    dx = pd.Timestamp("2005-01-01") + days(rng.uniform(0, 3000, people))
    death, end = 30 + rng.exponential(5000 / stage), rng.uniform(1500, 4000, people)
    followed, relapsed = np.minimum(death, end).round(), rng.random(people) < 0.3
    columns = {
        "dob": dx - days(age * 365.25),
        "dx_date": dx,
        "relapse_date": (dx + days(followed * rng.uniform(0.1, 0.7, people))).where(relapsed),
        "last_contact_date": dx + days(followed),
        "os_months": ((followed + 1) / 30.4375).round(2),
        "sex": rng.choice(["F", "M"], people),
        "stage": stage,
        "relapse": relapsed * 1,
        "dead": (death < end) * 1,
    }
    return pd.DataFrame(columns)


def since_dx(table, name):
    return (pd.to_datetime(table[name]) - pd.to_datetime(table.dx_date)).dt.days


def quickly(*replacements):
    def edit(plan):
        plan = re.sub(r"(?m)^replace_giveaways.*\n", "", plan).replace("m = 5", "m = 2")
        plan = plan.replace("[synthesize]", '[synthesize]\nmethod = "cart"\nreplace_giveaways = false')
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            assert old in plan
            plan = plan.replace(old, new)
        return plan

    return edit


@pytest.fixture(scope="module")
def upload():
    return cohort()


@pytest.fixture(scope="module")
def run(tmp_path_factory, upload):
    return default_run(tmp_path_factory.mktemp("days"), upload, quickly())


def test_dates_go_out_as_blurred_days_from_the_index(run, upload):
    first, second = run.files
    assert run.plan["dates"]["index"] == "dx_date"
    assert (first.dx_date == 0).all()
    errors = np.log(first.last_contact_date / since_dx(upload, "last_contact_date"))
    assert 0.01 < errors.std() < 0.2
    assert first[DATES[1:]].equals(second[DATES[1:]])
    assert {"index_year", "age_at_index"} <= set(run.report["evidence"]["risk"]["synthesized"])
    assert first.index_year.mean() == pytest.approx(upload.dx_date.dt.year.mean(), abs=0.3)
    assert all(run.check(key)["status"] == "passed" for key in ("scan", "faithful", "interval_match"))


def test_the_reported_risk_is_at_least_that_of_taking_the_nearest_time(run, upload):
    true, released = np.log(since_dx(upload, "last_contact_date").to_numpy()), np.log(run.files[0].last_contact_date)
    distances = np.abs(true[:, None] - released.to_numpy()) + 9 * (
        upload.dead.to_numpy()[:, None] != upload.dead.values
    )
    nearest = distances == distances.min(axis=1, keepdims=True)
    found = np.mean(nearest.diagonal() / nearest.sum(axis=1))
    assert found - 0.002 <= run.report["evidence"]["risk"]["measurements"]["interval_match"]["share"] <= 0.05


def test_orders_events_durations_and_births(run, upload):
    for file in run.files:
        assert file.relapse_date.isna().equals(upload.relapse_date.isna())
        assert not (file.relapse_date >= file.last_contact_date).any()
        assert (file.dob < 0).all()
        assert np.allclose(file.os_months, (file.last_contact_date + 1) / 30.4375, atol=0.006)
        assert file.age_at_index.max() <= 90
        assert np.allclose(-file.dob / 365.25, file.age_at_index + 0.5, atol=0.51)


def test_a_synthetic_age_gives_no_true_old_age_and_does_not_depend_on_survival(run, upload):
    true_age, years = -since_dx(upload, "dob") // 365.25, since_dx(upload, "last_contact_date") / 365.25
    guess = np.mean([file.age_at_index + file.last_contact_date / 365.25 for file in run.files], axis=0)
    assert np.mean(np.abs(guess - true_age - years)[true_age + years > 90] < 1) < 0.1
    long_lived = np.mean([file.age_at_index[years > 7] >= 84 for file in run.files])
    assert long_lived == pytest.approx(np.mean(true_age[years > 7] >= 84), abs=0.03)


def test_no_date_is_in_any_text_and_each_time_is_explained(run):
    texts = [
        path for path in run.out.rglob("*") if path.suffix in (".csv", ".json", ".txt", ".R", ".py", ".do", ".sas")
    ]
    assert not [path.name for path in texts if re.search(r"(19\d\d|20[01]\d)-\d\d-\d\d", path.read_text())]
    notes = pd.read_csv(run.out / "candidate" / "codebook.csv").set_index("name").notes
    assert "Days from the index date, dx_date" in notes["relapse_date"]
    assert "Blurred" in notes["os_months"]
    assert "dx_date, which is day 0" in " ".join((run.out / "candidate" / "README.txt").read_text().split())
    assert "What the blur cost" in (run.out / "confidential" / "report.html").read_text()
    assert any(0.8 < (each["cox_overlap"] or 0) < 1 for each in run.report["evidence"]["times"]["costs"])


def test_exact_times_fail_the_policy(tmp_path, upload):
    exact = default_run(tmp_path, upload, quickly("[dates]", "[dates]\nblur = 0"))
    assert exact.files[0].last_contact_date.equals(since_dx(upload, "last_contact_date"))
    alone = ~upload.assign(time=since_dx(upload, "last_contact_date")).duplicated(["time", "dead"], keep=False)
    assert exact.report["evidence"]["risk"]["measurements"]["interval_true_match"]["share"] == pytest.approx(
        alone.mean()
    )
    assert exact.status == 3


def again(first, folder, refreshed):
    refreshed.to_csv(folder / "new.csv", index=False)
    arguments = ["run", folder / "new.csv", "--plan", first.out.parent / "plan.toml", "--out", folder / "second"]
    arguments += ["--seed=2", "--workers=1", "--earlier", first.out, first.out.parent / "data.csv"]
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        status = main(list(map(str, arguments)))
    return DefaultRun(status, said.getvalue(), first.plan, folder / "second")


def test_a_second_release_repeats_the_blur(run, upload, tmp_path):
    longer = upload.index % 10 == 0
    refreshed = upload.assign(last_contact_date=upload.last_contact_date + days(longer * 1.0))
    second = again(run, tmp_path, refreshed)
    before, after = run.files[0], second.files[0]
    assert after.relapse_date.equals(before.relapse_date)
    assert (after.last_contact_date - before.last_contact_date == longer).all()
    assert second.report["evidence"]["times"]["blur"] == run.report["evidence"]["times"]["blur"]


def test_shifted_dates_share_one_offset_which_a_second_release_repeats(tmp_path):
    upload = cohort(300).drop(columns="os_months")
    shifted = default_run(tmp_path, upload, quickly('method = "days"', 'method = "shift"\nblur = 0'))
    file = shifted.files[0][DATES].apply(pd.to_datetime)
    offsets = (file[DATES[1:]] - upload[DATES[1:]]).apply(lambda column: column.dt.days)
    assert (offsets.nunique(axis=1) == 1).all()
    assert offsets.dx_date.abs().between(1, 364).all()
    assert offsets.dx_date.nunique() > 200
    assert all(shifted.check(key)["status"] == "passed" for key in ("scan", "faithful"))
    assert again(shifted, tmp_path, upload).files[0].dx_date.equals(shifted.files[0].dx_date)


def test_a_plan_without_dates_withholds_them_or_gives_their_year(tmp_path):
    def edit(plan):
        plan = re.sub(r"(?s)\[dates\].*?\n\n", "", quickly()(plan))
        return re.sub(r"(?s)(\[variables.dx_date\].*?)# year_only", r"\1year_only", plan)

    upload = cohort(300)
    run = default_run(tmp_path, upload.drop(columns="os_months"), edit)
    assert set(DATES) & set(run.files[0]) == {"dx_date"}
    assert set(run.files[0].dx_date) <= set(upload.dx_date.dt.year)


def test_partial_dates_and_times_of_day(tmp_path):
    upload = cohort(400).drop(columns="os_months")
    upload["relapse_date"] = (upload.last_contact_date - days(np.full(400, 2))).where(upload.relapse == 1)
    true, written = since_dx(upload, "relapse_date"), upload.relapse_date
    upload["relapse_date"] = np.select(
        [upload.index % 3 == 0, upload.index % 3 == 1],
        [written.dt.strftime("%Y-%m"), written.dt.strftime("UN-%b-%Y").str.upper()],
        written.dt.strftime("%Y-%m-%d"),
    )
    upload["discharge_date"] = upload.dx_date + pd.to_timedelta(np.arange(400) % 60 + 6, "h")
    file = default_run(tmp_path, upload, quickly("[dates]", "[dates]\nblur = 0")).files[0]
    assert file.relapse_date.isna().equals(true.isna())
    assert (file.relapse_date - true).abs().max() <= 31
    assert not (file.relapse_date > file.last_contact_date).any()
    assert np.allclose(file.discharge_date * 24, np.arange(400) % 60 + 6, atol=0.001)


@pytest.mark.parametrize("replaced", ["", '"dtime"', '"rtime", "dtime"'])
def test_imputed_and_synthetic_durations_keep_their_order_and_ties(tmp_path, replaced):
    full = cohort(600)
    dtime = since_dx(full, "last_contact_date")
    rtime = since_dx(full, "relapse_date").fillna(dtime).mask(full.index % 12 == 0)
    upload = full[["sex", "stage"]].assign(rtime=rtime, recur=full.relapse, dtime=dtime, death=full.dead)

    def edit(plan):
        plan = quickly("[synthesize]", f"[synthesize]\nalso_replace = [{replaced}]")(plan)
        return re.sub(r"(?s)\nrules = \[.*?\]\n", "\n", plan)

    for file in default_run(tmp_path, upload, edit).files:
        assert (file.rtime <= file.dtime).all()
        assert (file.rtime == file.dtime)[file.recur == 0].all()
        assert np.mean(file.dtime == dtime) < 0.2


@pytest.mark.parametrize("dated", [True, False])
def test_a_true_age_has_one_top_code_however_long_each_person_lives(tmp_path, dated):
    full = cohort(300)
    age, true = "age_at_index" if dated else "age", (0.75 - since_dx(full, "dob")) // 365.25
    upload = full if dated else full[["sex", "dead", "os_months"]].assign(age=true)
    run = default_run(tmp_path, upload, quickly("[synthesize]", f'[synthesize]\nkeep = "{age}"'))
    file = run.files[0]
    assert (file[age] + file.os_months / 12).max() <= 90.01
    assert not dated or ((file.last_contact_date - file.dob) / 365.25).max() <= 90
    assert 75 < (top := file[age].max()) < 85
    assert (file[age] == true.clip(upper=top)).all()
    assert f"Ages of {top} and over" in (run.out / "candidate" / "codebook.csv").read_text()
    assert run.check("faithful")["status"] == "passed"


def test_a_small_study_is_redrawn_and_keeps_its_curve_and_hazard_ratio(tmp_path):
    full = cohort(250)
    days = since_dx(full, "last_contact_date")
    upload = full[["sex", "stage", "dead"]].assign(rtime=since_dx(full, "relapse_date"), futime=days)
    run = default_run(tmp_path, upload.rename(columns={"rtime": "days_to_relapse"}), quickly())
    file = run.files[0]
    assert run.report["evidence"]["times"]["redrawn"]
    assert [run.check(key)["status"] for key in ("interval_match", "interval_true_match")] == ["passed"] * 2
    assert "was redrawn" in " ".join((run.out / "candidate" / "README.txt").read_text().split())
    assert file.days_to_relapse.isna().equals(upload.rtime.isna())
    assert not (file.days_to_relapse >= file.futime).any()
    true, released = (PHReg(each.futime, each[["stage"]], each.dead).fit() for each in (upload, file))
    assert abs(true.params - released.params) < 0.2 * true.bse
    grid = np.arange(np.sort(days)[-20])
    curves = (SurvfuncRight(each.futime, each.dead) for each in (upload, file))
    one, other = (np.append(1, each.surv_prob)[np.searchsorted(each.surv_times, grid, "right")] for each in curves)
    assert np.abs(one - other).max() <= 0.02


def test_a_stay_in_days_keeps_its_resolution(tmp_path):
    rng = np.random.default_rng(3)
    stay = rng.geometric(0.25, 1000)
    admitted = pd.Timestamp("2015-01-01") + days(rng.uniform(0, 1000, 1000))
    upload = pd.DataFrame({"admit_date": admitted, "discharge_date": admitted + days(stay), "icu_los": stay})
    run = default_run(tmp_path, upload.assign(sex=rng.choice(["F", "M"], 1000)), quickly())
    assert (run.files[0].icu_los == stay)[stay <= 7].all()
    assert run.files[0].icu_los.equals(run.files[0].discharge_date)
    assert run.check("interval_match")["status"] == "passed"


def test_a_total_over_its_rate_does_not_give_the_true_duration(tmp_path):
    rng = np.random.default_rng(4)
    duration, dose = rng.integers(100, 900, 400), rng.choice([0, 54, 81], 400)
    upload = pd.DataFrame({"duration_days": duration, "daily": dose, "total": dose * duration, "sex": ["F", "M"] * 200})
    file = default_run(tmp_path, upload, lambda plan: re.sub(r"(?m)^derived.*", "", quickly()(plan))).files[0]
    assert np.mean(file.duration_days == duration) < 0.2
    assert (file.total == file.daily * file.duration_days).all()


def test_a_formula_of_a_blurred_time_is_not_called_kept(tmp_path):
    duration = np.random.default_rng(4).integers(100, 900, 400)
    upload = pd.DataFrame({"duration_days": duration, "y": np.log(duration), "sex": ["F", "M"] * 200})
    run = default_run(tmp_path, upload, quickly())
    np.testing.assert_allclose(run.files[0].y, np.log(run.files[0].duration_days))
    treatments = {each["variable"]: each["treatment"] for each in run.report["evidence"]["treatments"]}
    assert treatments["y"] == "Computed from blurred times."


def test_a_named_intruder_who_knows_two_intervals_is_judged(tmp_path):
    named = '[policy.intruders]\nnurse = ["relapse_date", "last_contact_date"]\n[impute]'
    run = default_run(tmp_path, cohort(600), quickly("[impute]", named, "[dates]", "[dates]\nblur = 0.05"))
    assert 5 < float(run.check("expected_match:nurse")["figure"].rstrip("%")) < 40


def test_no_time_from_birth_is_over_90_years(tmp_path):
    file = default_run(tmp_path, cohort(200), quickly('index = "dx_date"', 'index = "dob"')).files[0]
    assert 89 < file.last_contact_date.max() / 365.25 <= 90


def test_an_index_that_is_no_date_is_refused(tmp_path):
    run = default_run(tmp_path, cohort(100), quickly('index = "dx_date"', 'index = "stage"'))
    assert run.status == 2
    assert '"stage" cannot be the index date' in run.said


def test_times_of_day_are_never_exact(tmp_path):
    rng = np.random.default_rng(5)
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**6, 400), "m")
    minutes = rng.integers(600, 6000, 400)
    upload = pd.DataFrame({"admit_time": admitted, "discharge_time": admitted + pd.to_timedelta(minutes, "m")})
    file = default_run(tmp_path, upload.assign(sex=["F", "M"] * 200), quickly()).files[0]
    assert 0.03 < np.log(file.discharge_time * 1440 / minutes).std() < 0.07


def test_a_missing_index_keeps_the_other_dates_and_a_year_follows_its_date(tmp_path):
    full = cohort(400).drop(columns="os_months")
    lacking = (full.index % 10 == 0) & (full.relapse == 1)
    upload = full.assign(dx_date=full.dx_date.mask(lacking), last_contact_year=full.last_contact_date.dt.year)
    run = default_run(tmp_path, upload, quickly("[dates]", "[dates]\nblur = 0"))
    file = run.files[0]
    gaps = (full.last_contact_date - full.relapse_date).dt.days
    assert (file.last_contact_date - file.relapse_date)[lacking].tolist() == gaps[lacking].tolist()
    assert (file.relapse_date[lacking] > 0).all()
    assert (file.last_contact_year == np.floor(file.index_year + 0.5 + file.last_contact_date / 365.25)).all()
    assert run.check("faithful")["status"] == "passed"


def follow_up(**more):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.integers(30, 60, 600), "futime": 1 + rng.exponential(900, 600).round()})
    return data.assign(status=rng.integers(0, 2, 600), rate=rng.integers(2, 40, 600), **more)


def plainly(plan):
    return plan.partition("[impute]")[0] + '[synthesize]\nmethod = "cart"\nreplace_giveaways = false\n'


def test_a_column_that_follows_the_true_time_fails_the_check_and_is_named(tmp_path):
    run = default_run(tmp_path, follow_up(score=lambda data: (100 * np.exp(-data.futime / 2000)).round(3)), plainly)
    (check, _) = (each for each in run.report["checks"] if "one interval" in each["title"])
    assert (check["status"], '"score" follows the true time' in check["sentence"]) == ("failed", True)


def test_two_columns_whose_difference_is_mostly_the_true_time_fail_the_check(tmp_path):
    data = follow_up(opening=lambda data: np.random.default_rng(2).normal(90, 30, len(data)).round(2))
    data["closing"] = (data.opening + data.futime / 100).clip(upper=120).round(2)
    (check, _) = (
        each for each in default_run(tmp_path, data, plainly).report["checks"] if "one interval" in each["title"]
    )
    assert check["status"] == "failed"
    assert re.search('"(opening|closing)" follows the true time', check["sentence"])


def test_a_time_that_a_formula_takes_from_kept_amounts_is_blurred_too(tmp_path):
    def by_formula(plan):
        plan = re.sub(r"(?m)^derived = .*\n", "", plainly(plan))
        return plan.replace("[variables.futime]\n", '[variables.futime]\nderived = "total / rate"\n')

    data = follow_up(total=lambda data: data.futime * data.rate)
    file = default_run(tmp_path, data, by_formula).files[0]
    assert (file.futime == data.futime).mean() < 0.2
    assert (file.total / file.rate == file.futime).all()
