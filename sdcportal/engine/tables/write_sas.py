"""Writing a SAS transport file of version 8, and a program for its value labels."""

import re
from functools import partial
from itertools import accumulate
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pyreadstat
from numpy.typing import NDArray

from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.stat_formats import (
    MAX_STRING,
    SAS_EPOCH,
    output_of,
    seconds_since,
    tag_numbers,
    text_bytes,
    text_width,
    truncated,
)
from sdcportal.engine.tables.table import Column, Table, row_count

MAX_LABEL = 255
_MACRO_TRIGGER = re.compile(r"[&%](?=[\w&%*])")
_HEADER = slice(0, 560)
_RECORD = 80
_SMALLEST, _LARGEST = 16.0**-65, np.nextafter(16.0**63, 0)
_MISSING_MARKS = np.frombuffer(f".{ascii_uppercase}".encode(), np.uint8)
_TIME_STAMP = re.compile(rb"\d\d[A-Z]{3}\d\d(:\d\d){3}")


def sas_bytes(table: Table, member: str) -> bytes:
    """The names must be legal in SAS, and the missing codes of numbers must be tags such as ".a".

    pyreadstat writes the header. It takes rows a cell at a time, which is twenty times slower than by column.
    """
    rows, timed = (
        row_count(table),
        {name for name, each in table.items() if each.type == "date" and has_times(each.values)},
    )
    sample = {name: [" " * text_width(column) if column.holds_text else 0.0] for name, column in table.items()}
    labels = [truncated(_macro_safe(column.label), MAX_LABEL) if column.label else None for column in table.values()]
    dates = (name for name, column in table.items() if column.type == "date")
    formats = {name: "DATETIME20." if name in timed else "YYMMDD10." for name in dates}
    frame = pd.DataFrame(sample)
    write = partial(pyreadstat.write_xport, frame, table_name=member, column_labels=labels, variable_format=formats)
    header = output_of(write)
    widths = [max(text_width(column), 1) if column.holds_text else 8 for column in table.values()]
    del header[-sum(widths) // _RECORD * _RECORD :]
    # A fixed time stamp makes the file reproducible.
    header[_HEADER] = _TIME_STAMP.sub(b"01JAN70:00:00:00", header[_HEADER])
    header[-_RECORD:] = header[-_RECORD:].replace(b"%15d" % 1, b"%15d" % rows)
    body = np.empty((rows, sum(widths)), dtype=np.uint8)
    for (name, column), width, end in zip(table.items(), widths, accumulate(widths), strict=True):
        body[:, end - width : end] = text_bytes(column, width) if column.holds_text else _numbers(column, name in timed)
    return b"".join([header, body.data, b" " * (-body.size % _RECORD)])


def _numbers(column: Column, timed: bool) -> NDArray[np.uint8]:
    """As (rows, 8), in IBM's floating point: a sign, a power of 16 and a fraction. "." or a tag's letter is missing."""
    values = column.values
    if column.type == "date":
        values = seconds_since(SAS_EPOCH, values) if timed else values + SAS_EPOCH
    sizes = np.minimum(np.abs(np.nan_to_num(values)), _LARGEST)
    fractions, twos = np.frexp(sizes)
    sixteens = (twos + 3) >> 2
    words = np.ldexp(fractions, 56 + twos - 4 * sixteens).astype(np.int64) | (sixteens + 64).astype(np.int64) << 56
    words = np.where(sizes < _SMALLEST, 0, words | (values < 0).astype(np.int64) << 63)
    cells, blank = words.astype(">i8").view(np.uint8).reshape(-1, 8), np.flatnonzero(np.isnan(values))
    cells[blank, 0] = _MISSING_MARKS[tag_numbers(column)[blank]]
    return cells


def _macro_safe(label: str) -> str:
    """%xpt2loc puts a label between double quotes, where SAS would resolve &name and run %name."""
    return _MACRO_TRIGGER.sub(r"\g<0> ", re.sub(r"[\r\n]", " ", label))


def sas_formats(table: Table) -> bytes | None:
    """A program for what a transport file cannot hold, if anything: value labels, and labels with & or %."""
    definitions, uses, labels = [], [], []
    for number, (name, column) in enumerate(table.items(), start=1):
        if column.value_labels and column.type != "date":
            display = f"{'$' if column.holds_text else ''}V{number}F"
            texts = {code: truncated(_one_line(label), MAX_STRING) for code, label in column.value_labels.items()}
            # SAS tabulates by the formatted value, so labels that were cut alike would become one answer.
            width = max(12, text_width(column), *(len(text.encode()) for text in texts.values()))
            definitions.append(f"  value {display} (default={width} max={max(width, 40)})")
            for code, text in texts.items():
                definitions.append(f"    {_quoted(code) if column.holds_text else code.upper()} = {_quoted(text)}")
            definitions.append("  ;")
            uses.append(f"    {name} {display}.")
        if _MACRO_TRIGGER.search(column.label):
            labels.append(f"  label {name} = {_quoted(truncated(_one_line(column.label), MAX_LABEL))};")
    if not uses and not labels:
        return None
    lines = [
        "/* Labels. Run this once, then write %value_labels inside a DATA or PROC step. */",
        "/* This program and the transport files are in UTF-8. Start SAS with -encoding utf-8. */",
        *(("proc format;", *definitions, "run;", "") if uses else ()),
        *("%macro value_labels;", *(("  format", *uses, "  ;") if uses else ()), *labels, "%mend value_labels;", ""),
    ]
    return "\n".join(lines).encode()


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _quoted(text: str) -> str:
    """SAS expands no macro between single quotes. A line break can only be spelled in hexadecimal."""
    return "'" + text.replace("'", "''") + "'" if text.isprintable() else f"'{text.encode().hex()}'x"
