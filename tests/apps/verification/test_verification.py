import hashlib
import re

import numpy as np
import pytest
import statsmodels.api as sm
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from apps.access import services as access
from apps.audit.models import Event
from apps.codebooks.edits.details import save_consent
from apps.codebooks.selectors import draft_of
from apps.datasets.services import upload
from apps.jobs import worker
from apps.jobs.models import Job
from apps.operations.erasure import erase, erase_recalled
from apps.overview.tasks import tasks_of
from apps.releases import own_analyses
from apps.releases.models import State, Verification
from apps.releases.services import recall
from apps.studies.services import change_policy
from apps.verification import jobs, policies, selectors, services
from sdcportal.engine.core import InputError, no_progress
from sdcportal.engine.evidence import Query
from sdcportal.engine.plan import Analysis
from tests.apps.factories import copy_of, finished_run, release_in
from tests.apps.inbox import delivered
from tests.apps.people import agreed, person, signed_in, work_off
from tests.apps.stewarding import filled_in
from tests.small_study import canaries_in, small_study

AGE = Analysis(name="Age", model="linear", outcome="age", predictors=("ill", "sex"))


def mean_age(subset=None):
    return Analysis(name="Mean", model="mean", outcome="age", subset=subset)


@pytest.fixture
def release(ready, run):
    return offered(ready, release_in(State.PUBLISHED, ready, run))


def offered(team, release, quota=4):
    services.set_quota(team.coordinator, release, quota)
    agreed(team.investigator, team.study)
    release.refresh_from_db()
    return release


def checked(user, release, *analyses):
    made = services.ask(user, release, analyses)
    work_off()
    return [Verification.objects.get(id=each.id) for each in made]


def faults(asked):
    return " ".join(guard.fault or "" for guard in selectors.result_of(asked).guards).strip()


def url(name, release):
    return reverse(name, args=[release.study_id, release.number])


def tasks(team, user):
    return " ".join(task.sentence for task in tasks_of(team.study.memberships.get(user=user)))


def test_a_fitted_model_is_verified_released_and_cited(ready, release):
    client = signed_in(ready.investigator)
    fitted = client.post(url("fit", release), {"model": "linear", "outcome": "age", "predictors": ["ill", "sex"]})
    client.post(url("ask_verification", release), {"analysis": filled_in(fitted)["analysis"]})
    work_off()
    asked = Verification.objects.get()
    assert "for verification is waiting" in tasks(ready, ready.reviewer)
    assert {each.to[0] for each in delivered() if "verification" in each.subject} == {
        ready.reviewer.email,
        ready.second_reviewer.email,
    }
    assert "Content-Disposition" not in client.get(f"{selectors.record_page(asked)}?download")

    signed_in(ready.reviewer).post(selectors.review_page(asked), {"act": "release"})
    assert "Read the answer" in client.get("/").text
    download = client.get(f"{selectors.record_page(asked)}?download")
    frame = small_study()
    true = sm.OLS(frame.age, np.c_[np.ones(500), frame.ill == "Yes", frame.sex == "male"].astype(float)).fit()
    terms, own = download.json()["comparison"]["terms"], fitted.context["sections"]
    assert [term["observed"]["estimate"] for term in terms] == pytest.approx(list(true.params), abs=0.051)
    assert all(term["term"] in own and term["released"] for term in terms)
    assert Event.objects.filter(summary__contains=hashlib.sha256(download.content).hexdigest()).exists()
    assert not canaries_in(download.content)
    assert "How to cite it" in client.get(selectors.record_page(asked)).text
    assert "Read the answer" not in client.get("/").text
    with pytest.raises(InputError, match="already been answered"):
        services.decide(ready.second_reviewer, asked, False)


@pytest.mark.parametrize("outcome", ["passes", "fails a check", "crashes"])
def test_the_investigator_sees_the_same_whatever_the_worker_finds(ready, release, monkeypatch, outcome):
    client, (asked,) = signed_in(ready.investigator), services.ask(ready.investigator, release, [AGE])

    def seen():
        pages = ("/", url("ask_verification", release), selectors.record_page(asked))
        mail = [each.body for each in delivered() if each.to == [ready.investigator.email] and "verif" in each.subject]
        return [re.sub(r"\w{64}", "", client.get(page).text) for page in pages], mail

    before = seen()
    if outcome != "passes":
        monkeypatch.setattr("sdcportal.engine.utility.guards.MIN_SUBGROUP", None if outcome == "crashes" else 501)
    work_off()
    services.sweep()
    assert seen() == before
    if outcome != "passes":
        assert "The two estimates" not in signed_in(ready.reviewer).get(selectors.review_page(asked)).text
        with pytest.raises(InputError, match="can only be refused"):
            services.decide(ready.reviewer, asked, True)
    services.decide(ready.reviewer, asked, False, "Only three were ill.")
    after = str(seen())
    assert ("No reason is given" in after, "three were ill" in after, "Overlap" in after) == (True, False, False)


