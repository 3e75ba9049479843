"""Writing a SAS transport file of version 8 (SAS technical paper TS-140), and a program for its value labels.

`fixed_width` says why no library does this.
"""

import struct
from itertools import accumulate

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.tables import fixed_width
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.fixed_width import SAS_EPOCH, cut
from sdcportal.engine.tables.table import Column, Table

_LINE = 80
_WRITTEN = b"01JAN70:00:00:00"
_SHORT_LABEL = 40


def sas_bytes(table: Table, member: str) -> bytes:
    """The names must be legal in SAS, and the missing codes of numbers must be tags such as ".a"."""
    cells, displays = zip(*map(_stored, table.values()), strict=True)
    labels = [cut(column.label, 256) for column in table.values()]
    starts = accumulate((column.itemsize for column in cells), initial=0)
    descriptions, long_labels = [], []
    for number, (name, column, (display, shown), label, start) in enumerate(
        zip(table, cells, displays, labels, starts, strict=False), start=1
    ):
        kind = 2 if column.dtype.kind == "S" else 1
        descriptions.append(
            struct.pack(">4h8s", kind, 0, column.itemsize, number, name.encode().ljust(8))
            + cut(label.decode(), _SHORT_LABEL).ljust(_SHORT_LABEL)
            + struct.pack(">8s3h2x8s2hi", display.ljust(8), shown, 0, 0, b" " * 8, 0, 0, start)
            + struct.pack(">32sh18x", name.encode().ljust(32), len(label))
        )
        if len(label) > _SHORT_LABEL:
            long_labels.append(struct.pack(">3h", number, len(name), len(label)) + name.encode() + label)
    parts = [
        _heading(b"LIBV8"),
        b"SAS     SAS     SASLIB  9.4     Linux".ljust(64) + _WRITTEN,
        _WRITTEN,
        _heading(b"MEMBV8", 0, 0, 0, 160, 0, 140),
        _heading(b"DSCPTV8"),
        b"SAS     " + member.encode().ljust(32) + b"SASDATA 9.4     Linux   " + _WRITTEN,
        _WRITTEN,
        _heading(b"NAMSTV8", 0, len(table)),
        b"".join(descriptions),
        *([_heading(b"LABELV8", len(long_labels)), b"".join(long_labels)] if long_labels else []),
        _heading(b"OBSV8"),
        fixed_width.rows_of(list(cells)).tobytes(),
    ]
    return b"".join(piece for part in parts for piece in (part, b" " * (-len(part) % _LINE)))


def _heading(name: bytes, *numbers: int) -> bytes:
    figures = b"".join(b"%05d" % number for number in numbers).ljust(30, b"0")
    return b"HEADER RECORD*******%bHEADER RECORD!!!!!!!%b" % (name.ljust(8), figures)


def _stored(column: Column) -> tuple[np.ndarray, tuple[bytes, int]]:
    """The cells, with the name and width of their display format."""
    if fixed_width.holds_text(column):
        texts = fixed_width.texts(column, fixed_width.text_width(column), b" ")
        return texts[fixed_width.text_indexes(column)], (b"", 0)
    values, display = column.values, (b"", 0)
    if column.type == "date" and has_times(values):
        values, display = fixed_width.milliseconds_since(SAS_EPOCH, values) / 1000, (b"DATETIME", 20)
    elif column.type == "date":
        values, display = values + SAS_EPOCH, (b"YYMMDD", 10)
    floats = _ibm_floats(values, fixed_width.tag_numbers(column))
    # The first four bytes hold a small whole number exactly.
    small = column.type == "integer" and np.nanmax(np.abs(values), initial=0) <= 2**21
    return floats.view(">u4")[::2] if small else floats, display


def _ibm_floats(values: FloatArray, tags: IntArray) -> np.ndarray:
    """A sign, a power of 16 and a 56-bit fraction, which holds every double between 1e-78 and 7e75 exactly."""
    absent = np.isnan(values)
    size = np.minimum(np.abs(np.where(absent, 0, values)), 7.2e75)
    power = (np.frexp(size)[1] + 3) >> 2
    fraction = np.ldexp(size, 56 - 4 * power).astype(np.uint64)
    zero = (size == 0) | (power < -64)
    first_byte = np.where(zero, 0, power + 64 + 128 * (values < 0))
    first_byte = np.where(absent, np.where(tags, tags + (ord("A") - 1), ord(".")), first_byte)
    return (first_byte.astype(np.uint64) << np.uint64(56) | np.where(zero, np.uint64(0), fraction)).astype(">u8")


def sas_formats(table: Table) -> bytes:
    """A transport file cannot hold value labels, so this program defines them."""
    definitions, uses = [], []
    for number, (name, column) in enumerate(table.items(), start=1):
        if column.value_labels and column.type != "date":
            is_text = fixed_width.holds_text(column)
            display = f"{'$' if is_text else ''}V{number}F"
            definitions.append(f"  value {display} (default=40)")
            for code, label in column.value_labels.items():
                definitions.append(f"    {_quoted(code) if is_text else code.upper()} = {_quoted(label)}")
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
