"""REDCap's exports and CDISC's folders, as they come."""

import numpy as np
import pandas as pd

from sdcportal.engine.plan import MAIN, Plan, plan_from_toml
from sdcportal.engine.records import people_of
from sdcportal.engine.run.remedies import worth_replacing
from sdcportal.engine.suggest import find_study, starting_plan
from sdcportal.engine.tables import upload_of
from tests.engine.linked.cohort import cohort, release, written
from tests.exports.defaults import EXPORTS


def test_a_repeating_instrument_becomes_a_table(tmp_path):
    export = EXPORTS / "redcap_repeating_instrument.csv"
    result, upload = release(tmp_path, [export]), pd.read_csv(export)
    people, visits = result.table(), result.table("visit")
    assert (len(people), len(visits)) == (120, 311)
    assert "sbp" not in people
    assert "bmi" not in visits
    assert (visits.sbp == upload.sbp[visits.index]).all()
    assert (people.bmi == upload.bmi[people.index]).all()


def test_a_form_has_rows_only_at_the_events_where_it_was_filled_in(tmp_path):
    people, visits, _ = cohort(100)
    rows = visits.sort_values(["patient_id", "visit"]).merge(people.drop(columns="age")).reset_index(drop=True)
    first, surveyed = rows.visit == 0, (rows.visit > 0) & (rows.patient_id % 3 > 0)
    export = pd.DataFrame({"record_id": rows.patient_id, "redcap_event_name": [f"year_{n}_arm_1" for n in rows.visit]})
    export = export.assign(sex=rows.sex[first], age=rows.age[first], enrolment_complete=rows.visit[first] + 2)
    export = export.assign(sbp=rows.sbp.mask(rows.index % 9 == 0), vitals_complete=2)
    export = export.assign(pain=(rows.sbp % 7)[surveyed], aids___1=(surveyed & (rows.sbp > 130)).astype(int))
    export["survey_complete"] = 2 * surveyed
    result = release(tmp_path, written(tmp_path, export=export))
    assert len(result.table()) == 100
    assert sorted(result.table("survey").index) == [*np.flatnonzero(surveyed)]
    assert len(result.table("vitals")) == len(rows)
    assert result.table("vitals").sbp.notna().all()


def sdtm(size=150):
    rng, (people, _, _) = np.random.default_rng(0), cohort(size)
    start = pd.Timestamp("2013-01-01") + pd.to_timedelta(rng.integers(0, 500, size), "D")
    dm = pd.DataFrame({"STUDYID": "S1", "DOMAIN": "DM", "USUBJID": "S1-" + people.patient_id.astype(str)})
    dm = dm.assign(RFSTDTC=start, SITEID=701 + np.arange(size) % 6, AGE=people.age, SEX=people.sex)
    dm["AGEGR1"] = np.where(dm.AGE < 65, "<65", ">=65")
    who, days = np.sort(rng.integers(size, size=3 * size)), rng.integers(1, 300, 3 * size)
    ae = pd.DataFrame({"STUDYID": "S1", "DOMAIN": "AE", "USUBJID": dm.USUBJID.to_numpy()[who]})
    ae = ae.assign(AESEQ=ae.groupby("USUBJID").cumcount() + 1, AEDECOD=rng.choice(["RASH", "NAUSEA"], len(ae)))
    ae = ae.assign(AETERM=ae.AEDECOD + " AT HOME", AESTDTC=start[who] + pd.to_timedelta(days, "D"), AESTDY=days + 1)
    ae = ae.assign(AESDTH=np.where(days % 9, "", "Y"), AGE=dm.AGE.to_numpy()[who], SEX=dm.SEX.to_numpy()[who])
    pointers = ae[["STUDYID", "USUBJID"]].assign(RDOMAIN="AE", IDVAR="AESEQ", IDVARVAL=ae.AESEQ)
    suppae = pointers.assign(QNAM="AETRTEM", QVAL=np.where(days % 2, "Y", "N"))[::-1]
    ts = pd.DataFrame({"STUDYID": "S1", "DOMAIN": "TS", "TSPARMCD": ["AGEMIN", "TITLE"], "TSVAL": ["P30Y", "A trial"]})
    return {"ae": ae, "dm": dm, "relrec": pointers.assign(RELID=ae.USUBJID + "-1"), "suppae": suppae, "ts": ts}


def test_a_folder_of_sdtm_lets_no_copy_out(tmp_path):
    upload, folder = sdtm(), tmp_path / "sdtm"
    folder.mkdir()
    # Everyone answers the same questions in the same order, so each row's number tells its question.
    qs = upload["dm"][["STUDYID", "USUBJID"]].merge(pd.DataFrame({"QSSEQ": range(1, 7)}), how="cross")
    written(folder, **upload, qs=qs.assign(QSTESTCD="ITEM" + qs.QSSEQ.astype(str), QSSTRESN=qs.index % 5))
    result = release(
        tmp_path, [folder], "copies = 2\n", lambda plan: plan.replace("giveaways = true", "giveaways = false")
    )
    assert result.status in (0, 3), result.said
    assert {path.name for path in (result.out / "candidate" / "tables").iterdir()} == {"ae", "qs"}
    assert not result.evidence["scan"]["findings"]
    dm, ae = result.table().set_index("person_id"), result.table("ae")
    assert not {"USUBJID", "AGEGR1", "AESEQ", "AETERM", "AESTDY"} & {*dm, *ae}
    assert (ae.person_id.map(dm.AGE) == ae.AGE).all()
    assert (ae.person_id.map(dm.SEX) == ae.SEX).all()
    true = upload["ae"].loc[ae.index]
    assert (ae.AGE != true.AGE).mean() > 0.8
    assert (upload["suppae"].QVAL[ae.index] == ae.AETRTEM).all()
    assert (ae.AESDTH.fillna("") == true.AESDTH).all()


