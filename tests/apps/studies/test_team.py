import pytest
from django.urls import reverse

from apps.overview.tasks import tasks_of
from tests.apps.inbox import delivered
from tests.apps.people import person, signed_in


def remove(team, member, successor=""):
    url = reverse("member", args=[team.study.id, member.memberships.get().id])
    return signed_in(team.coordinator).post(url, {"remove": "", "successor": successor})


def test_removal_ends_a_live_session_s_access_and_hands_the_work_on(team):
    session, successor, data = signed_in(team.steward), person(), reverse("data", args=[team.study.id])
    waiting = tasks_of(team.steward.memberships.get())
    assert session.get(data).status_code == 200
    remove(team, team.steward, successor.email)
    assert session.get(data).status_code == 404
    assert tasks_of(successor.memberships.get()) == waiting != []
    assert "take over the work" in delivered()[-1].body


@pytest.mark.parametrize("successor", ["reviewer", "steward"])
def test_work_goes_neither_to_another_role_nor_back(team, successor):
    assert "Name another steward" in remove(team, team.steward, getattr(team, successor).email).text
    assert team.steward.memberships.exists()


def test_a_coordinator_cannot_leave_the_study_without_one(team):
    assert "cannot change your own role" in remove(team, team.coordinator).text


def test_a_coordinator_can_correct_the_study_s_name(team):
    signed_in(team.coordinator).post(reverse("study_details", args=[team.study.id]), {"name": "Harbour cohort"})
    team.study.refresh_from_db()
    assert team.study.name == "Harbour cohort"