@pytest.mark.parametrize("act", ["again", "give_back"])
def test_a_crash_need_not_cost_a_request(ready, release, monkeypatch, act):
    (asked,) = services.ask(ready.investigator, release, [AGE])
    with monkeypatch.context() as broken:
        broken.setattr("sdcportal.engine.utility.guards.MIN_SUBGROUP", None)
        work_off()
    services.sweep()
    assert policies.requests_left(ready.investigator, release) == 3
    reviewer, page = signed_in(ready.reviewer), selectors.review_page(asked)
    assert f'value="{act}"' in reviewer.get(page).text
    with pytest.raises(InputError):
        services.give_back(ready.steward, asked)
    assert reviewer.post(page, {"act": act}).status_code == 302
    work_off()
    asked.refresh_from_db()
    if act == "again":
        assert (asked.state, asked.compared) == ("waiting", True)
        with pytest.raises(InputError, match="has not failed"):
            services.give_back(ready.reviewer, asked)
    else:
        assert policies.requests_left(ready.investigator, release) == 4
        assert "gave it back" in signed_in(ready.investigator).get(selectors.record_page(asked)).text


def test_investigators_cannot_use_up_the_reviewers_allowance(ready, run, release, monkeypatch):
    monkeypatch.setattr("sdcportal.engine.utility.guards.MAX_QUERIES_OF_OUTCOME", 1)
    first, second = checked(ready.investigator, release, AGE, mean_age("sex == 'male'"))
    assert (first.compared, "which is the limit" in faults(second)) == (True, True)
    in_review = release_in(State.IN_REVIEW, ready, copy_of(run))
    assert own_analyses.ask(ready.reviewer, in_review, Query(outcome="age", subgroup={"ill": ["Yes"]})).answer
    with pytest.raises(InputError, match="which is the limit"):
        own_analyses.ask(ready.reviewer, in_review, Query(outcome="age", subgroup={"ill": ["No"]}))


def test_a_plan_s_analyses_are_chosen_within_the_quota(ready, release):
    client, page = signed_in(ready.investigator), url("ask_verification", release)
    entries = (
        f'[[analyses]]\nname = "{at}"\nmodel = "mean"\noutcome = "age"\nsubset = "age >= {at}"'
        for at in range(30, 71, 10)
    )
    listed = client.post(page, {"upload": "", "file": SimpleUploadedFile("plan.toml", "\n".join(entries).encode())})
    sent = filled_in(listed)
    assert "can ask for 4 more" in client.post(page, sent | {"analysis": sent["listed"]}).text
    assert client.post(page, sent).status_code == 302
    assert Job.objects.filter(state="queued").count() == 1
    work_off()
    assert list(Verification.objects.values_list("checked", flat=True)) == [True] * 4
    assert "used all your requests" in client.post(page, {"analysis": sent["listed"][-1]}).text
    assert (
        "TOML"
        in client.post(page, {"upload": "", "file": SimpleUploadedFile("p.toml", b"=")})
        .context["upload"]
        .errors["file"][0]
    )


def test_what_the_public_files_refuse_costs_no_request(ready, release):
    for analysis, reason in [(mean_age("bmi == 25.5"), "at least 30"), (mean_age("salary > 3"), "not among")]:
        with pytest.raises(InputError, match=reason):
            services.ask(ready.investigator, release, [AGE, analysis])
    assert not Verification.objects.exists()


def test_only_those_who_may_use_the_files_ask_and_read(ready, release):
    (asked,) = checked(ready.investigator, release, AGE)
    access.set_offer(ready.coordinator, release, "open", "")
    other = signed_in(agreed(person(), ready.study))
    assert other.get(selectors.record_page(asked)).status_code == 404
    services.decide(ready.reviewer, asked, True)
    assert other.get(selectors.record_page(asked)).status_code == 200
    with pytest.raises(InputError, match="own team"):
        services.ask(agreed(ready.reviewer, ready.study), release, [AGE])
    with pytest.raises(InputError, match="already asked"):
        services.ask(ready.investigator, release, [AGE])


def test_two_investigators_cannot_subtract_their_answers(ready, release):
    second = agreed(ready.join("investigator"), ready.study)
    services.ask(ready.investigator, release, [mean_age("bmi >= 30")])
    (later,) = checked(second, release, mean_age("bmi >= 30.1"))
    assert ("only a few" in faults(later), later.compared) == (True, False)