def test_a_date_that_another_table_repeats_is_blurred_once(tmp_path):
    upload = sdtm()
    dm = upload["dm"].assign(RFENDTC=upload["dm"].RFSTDTC + pd.to_timedelta(300 + np.arange(150) * 3, "D"))
    files = written(tmp_path, ae=upload["ae"].merge(dm[["USUBJID", "RFENDTC"]]), dm=dm)
    result = release(
        tmp_path, files, "", lambda plan: plan.partition("[synthesize]")[0].replace("[dates]", "[dates]\nblur = 0.05")
    )
    people, ae = result.table(), result.table("ae")
    assert (300 + people.index * 3 != people.RFENDTC).mean() > 0.8
    assert (ae.person_id.map(people.set_index("person_id").RFENDTC) == ae.RFENDTC).all()


def test_what_adam_repeats_follows_the_person_and_rare_terms_are_merged(tmp_path):
    upload, rng = sdtm(), np.random.default_rng(1)
    adsl = upload["dm"].drop(columns="DOMAIN").assign(ARM=rng.choice(["Drug", "Placebo"], 150))
    adsl["SITEID"] = 701 + np.arange(150) % 25
    adsl["VISNUMEN"] = rng.integers(4, 13, 150)
    adsl["COMP24FL"] = np.where(adsl.VISNUMEN < 10, "N", "Y")
    adae = upload["ae"][["STUDYID", "USUBJID", "AESTDTC"]].merge(adsl[["USUBJID", "SITEID", "ARM", "COMP24FL", "SEX"]])
    adae = adae.rename(columns={"ARM": "TRTA"})[adae.USUBJID.isin(adsl.USUBJID[:110])].reset_index(drop=True)
    adae["AEDECOD"] = np.where(adae.index == 7, "KURU", rng.choice(["RASH", "ITCH", "NAUSEA", "ULCER"], len(adae)))
    adae["AEBODSYS"] = np.where(adae.AEDECOD.isin(["NAUSEA", "ULCER"]), "GUT", "SKIN")
    adae["VISITDY"] = 7 * rng.integers(1, 12, len(adae))
    adae["ANRHI"] = np.where(adae.SEX == "F", 34, 43)
    recipe = '[synthesize]\nreplace_giveaways = false\ncopies = 2\nvariables = ["AGE", "SEX", "ARM", "VISNUMEN"]\n'
    formula = """AEBODSYS]\nderived = "'SKIN' if AEDECOD in ['RASH', 'ITCH', 'KURU'] else 'GUT'"\n"""
    files = written(tmp_path, adae=adae, adsl=adsl)
    result = release(tmp_path, files, recipe, lambda plan: plan.partition("[synth")[0].replace("AEBODSYS]\n", formula))
    people, rows = result.table(), result.table("adae")
    assert (adsl.ARM[people.index] != people.ARM).mean() > 0.2
    assert (adsl.COMP24FL[people.index] != people.COMP24FL).mean() > 0.2
    own = people.set_index("person_id").loc[rows.person_id, ["ARM", "COMP24FL", "SITEID", "SEX"]]
    assert own.to_numpy().tolist() == rows[["TRTA", "COMP24FL", "SITEID", "SEX"]].to_numpy().tolist()
    assert "ANRHI" not in rows
    assert (adae.VISITDY[rows.index] == rows.VISITDY).all()
    assert (adae.AEBODSYS[rows.index] == rows.AEBODSYS).all()
    assert not any(b"KURU" in each.read_bytes() for each in (result.out / "candidate").rglob("*") if each.is_file())


def test_the_patients_are_the_main_table_though_others_have_more_ids():
    people, visits, events = cohort(40)
    patients = people.rename(columns={"patient_id": "Id"}).assign(Id=[f"p-{each}" for each in people.patient_id])
    providers = pd.DataFrame({"Id": [f"d-{at}" for at in range(200)], "gender": ["F", "M"] * 100})
    visits, events = (each.assign(patient=[f"p-{at}" for at in each.pop("patient_id")]) for each in (visits, events))
    visits["provider"] = providers.Id[: len(visits)]
    tables = {"events": events, "patients": patients, "providers": providers, "visits": visits}
    files = [(f"{name}.csv", table.to_csv(index=False).encode()) for name, table in tables.items()]
    found = find_study(files, Plan(), main="")
    assert (found.main_name, [*found.left_out]) == ("patients", ["providers"])
    assert {table.person for table in found.plan.tables.values()} == {"patient"}


def test_constants_the_treatment_received_and_test_results_are_not_replaced_wholesale():
    people, visits, _ = cohort(100)
    people = people.assign(study=7, pulse=60 + people.index % 23, received=people.arm.mask(people.index < 3, "drug"))
    labs = pd.concat([visits[["patient_id", "visit", "sbp"]].assign(test=each) for each in ("left", "right")])
    tables = {"people": people, "labs": labs, "visits": visits[["patient_id", "visit", "sbp"]]}
    files = [(f"{name}.csv", table.to_csv(index=False).encode()) for name, table in tables.items()]
    found = find_study(files, Plan())
    plan = plan_from_toml(starting_plan(found.tables[MAIN].table, found.plan.read, (), found).encode())
    records = people_of(upload_of(found.tables, plan), plan)
    among = ["study", "pulse", "received", "labs.sbp", "visits.sbp"]
    assert [*worth_replacing(records, among)] == ["pulse", "visits.sbp"]
