"""A raw REDCap export whose field names say nothing, with its dictionary, from the command line."""

import numpy as np
import pandas as pd

from tests.exports.defaults import default_run

DICTIONARY = """\
field_name,form_name,field_type,field_label,select_choices_or_calculations,identifier,branching_logic
record_id,enrolment,text,Record,,,
q1,enrolment,text,Age in years,,,
q2,enrolment,radio,Sex,"1, Female | 2, Male",,
q3,enrolment,text,Locker,,y,
q4,enrolment,text,Date of enrolment,,y,
q5,vitals,radio,Do you smoke?,"0, No | 1, Yes | 99, Refused",,
q6,vitals,text,Cigarettes a day,,,[q5] = '1'
q7,vitals,calc,Packs a day,[q6] / 20,,
q8,vitals,text,Date of visit,,,
q9,vitals,text,Not exported,,,
"""


def export(people=300):
    rng = np.random.default_rng(1)
    visit, person = np.tile(np.arange(3), people), np.arange(people).repeat(3)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(600, size=people)[person], "D")
    frame = pd.DataFrame({"record_id": person + 1, "redcap_event_name": [f"year_{n}_arm_1" for n in visit]})
    once = {"q1": rng.integers(20, 80, people), "q2": rng.integers(1, 3, people), "q3": rng.integers(1, 12, people)}
    once = pd.DataFrame({name: values[person] for name, values in once.items()}).assign(q4=start, enrolment_complete=2)
    smokes = rng.choice([0, 1, 99], len(frame), p=[0.55, 0.4, 0.05])
    daily = np.where(smokes == 1, rng.integers(1, 40, len(frame)), np.nan)
    seen = start + pd.to_timedelta(365 * visit + rng.integers(30, size=len(frame)), "D")
    return frame.join(once[visit == 0]).assign(q5=smokes, q6=daily, q7=daily / 20, q8=seen, vitals_complete=2)


def test_the_dictionary_gives_roles_labels_and_logic_to_every_form(tmp_path):
    (tmp_path / "dictionary.csv").write_text(DICTIONARY)
    run = default_run(tmp_path, export(), inspecting=["--dictionary", str(tmp_path / "dictionary.csv")])
    assert run.status in (0, 3), run.said
    people, vitals = run.plan["variables"], run.plan["tables"]["vitals"]["variables"]
    assert [people[name]["role"] for name in ("q1", "q2", "q3", "q4")] == ["quasi", "quasi", "direct", "direct"]
    assert people["q2"]["value_labels"] == {"1": "Female", "2": "Male"}
    assert (vitals["q6"]["asked_when"], vitals["q7"]["derived"]) == ("q5 == 1", "q6 / 20")
    assert vitals["q5"]["missing_codes"] == ["99"]
    released = pd.read_csv(run.out / "candidate" / "data_1.csv")
    assert {"q1", "q2"} <= set(released)
    assert {"q3", "q4"}.isdisjoint(released)
