import numpy as np
import pytest

from sdcportal.engine.records.people import same_people
from tests.records import plan_of, table_of
from tests.small_study import PLAN, small_study


@pytest.mark.parametrize("ids", ["kept", "given out afresh", "dropped"])
def test_people_are_found_again_after_a_refresh_that_reorders_them(ids):
    earlier = small_study(200)
    order = np.random.default_rng(0).permutation(200)[:150]
    refreshed = earlier.iloc[order].reset_index(drop=True)
    if ids == "kept":
        refreshed["bmi"] += 1
    elif ids == "dropped":
        refreshed = refreshed.drop(columns=["mrn", "name"])
    else:
        refreshed[["mrn", "name"]] = earlier[["mrn", "name"]]
    assert same_people(table_of(refreshed), table_of(earlier), plan_of(PLAN)).tolist() == order.tolist()


def test_a_newcomer_has_no_earlier_row():
    everyone = small_study(50)
    found = same_people(table_of(everyone), table_of(everyone.head(48)), plan_of(PLAN))
    assert found.tolist() == [*range(48), -1, -1]
