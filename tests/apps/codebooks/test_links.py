"""Several tables, or one long file, from the upload to a run."""

import io
import zipfile

import pandas as pd
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from statsmodels.formula.api import ols

from apps.codebooks.policies import first_obstacle
from apps.datasets.models import FurtherTable
from apps.datasets.selectors import current_version, outline_of, read_under, suggestions_of
from apps.operations.erasure import erase
from apps.releases.keys import KeyScope
from apps.releases.models import State
from apps.releases.policies import why_keys_are_unconfirmed
from apps.runs.inputs import assembly_of, table_of
from apps.runs.recipe import save_recipe
from apps.runs.selectors import archive_of, evidence_of
from apps.studies.services import change_policy
from apps.vault.models import StoredFile
from sdcportal.engine.core import no_progress
from sdcportal.engine.evidence import Query, settings_of
from sdcportal.engine.plan import MAIN, plan_from_toml
from sdcportal.engine.run import remeasure
from sdcportal.engine.utility import answer_query
from tests.apps.factories import confirm_keys, finished_run, release_in
from tests.apps.stewarding import Steward, filled_in
from tests.engine.linked.cohort import cohort, long_file
from tests.engine.linked.test_groups import homes_and_members
from tests.engine.linked.test_standards import sdtm
from tests.exports.defaults import EXPORTS

PEOPLE, VISITS, EVENTS = cohort(120)
LENIENT = {"max_expected_match_rate": 1, "max_true_match_rate": 1, "min_ci_overlap": 0, "min_undeclared_overlap": 0}


def csv(frame):
    return frame.to_csv(index=False).encode()


def key(part, table):
    return f"{part}_{table.encode().hex()}"


class LinkingSteward(Steward):
    def send(self, keep_others=False, **tables):
        files = [SimpleUploadedFile(f"{name}.csv", csv(frame)) for name, frame in tables.items()]
        return self.post("data", {"file": files} | ({"keep_others": "on"} if keep_others else {}))

    def confirm_links(self, **corrections):
        return self.post("links", filled_in(self.get("links")) | corrections)

    def link_check(self):
        self.post("link_check")
        return self.get("link_check")

    def click_in(self, table, *changes):
        edits = [dict(zip(("name", "field", "value", "was"), change, strict=False)) for change in changes]
        url = reverse("save_roles", args=[self.study.id], query={"table": table})
        return self.client.post(url, {"changes": edits}, content_type="application/json")

    def classify_all(self):
        for table in ("", *self.plan.tables):
            names = (each["name"] for each in self.get("save_roles", table=table).json()["variables"])
            self.click_in(table, *((name, "suggestion") for name in names))

    @property
    def obstacle(self):
        return (found := first_obstacle(self.study)) and found.reason


@pytest.fixture
def steward(team):
    return LinkingSteward(team)


@pytest.fixture
def linked(steward):
    steward.send(events=EVENTS, people=PEOPLE, visits=VISITS)
    steward.confirm_links()
    steward.classify_all()
    return steward


