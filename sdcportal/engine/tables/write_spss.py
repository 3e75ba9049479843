"""Writing an SPSS system file in UTF-8 with bytecode compression (GNU PSPP Developers' Guide, "System File Format").

`fixed_width` says why no library does this.
"""

import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from sdcportal.engine.tables import fixed_width
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.fixed_width import SPSS_EPOCH, cut
from sdcportal.engine.tables.table import Column, Table, row_count

LONGEST_VALUE_LABEL = 120

_SYSTEM_MISSING = -sys.float_info.max
_BIAS = 100
_LITERAL, _SPACES, _MISSING = 253, 254, 255
_BLOCK_CELLS = 100_000
_TEXT, _FIXED, _DATETIME, _DATE = 1, 5, 22, 39
_NOMINAL, _SCALE = 1, 3


@dataclass(frozen=True)
class _Variable:
    name: str
    column: Column
    width: int
    """0 for a number."""
    first_slot: int
    """A row is made of eight-byte slots, counted from 1."""

    @property
    def segments(self) -> list[int]:
        """A string of over 255 bytes is stored as several."""
        full = ceil(self.width / 252) - 1 if self.width > 255 else 0
        return [*[255] * full, self.width - 252 * full]

    @property
    def slots(self) -> int:
        return sum(map(_slots, self.segments))

    def short_name(self, segment: int = 0) -> bytes:
        return b"V%d" % (self.first_slot + segment)

    def stored(self, code: str) -> bytes:
        return cut(code, 8).ljust(8) if self.width else struct.pack("<d", float(code))


def _slots(width: int) -> int:
    return ceil(width / 8) or 1


def spss_bytes(table: Table) -> bytes:
    """The names must be legal in SPSS. A column has at most three missing codes, which are of its own type."""
    variables, slots = [], 0
    for name, column in table.items():
        width = fixed_width.text_width(column) if fixed_width.holds_text(column) else 0
        variables.append(_Variable(name, column, width, slots + 1))
        slots += variables[-1].slots
    header = (
        b"$FL2"
        + b"@(#) SPSS DATA FILE SDC Portal".ljust(60)
        + struct.pack("<5id", 2, slots, 1, 0, row_count(table), _BIAS)
        + b"01 Jan 7000:00:00".ljust(17 + 64)
        + bytes(3)
    )
    definitions = [record for variable in variables for record in _definition(variable)]
    labels = [_value_labels(variable) for variable in variables if variable.width <= 8 and variable.column.value_labels]
    return b"".join([header, *definitions, *labels, *_extensions(variables), _integers(999, 0), *_rows(variables)])


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _sized(content: bytes) -> bytes:
    return _integers(len(content)) + content


def _definition(variable: _Variable) -> Iterator[bytes]:
    for segment, width in enumerate(variable.segments):
        label = b"" if segment else cut(variable.column.label, 255)
        codes = variable.column.missing_codes if variable.width <= 8 else ()
        kind, shown, decimals = (_TEXT, width, 0) if width else _display(variable.column)
        display = kind << 16 | shown << 8 | decimals
        yield _integers(2, width, bool(label), len(codes), display, display) + variable.short_name(segment).ljust(8)
        if label:
            yield _sized(label) + b" " * (-len(label) % 4)
        yield from map(variable.stored, codes)
        yield (_integers(2, -1, 0, 0, 0, 0) + b" " * 8) * (_slots(width) - 1)


def _display(column: Column) -> tuple[int, int, int]:
    if column.type == "date":
        return (_DATETIME, 20, 0) if has_times(column.values) else (_DATE, 10, 0)
    return (_FIXED, 12, 0) if column.type == "integer" else (_FIXED, 16, 4)


def _value_labels(variable: _Variable) -> bytes:
    entries = []
    for code, text in variable.column.value_labels.items():
        label = cut(text, LONGEST_VALUE_LABEL)
        entries.append(variable.stored(code) + bytes([len(label)]) + label + b" " * (-(len(label) + 1) % 8))
    return _integers(3, len(entries)) + b"".join(entries) + _integers(4, 1, variable.first_slot)


