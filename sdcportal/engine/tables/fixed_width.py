"""What the Stata, SPSS and SAS writers share. Each of those formats is a dictionary followed by rows of one width.

They are written here because no library call does the job. A skip needs a special missing value, which neither
`pyreadstat.write_xport` nor `DataFrame.to_stata` can write. pyreadstat's Stata and SPSS writers can, but only to a
path, which would put an unreviewed candidate on disk unencrypted. They also stamp the time, so that one seed would
not give the same bytes, and take about ten times as long (`python -m benchmarks tables.writing`).
"""

import numpy as np
from numpy.typing import NDArray

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.tables.dates import MILLISECONDS_A_DAY, milliseconds_of
from sdcportal.engine.tables.table import Column

# Days from each package's day zero to 1970.
SPSS_EPOCH = 141_428
STATA_EPOCH = SAS_EPOCH = 3_653

LONGEST_STRING = 32_767


def cut(text: str, size: int) -> bytes:
    """At most `size` bytes of UTF-8, ending on a whole character."""
    return text.encode()[:size].decode(errors="ignore").encode()


def holds_text(column: Column) -> bool:
    return column.type in ("category", "text")


def text_width(column: Column) -> int:
    return max((len(cut(text, LONGEST_STRING)) for text in (*column.levels, *column.missing_codes)), default=0) or 1


def text_indexes(column: Column) -> IntArray:
    """For each row an index into the levels, then the missing codes, then one empty text."""
    indexes = np.nan_to_num(column.values, nan=len(column.levels) + len(column.missing_codes)).astype(np.intp)
    if column.missing_code_at is None:
        return indexes
    return np.where(column.missing_code_at >= 0, len(column.levels) + column.missing_code_at.astype(np.intp), indexes)


def texts(column: Column, width: int, padding: bytes) -> NDArray[np.bytes_]:
    """What `text_indexes` points to."""
    every = (*column.levels, *column.missing_codes, "")
    return np.array([cut(text, width).ljust(width, padding) for text in every], dtype=f"S{width}")


def tag_number(code: str) -> int:
    """1 for ".a", up to 26 for ".z"."""
    return ord(code[1]) - ord("a") + 1


def tag_numbers(column: Column) -> IntArray:
    """For each row the number of its tag, or 0."""
    if column.missing_code_at is None:
        return np.zeros(len(column.values), dtype=np.uint8)
    return np.array([*map(tag_number, column.missing_codes), 0], dtype=np.uint8)[column.missing_code_at]


def milliseconds_since(epoch: int, days: FloatArray) -> FloatArray:
    return milliseconds_of(days) + epoch * MILLISECONDS_A_DAY


def rows_of(columns: list[np.ndarray]) -> np.ndarray:
    """The columns side by side, as a matrix of bytes."""
    rows = np.empty(len(columns[0]), dtype=[(str(index), column.dtype) for index, column in enumerate(columns)])
    # A block of rows at a time stays in the processor's cache.
    step = max(1_000_000 // rows.itemsize, 1000)
    for start in range(0, len(rows), step):
        for index, column in enumerate(columns):
            rows[str(index)][start : start + step] = column[start : start + step]
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)
