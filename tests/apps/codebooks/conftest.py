import pytest

from tests.apps.stewarding import Steward, clinic_csv


@pytest.fixture
def steward(team):
    steward = Steward(team)
    steward.upload(clinic_csv())
    return steward


@pytest.fixture
def colleague(team):
    return Steward(team, team.join("steward"))