def test_files_in_any_order_are_linked_classified_and_run(team, steward):
    steward.send(events=EVENTS, people=PEOPLE, visits=VISITS)
    assert current_version(team.study).main_name == "people"
    assert "how events and visits are linked" in steward.obstacle.replace('"', "")
    assert steward.confirm_links().url.endswith("/codebook/")
    assert (steward.plan.design.person, steward.plan.tables["visits"].time) == ("patient_id", "visit")
    steward.confirm_all()
    assert steward.obstacle.startswith('In the table "events"')
    steward.classify_all()
    assert steward.obstacle is None
    assert steward.plan.tables["visits"].variables["married"].role == "quasi"
    quick = {"impute": {"m": 2, "iterations": 1}, "synthesize": {"replace_giveaways": False}}
    save_recipe(team.steward, team.study, "Quick.", **quick)
    assert "would stop" not in steward.get("preview").text
    with zipfile.ZipFile(io.BytesIO(archive_of(run := finished_run(team)))) as archive:
        visits = pd.read_csv(archive.open("tables/visits/data_1.csv"))
    assert "patient_id" not in visits
    assert sorted(visits.groupby("person_id").size()) == sorted(VISITS.groupby("patient_id").size())

    again = remeasure(evidence_of(run), assembly_of(run), table_of(run), [], run.plan, no_progress)
    assert again.scan == evidence_of(run).scan

    observed = assembly_of(run).comparison().observed
    query = Query(table="visits", outcome="sbp", predictors=[["sex"]])
    *_, by_sex = answer_query(observed, observed, query).terms
    fit = ols("sbp ~ sex", rows := VISITS.merge(PEOPLE[["patient_id", "sex"]]))
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": rows.patient_id})
    assert by_sex.observed.estimate == pytest.approx(fit.params.iloc[1], abs=0.5)
    assert by_sex.observed.se == pytest.approx(fit.bse.iloc[1], abs=0.5)


def test_rows_that_do_not_fit_are_counted_before_anything_is_classified(steward):
    visits = VISITS.merge(PEOPLE[["patient_id", "sex"]])
    often = visits.index[visits.groupby("patient_id").visit.transform("size").eq(5) & visits.visit.eq(2)][:2]
    visits.loc[often, "sex"] = visits.sex[often].map({"F": "M", "M": "F"})
    strays = visits.head(4).assign(patient_id=[1, 2, 3, None])
    steward.send(people=PEOPLE, visits=pd.concat([visits, strays, visits.drop(often).tail(6)]))
    problems = steward.link_check().context["findings"].links["visits"].problems
    assert [each.title.replace('"', "") for each in problems] == [
        "1 row with no person, and 3 rows with a person who is not in the main table",
        "6 rows with the person and the visit of another row",
        "2 people who contradict themselves on sex",
    ]
    assert problems[0].examples == tuple(range(len(visits) + 1, len(visits) + 5))
    assert problems[1].examples == tuple(range(len(visits) + 5, len(visits) + 10))
    assert problems[2].examples == tuple(often + 1)


def test_households_are_joined_to_their_members_in_every_version(team, steward):
    homes, members = homes_and_members()
    for _ in range(2):
        steward.send(homes=homes, members=members)
        version = current_version(team.study)
        assert "rent" in read_under(version, steward.plan)[MAIN].table.keys() & outline_of(version).columns.keys()
    steward.classify_all()
    assert steward.obstacle is None


def test_a_long_file_waits_only_until_its_person_is_confirmed(steward):
    steward.send(visits=long_file(120))
    assert "Confirm which column names the person" in steward.obstacle
    steward.confirm_links()
    steward.classify_all()
    assert (steward.plan.design.person, steward.plan.design.time, steward.obstacle) == ("patient_id", "visit", None)


@pytest.mark.parametrize("name", ["study.zip", "study.xlsx"])
def test_a_zip_and_a_workbook_hold_tables(steward, name):
    content, tables = io.BytesIO(), {"visits": VISITS, "people": PEOPLE}
    if name.endswith("zip"):
        with zipfile.ZipFile(content, "w") as archive:
            for table, frame in tables.items():
                archive.writestr(f"export/{table}.csv", csv(frame))
    else:
        with pd.ExcelWriter(content) as book:
            for table, frame in tables.items():
                frame.to_excel(book, sheet_name=table, index=False)
    steward.upload(content.getvalue(), name)
    steward.confirm_links()
    findings = steward.link_check().context["findings"]
    assert (findings.fault, findings.links["visits"].people, findings.links["visits"].most_rows) == ("", 120, 5)


