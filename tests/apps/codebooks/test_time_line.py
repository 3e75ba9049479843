import pytest

from apps.codebooks.selectors import released_variables
from apps.runs import services
from apps.runs.selectors import evidence_of
from tests.apps.people import work_off
from tests.apps.stewarding import Steward, filled_in
from tests.exports.test_dates import cohort


@pytest.fixture
def steward(team):
    steward = Steward(team)
    steward.upload(cohort(200).to_csv(index=False).encode())
    steward.confirm_all()
    return steward


def save(steward, **changes):
    return steward.post("time_line", filled_in(steward.get("time_line")) | changes)


def test_the_events_are_drawn_in_order_from_the_index(team, steward):
    page = steward.get("time_line").text
    places = [page.index(f">{name}</a>") for name in ("dx_date", "relapse_date", "last_contact_date")]
    assert places == sorted(places)
    assert "Automatic: dx_date" in page
    assert "“dob” is read as the date of birth" in page
    assert {"index_year", "age_at_index", "relapse_date"} <= set(released_variables(team.study))


def test_another_index_is_warned_about_and_shifted_dates_reach_the_run(team, steward):
    save(steward, index="relapse_date")
    assert "have no “relapse_date”" in steward.get("time_line").text
    save(steward, index="last_contact_date", method="shift", blur="3")
    run = services.start_run(team.steward, team.study)
    work_off()
    run.refresh_from_db()
    times = evidence_of(run).times
    assert (times.method, times.index, times.blur) == ("shift", "last_contact_date", 0.03)


def test_dates_can_be_withheld_and_the_blur_is_bounded(team, steward):
    assert "at most 50%" in save(steward, blur="80").text
    save(steward, method="withheld")
    assert steward.plan.dates is None
    assert not {"dx_date", "index_year"} & set(released_variables(team.study))
