from django.core.files.uploadedfile import SimpleUploadedFile

from apps.audit.models import Event
from apps.codebooks.policies import why_not_classified
from tests.apps.stewarding import filled_in

SIZE_OF_NO, SIZE_OF_YES = (f"size_{answer.hex()}" for answer in (b"No", b"Yes"))


def offered(steward):
    return {(each.variable, each.kind): each.key for each in steward.get("suggestions").context["waiting"]}


def test_what_is_not_ticked_is_turned_down_and_can_be_accepted_later(steward):
    keys = offered(steward)
    assert set(keys) == {("age", "missing"), ("packs", "skip"), ("seen", "protection")}
    steward.post("suggestions", filled_in(steward.get("suggestions")))
    entries = steward.plan.variables
    assert (entries["age"].missing_codes, entries["packs"].asked_when) == (("999",), "smokes == 'Yes'")
    assert "seen" not in entries
    assert offered(steward) == {}
    assert keys["seen", "protection"] in steward.get("suggestions").text
    steward.post("suggestions", {"chosen": keys["seen", "protection"]})
    assert steward.plan.variables["seen"].year_only


def test_a_suggestion_that_the_page_did_not_show_stays_open(steward):
    key = offered(steward)["age", "missing"]
    steward.post("suggestions", {"shown": key})
    assert set(offered(steward)) == {("packs", "skip"), ("seen", "protection")}


def test_a_stale_page_does_not_accept_what_a_colleague_has_turned_down(steward):
    stale, key = filled_in(steward.get("suggestions")), offered(steward)["age", "missing"]
    steward.post("suggestions", {"shown": key})
    steward.post("suggestions", stale)
    assert "age" not in steward.plan.variables
    assert steward.plan.variables["packs"].asked_when
    assert "Someone decided otherwise" in steward.get("suggestions").text


def test_turning_down_what_a_colleague_has_accepted_is_not_passed_over_in_silence(steward):
    key = offered(steward)["packs", "skip"]
    steward.post("suggestions", {"shown": key, "chosen": key})
    steward.post("suggestions", {"shown": key})
    assert steward.plan.variables["packs"].asked_when
    assert "Someone decided otherwise on &quot;packs&quot;" in steward.get("suggestions").text


def coded_upload(*codes):
    rows = (f"{20 + row % 50},{codes[row % len(codes)] if row % 9 == 0 else row % 30 + 1}" for row in range(200))
    return "\n".join(["age,days", *rows]).encode()


def test_a_code_that_is_new_in_an_upload_is_not_filed_with_one_that_was_turned_down(steward):
    steward.upload(coded_upload(999))
    steward.post("suggestions", {"shown": offered(steward)["days", "missing"]})
    steward.upload(coded_upload(999, -9))
    assert [each.codes for each in steward.get("suggestions").context["waiting"]] == [("-9",)]


def answer(page, meaning):
    (question,) = [*page.context["asking"], *page.context["answered"]]
    return {f"was-{question.asked.key}": question.answer, f"meaning-{question.asked.key}": meaning}


def test_a_run_waits_for_the_answer_on_a_doubtful_code(steward):
    steward.upload(coded_upload(88))
    steward.confirm_all()
    steward.post("data_changes", filled_in(steward.get("data_changes")))
    assert 'a value of "days"' in why_not_classified(steward.study)
    page = steward.get("suggestions")
    assert all(
        words in page.text for words in ("run from 1 to 30", "Zero, or none", "More than 30", "A missing answer")
    )
    steward.post("suggestions", answer(page, "missing"))
    assert (steward.plan.variables["days"].missing_codes, why_not_classified(steward.study)) == (("88",), None)
    steward.post("suggestions", answer(page, "answer"))
    assert steward.plan.variables["days"].codes == {"88": "missing"}
    steward.post("suggestions", answer(steward.get("suggestions"), "0"))
    assert (steward.plan.variables["days"].missing_codes, steward.plan.variables["days"].codes) == ((), {"88": "0"})


def test_a_code_taken_off_the_variables_own_page_is_no_longer_missing(steward):
    steward.upload(coded_upload(88))
    steward.post("suggestions", answer(steward.get("suggestions"), "missing"))
    page = steward.get("variable", name="days")
    sent = filled_in(page) | {"missing_codes": ""}
    sent["meaning"] = ["answer"] * len(sent.get("meaning", ()))
    steward.post("variable", sent, name="days")
    assert (steward.plan.variables["days"].missing_codes, steward.plan.variables["days"].codes) == (
        (),
        {"88": "answer"},
    )


def test_variables_with_the_same_suggestion_are_one_group(steward):
    rows = (f"{row % 5 + 1 if row % 9 else -9},{row % 4 + 1 if row % 11 else -9}" for row in range(120))
    steward.upload("\n".join(["pain,mood", *rows]).encode())
    (section,) = steward.get("suggestions").context["sections"]
    assert [[each.variable for each in group] for group in section.groups] == [["pain", "mood"]]


def test_a_suggested_limit_becomes_a_rule_unless_its_variable_is_withheld(steward):
    rows = (f"{20 + row * 7 % 53},{20 + row * 7 % 53 - row % 11}" for row in range(200))
    steward.upload("\n".join(["age,age_at_onset", *rows]).encode())
    steward.click(("age", "role", "direct"))
    assert offered(steward) == {}
    steward.click(("age", "role", "quasi", "direct"))
    page = steward.get("suggestions")
    assert "age_at_onset is at most age" in page.text
    steward.post("suggestions", filled_in(page))
    assert steward.plan.rules == ("age_at_onset <= age",)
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
    assert (
        steward.post("suggestions", filled_in(steward.get("suggestions"))).url
        == steward.get("time_line").request["PATH_INFO"]
    )
    assert "Next: time line" in steward.get("classify").text
    assert "Next: analyses" in steward.get("time_line").text
    assert "Every person counts equally" in steward.get("recipe").text
    assert "high-risk records" not in steward.get("recipe").text
    steward.post("design", filled_in(steward.get("design")) | {"weight": "age"})
    assert "Next: survey design" in steward.get("time_line").text
    assert "high-risk records" in steward.get("recipe").text
    assert "Next: analyses" in steward.get("design").text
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
        SIZE_OF_NO: "9000",
    }
    assert "for every stratum, or for none" in steward.post("design", sent).text
    steward.post("design", sent | {SIZE_OF_YES: "60"})
    saved = steward.plan.design
    assert saved.sampling.sizes == {"No": 9000, "Yes": 60}
    steward.post("design", filled_in(steward.get("design")))
    assert steward.plan.design == saved


def test_a_size_never_lands_on_another_stratum(steward):
    sent = filled_in(steward.get("design", stratum="smokes")) | {SIZE_OF_NO: "9000", SIZE_OF_YES: "60"}
    assert "strata have changed" in steward.post("design", sent | {"stratified": "on", "stratum": "sex"}).text
    assert steward.plan.design.sampling is None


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
