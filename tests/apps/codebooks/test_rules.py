from django.core.files.uploadedfile import SimpleUploadedFile

from apps.audit.models import Event
from apps.codebooks.policies import why_not_classified
from tests.apps.stewarding import filled_in


def offered(steward):
    return {
        (each.variable, each.kind): each.key
        for *_, items in steward.get("suggestions").context["groups"]
        for each in items
    }


def test_suggestions_are_accepted_or_turned_down(steward):
    keys = offered(steward)
    assert set(keys) == {("age", "missing"), ("packs", "skip"), ("seen", "protection")}
    steward.post("suggestions", {"chosen": [keys["age", "missing"], keys["packs", "skip"]]})
    steward.post("suggestions", {"chosen": [keys["seen", "protection"]], "dismiss": ""})
    entries = steward.plan.variables
    assert (entries["age"].missing_codes, entries["packs"].asked_when) == (("999",), "smokes == 'Yes'")
    assert "seen" not in entries
    assert offered(steward) == {}


def test_only_what_is_safe_comes_ticked_and_it_reads_as_a_sentence(steward):
    keys, page = offered(steward), steward.get("suggestions")
    assert filled_in(page)["chosen"] == [keys["age", "missing"], keys["packs", "skip"]]
    assert "smokes is “Yes”" in page.text


def test_the_way_to_a_run_leads_through_the_suggested_rules(steward):
    steward.confirm_all()
    assert "Next: suggested rules" in steward.get("classify").text
    assert "Check the suggested rules" in steward.get("study").text
    assert "2 suggested rules" in steward.get("recipe").text
    steward.post("suggestions", filled_in(steward.get("suggestions")))
    assert "Next: analyses" in steward.get("suggestions").text
    assert "suggested rule" not in steward.get("recipe").text


def test_importing_a_plan_asks_first_once_there_is_work_to_lose(steward):
    assert "data-confirm" not in steward.get("import_plan").text
    steward.confirm_all()
    assert "data-confirm" in steward.get("import_plan").text


def test_breaking_records_are_counted_and_looking_at_them_is_audited(steward):
    assert "not a condition" in steward.post("rules", {"rule": "age + 1"}).text
    steward.post("rules", {"rule": "age < 120"})
    steward.post("checkup")
    assert [breach.count for breach in steward.get("checkup").context["findings"].breaches] == [3]
    assert not Event.objects.filter(action="records.viewed").exists()
    assert steward.get("breaking_records", 1).context["breach"].examples == {8: ("999",), 48: ("999",), 88: ("999",)}
    assert "999" not in Event.objects.get(action="records.viewed").summary
    steward.post("rules", {"remove": "age < 120"})
    assert steward.get("checkup").context["findings"] is None


def test_the_design_takes_the_place_of_a_role(steward):
    steward.confirm_all()
    steward.post("design", filled_in(steward.get("design")) | {"psu": "mrn", "instrument": "sex"})
    steward.click(("packs", "not_on", ["F"], []))
    assert (steward.plan.design.psu, steward.plan.variables["mrn"].role) == ("mrn", None)
    assert why_not_classified(steward.study) is None
    steward.post("design", filled_in(steward.get("design")) | {"instrument": ""})
    assert steward.plan.variables["packs"].not_on == ()


def test_stratum_sizes_are_asked_for_by_value(steward):
    sent = filled_in(steward.get("design", stratum="smokes")) | {
        "stratified": "on",
        "stratum": "smokes",
        "size_0": "9000",
    }
    assert "for every stratum, or for none" in steward.post("design", sent).text
    steward.post("design", sent | {"size_1": "60"})
    saved = steward.plan.design
    assert saved.sampling.sizes == {"No": 9000, "Yes": 60}
    steward.post("design", filled_in(steward.get("design")))
    assert steward.plan.design == saved


def send(steward, kind, content):
    return steward.post("import_plan", {"act": kind, f"{kind}-file": SimpleUploadedFile("file", content)})


def test_an_exported_plan_comes_back_without_its_policy(steward):
    steward.confirm_all()
    before, exported = steward.plan, steward.get("export_plan").content
    steward.click(("age", "role", "direct", "quasi"))
    assert "Did you mean" in send(steward, "plan", exported.replace(b"packs", b"pack")).text
    send(steward, "plan", exported + b"\n[policy]\nmax_true_match_rate = 1.0\n")
    steward.study.refresh_from_db()
    assert steward.plan == before


def test_a_redcap_dictionary_fills_only_what_is_unset(steward):
    steward.click(("age", "role", "quasi"))
    dictionary = b"""\
field_name,form_name,field_type,field_label,select_choices_or_calculations,identifier,branching_logic
mrn,intake,text,Record,,,
age,intake,text,Age,,y,
smokes,habits,radio,Smokes,"Yes, Smoker | No, Non-smoker",,
packs,habits,text,Packs,,,[smokes] = 'Yes'
health,habits,text,Health,,,[smokes] = 'Never'
"""
    notes = send(steward, "redcap", dictionary).context["notes"]
    entries = steward.plan.variables
    assert (entries["mrn"].role, entries["age"].role, entries["age"].section) == ("direct", "quasi", "Intake")
    assert (entries["packs"].asked_when, entries["health"].asked_when) == ("smokes == 'Yes'", None)
    assert [note.split('"')[1] for note in notes] == ["age", "health"]
