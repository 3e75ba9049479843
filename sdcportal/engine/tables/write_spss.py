"""Writing an SPSS system file."""

import struct
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
from numpy.typing import NDArray

from sdcportal.engine.core import FloatArray
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.stat_formats import (
    SPSS_EPOCH,
    output_of,
    padded_cells,
    seconds_since,
    text_bytes,
    text_width,
    truncated,
)
from sdcportal.engine.tables.table import Column, Table, row_count, rows_of

MAX_VALUE_LABEL = 120
MAX_MISSING_CODE_BYTES = 8
MAX_MISSING_CODES = 3

_SYSTEM_MISSING = -sys.float_info.max
_ROW_COUNT, _TIME_STAMP = slice(80, 84), slice(92, 109)
_LONG_ROW_COUNT = struct.pack("=4iq", 7, 16, 8, 2, 1)
_HEADER_END = struct.pack("=2i", 999, 0)
_MAX_UNSPLIT_TEXT = 255
# Each 8 bytes of a row have a code: a small whole number plus the bias, or one of these.
_BIAS, _END, _FOLLOWS, _BLANKS, _MISSING = 100, 252, 253, 254, 255
_CELLS_AT_ONCE = 500_000


def spss_bytes(table: Table) -> bytes:
    """The names must be legal in SPSS. More than three missing codes must form a range that holds no real value.

    pyreadstat takes rows a cell at a time, which is slow, so it writes only the header unless there is very long text.
    """
    rows = row_count(table)
    if not rows or any(text_width(column) > _MAX_UNSPLIT_TEXT for column in table.values() if column.holds_text):
        return bytes(_by_library(table, rows))
    header = _by_library(table, 1)
    header[_ROW_COUNT] = struct.pack("=i", rows)
    count = header.index(_LONG_ROW_COUNT) + len(_LONG_ROW_COUNT)
    header[count : count + 8] = struct.pack("=q", rows)
    del header[header.index(_HEADER_END, count + 8) + len(_HEADER_END) :]
    return b"".join([header, *_compressed(table), bytes([_END]).ljust(8, b"\0")])


def _compressed(table: Table) -> Iterator[bytes]:
    """Blocks of eight codes, each followed by those of its cells that their codes do not spell."""
    columns = [_words(column) for column in table.values()]
    step = max(_CELLS_AT_ONCE // len(table), 1)
    for start in range(0, row_count(table), step):
        sides = (np.hstack([each[start : start + step] for each in side]) for side in zip(*columns, strict=True))
        # Code 0 is padding.
        codes, words = (np.pad(each.ravel(), (0, -each.size % 8)).reshape(-1, 8) for each in sides)
        written = np.pad(codes == _FOLLOWS, ((0, 0), (1, 0)), constant_values=True)
        yield np.hstack([codes.view(np.uint64), words])[written].tobytes()


def _words(column: Column) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]:
    """The codes and the cells, as (rows, words of 8 bytes)."""
    if column.holds_text:
        words = text_bytes(column, max(-(-text_width(column) // 8), 1) * 8).view(np.uint64)
        return np.where(words == int.from_bytes(b" " * 8), _BLANKS, _FOLLOWS).astype(np.uint8), words
    values = _numbers(column)[:, None]
    is_small = (values > -_BIAS) & (values < _END - _BIAS) & (values == np.rint(values))
    codes = np.where(is_small, values + _BIAS, np.where(values == _SYSTEM_MISSING, _MISSING, _FOLLOWS))
    return codes.astype(np.uint8), values.view(np.uint64)


def _by_library(table: Table, rows: int) -> bytearray:
    """The file with only its first rows."""
    first = rows_of(table, np.arange(rows))
    cells = {name: padded_cells(each) if each.holds_text else _numbers(each) for name, each in first.items()}
    content = output_of(
        lambda path: pyreadstat.write_sav(
            pd.DataFrame({name: pd.Series(each, dtype=each.dtype) for name, each in cells.items()}, copy=False),
            path,
            row_compress=True,
            column_labels={name: truncated(column.label, 255) for name, column in table.items() if column.label},
            variable_value_labels={name: _value_labels(column) for name, column in table.items()},
            missing_ranges={name: _declared_missing(column) for name, column in table.items()},
            variable_format={name: _display(column) for name, column in table.items() if not column.holds_text},
            variable_measure={name: _measure(column) for name, column in table.items()},
        )
    )
    # A fixed time stamp makes the file reproducible.
    content[_TIME_STAMP] = b"01 Jan 7000:00:00"
    return content


def _numbers(column: Column) -> FloatArray:
    values = seconds_since(SPSS_EPOCH, column.values) if column.type == "date" else column.values
    absent = np.array([*map(float, column.missing_codes), _SYSTEM_MISSING])
    code_at = -1 if column.missing_code_at is None else column.missing_code_at
    return np.where(np.isnan(values), absent[code_at], values)


def _value_labels(column: Column) -> dict[Any, str]:
    stored = str if column.holds_text else float
    return {stored(code): truncated(label, MAX_VALUE_LABEL) for code, label in column.value_labels.items()}


def _declared_missing(column: Column) -> list[Any]:
    if column.holds_text:
        return list(column.missing_codes)
    codes = [float(code) for code in column.missing_codes]
    return codes if len(codes) <= MAX_MISSING_CODES else [{"lo": min(codes), "hi": max(codes)}]


def _display(column: Column) -> str:
    if column.type == "date":
        return "DATETIME20" if has_times(column.values) else "SDATE10"
    return "F12.0" if column.type == "integer" else "F16.4"


def _measure(column: Column) -> str:
    return "nominal" if column.holds_text or set(column.value_labels) - set(column.missing_codes) else "scale"
