"""What the pages tell a steward before time is lost."""

import numpy as np
import pytest
from django.urls import reverse
from django.utils import timezone

from apps.codebooks.selectors import STARTING_PLAN
from apps.codebooks.services import import_plan
from apps.jobs.models import Job
from apps.jobs.selectors import status_of
from apps.runs.recipe import remove_analysis, save_recipe
from apps.runs.remedies import giveaways_of
from apps.runs.selectors import evidence_of, why_outdated
from apps.runs.services import start_run
from apps.studies.services import change_policy
from tests.apps.factories import classified, confirm_keys, finished_run
from tests.apps.stewarding import Steward, clinic_csv, filled_in
from tests.exports.test_dates import cohort
from tests.small_study import PLAN, small_csv, small_study


def test_a_run_is_out_of_date_after_any_change_but_the_policy_s(ready, run):
    steward = Steward(ready)
    change_policy(ready.coordinator, ready.study, {"approvals": 3})
    assert why_outdated(run) is None
    save_recipe(ready.steward, ready.study, "", synthesize={"method": "cart"})
    remove_analysis(ready.steward, ready.study, "Illness")
    for page in (steward.get("run", 1), steward.get("runs"), steward.get("submit", 1), steward.get("study")):
        assert "Run 1 lacks later changes to the analyses and the recipe." in page.text
    assert "Out of date" in steward.get("study").text
    import_plan(ready.steward, ready.study, PLAN.encode())
    assert why_outdated(run) is None
    steward.upload(small_csv(seed=2))
    assert why_outdated(run) == "Run 1 lacks later changes to the data."


def test_the_steward_hears_early_that_the_coordinator_must_confirm(ready):
    steward, pages = Steward(ready), [("study",), ("recipe",), ("run", 1)]
    assert all(f"mailto:{ready.coordinator.email}" in steward.get(*page).text for page in pages)
    confirm_keys(ready)
    assert not any("mailto:" in steward.get(*page).text for page in pages)


def test_submitting_a_run_that_fails_comes_with_a_warning(ready):
    change_policy(ready.coordinator, ready.study, {"min_ci_overlap": 1})
    assert "not met, so the reviewers can approve" in Steward(ready).get("submit", 1).text


def test_a_variable_is_offered_with_its_label(ready):
    import_plan(ready.steward, ready.study, PLAN.replace("region = {", 'region = { label = "Lives in",').encode())
    pages = [
        Steward(ready).get("recipe"),
        Steward(ready).get("analysis"),
        Steward(ready, ready.coordinator).get("policy"),
    ]
    assert all("region: Lives in</label>" in page.text for page in pages)


def test_the_recipe_is_saved_on_the_way_to_another_route(ready):
    steward = Steward(ready)
    response = steward.post("recipe", filled_in(steward.get("recipe")) | {"impute-m": 3, "then": "tracts"})
    assert response.url.endswith("/recipe/tracts/")
    assert steward.plan.impute.m == 3


def test_a_run_that_is_queued_behind_others_promises_no_time(ready):
    batch = start_run(ready.steward, ready.study).batch
    batch.started_at = timezone.now()
    batch.jobs.filter(step__lt=2).update(state=Job.State.DONE, progress=1)
    assert status_of(batch).time_left.startswith("Waiting")
    batch.jobs.filter(step=2).update(state=Job.State.RUNNING)
    assert status_of(batch).time_left.startswith("About")


def test_an_erased_study_has_no_steps_left(ready):
    assert "Steps to a release" in Steward(ready).get("study").text
    ready.study.erased_at = timezone.now()
    ready.study.save()
    assert "Steps to a release" not in Steward(ready).get("study").text


@pytest.mark.parametrize("act", ["replace", "withhold"])
def test_columns_that_give_a_value_away_are_foreseen_and_dealt_with(team, act):
    data = small_study()
    data["hormone"] = np.where(data.sex == "male", 400, 30) + data.index % 7
    data["beard"] = np.where(data.sex == "male", 50, 0) + data.index % 3
    plan = PLAN.replace("[variables]", '[variables]\nhormone = { role = "clinical" }\nbeard = { role = "clinical" }')
    first, steward = finished_run(classified(team, data.to_csv(index=False).encode(), plan)), Steward(team)
    assert steward.get("preview").context["preview"].giveaways == {"beard": "sex", "hormone": "sex"}
    # Each tells the sex for certain, so a run may name either or both.
    assert sorted(giveaways_of(first)) in (["beard"], ["hormone"], ["beard", "hormone"])
    # The other column would fail the next run, so none is started yet.
    one = filled_in(steward.get("run", 1)) | {act: "", "column": giveaways_of(first)[0]}
    assert steward.post("protect_columns", one).url.endswith("/recipe/")
    steward.post("protect_columns", filled_in(steward.get("preview")) | {act: "", "run": ""})
    second = team.study.runs.get(number=2)
    assert giveaways_of(second) == []
    assert sorted(second.plan.synthesize.also_replace) == ([] if act == "withhold" else ["beard", "hormone"])
    assert steward.post("protect_columns", {"column": "mrn"}).status_code == 409


