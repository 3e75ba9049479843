"""What each writer writes is read back unchanged."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, strategies as st

from sdcportal.engine.tables import write_spss
from sdcportal.engine.tables.parquet import parquet_bytes
from sdcportal.engine.tables.stat_formats import text_cells
from sdcportal.engine.tables.table import Column
from sdcportal.engine.tables.write_csv import csv_bytes, escape_formula
from sdcportal.engine.tables.write_sas import sas_bytes, sas_formats
from sdcportal.engine.tables.write_spss import spss_bytes
from sdcportal.engine.tables.write_stata import stata_bytes
from tests.engine.tables.reading import cells, codes, read

ROWS = 9
WRITERS = {
    "csv": csv_bytes,
    "parquet": parquet_bytes,
    "dta": stata_bytes,
    "sav": spss_bytes,
    "xpt": lambda table: sas_bytes(table, "DATA"),
}
MISSING_CODES = {"dta": (".a", ".n", ".z"), "sav": ("-9", "999.5"), "xpt": (".a", ".n", ".z")}

words = st.text("aé腊😀 ,;\"'<0", max_size=12).map(lambda text: f"w{text}x")
wholes = st.sampled_from([-128, -100, -99, 100, 101, 151, 152, 32_740, 32_741, 2**31 - 28, 2**31, 2**53 - 1])
sizes = st.floats(1e-70, 1e70)
NUMBERS = {
    "integer": wholes | st.integers(-5, 5),
    "number": sizes | sizes.map(lambda size: -size),
    "date": st.integers(-100_000, 100_000),
    "moment": st.integers(-(4 * 10**12), 4 * 10**12).map(lambda milliseconds: milliseconds / 86_400_000),
}


def column_of(values):
    return st.lists(values | st.none(), min_size=ROWS - 1, max_size=ROWS - 1).flatmap(
        lambda rest: values.map(lambda first: np.array([first, *rest], dtype=float))
    )


@st.composite
def tables(draw, ending):
    table = {"id": Column("integer", np.arange(1.0, ROWS + 1))}
    for name, numbers in NUMBERS.items():
        column = Column("date" if name == "moment" else name, draw(column_of(numbers)), label=draw(words) * 5)
        if name in ("integer", "number") and ending in MISSING_CODES:
            missing = MISSING_CODES[ending]
            kinds = np.array(draw(st.lists(st.integers(-1, len(missing) - 1), min_size=ROWS, max_size=ROWS)))
            column = replace(
                column,
                values=np.where(np.isin(column.values, (-9, 999.5)), 0, column.values),
                missing_codes=missing,
                missing_code_at=np.where(np.isnan(column.values), kinds, -1),
                value_labels={"77": draw(words), missing[0]: draw(words)},
            )
        table[f"a_long_name_for_{name}"] = column
    length = draw(st.sampled_from([0, 7, 254, 255, 503, 3000]))
    levels = ("one", "t" + "é" * (length // 2) + draw(words))
    table["words"] = Column("text", draw(column_of(st.integers(0, 1))), levels, label=draw(words))
    return table


@pytest.mark.parametrize("ending", WRITERS)
@given(st.data())
def test_values_labels_and_missing_kinds_survive(ending, data):
    table = data.draw(tables(ending))
    plan = {"variables": {"a_long_name_for_number": {"type": "number"}}}
    found = read(WRITERS[ending](table), plan, f"data.{ending}").table
    assert list(found) == list(table)
    for name, column in table.items():
        assert (cells(found[name]), codes(found[name])) == (cells(column), codes(column))
        if ending != "csv":
            assert found[name].label == column.label
        if ending not in ("csv", "xpt"):
            assert found[name].value_labels == column.value_labels


@pytest.mark.parametrize("level", ["f", "longer than eight bytes", "x" * 300])
def test_spss_text_keeps_its_labels_and_missing_code(level):
    labels = {level: "Female", ".n": "Not asked"}
    column = Column("text", np.array([0, np.nan, np.nan]), (level,), "Sex", labels, (".n",), np.array([-1, 0, -1]))
    found = read(spss_bytes({"sex": column, "id": Column("integer", np.arange(3.0))})).table["sex"]
    assert (cells(found), codes(found), found.value_labels) == ([level, None, None], [None, ".n", None], labels)


@pytest.mark.parametrize("ending", MISSING_CODES)
def test_no_file_tells_when_it_was_written(ending):
    header = WRITERS[ending]({"id": Column("integer", np.arange(3.0))})[:800]
    assert set(re.findall(rb"\d\d:\d\d", header)) <= {b"00:00", b"70:00"}
    assert re.search(rb"(?i)01 ?jan ?(19)?70", header)


def test_pandas_reads_the_stata_file():
    table = {
        "sex": Column("integer", np.array([1.0, 2, np.nan]), value_labels={"1": "Männlich", "2": "Weiblich"}),
        "born": Column("date", np.array([0.0, -3653, 1])),
        "note": Column("text", np.array([0.0, 1, 0]), ("x" * 3000, "y")),
    }
    frame = pd.read_stata(io.BytesIO(stata_bytes(table)))
    assert frame["sex"].tolist()[:2] == ["Männlich", "Weiblich"]
    assert frame["born"].astype(str).tolist() == ["1970-01-01", "1960-01-01", "1970-01-02"]
    assert frame["note"].tolist() == ["x" * 3000, "y", "x" * 3000]


@pytest.mark.parametrize("text", ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "＝1"])
def test_a_formula_stays_text(text):
    assert escape_formula(text) == "'" + text


@pytest.mark.parametrize("text", ["-8", "-1.5e-3", "+2", "-", "+/-", "a=b", "'s-Hertogenbosch"])
def test_numbers_and_signs_are_left_alone(text):
    assert escape_formula(text) == text


def test_csv_spelling():
    table = {
        "=x": Column("number", np.array([-0.0, 1e15, -2.5, np.nan])),
        "y": Column("category", np.array([0, 1, 2, np.nan]), ("=A1", 'say "a"', "a;=b")),
    }
    assert csv_bytes(table) == b'\'=x,y\n0,\'=A1\n1000000000000000,"say ""a"""\n-2.5,"a;=b"\n,\n'


