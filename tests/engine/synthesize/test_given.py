import numpy as np
import pytest

from sdcportal.engine.records.consistency import violations
from tests.engine.synthesize.tables import people, recipe, run
from tests.records import frame_of


def test_an_age_group_given_without_an_age_is_drawn_and_obeys_the_skip_rules():
    frame = people(1000).drop(columns="pressure")
    old, refused = frame.age >= 60, frame.index % 4 == 0
    frame["group"], frame["pension"] = np.where(old, "old", "young"), np.where(old & (frame.index < 100), 1, np.nan)
    frame["age"] = frame.age.mask(refused)
    variables = {
        "group": {"derived": "'old' if age >= 60 else 'young'"},
        "is_old": {"derived": "1 if group == 'old' else 0"},
        "pension": {"asked_when": "group == 'old'"},
    }
    _, (copy,), _ = run(frame, recipe(["age"], method="logit", copies=1) | {"variables": variables})
    drawn, old = frame_of(copy)[refused], old[refused]
    assert not violations(copy)
    assert drawn.age.isna().all()
    assert drawn.group.notna().all()
    assert (drawn.is_old == (drawn.group == "old")).all()
    assert drawn.is_old.mean() == pytest.approx(old.mean(), abs=0.08)
    assert drawn.is_old[old].mean() < 0.6
