import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core import InputError, no_progress
from sdcportal.engine.high_risk.replacement import mitigate
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.protections import protect
from tests.engine.linked.cohort import command, written
from tests.high_risk import survey, survey_plan
from tests.records import frame_of, records_of, table_of

FIRST, KEYS = 1000, ["Job", "Rooms"]
COARSE = {"variables": {"Rooms": {"bands": [3, 5, 7]}, "Job": {"merge_below": 70}}}


def released(data, plan, seed, earlier=()):
    records = records_of(data, plan)
    files, _ = mitigate(records, [records], plan, np.random.default_rng(seed), no_progress, earlier)
    return protect([records, *files], records, plan)


def first_release(data, then, now, later):
    file = released(data[:FIRST], then, seed=1)[1]
    return EarlierRelease.of([file], KEYS, range(FIRST), table_of(data[:FIRST]), table_of(later), now).as_high_risk(now)


@pytest.mark.parametrize("method", ["cart", "suppress"])
@pytest.mark.parametrize("coding", [{}, COARSE, {"variables": {"Rooms": {"top_code": 5}}}])
def test_a_second_release_repeats_the_first_and_protects_the_new_people(method, coding):
    data, plan = pd.DataFrame(survey()), survey_plan(method, plan=coding, at_most=0.2)
    if coding is COARSE:
        data.loc[FIRST:, "Job"] = data.Job[FIRST:].replace({"pilot": "clerk", "monk": "farmer"})
    first = first_release(data, plan, plan, data)
    true, second = map(frame_of, released(data, plan, 2, [first]))
    pd.testing.assert_frame_equal(second[KEYS][:FIRST], frame_of(first.files[0])[KEYS])
    assert 20 < (second.Rooms != true.Rooms)[FIRST:].sum() < 0.25 * (len(data) - FIRST)


def test_finer_values_stay_in_the_published_band():
    data, plan = pd.DataFrame(survey()), survey_plan()
    first = first_release(data, survey_plan(plan=COARSE), plan, data)
    rooms = released(data, plan, 2, [first])[1]["Rooms"][:FIRST]
    assert np.array_equal(np.searchsorted([3, 5, 7], rooms, side="right"), first.files[0]["Rooms"])


def test_an_answer_that_has_changed_since_is_not_held_to_the_old_one():
    data, plan = pd.DataFrame(survey()), survey_plan()
    later = data.assign(Rooms=data.Rooms + 20)
    true, second = released(later, plan, 2, [first_release(data, plan, plan, later)])
    assert 75 < np.sum(second["Rooms"] != true["Rooms"]) <= 150


def test_blanks_may_not_show_which_published_values_were_drawn():
    data, plan = pd.DataFrame(survey()), survey_plan("suppress")
    with pytest.raises(InputError, match="blanks would show which"):
        released(data, plan, 2, [first_release(data, survey_plan(), plan, data)])


def test_the_command_repeats_an_earlier_high_risk_release(tmp_path):
    (data,) = written(tmp_path, data=pd.DataFrame(survey(300))[["Sex", "Job", "Rooms", "Weight"]])
    (tmp_path / "plan.toml").write_text(
        'design.weight = "Weight"\npolicy.judge_by = "weighted_n"\n'
        'variables = { Sex.role = "quasi", Job.role = "quasi", Rooms.role = "clinical" }\n[synthesize]\n'
        'method = "cart"\nhigh_risk = { core = ["Sex"], keys = ["Job"], min_weighted_n = 9000, at_most = 0.1 }\n'
    )

    def jobs(name, *options):
        status, said = command("run", data, "--plan", tmp_path / "plan.toml", "--out", tmp_path / name, *options)
        assert status in (0, 3), said
        rows = pd.read_csv(tmp_path / name / "confidential/link.csv")["row"]
        return pd.read_csv(tmp_path / name / "candidate/data_1.csv").Job[np.argsort(rows)].tolist()

    first = jobs("first", "--workers=1")
    assert jobs("second", "--workers=1", "--earlier", tmp_path / "first", data) == first != list(survey(300)["Job"])
