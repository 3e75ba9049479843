"""A rate model from its declaration to the investigator's own fit."""

import pytest
from playwright.sync_api import expect

from tests.browser import steps
from tests.browser.steps import click
from tests.engine.families.test_families import cohort

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PLAN = """
[variables]
age = { role = "quasi" }
sex = { role = "quasi" }
race = { role = "quasi" }
years = { role = "clinical" }
visits = { role = "clinical" }
grade = { role = "clinical" }
[synthesize]
method = "calibrated"
variables = ["age", "sex", "race"]
"""


def tick(page, *names):
    for name in names:
        page.get_by_role("group", name="Predictors").get_by_label(name, exact=True).check()
    expect(page.locator("#codings select")).to_have_count(len(names))


def test_a_rate_model_is_declared_compared_and_fitted(page_of, study_url, look):
    coordinator, steward, reviewer = map(page_of, ("coordinator", "steward", "reviewer1"))
    data = cohort()[["age", "sex", "race", "years", "visits", "grade"]].round({"years": 1}).to_csv(index=False)
    steps.prepare(coordinator, steward, study_url, "visits.csv", data.encode(), PLAN)
    steward.goto(f"{study_url}analyses/declare/")
    steward.get_by_label("Name", exact=True).fill("Visits")
    expect(steward.get_by_label("Exposure")).to_be_hidden()
    steward.locator(".more-cards summary").click()
    steward.get_by_label("Negative binomial").check()
    steward.get_by_label("Outcome", exact=True).select_option("visits")
    steward.get_by_label("Exposure").select_option("years")
    expect(steward.get_by_label("The answer that is the event")).to_be_hidden()
    tick(steward, "age", "sex", "race")
    steward.get_by_text("Logarithms, splines and reference levels").click()
    steward.get_by_label("How age enters").select_option("spline")
    steward.get_by_label("How race enters").select_option("c")
    look(steward, "declare-rate")
    click(steward, "Save the analysis")
    expect(steward.get_by_text("of visits per years on spline(age), sex, race")).to_be_visible()

    steps.step(steward, "Recipe")
    steps.start_run(steward)
    release_url = steps.submit(steward)
    reviewer.goto(f"{release_url}?tab=utility")
    look(reviewer, "utility-rate")
    expect(reviewer.get_by_text("Rate ratio and 95% interval (log scale)").first).to_be_visible()
    click(reviewer, "Your own analysis")
    reviewer.get_by_label("Kind of model").select_option("ordinal")
    reviewer.get_by_label("Outcome").select_option("grade")
    tick(reviewer, "age", "sex")
    click(reviewer, "Compare")
    expect(reviewer.get_by_role("heading", name="grade on age, sex (ordinal regression)")).to_be_visible()
    look(reviewer, "own-ordinal")

    investigator, _ = steps.publish_and_download(page_of, coordinator, study_url, release_url)
    click(investigator, "Fit a model")
    investigator.locator("summary", has_text=" more").click()
    investigator.get_by_label("Multinomial").check()
    investigator.get_by_label("Outcome", exact=True).select_option("race")
    investigator.get_by_label("The answer to compare").select_option("b")
    tick(investigator, "visits")
    click(investigator, "Fit the model")
    expect(investigator.get_by_role("cell", name="visits | race: a").first).to_be_visible()
    look(investigator, "fit-multinomial")
