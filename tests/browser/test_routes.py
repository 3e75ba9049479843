"""Each kind of study, from its upload to an investigator."""

import pytest
from playwright.sync_api import expect

from sdcportal.samples.simulated_tracts import simulated_homes, simulated_tracts
from tests.browser import steps
from tests.browser.steps import click
from tests.engine.inference.studies import WILMS_PLAN, wilms_sample
from tests.generated_cancors import generated_cancors
from tests.reference import SHARED
from tests.small_study import PLAN, small_study

pytestmark = pytest.mark.browser


@pytest.fixture
def people(page_of):
    return page_of("coordinator"), page_of("steward")


def released(people, page_of, study_url):
    """From the steward's recipe page on."""
    coordinator, steward = people
    steps.start_run(steward)
    expect(steward.locator(".verdict")).to_contain_text("Within policy")
    return steps.publish_and_download(page_of, coordinator, study_url, steps.submit(steward))


def shared(data, plan):
    return data, (SHARED / "data" / data).read_bytes(), (SHARED / "plans" / plan).read_text()


@pytest.mark.reference
def test_the_adults_go_by_the_cancors_route(people, page_of, study_url):
    steps.prepare(*people, study_url, *shared("adult20.csv.gz", "adults.toml"))
    _, manifest = released(people, page_of, study_url)
    assert (manifest["records"], len(manifest["data_files"]), manifest["synthesis_method"]) == (11_778, 5, "logit")


@pytest.mark.reference
def test_a_weighted_survey_goes_by_the_high_risk_route(people, page_of, study_url, look):
    steward = people[1]
    steps.prepare(*people, study_url, *shared("cat25.csv.gz", "high_risk.toml"))
    click(steward, "Protect only the high-risk records")
    click(steward, "HHIncome (")
    expect(steward.get_by_role("columnheader", name="Lower 95% limit")).to_be_visible()
    expect(steward.get_by_role("button", name="HHIncome (")).to_be_focused()
    look(steward, "high-risk")
    click(steward, "Use this route")
    _, manifest = released(people, page_of, study_url)
    assert (len(manifest["data_files"]), len(manifest["synthesized"])) == (1, 8)
    steward.goto(f"{study_url}releases/1/?tab=high-risk")
    look(steward, "tab-high-risk")


def test_neighbourhood_features_are_released_without_the_tract(people, page_of, study_url, look):
    (coordinator, steward), tracts = people, simulated_tracts(300)
    data = small_study().assign(home=simulated_homes(tracts, 500)).to_csv(index=False).encode()
    plan = PLAN.replace("[variables]", '[variables]\nhome = { role = "direct" }')
    # An address brings this study close to the limit, so the run must be free to replace more.
    steps.prepare(*people, study_url, "cohort.csv", data, plan.replace("replace_giveaways = false", ""))
    steward.get_by_text("Special methods").click()
    click(steward, "Attach neighbourhood data")
    table = steps.file_of("tracts.csv", tracts.to_csv(index=False).encode())
    steward.get_by_label("Tract table").set_input_files(table)
    steward.get_by_role("button", name="Upload").click()
    steward.get_by_label("The dataset’s tract column").select_option("home", timeout=steps.RUN_MILLISECONDS)
    for feature in ("median_income", "fraction_poverty"):
        steward.get_by_role("group", name="Features to attach").get_by_label(feature).check()
    look(steward, "tracts")
    click(steward, "Attach these features")
    expect(steward.get_by_text("The next run will attach")).to_be_visible()
    coordinator.reload()
    click(coordinator, "Confirm the intruders")
    _, manifest = released(people, page_of, study_url)
    variables = set(manifest["codebook"]["variables"])
    assert {"median_income", "deprivation_index"} <= variables
    assert "home" not in variables
    steward.goto(f"{study_url}releases/1/?tab=geography")
    look(steward, "tab-geography")


@pytest.mark.reference
def test_an_investigator_fits_the_wilms_tumour_sample_in_the_browser(people, page_of, study_url, look):
    steps.prepare(*people, study_url, "wilms.csv", wilms_sample().to_csv(index=False).encode(), WILMS_PLAN.read_text())
    investigator, _ = released(people, page_of, study_url)
    click(investigator, "Fit a model")
    with investigator.expect_response("**/fit/?*"):
        investigator.get_by_label("Outcome", exact=True).select_option("rel")
    for name in ("uh", "stage34", "age_years"):
        investigator.locator(f"[name=predictors][value={name}]").check()
    click(investigator, "Fit the model")
    # Relapse is rare in the cohort and common in the sample: a fit that ignored the design would give about -1.
    intercept = investigator.get_by_role("row", name="(Intercept)").get_by_role("cell").nth(1).inner_text()
    assert -3.1 < float(intercept) < -2.5
    look(investigator, "fit")
    people[1].goto(f"{study_url}releases/1/?tab=estimators")
    look(people[1], "tab-estimators")


@pytest.mark.slow
def test_a_study_the_size_of_cancors_goes_through(people, page_of, study_url, look):
    study = generated_cancors()
    steps.prepare(*people, study_url, "cancors.csv", study.csv(), study.toml().decode())
    look(people[1], "wide-recipe")
    _, manifest = released(people, page_of, study_url)
    assert manifest["records"] == 10_000
    people[1].goto(f"{study_url}releases/1/")
    assert len(steps.look_at_evidence(people[1], look, "wide")) < 2_000_000
