from apps.releases.models import State
from apps.releases.selectors import Review
from apps.releases.services import comment
from tests.apps.factories import release_in
from tests.apps.people import signed_in


def test_the_demo_says_that_its_sample_is_on_the_way_until_it_is_in_review(ready, run, settings):
    reviewer, poll = signed_in(ready.reviewer), {"HX-Request": "true"}
    assert "first run" not in reviewer.get("/").text
    settings.DEMO = True
    assert "first run" in reviewer.get("/").text
    assert reviewer.get("/", headers=poll).status_code == 204
    release_in(State.IN_REVIEW, ready, run)
    assert reviewer.get("/", headers=poll)["HX-Refresh"] == "true"
    assert "Review the release" in reviewer.get("/").text


def test_a_comment_waits_for_the_steward_until_it_is_answered(ready, run):
    release, steward = release_in(State.IN_REVIEW, ready, run), signed_in(ready.steward)
    check = Review.of(release).checks[0].key
    comment(ready.reviewer, release, check, "Why so high?")
    assert "has no answer yet" in steward.get("/").text
    comment(ready.steward, release, check, "The file is small.")
    assert "has no answer yet" not in steward.get("/").text