def test_a_reviewer_s_answer_during_the_fit_is_checked_against(ready, run, release):
    in_review = release_in(State.IN_REVIEW, ready, copy_of(run))
    (asked,) = services.ask(ready.investigator, release, [mean_age("ill == 'Yes' and bmi >= 20")])
    job = worker.claim(Job.objects.get(state="queued").id)
    outcome = jobs.check(job, no_progress)
    own_analyses.ask(ready.reviewer, in_review, Query(outcome="age", subgroup={"ill": ["Yes"]}))
    worker.finish(job, outcome)
    asked.refresh_from_db()
    assert (asked.checked, asked.result) == (False, None)
    work_off()
    assert Verification.objects.get().checked


def test_a_refresh_that_adds_a_few_people_cannot_be_subtracted(ready, release):
    assert checked(ready.investigator, release, mean_age())[0].compared
    frame = small_study()
    frame = frame.sample(frac=1, random_state=0).iloc[3:]
    upload(ready.steward, ready.study, "study.csv", frame.to_csv(index=False).encode())
    work_off()
    later = release_in(State.IN_REVIEW, ready, finished_run(ready))
    with pytest.raises(InputError, match="an earlier analysis by only a few"):
        own_analyses.ask(ready.reviewer, later, Query(outcome="age"))
    assert own_analyses.ask(ready.reviewer, later, Query(outcome="bmi")).answer


ENDINGS = {
    "withdrawal": lambda team, release: save_consent(team.steward, team.study, {"refusals": ["smoker"]}),
    "erased": lambda team, release: erase(team.coordinator, team.study),
    "recalled": lambda team, release: recall(team.coordinator, release, "A mistake."),
    "stopped": lambda team, release: access.stop(team.coordinator, team.study, team.investigator.email, "Misuse."),
    "turned off": lambda team, release: services.set_quota(team.coordinator, release, 0),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_ends(ready, release, ending):
    released, waiting = checked(ready.investigator, release, AGE, mean_age())
    services.decide(ready.reviewer, released, True)
    (queued,) = services.ask(ready.investigator, release, [mean_age("sex == 'male'")])
    ENDINGS[ending](ready, release)
    with pytest.raises(InputError):
        services.decide(ready.reviewer, waiting, True)
    with pytest.raises(InputError):
        services.ask(ready.investigator, release, [mean_age("sex == 'female'")])
    services.sweep()
    work_off()
    assert [Verification.objects.get(id=each.id).state for each in (waiting, queued)] == ["ended"] * 2
    assert Verification.objects.get(id=queued.id).result is None
    record = signed_in(ready.investigator).get(selectors.record_page(released))
    assert record.status_code == (200 if ending in ("erased", "turned off", "withdrawal") else 403)
    if ending == "erased":
        waiting.result.refresh_from_db()
        recall(ready.coordinator, release, "And recalled.")
        erase_recalled()
        released.result.refresh_from_db()
        assert waiting.result.sealed_key == released.result.sealed_key == ""


def test_a_steward_declares_what_was_served_badly(ready, release):
    change_policy(ready.coordinator, ready.study, {"min_ci_overlap": 0.999})
    unchanged = Analysis(name="Kept", model="prevalence", outcome="ill", event="Yes")
    bad, good = checked(ready.investigator, release, AGE, unchanged)
    assert (bad.served_badly, good.served_badly) == (True, False)
    with pytest.raises(InputError, match="was released"):
        services.declare(ready.steward, bad)
    services.decide(ready.reviewer, bad, True)
    assert "served an analysis badly" in tasks(ready, ready.steward)
    steward, page = signed_in(ready.steward), reverse("analyses", args=[ready.study.id])
    assert "Declare it" in steward.get(page).text
    for _ in range(2):
        steward.post(reverse("declare_verified", args=[ready.study.id, bad.id]))
    assert draft_of(ready.study).analyses[1:] == (AGE.model_copy(update={"name": bad.description}),)
    assert "Declare it" not in steward.get(page).text


def test_a_plan_for_other_data_is_refused_by_name(ready, release):
    client, page = signed_in(ready.investigator), url("ask_verification", release)
    plan = b'[[analyses]]\nname = "A"\nmodel = "prevalence"\noutcome = "agee"\nevent = "x"\nsubset = "zip == 3"'
    listed = client.post(page, {"upload": "", "file": SimpleUploadedFile("plan.toml", plan)})
    assert "Did you mean &quot;age&quot;" in client.post(page, filled_in(listed)).text
    assert "not an analysis" in client.post(page, {"analysis": "{"}).text
