"""Writing a SAS transport file of version 8, and a program for its value labels."""

import io
import re

import numpy as np
import pandas as pd
import pyreadstat

from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.statistical import SAS_EPOCH, cut, milliseconds_since, tag_numbers, text_cells, written_by
from sdcportal.engine.tables.table import Column, Table, row_count
from sdcportal.engine.tables.transport import first_bytes

_HEADER = slice(0, 560)
_TIME_STAMP = re.compile(rb"\d\d[A-Z]{3}\d\d(:\d\d){3}")


def sas_bytes(table: Table, member: str) -> bytes:
    """The names must be legal in SAS, and the missing codes of numbers must be tags such as ".a"."""
    content = written_by(
        lambda path: pyreadstat.write_xport(
            pd.DataFrame({name: _cells(column) for name, column in table.items()}, copy=False),
            path,
            table_name=member,
            column_labels={name: cut(column.label, 255) for name, column in table.items() if column.label},
            variable_format={
                name: "DATETIME20." if has_times(column.values) else "YYMMDD10."
                for name, column in table.items()
                if column.type == "date"
            },
        )
    )
    # The same records give the same bytes.
    content[_HEADER] = _TIME_STAMP.sub(b"01JAN70:00:00:00", content[_HEADER])
    _, meta = pyreadstat.read_xport(io.BytesIO(content), metadataonly=True, output_format="dict")
    for name, marks in first_bytes(content, meta, row_count(table)).items():
        tags = tag_numbers(table[name])
        np.copyto(marks, tags + (ord("A") - 1), where=tags > 0)
    return bytes(content)


def _cells(column: Column) -> pd.Series:
    if column.holds_text:
        return pd.Series(text_cells(column), dtype=object)
    if column.type == "date" and has_times(column.values):
        return pd.Series(milliseconds_since(SAS_EPOCH, column.values) / 1000)
    return pd.Series(column.values + SAS_EPOCH if column.type == "date" else column.values)


def sas_formats(table: Table) -> bytes:
    """A transport file cannot hold value labels, so this program defines them."""
    definitions, uses = [], []
    for number, (name, column) in enumerate(table.items(), start=1):
        if column.value_labels and column.type != "date":
            display = f"{'$' if column.holds_text else ''}V{number}F"
            definitions.append(f"  value {display} (default=40)")
            for code, label in column.value_labels.items():
                definitions.append(f"    {_quoted(code) if column.holds_text else code.upper()} = {_quoted(label)}")
            definitions.append("  ;")
            uses.append(f"    {name} {display}.")
    lines = [
        "/* Value labels. Run this once, then write %value_labels inside a DATA or PROC step. */",
        *("proc format;", *definitions, "run;", ""),
        *("%macro value_labels;", "  format", *uses, "  ;", "%mend value_labels;", ""),
    ]
    return "\n".join(lines).encode()


def _quoted(text: str) -> str:
    """SAS expands no macro between single quotes."""
    return "'" + " ".join(text.split()).replace("'", "''") + "'"
