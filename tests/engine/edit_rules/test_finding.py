"""What is learnt from a table, and that chance teaches next to nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from sdcportal.engine.edit_rules.learn import learnt_notes
from sdcportal.engine.edit_rules.structural_zeros import _surprisal, find_structural_zeros
from sdcportal.engine.records.learnt_checks import StructuralZeroCheck
from sdcportal.engine.records.storage import records_from_bytes, records_to_bytes
from tests.engine.edit_rules.people import learnt_from, people, with_blanks
from tests.records import plan_of, records_of


def pairs_of(records):
    return {frozenset((zeros.first, zeros.second)) for zeros in records.codebook.learnt.zeros}


def is_closed(records, **values):
    columns = {
        name: np.array([records.variable(name).levels.index(value) if isinstance(value, str) else value], dtype=float)
        for name, value in values.items()
    }
    found = (zeros for zeros in records.codebook.learnt.zeros if {zeros.first, zeros.second} == set(values))
    return any(StructuralZeroCheck(zeros)(columns)[0] for zeros in found)


def test_an_empty_cell_is_judged_by_fishers_test():
    chance = fisher_exact([[0, 20], [195, 185]], alternative="less").pvalue
    assert np.exp(-_surprisal(400, 20, 195)) == pytest.approx(chance)


@pytest.mark.parametrize("blank", [0, 0.15])
@pytest.mark.parametrize("seed", range(4))
def test_planted_ties_are_found(seed, blank):
    records = learnt_from(with_blanks(people(seed=seed), blank, seed))
    learnt = records.codebook.learnt
    assert pairs_of(records) >= {frozenset(pair) for pair in [("sex", "site"), ("age", "retired"), ("state", "region")]}
    assert {frozenset(each.names) for each in learnt.relations} == {
        frozenset(("bmi", "height", "weight")),
        frozenset(("age", "birth", "death")),
    }
    assert ("onset", "age") in learnt.orders


@pytest.mark.parametrize("seed", range(4))
def test_no_record_of_the_upload_is_in_a_closed_cell(seed):
    records = learnt_from(with_blanks(people(seed=seed), 0.2, seed))
    assert not any(StructuralZeroCheck(zeros)(records).any() for zeros in records.codebook.learnt.zeros)


def test_unrelated_columns_teach_next_to_nothing():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = {f"c{at}": rng.choice(list("abcdef"), 300, p=rng.dirichlet([0.7] * 6)) for at in range(30)}
        data |= {f"x{at}": rng.lognormal(2, 0.5, 300).round(at % 2) for at in range(20)}
        learnt = learnt_from(with_blanks(pd.DataFrame(data), 0.1, seed)).codebook.learnt
        assert not learnt.relations
        assert not learnt.orders
        found += len(learnt.zeros)
    assert found <= 5


def test_a_class_can_lack_the_middle_of_a_range():
    level = np.random.default_rng(0).normal(100, 15, 500).round()
    records = learnt_from({"level": level, "flag": np.where(abs(level - 100) > 15, "abnormal", "normal")})
    assert [is_closed(records, flag="abnormal", level=x) for x in (80, 100, 120, np.nan)] == [False, True, False, False]
    assert [is_closed(records, flag="normal", level=x) for x in (80, 100, 120)] == [True, False, True]


def test_thin_cells_count_together():
    """Under two of these thirty pregnancies would fall in any one age group by chance."""
    group = np.arange(900) % 18
    pregnant = np.isin(group, [4, 5, 6]) & (np.arange(900) < 180)
    records = learnt_from({"group": [f"g{each}" for each in group], "pregnant": np.where(pregnant, "y", "n")})
    assert [is_closed(records, pregnant="y", group=each) for each in ("g0", "g5", "g17")] == [True, False, True]


def test_nesting_is_found_where_every_level_is_small():
    county = np.arange(300) % 100
    records = learnt_from({"county": [f"c{each}" for each in county], "state": [f"s{each % 5}" for each in county]})
    assert [is_closed(records, county="c7", state=each) for each in ("s1", "s2")] == [True, False]


def test_two_amounts_can_be_zero_together():
    rng = np.random.default_rng(0)
    works = rng.random(400) < 0.6
    records = learnt_from({"hours": works * rng.integers(5, 60, 400), "pay": works * rng.integers(100, 900, 400)})
    cases = [(0, 500), (30, 0), (0, 0), (30, 500)]
    assert [is_closed(records, hours=hours, pay=pay) for hours, pay in cases] == [True, True, False, False]


def test_having_a_value_is_an_answer_only_where_the_blanks_will_stay():
    frame = people()[["sex"]].assign(psa=lambda f: np.where(f.sex == "M", np.arange(600.0), np.nan))
    frame.loc[::2, "psa"] = np.nan
    assert is_closed(learnt_from(frame, "[impute]"), sex="F", psa=4)
    assert not pairs_of(learnt_from(frame, "[impute]\nmostly_blank = ['psa']"))


def test_what_is_recorded_for_a_sliver_of_a_class_does_not_bind_the_rest():
    rng = np.random.default_rng(0)
    wave, months = rng.choice(["first", "second"], 2000, p=[0.6, 0.4]), rng.integers(0, 960, 2000)
    data = {"wave": wave, "months": np.where((wave == "first") | (months < 36), months, np.nan)}
    assert not pairs_of(learnt_from(data, "[impute]"))


def test_a_few_entry_errors_neither_hide_a_relation_nor_widen_it():
    frame = people()[["age", "birth", "death"]]
    frame.loc[:4, "age"] += [2, -2, 10, 30, -7]
    (relation,) = learnt_from(frame).codebook.learnt.relations
    assert relation.high - relation.low == pytest.approx(1, abs=1e-3)


def test_close_agreement_is_no_relation():
    rng = np.random.default_rng(0)
    first = rng.normal(120, 20, 500).round()
    assert not learnt_from({"a": first, "b": first + rng.normal(0, 3, 500).round()}).codebook.learnt.relations


def test_the_order_of_rows_and_columns_plays_no_part():
    frame = people().drop(columns=["state", "region"])
    levels = {"variables": {name: {"levels": sorted(set(frame[name]))} for name in ("sex", "site", "retired")}}
    first, second = (learnt_from(each, levels).codebook.learnt for each in (frame, frame.iloc[::-1, ::-1]))
    assert (first.zeros, first.orders, first.turns) == (second.zeros, second.orders, second.turns)


def test_the_notes_name_variables_and_no_answers():
    notes = " ".join(learnt_notes(learnt_from(people()), plan_of("[impute]")))
    assert '"sex" with "site"' in notes
    assert not any(answer in notes for answer in ("Ovary", "Prostate", "S1", "R1"))


def test_it_passes_between_jobs_but_is_no_part_of_a_codebooks_json():
    records = learnt_from(people())
    assert records_from_bytes(records_to_bytes([records]))[0].codebook.learnt == records.codebook.learnt
    assert "closed" not in records.codebook.model_dump_json()


@pytest.mark.parametrize("seed", range(4))
def test_an_answer_that_thins_out_keeps_its_tail_but_one_with_an_edge_does_not(seed):
    rng = np.random.default_rng(seed)
    age, ill = rng.integers(20, 90, 500), rng.random(500) < 0.4
    data = pd.DataFrame({"age": age, "retired": np.where((age >= 60) & (rng.random(500) < 0.7), "Yes", "No")})
    data["ill"], data["marker"] = np.where(ill, "Yes", "No"), rng.normal(1.2 * ill, 1).round(2)
    zeros = find_structural_zeros(records_of(data), set())
    assert [(each.first, each.second) for each in zeros] == [("retired", "age")]