def _extensions(variables: list[_Variable]) -> Iterator[bytes]:
    wide = [variable for variable in variables if variable.width > 8]
    records = {
        3: (4, _integers(20, 0, 0, -1, 1, 1, 2, 65001)),
        4: (8, struct.pack("<3d", _SYSTEM_MISSING, -_SYSTEM_MISSING, np.nextafter(_SYSTEM_MISSING, 0))),
        11: (4, b"".join(map(_measure, variables))),
        13: (1, b"\t".join(each.short_name() + b"=" + each.name.encode() for each in variables)),
        14: (1, b"".join(b"%b=%05d\0\t" % (each.short_name(), each.width) for each in wide if each.width > 255)),
        20: (1, b"UTF-8"),
        21: (1, b"".join(_wide_value_labels(each) for each in wide if each.column.value_labels)),
        22: (1, b"".join(_wide_missing_codes(each) for each in wide if each.column.missing_codes)),
    }
    for subtype, (unit, content) in records.items():
        if content:
            yield _integers(7, subtype, unit, len(content) // unit) + content


def _measure(variable: _Variable) -> bytes:
    column = variable.column
    nominal = variable.width or set(column.value_labels) - set(column.missing_codes)
    return _integers(_NOMINAL if nominal else _SCALE, 12, not variable.width) * len(variable.segments)


def _wide_value_labels(variable: _Variable) -> bytes:
    labels, width = variable.column.value_labels, variable.width
    entries = (
        _sized(cut(code, width).ljust(width)) + _sized(cut(label, LONGEST_VALUE_LABEL))
        for code, label in labels.items()
    )
    return _sized(variable.name.encode()) + _integers(width, len(labels)) + b"".join(entries)


def _wide_missing_codes(variable: _Variable) -> bytes:
    codes = variable.column.missing_codes
    return _sized(variable.name.encode()) + bytes([len(codes)]) + _integers(8) + b"".join(map(variable.stored, codes))


def _slot_values(variable: _Variable) -> np.ndarray:
    """One row for each record and one column for each slot, with text passed off as numbers."""
    column = variable.column
    if variable.width:
        texts = fixed_width.texts(column, variable.width, b" ").view(np.uint8).reshape(-1, variable.width)
        spread = np.full((len(texts), 8 * variable.slots), ord(" "), dtype=np.uint8)
        # Each segment holds 255 bytes in 256.
        positions = np.arange(variable.width)
        spread[:, positions + positions // 255] = texts
        return spread.view("<f8")[fixed_width.text_indexes(column)]
    values = column.values
    if column.type == "date":
        values = fixed_width.milliseconds_since(SPSS_EPOCH, values) / 1000
    absent = np.array([*map(float, column.missing_codes), _SYSTEM_MISSING])
    code_at = -1 if column.missing_code_at is None else column.missing_code_at
    return np.where(np.isnan(values), absent[code_at], values)[:, None]


def _rows(variables: list[_Variable]) -> Iterator[bytes]:
    columns = [_slot_values(variable) for variable in variables]
    is_number = np.concatenate([[not variable.width] * variable.slots for variable in variables])
    step = 8 * ceil(_BLOCK_CELLS / 8 / len(is_number))
    for start in range(0, len(columns[0]), step):
        cells = np.hstack([column[start : start + step] for column in columns])
        with np.errstate(invalid="ignore"):
            small = is_number & (cells > -_BIAS) & (cells < 252 - _BIAS) & (cells == np.rint(cells))
            codes = np.where(small, cells + _BIAS, _LITERAL).astype(np.uint8)
        codes[is_number & (cells == _SYSTEM_MISSING)] = _MISSING
        codes[~is_number & (cells.view("S8") == b" " * 8)] = _SPACES
        yield _compressed(codes.ravel(), cells.ravel().view("<u8"))


def _compressed(codes: np.ndarray, cells: np.ndarray) -> bytes:
    """Eight one-byte codes, then in full those of the eight cells that no code stands for."""
    codes, cells = (np.pad(array, (0, -len(array) % 8)).reshape(-1, 8) for array in (codes, cells))
    written = np.hstack([np.ones((len(codes), 1), dtype=bool), codes == _LITERAL])
    return np.hstack([codes.view("<u8"), cells])[written].tobytes()
