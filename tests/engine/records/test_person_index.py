"""Hand-built records in which people have several rows."""

import ast
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sdcportal
from sdcportal.engine.core.progress import no_progress
from sdcportal.engine.core.seeds import Seed
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.records.donors import donor_values
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.person_index import FLAT, PersonIndex
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison, DraftRows
from sdcportal.engine.records.released import as_published
from sdcportal.engine.records.storage import records_from_bytes, records_to_bytes
from sdcportal.engine.run import pipeline
from sdcportal.engine.synthesize.rare import rare_answer_notes
from sdcportal.engine.utility.distributions import distribution
from tests.records import plan_of, records_of, table_of

# Sixty people with ten visits each. A person's rows are not next to each other.
PERSON = np.tile(np.arange(60), 10) * 7 + 3
ONE = PERSON == 3
JOB = np.where(ONE, "diver", np.where(PERSON % 2, "clerk", "nurse"))
DRAW_JOB = '[variables]\njob = {role = "quasi"}\n[synthesize]\nvariables = ["job"]'


def visits(data, plan=""):
    return replace(records_of(data, plan), people=PersonIndex(PERSON))


def test_an_answer_that_one_person_gave_ten_times_is_rare():
    records = visits({"job": JOB}, DRAW_JOB)
    diver = records["job"][0]
    assert diver not in donor_values(records["job"], records.variable("job"), records.people, records)
    assert "diver" not in grouping(records, "job").labels
    assert "left out" in next(rare_answer_notes(records, plan_of(DRAW_JOB)))
    flat = replace(records, people=FLAT)
    assert diver in donor_values(flat["job"], flat.variable("job"), flat.people, flat)
    assert "diver" in grouping(flat, "job").labels


def test_a_number_that_one_person_has_ten_times_is_not_donated():
    records = visits({"height": np.tile(np.random.default_rng(0).normal(170, 9, 60), 10)})
    donated = donor_values(records["height"], records.variable("height"), records.people, records)
    assert not set(donated) & set(records["height"])
    assert np.abs(donated - records["height"]).mean() < 1


def test_the_highest_values_are_averaged_over_five_people():
    values = np.where(ONE, 1000.0 + np.arange(600), np.arange(600) % 60 + 0.5)
    records = visits({"cost": values})
    donated = donor_values(values, records.variable("cost"), records.people)
    assert records.people.count(donated == donated.max()) >= 5


@pytest.mark.parametrize("kind", ["category", "ordinal"])
def test_merging_counts_a_person_with_many_rare_answers_once(kind):
    plan = f'[variables]\ncode = {{role = "quasi", type = "{kind}", merge_below = 5}}'
    records = visits({"code": np.where(ONE, 10 + np.arange(600) // 60, PERSON % 3)}, plan)
    (merged,) = protect([records], records, plan_of(plan))
    assert len(set(merged["code"])) == 3
    assert min(len(set(PERSON[merged["code"] == code])) for code in set(merged["code"])) >= 5


def test_a_cell_of_one_persons_ten_rows_is_small():
    records = visits({"score": np.where(ONE, np.nan, PERSON % 4), "job": JOB, "y": np.arange(600) % 7})
    assert records.people.suppress_small(ONE) is None
    assert records.people.suppress_small(PERSON < 38) == 50
    assert records.people.suppress_small(PERSON < 0) == 0
    shares = distribution(Comparison(records, [records], [records], ()), "score")
    assert (shares.labels[-1], shares.observed[-1]) == ("no value", None)
    plan = plan_of('[[analyses]]\nname = "a"\nmodel = "linear"\noutcome = "y"\npredictors = ["job"]')
    assert fit_analysis(records, plan.analyses[0]).support.min() == 1


def test_a_persons_rows_share_a_fold():
    folds = PersonIndex(PERSON).random_folds(600, 4, np.random.default_rng(0)).reshape(10, 60)
    assert (folds == folds[0]).all()
    assert np.bincount(folds[0]).tolist() == [15] * 4


def test_a_flat_file_draws_what_a_plain_permutation_does():
    expected = np.random.default_rng(1).permutation(50)
    assert FLAT.permutation(50, np.random.default_rng(1)).tolist() == expected.tolist()
    assert FLAT.random_folds(50, 4, np.random.default_rng(1)).tolist() == (expected % 4).tolist()


def test_the_index_follows_the_rows_and_is_stored():
    records, rows = visits({"job": JOB}), np.array([61, 5, 1])
    assert records.take(rows).people.ids.tolist() == [10, 38, 10]
    assert DraftRows(records, rows).only(("job",)).people.ids.tolist() == [10, 38, 10]
    stored, flat = records_from_bytes(records_to_bytes([records, records_of({"job": JOB})]))
    assert (stored.people.ids.tolist(), flat.people.ids) == (PERSON.tolist(), None)


def test_a_table_that_was_stored_without_an_index_is_flat():
    arrays, old = dict(np.load(io.BytesIO(records_to_bytes([records_of({"job": JOB})])))), io.BytesIO()
    layout = json.loads(arrays["layout_0"].tobytes())
    del layout["people"]
    np.savez(old, **arrays | {"layout_0": np.frombuffer(json.dumps(layout).encode(), dtype=np.uint8)})
    assert records_from_bytes(old.getvalue())[0].people.numbers(600).tolist() == list(range(600))


@pytest.mark.parametrize("method", ["calibrated", "logit", "cart", "dpmpm"])
def test_a_run_keeps_a_persons_rows_together_and_never_draws_their_rare_answer(method):
    rng, seed = np.random.default_rng(0), Seed(1)
    plan = plan_of(f"""
        [variables]
        job = {{role = "quasi"}}
        age = {{role = "quasi", top_code = 60}}
        score = {{role = "clinical"}}
        [impute]
        m = 2
        [synthesize]
        method = "{method}"
    """)
    score = np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600))
    table = table_of({"job": JOB, "age": rng.integers(20, 70, 600), "score": score})
    prepared = pipeline.prepare(table, plan, None, (), seed, no_progress)
    prepared = replace(prepared, tables=[replace(prepared.records, people=PersonIndex(PERSON)), *prepared.tables[1:]])
    chains = [pipeline.impute(prepared, index, seed, no_progress) for index in range(2)]
    drawn = [pipeline.synthesize(prepared, [chain], plan, at, seed, no_progress) for at, chain in enumerate(chains)]
    assembly = pipeline.assemble(prepared, chains, drawn, plan, seed)
    rows, comparison = np.array(assembly.report.rows).reshape(60, 10), assembly.comparison()
    assert (PERSON[rows] == PERSON[rows[:, :1]]).all()
    assert (np.diff(rows) > 0).all()
    assert (np.diff(rows[:, 0]) < 0).sum() > 15
    for file in as_published(comparison.files, comparison.synthesized):
        assert file.people.ids.tolist() == np.repeat(np.arange(60), 10).tolist()
        assert "diver" not in file.variable("job").levels


def test_records_that_are_built_from_others_are_given_their_people():
    calls = [
        (path.name, function.name, len(call.args) == 5 or "people" in [keyword.arg for keyword in call.keywords])
        for path in Path(sdcportal.__file__).parent.rglob("*.py")
        if "Records(" in (source := path.read_text())
        for function in ast.walk(ast.parse(source))
        if isinstance(function, ast.FunctionDef)
        and (re.search(r"\bRecords\b", ast.unparse(function.args)) or "self.records" in ast.unparse(function))
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "Records"
    ]
    assert len(calls) > 5
    assert [call for *call, has_people in calls if not has_people] == []