def test_the_portal_s_default_recipe_replaces_what_would_give_a_value_away(team):
    data = small_study()
    data["hormone"] = np.where(data.sex == "male", 400, 30) + data.index % 7
    plan = PLAN.replace("[variables]", '[variables]\nhormone = { role = "clinical" }')
    steward = Steward(classified(team, data.to_csv(index=False).encode(), plan))
    save_recipe(team.steward, team.study, "", synthesize=STARTING_PLAN.synthesize.model_dump())
    assert "could be worked out from <strong>hormone</strong>" in steward.get("preview").text
    evidence = evidence_of(finished_run(team))
    assert "hormone" in evidence.risk.synthesized
    assert evidence.risk.giveaways[0].share < team.study.policy.max_revealed_share
    assert 'Replaced: "hormone". The true "sex" could be worked out otherwise.' in evidence.escalation.sentences
    steward.post("protect_columns", filled_in(steward.get("preview")) | {"withhold": ""})
    assert steward.get("preview").context["preview"].also_replaced == {}


def test_after_a_refresh_the_steward_is_asked_about_the_strata_s_sizes(team):
    plan = PLAN + '[design.sampling]\nstratum = "ill"\nsizes = { Yes = 900, No = 9000 }'
    steward = Steward(classified(team, plan=plan))
    assert "sizes of the sampling strata" not in steward.get("recipe").text
    steward.upload(small_csv(600))
    assert all("sizes of the sampling strata" in steward.get(page).text for page in ("recipe", "data_changes"))


@pytest.mark.parametrize(("data", "files"), [(small_study(), 2), (small_study().dropna(), 1)])
def test_the_high_risk_route_imputes_only_if_something_is_missing(team, data, files):
    content = data.assign(weight=900).to_csv(index=False).encode()
    steward = Steward(classified(team, content, PLAN + '[design]\nweight = "weight"'))
    steward.post("high_risk", filled_in(steward.get("high_risk")))
    assert steward.plan.imputations * steward.plan.copies == files


def test_the_high_risk_page_starts_from_the_roles_and_says_what_cannot_pass(team):
    data = small_study().assign(weight=900).to_csv(index=False).encode()
    steward = Steward(classified(team, data, PLAN + '[design]\nweight = "weight"'))

    def advice():
        page = steward.get("high_risk")
        return steward.client.post(page.request["PATH_INFO"], filled_in(page), headers={"HX-Request": "true"})

    entry = filled_in(steward.get("high_risk"))
    assert (entry["core"], entry["keys"]) == (["age", "sex"], ["region"])
    assert advice().context["out_of_reach"] == ["region"]
    steward.post("high_risk", entry | {"min_weighted_n": 60})
    assert filled_in(steward.get("high_risk"))["min_weighted_n"] == ["60"]
    banded = filled_in(steward.get("variable", name="age")) | {"bands": "50"}
    assert steward.post("variable", banded, name="age", back="high_risk").url.endswith("/high-risk/")
    assert advice().context["out_of_reach"] == []
    wide = entry | {"cells": "region:2", "core": ["sex", "bmi"], "min_weighted_n": 10_000}
    page = steward.client.post(steward.get("high_risk").request["PATH_INFO"], wide, headers={"HX-Request": "true"})
    assert (len(page.context["cells"]), "Page 2 of" in page.text, "sex, bmi, region" in page.text) == (25, True, True)


def test_the_preview_leads_to_what_stops_a_run(team):
    steward = Steward(team)
    steward.upload(clinic_csv())
    assert f'href="{reverse("classify", args=[team.study.id])}">Classify the variables' in steward.get("preview").text


def test_dates_that_a_run_will_blur_are_no_usual_keys_and_set_no_floor(team):
    steward = Steward(team)
    steward.upload(cohort(200).to_csv(index=False).encode())
    steward.confirm_all()
    steward.post("suggestions", filled_in(steward.get("suggestions")))
    coordinator = Steward(team, team.coordinator)
    offered = filled_in(coordinator.get("policy"))
    assert set(offered["form-0-keys"]) == {"sex", "index_year", "age_at_index"}
    coordinator.post("policy_intruders", offered)
    team.study.refresh_from_db()
    assert list(team.study.policy.intruders.values()) == [("sex",)]
    change_policy(team.coordinator, team.study, {"intruders": {"nurse": ["sex", "relapse_date"]}})
    assert steward.get("preview").context["preview"].floors["nurse"].kept_keys == ()


@pytest.mark.parametrize("remedy", ["keep", "withhold"])
def test_a_key_that_the_sampling_units_give_away_is_settled_before_the_run(team, remedy):
    data = small_study()
    data["stratum"], data["psu"] = data.index % 10, data.region.factorize()[0]
    plan = PLAN + '\n[design]\nstrata = "stratum"\npsu = "psu"\n'
    steward = Steward(classified(team, data.to_csv(index=False).encode(), plan))
    save_recipe(team.steward, team.study, "", synthesize=STARTING_PLAN.synthesize.model_dump())
    by_default = steward.get("preview").context["preview"]
    assert not by_default.revealed_by_design
    assert all("region" in floor.kept_keys for floor in by_default.floors.values())
    save_recipe(team.steward, team.study, "", synthesize={"replace_giveaways": False})
    page = steward.get("preview")
    assert page.context["preview"].revealed_by_design == ("region",)
    steward.post("protect_columns", filled_in(page) | {remedy: ""})
    assert steward.get("preview").context["preview"].revealed_by_design == ()
    assert (steward.plan.variables["region"].release is False) == (remedy == "withhold")