@pytest.mark.parametrize(("standard", "table", "imputes"), [("REDCap", "visit", True), ("SDTM", "ae", False)])
def test_a_redcap_export_and_sdtm_files_are_taken_as_they_come(steward, standard, table, imputes):
    if standard == "SDTM":
        steward.send(**sdtm(100))
    else:
        steward.upload((EXPORTS / "redcap_repeating_instrument.csv").read_bytes())
    steward.confirm_links()
    steward.classify_all()
    assert ([*steward.plan.tables], bool(steward.plan.impute), steward.obstacle) == ([table], imputes, None)
    assert steward.link_check().context["findings"].fault == ""
    assert steward.get("preview").context["preview"].refusal == ""


def test_a_table_that_was_not_recognised_can_be_linked_by_hand_or_left_out(steward):
    steward.send(people=PEOPLE, events=EVENTS.rename(columns={"patient_id": "k"}), visits=VISITS)
    assert filled_in(steward.get("links"))[key("person", "events")] == [""]
    steward.confirm_links(**{key("person", "events"): "k", key("person", "visits"): ""})
    assert {name: table.person for name, table in steward.plan.tables.items()} == {"events": "k"}
    assert "linked" not in steward.obstacle
    assert "not linked" in steward.get("classify", table="visits").text


def test_another_main_table_takes_its_entries_along(linked):
    linked.post("main_table", {"main": "visits"})
    linked.confirm_links()
    assert (set(linked.plan.tables), linked.plan.design.time) == ({"people", "events"}, "visit")
    assert linked.plan.variables["married"].role == linked.plan.tables["people"].variables["sex"].role == "quasi"
    assert linked.obstacle is None


def test_a_wave_keeps_the_classification_and_what_is_new_must_be_confirmed(linked):
    linked.click_in("visits", ("sbp", "role", "sensitive", "clinical"))
    linked.send(keep_others=True, wave2=VISITS.assign(married=VISITS.married.replace("no", "widowed")))
    assert "wave2" in linked.obstacle
    linked.confirm_links()
    assert set(linked.plan.tables) == {"events", "visits", "wave2"}
    assert linked.plan.tables["wave2"].variables["sbp"].role == "sensitive"
    assert "has not been confirmed" in linked.obstacle
    page = linked.get("data_changes")
    assert "<code>widowed</code>" in page.text
    linked.post("data_changes", filled_in(page))
    assert linked.obstacle is None


def test_a_further_table_has_its_own_entries_rules_and_reading(linked):
    page = linked.get("variable", table="visits", name="age")
    linked.post("variable", filled_in(page) | {"label": "Age then"}, table="visits", name="age")
    linked.post("rules", {"rule": "sbp < 140"}, table="visits")
    reading = {"act": "reading", "version": "1", "encoding": "cp1252"}
    linked.post("data", filled_in(linked.get("data", table="visits")) | reading, table="visits")
    plan, visits = linked.plan, linked.plan.tables["visits"]
    assert (visits.variables["age"].label, visits.rules, visits.read.encoding) == ("Age then", ("sbp < 140",), "cp1252")
    assert (plan.variables["age"].label, plan.rules, plan.read.encoding) == ("", (), None)
    linked.post("checkup", table="visits")
    (breach,) = linked.get("checkup", table="visits").context["findings"].breaches
    assert breach.count == (VISITS.sbp >= 140).sum()


def test_an_exported_plan_imports_again_and_a_lacking_table_is_refused(linked):
    exported, plan = linked.get("export_plan").getvalue(), linked.plan

    def imported(content):
        return linked.post("import_plan", {"act": "plan", "plan-file": SimpleUploadedFile("plan.toml", content)})

    assert plan_from_toml(exported).tables == plan.tables
    assert "no such table" in imported(exported.replace(b"tables.events", b"tables.labs")).text
    assert imported(exported).status_code == 302
    assert linked.plan == plan


def test_too_many_files_are_refused_before_any_is_stored(steward):
    assert "at most 40 tables" in steward.send(**{f"t{at}": PEOPLE for at in range(41)}).text
    assert not steward.study.versions.exists()


