import csv
import hashlib
import io
import json
import zipfile

import numpy as np
import pytest

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.package.candidate import build_candidate, candidate_zip
from sdcportal.engine.package.exports import records_csv
from sdcportal.engine.package.read_back import read_candidate, read_candidate_folder, read_candidate_zip
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.classification import classify
from tests.engine.tables.reading import read
from tests.records import frame_of, plan_of, records_of

DATA = """CANARY_gate,record_id,=town,age,smokes,packs,seen,wt
1,7,=1+1,34,Yes,0.1,2020-01-02 03:04:05.678,10
1,8,"<b>a, ""b""</b>",60,No,,2021-02-03,20
0,9,CANARY_rare,,,,,30
1,5,=1+1,-41,Yes,,1950-01-01,40
"""
PLAN = plan_of("""
rules = ["age < 100", "age > -50 * CANARY_gate - 1"]
design = { weight = "wt" }
synthesize = { method = "cart", copies = 2 }
policy = { intruders = { CANARY_intruder = ["age"] } }

[variables]
CANARY_gate = { role = "clinical", release = false, label = "CANARY_label" }
record_id = { role = "clinical" }
"=town" = { role = "quasi", label = "<script>", value_labels = { CANARY_rare = "CANARY_village" } }
age = { role = "quasi" }
smokes = { role = "sensitive", asked_when = "CANARY_gate == 1", section = "Habits" }
packs = { role = "sensitive", asked_when = "smokes == 'Yes' and `=town` != 'CANARY_rare'" }
seen = { role = "clinical", release = true }
""")


@pytest.fixture(scope="module")
def files():
    """Two synthetic copies, in neither of which the rare town is left."""
    records = classify(read(DATA, PLAN.model_dump()).table, PLAN)
    return [records.with_columns({"=town": np.array(towns)}) for towns in ([1.0, 0, 1, 1], [0.0, 0, 1, 0])]


@pytest.fixture(scope="module")
def candidate(files):
    return build_candidate(files, PLAN, ("=town", "age"), publishable=True)


def test_the_csv_file(candidate):
    assert candidate.files["data_1.csv"].decode().splitlines() == [
        "record_id,record_id_2,'=town,age,smokes,packs,seen,wt",
        "1,7,'=1+1,34,Yes,0.1,2020-01-02T03:04:05.678,10",
        '2,8,"<b>a, ""b""</b>",60,No,,2021-02-03T00:00:00.000,20',
        "3,9,'=1+1,,,,,30",
        "4,5,'=1+1,-41,Yes,,1950-01-01T00:00:00.000,40",
    ]


def test_records_alone_have_no_record_number(files):
    assert records_csv(files[0]).startswith(b"record_id,'=town,age,smokes,packs,seen,wt\n7,")


def test_no_file_has_a_trace_of_what_is_withheld(candidate):
    assert [name for name, content in candidate.files.items() if b"CANARY" in content] == []
    assert candidate.manifest.codebook.rules == ("age < 100",)


@pytest.mark.parametrize(
    ("condition", "published"),
    [
        ("site != 77", False),
        ("site < 77", False),
        ("zip != 731", False),
        ("town != 'Elko' or born == 'Elko'", False),
        ("pay != 987654", False),
        ("pay / 2 not in [5, 493827]", False),
        ("seen != '2020-03-04'", False),
        ("site != 1 and town == 'reno'", True),
        ("pay == 10 or pay < 500 or seen == '2021-01-01'", True),
    ],
)
def test_a_condition_is_published_only_if_the_files_hold_the_values_that_it_names(condition, published):
    lines = ["site,zip,town,born,pay,seen,x", "1,01000,Reno,Elko,10,2021-01-01,5", "2,01000,Reno,Reno,20,2021-01-02,6"]
    lines += ["2,01000,Reno,Reno,30,2021-01-02,9", "77,00731,Elko,Reno,987654,2020-03-04,"]
    variables = {name: {"role": "quasi", "release": True} for name in lines[0].split(",")}
    variables["site"]["type"] = "category"
    variables["x"]["asked_when"] = condition
    analysis = {"name": "Mine", "model": "mean", "outcome": "x", "subset": condition}
    plan = plan_of({"variables": variables, "rules": [condition], "analyses": [analysis]})
    records = classify(read("\n".join(lines), plan.model_dump()).table, plan).take(np.arange(3))
    candidate = build_candidate([records], plan, (), publishable=True)
    codebook = candidate.manifest.codebook
    assert (codebook["x"].asked_when, codebook.rules) == ((condition, (condition,)) if published else (None, ()))
    assert published or b"Mine" not in candidate.files["scripts/analyze.R"]


