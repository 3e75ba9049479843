from apps.runs.selectors import result_of
from apps.runs.services import start_search
from tests.apps.people import signed_in, work_off


def test_a_search_sets_poor_recipes_aside_and_a_steward_can_still_run_one(ready):
    search = start_search(ready.steward, ready.study, 30)
    work_off()
    search.refresh_from_db()
    result, client = result_of(search), signed_in(ready.steward)
    assert len({trial.variation.title for trial in result.trials}) == len(result.trials)
    assert result.trials[result.recommended].checks
    at, aside = next((at, trial) for at, trial in enumerate(result.trials) if trial.only_screened)
    page = client.get(search.get_absolute_url())
    assert "its risk is not measured" in page.text
    client.post(search.get_absolute_url(), {"recipe": at})
    assert ready.study.runs.latest("number").plan.synthesize == aside.variation.synthesis
