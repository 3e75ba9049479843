"""A survey whose design reveals some quasi-identifiers, on its suggested plan."""

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.suggest.roles import suggest_roles
from tests.engine.linked.cohort import release, written
from tests.records import table_of


@pytest.fixture(scope="module")
def survey():
    """As in the General Social Survey, one adult of a household answers, and is weighted by their number."""
    rng, size = np.random.default_rng(0), 1200
    unit, adults = rng.integers(0, 48, size), np.append(rng.choice([1, 2, 3, 4], size - 1, p=[0.3, 0.5, 0.1, 0.1]), 6)
    frame = pd.DataFrame({"vstrat": unit // 2, "vpsu": unit % 2, "sampling_weight": 0.55 * np.minimum(adults, 4)})
    frame["region"], frame["state"] = np.array(["North", "East", "South", "West"])[unit % 8 // 2], unit // 2
    frame["household_size"], frame["age"] = adults, rng.integers(18, 80, size)
    return frame.assign(sex=rng.choice(["F", "M"], size), sbp=(frame.age / 2 + rng.normal(100, 15, size)).round())


def test_the_run_passes_with_those_keys_true_and_counted_in_the_risk(tmp_path, survey):
    result = release(tmp_path, written(tmp_path, survey=survey.drop(columns="state")), "[synthesize]\ncopies = 2\n")
    assert result.status == 0, result.said
    file = result.table().sort_index()
    assert (file.region == survey.region).all()
    assert (file.household_size == survey.household_size.clip(upper=4)).all()
    assert np.allclose(file.sampling_weight, 0.55 * file.household_size)
    assert (file.age != survey.age).mean() > 0.9
    (intruder,) = result.evidence["risk"]["intruders"]
    assert set(intruder["floor"]["kept_keys"]) == {"region", "household_size"}
    cells = len(file.groupby(["region", "household_size"]))
    assert intruder["floor"]["expected_rate"] == pytest.approx(cells / len(file))
    assert max(each["expected_rate"] for each in intruder["attempts"]) >= 0.999 * cells / len(file)
    assert any("Not synthesised" in note and "region" in note for note in result.evidence["notes"])


def test_the_run_fails_if_those_keys_alone_find_too_many_people(tmp_path, survey):
    """Four regions times four sizes find 16 of 1,200 people, or 1.3%."""
    recipe = "[synthesize]\ncopies = 2\n[policy]\nmax_expected_match_rate = 0.01\n"
    result = release(tmp_path, written(tmp_path, survey=survey.drop(columns="state")), recipe)
    assert "FAILED     Expected matches" in result.said
    assert "Not synthesised" in result.said


def test_a_key_that_is_asked_for_by_name_or_names_the_units_is_never_released_true(tmp_path, survey):
    recipe = '[synthesize]\ncopies = 2\nalso_replace = ["region"]\n'
    files = written(tmp_path, survey=survey)
    result = release(tmp_path, files, recipe, edit=lambda plan: plan.replace("release = false", ""))
    assert result.status == 3
    assert suggest_roles(table_of(survey))["state"].change.release is False
    assert {"region", "state"} <= set(result.evidence["risk"]["synthesized"])
