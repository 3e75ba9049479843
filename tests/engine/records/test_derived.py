"""A derived column keeps the values that the file gives it where its formula gives none."""

import numpy as np
import pytest

from sdcportal.engine.errors import InputError
from sdcportal.engine.records.consistency import rederived
from sdcportal.engine.records.derived import check_recomputable
from sdcportal.engine.records.protect import protect
from tests.records import frame_of, plan_of, records_of

NAN = np.nan
DATA = {"smokes": [1] * 4 + [0] * 6, "packs": [1, 5, 30, NAN] + [NAN] * 6}
PLAN = """
[variables]
packs = { asked_when = "smokes == 1", top_code = 20 }
habit = { derived = "bands(packs, 3)" }
"""


def test_the_answer_for_those_not_asked_survives_new_values_of_the_source():
    records = records_of(DATA | {"habit": ["light", "heavy", "heavy", None] + ["never"] * 6}, PLAN)
    check_recomputable(records, ["habit"])
    drawn = {"smokes": np.array([0.0, 1, 1, 1, 1, 0, 0, 0, 0, 0]), "packs": np.array([NAN, 1, 2, NAN, 9] + [NAN] * 5)}
    habit = frame_of(rederived(records.with_columns(drawn), drawn))["habit"].fillna("")
    assert habit.tolist() == ["never", "light", "light", "", "heavy"] + ["never"] * 5


def test_several_answers_behind_a_skip_survive_a_protection_and_stop_a_synthesis():
    habit = ["light", "heavy", "heavy", "light"] + ["never", "former"] * 3
    records = records_of(DATA | {"habit": habit}, PLAN)
    assert frame_of(protect([records], records, plan_of(PLAN))[0])["habit"].tolist() == habit
    with pytest.raises(InputError, match=r"first in record 5 \(6 in all\)"):
        check_recomputable(records, ["habit"])


def test_a_number_without_its_source_stays_unless_it_would_undo_the_top_code():
    plan = "[variables]\nage = { top_code = 90 }\nmonths = { derived = 'age * 12' }"
    records = records_of({"age": [2, 95, NAN, NAN], "months": [24, 1140, 600, 1200]}, plan)
    np.testing.assert_equal(protect([records], records, plan_of(plan))[0]["months"], [24, 1080, 600, NAN])


def test_a_recoding_stays_empty_where_the_file_leaves_it_so():
    plan = PLAN.replace("bands(packs, 3)", "'light' if packs < 3 else 'heavy'")
    records = records_of(DATA | {"habit": ["light", "heavy", "heavy"] + [None] * 7}, plan)
    assert records.skipped("habit").tolist() == [False] * 4 + [True] * 6
