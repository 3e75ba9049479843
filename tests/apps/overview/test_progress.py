from django.urls import reverse

from apps.jobs import services as jobs
from tests.apps.people import new_team, signed_in


def test_a_progress_card_renews_itself_and_reloads_its_page_at_the_end(team):
    batch = jobs.start(team.study.id, [jobs.Step("Count the sheep", "unused")])
    steward, url = signed_in(team.steward), reverse("progress", args=[team.study.id, batch.id])
    card = steward.get(url).text
    assert "Count the sheep" in card
    assert f'hx-get="{url}"' in card
    jobs.cancel(batch.id)
    assert steward.get(url)["HX-Refresh"] == "true"


def test_another_study_s_progress_is_not_found(team):
    batch = jobs.start(new_team("Another study").study.id, [jobs.Step("Count the sheep", "unused")])
    assert signed_in(team.steward).get(reverse("progress", args=[team.study.id, batch.id])).status_code == 404