def test_an_analysis_of_visits_is_declared_with_the_persons_variables(linked):
    sent = {"name": "Pressure", "model": "linear", "outcome": "sbp", "predictors": ["sex", "married"]}
    assert linked.post("analysis", sent).status_code == 200
    assert linked.post("analysis", sent, table="visits").status_code == 302
    linked.post("analysis", filled_in(linked.get("analysis", edit="Pressure")) | {"by": "arm"}, edit="Pressure")
    assert [(each.table, each.by) for each in linked.plan.analyses] == [("visits", "arm")]
    assert "Pressure" in linked.click_in("visits", ("sbp", "released", False, True)).text
    assert "Pressure" in linked.confirm_links(**{key("person", "visits"): ""}).text
    assert linked.plan.tables["visits"].variables["sbp"].release is None


def test_the_intruders_are_confirmed_again_when_a_further_table_gains_a_key(team, linked):
    coordinator = LinkingSteward(team, team.coordinator)
    page = filled_in(coordinator.get("policy"))
    assert any("visits.married" in values for values in page.values())
    assert coordinator.post("policy_intruders", page).status_code == 302
    assert coordinator.get("policy").context["unconfirmed"] is None
    linked.click_in("visits", ("sbp", "role", "quasi", "clinical"))
    assert "visits.sbp" in coordinator.get("policy").context["unconfirmed"]


def test_the_time_that_a_run_adds_beside_exact_ages_needs_no_new_confirmation(team, steward):
    long = long_file(120)
    steward.send(visits=long.assign(age=long.age + long.patient_id % 97 / 97 + long.sbp / 1000).drop(columns="visit"))
    steward.confirm_links()
    steward.classify_all()
    save_recipe(team.steward, team.study, "Quick.", impute=None, synthesize={"replace_giveaways": False})
    coordinator = LinkingSteward(team, team.coordinator)
    coordinator.post("policy_intruders", filled_in(coordinator.get("policy")))
    team.study.refresh_from_db()
    released = evidence_of(run := finished_run(team)).released
    assert "years_followed" in released
    assert why_keys_are_unconfirmed(team.study, KeyScope.of(run.plan, released)) is None


def test_a_long_files_riskiest_people_are_shown_and_measured_again(team, steward):
    long = long_file(120)
    steward.send(visits=long)
    steward.confirm_links()
    steward.classify_all()
    save_recipe(team.steward, team.study, "Unprotected.", impute=None, synthesize=None)
    run = finished_run(team)
    page = steward.get("riskiest", run.number).context
    assert page["rows"]
    for number, _, cells in page["rows"]:
        shown, row = dict(zip(page["keys"], cells, strict=True)), long.iloc[number - 1]
        assert (row.visit, row.sex, str(row.age)) == (0, shown["sex"], shown["age"])
    again = remeasure(evidence_of(run), assembly_of(run), table_of(run), [], run.plan, no_progress)
    assert (again.risk, again.scan) == (evidence_of(run).risk, evidence_of(run).scan)


def test_a_withheld_column_of_a_further_table_is_not_described_to_reviewers(team, linked):
    page = linked.get("variable", table="visits", name="sbp")
    linked.post("variable", filled_in(page) | {"max": "987"}, table="visits", name="sbp")
    for answers, shown in (({"visits.sbp": {}}, True), ({}, False)):
        settings = settings_of(linked.plan, answers)
        assert any(each.part == "Variable “visits.sbp”" and each.text == "987" for each in settings) == shown


def test_erasure_leaves_no_table(team, linked):
    erase(team.coordinator, team.study)
    assert not FurtherTable.objects.exists()
    assert not StoredFile.objects.filter(study_id=team.study.id).exclude(sealed_key="").exists()


def test_saving_the_survey_design_keeps_the_links(linked):
    linked.post("design", filled_in(linked.get("design")) | {"lonely_psu": "average"})
    assert (linked.plan.design.lonely_psu, linked.plan.design.person) == ("average", "patient_id")