def test_a_formula_is_not_published_with_a_result_that_is_not():
    records = records_of(
        {"x": [1, 2, 9], "y": ["a", "a", "rare"]}, "variables.y.derived = \"'rare' if x > 5 else 'a'\""
    )
    formulas = [
        build_candidate([records.take(np.arange(rows))], Plan(), (), True).manifest.codebook["y"].derived
        for rows in (2, 3)
    ]
    assert formulas == [None, "'rare' if x > 5 else 'a'"]


def test_a_candidate_reads_back_as_the_records_that_were_measured(files, candidate, tmp_path):
    archive = candidate_zip(candidate.files)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    for published in (read_candidate_zip(archive), read_candidate_folder(tmp_path)):
        assert published.manifest == candidate.manifest
        assert (published.manifest.rule.name, published.files[0].codebook.design.weight) == ("reiter2003", "wt")
        for found, records in zip(published.files, files, strict=True):
            assert frame_of(found).equals(frame_of(records).drop(columns="CANARY_gate"))
            assert found.skipped("smokes").tolist() == [False, False, True, False]
            assert found.skipped("packs").tolist() == [False, True, True, False]


def test_the_same_records_give_the_same_bytes(files, candidate):
    again = build_candidate(files, PLAN, ("=town", "age"), publishable=True)
    assert candidate_zip(again.files) == candidate_zip(candidate.files)


def test_the_digest_follows_the_content(files, candidate):
    assert build_candidate(files[::-1], PLAN, ("=town", "age"), publishable=True).digest != candidate.digest
    guessable = build_candidate(files, PLAN, ("=town", "age"), publishable=False)
    assert guessable.digest != candidate.digest
    assert b"NOT FOR PUBLICATION" in guessable.files["README.txt"]


def test_the_manifest_has_every_other_checksum(candidate):
    expected = {name: hashlib.sha256(content).hexdigest() for name, content in candidate.files.items()}
    del expected["manifest.json"]
    assert json.loads(candidate.files["manifest.json"])["checksums"] == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("data_2.csv", b"34", b"35", "data_2.csv has been changed"),
        ("manifest.json", b'"copies": 2', b'"copies": 1', "manifest.json has been changed"),
        ("manifest.json", b'"version": 1', b'"version": 2', "later version"),
    ],
)
def test_a_changed_candidate_is_refused(candidate, name, old, new, message):
    changed = {**candidate.files, name: candidate.files[name].replace(old, new)}
    with pytest.raises(InputError, match=message):
        read_candidate(changed.__getitem__)


def test_an_incomplete_candidate_is_refused(candidate):
    with pytest.raises(InputError, match=r"data_1\.csv is absent"):
        read_candidate_zip(candidate_zip({"release/manifest.json": candidate.files["manifest.json"]}))
    with pytest.raises(InputError, match="damaged"):
        read_candidate_zip(candidate_zip(candidate.files)[:500])


def test_the_readme_says_what_changed_and_how_to_combine(candidate):
    text = " ".join(candidate.files["README.txt"].decode().split())
    assert "are synthetic: =town, age." in text
    assert "CART synthesis: Draws from classification and regression trees." in text
    assert "The variance is ū + b/m" in text


def test_the_codebooks_keep_text_as_text(candidate):
    page = candidate.files["codebook.html"].decode()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    rows = list(csv.DictReader(io.StringIO(candidate.files["codebook.csv"].decode())))
    assert (rows[1]["name"], rows[1]["synthesized"], rows[1]["stata_name"]) == ("'=town", "yes", "town")


def test_the_data_package_describes_the_csv_files(candidate):
    for resource in json.loads(candidate.files["datapackage.json"])["resources"]:
        header, *rows = csv.reader(io.StringIO(candidate.files[resource["path"]].decode()))
        fields = resource["schema"]["fields"]
        assert [field["name"] for field in fields] == header
        assert [field["type"] for field in fields[2:7]] == ["string", "integer", "string", "number", "datetime"]
        assert {category["value"] for category in fields[2]["categories"]} == {row[2] for row in rows}


def test_the_readme_says_when_whole_columns_are_blank(files):
    plan = PLAN.model_copy(update={"synthesize": PLAN.synthesize.model_copy(update={"method": "suppress"})})
    text = " ".join(build_candidate(files, plan, ("age",), publishable=True).files["README.txt"].decode().split())
    assert "All values of these variables were blanked" in text