def test_a_label_cannot_end_its_string_in_the_sas_program():
    column = Column("integer", np.ones(1), value_labels={"1": "it's\n'; %evil;", ".n": "Not asked"})
    program = sas_formats({"x": column}).decode()
    assert "    1 = 'it''s ''; %evil;'\n    .N = 'Not asked'\n" in program


def test_a_label_is_no_macro_in_a_transport_file():
    label = "R&D spending, 5% of %sysexec(x) &&y"
    table = {"x": Column("integer", np.ones(1), label=label)}
    assert read(sas_bytes(table, "DATA")).table["x"].label == "R& D spending, 5% of % sysexec(x) & & y"
    assert f"label x = '{label}';" in sas_formats(table).decode()


def test_a_sas_format_is_as_wide_as_its_labels_and_its_unlabelled_answers():
    labels = {"1": "é" * 30 + " rarely", "2": "é" * 30 + " often"}
    table = {
        "x": Column("integer", np.ones(1), value_labels=labels),
        "y": Column("category", np.zeros(1), ("a" * 90,), value_labels={".n": "Not asked"}),
    }
    program = sas_formats(table).decode()
    assert "V1F (default=67 max=67)" in program
    assert "$V2F (default=90 max=90)" in program


@pytest.mark.parametrize("kind", ["sav", "xpt"])
def test_without_files_in_memory_the_same_bytes_are_written_and_none_to_disk(monkeypatch, kind):
    table = {"x": Column("number", np.linspace(0, 1, 50_000))}
    usual = WRITERS[kind](table)
    monkeypatch.delattr("os.memfd_create", raising=False)
    monkeypatch.delattr("tempfile._mkstemp_inner")
    monkeypatch.delattr("tempfile.TemporaryFile")
    assert WRITERS[kind](table) == usual


def many_rows(rows):
    rng = np.random.default_rng(0)
    blank = np.where(rng.random(rows) < 0.1, np.nan, 0)
    return {
        "whole": Column("integer", rng.integers(-120, 170, rows) + blank),
        "size": Column("number", rng.normal(size=rows) * 10.0 ** rng.integers(-60, 60, rows) + blank[::-1]),
        "word": Column("category", rng.integers(3, size=rows) + blank, ("é", "eight ch", "a        seventeen")),
        "empty": Column("text", np.full(rows, np.nan)),
    }


def test_sas_rows_are_the_bytes_that_pyreadstat_writes(tmp_path):
    table = many_rows(1001)
    frame = pd.DataFrame({name: text_cells(each) if each.holds_text else each.values for name, each in table.items()})
    pyreadstat.write_xport(frame, str(tmp_path / "peer.xpt"), table_name="DATA")
    assert sas_bytes(table, "DATA")[560:] == (tmp_path / "peer.xpt").read_bytes()[560:]


@pytest.mark.parametrize("longest", [255, 256])
def test_spss_rows_are_read_back_across_blocks(monkeypatch, tmp_path, longest):
    monkeypatch.setattr(write_spss, "_CELLS_AT_ONCE", 333)
    table = many_rows(1001) | {"long": Column("text", np.arange(1001.0) % 2, ("x" * longest, "y"))}
    (tmp_path / "data.sav").write_bytes(spss_bytes(table))
    frame, meta = pyreadstat.read_sav(str(tmp_path / "data.sav"))
    assert meta.number_rows == 1001
    for name, column in table.items():
        np.testing.assert_array_equal(frame[name], text_cells(column) if column.holds_text else column.values)