def test_a_redcap_dictionary_reaches_every_form(steward):
    rows = VISITS.sort_values(["patient_id", "visit"]).merge(PEOPLE[["patient_id", "sex"]])
    export = pd.DataFrame({"record_id": rows.patient_id, "redcap_event_name": [f"y{n}_arm_1" for n in rows.visit]})
    export = export.assign(sex=rows.sex[rows.visit == 0], enrolment_complete=2 + rows.visit[rows.visit == 0])
    export = export.assign(wed=1 * (rows.married == "yes"), q7=rows.sbp[rows.married == "yes"], q8=rows.age, q9=1)
    steward.send(export=export.assign(vitals_complete=2))
    dictionary = b"""\
field_name,form_name,field_type,field_label,identifier,branching_logic
record_id,enrolment,text,Record,,
sex,enrolment,text,Sex,,
wed,vitals,yesno,Married,,
q7,vitals,text,Occupation of spouse,,[wed] = '1'
q8,vitals,text,Locker,y,
q9,vitals,text,Pregnant,,[sex] = 'F'
"""

    def imported():
        return steward.post("import_plan", {"act": "redcap", "redcap-file": SimpleUploadedFile("d.csv", dictionary)})

    assert "Settle that under Tables and links" in imported().text
    steward.confirm_links()
    (note,) = imported().context["notes"]
    assert "[sex], which is in another table" in note
    own = steward.plan.tables["vitals"].variables
    assert (own["wed"].value_labels["1"], own["q7"].asked_when, own["q8"].role) == ("Yes", "wed == 1", "direct")
    suggested = suggestions_of(current_version(steward.study).further.get(name="vitals")).items
    assert [each.change.role for each in suggested if (each.variable, each.kind) == ("q7", "role")] == ["quasi"]
    assert (steward.plan.variables["sex"].label, "wed" in steward.plan.variables) == ("Sex", False)


def test_too_many_rows_in_all_are_refused_before_the_next_table_is_read(steward, monkeypatch):
    monkeypatch.setattr("sdcportal.engine.tables.limits.MAX_STUDY_ROWS", len(PEOPLE) + len(VISITS) - 1)
    files = {"people.csv": csv(PEOPLE), "visits.csv": csv(VISITS), "x.xlsx": b"unreadable"}
    steward.post("data", {"file": [SimpleUploadedFile(*each) for each in files.items()]})
    assert "Together the tables have more than the limit" in steward.get("data").text


def test_a_wave_is_measured_with_what_was_published_and_keeps_its_dates(team, steward):
    days = 400 * VISITS.visit + (7 * VISITS.patient_id * (1 + VISITS.visit)) % 300
    visits = VISITS[["patient_id", "sbp"]].assign(seen=pd.Timestamp("2012-01-01") + pd.to_timedelta(days, "D"))
    team.study = change_policy(team.coordinator, team.study, LENIENT)
    steward.send(people=PEOPLE, visits=visits[VISITS.visit < 3])
    steward.confirm_links()
    steward.classify_all()
    quick = {"impute": None, "synthesize": {"replace_giveaways": False, "copies": 2}, "dates": {"blur": 0.05}}
    save_recipe(team.steward, team.study, "Quick.", **quick)
    confirm_keys(team, keys := {"A neighbour": ["age", "sex"]})
    release_in(State.PUBLISHED, team, first := finished_run(team), keys)
    steward.send(keep_others=True, visits=visits)
    steward.post("data_changes", filled_in(steward.get("data_changes")))
    second = finished_run(team)
    assert (evidence_of(second).risk.earlier_files, evidence_of(second).risk.traced) == (2, 1)

    def released(run):
        rows = assembly_of(run).comparison().files[0].children["visits"]
        return pd.Series(rows.records["seen"], rows.rows).sort_index().to_numpy()

    assert (released(second)[VISITS.visit < 3] == released(first)).all()
    assert (released(second) != days - days.groupby(VISITS.patient_id).transform("min")).mean() > 0.5
