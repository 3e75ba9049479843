"""What reading and writing Stata, SPSS and SAS files share: epochs, tagged missing values and limits on text."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.tables.dates import MILLISECONDS_A_DAY, milliseconds_of
from sdcportal.engine.tables.table import Column

# Days from each package's day zero to 1970.
SPSS_EPOCH = 141_428
STATA_EPOCH = SAS_EPOCH = 3_653
MAX_STRING = 32_767
_ROWS_FOLLOW = re.compile(rb"HEADER RECORD\*{7}OBS(V8|  )   HEADER RECORD!{7}.{32}", re.DOTALL)


def truncated(text: str, size: int) -> str:
    """At most `size` bytes of UTF-8, ending on a whole character."""
    return text.encode()[:size].decode(errors="ignore")


def _texts(column: Column) -> tuple[list[str], IntArray]:
    """Each row's answer, or else its missing code, or else an empty string: as the texts, and indexes into them."""
    texts = [*(truncated(level, MAX_STRING) for level in column.levels), *column.missing_codes, ""]
    at = np.fmin(column.values, len(texts) - 1).astype(np.intp)
    if column.missing_code_at is not None:
        at = np.where(column.missing_code_at >= 0, len(column.levels) + column.missing_code_at.astype(np.intp), at)
    return texts, at


def text_cells(column: Column) -> NDArray[np.object_]:
    texts, at = _texts(column)
    return np.array(texts, dtype=object)[at]


def text_bytes(column: Column, width: int) -> NDArray[np.uint8]:
    """As (rows, width), padded with blanks."""
    texts, at = _texts(column)
    padded = b"".join(text.encode().ljust(width) for text in texts)
    return np.frombuffer(padded, np.uint8).reshape(-1, width).take(at, axis=0)


def text_width(column: Column) -> int:
    """The bytes of the longest answer or code that the column could hold, whether or not these rows do."""
    return min(max((len(text.encode()) for text in (*column.levels, *column.missing_codes)), default=0), MAX_STRING)


def padded_cells(column: Column) -> NDArray[np.object_]:
    """Files of one release need the same widths: when they are stacked, SAS cuts the longer text and SPSS refuses.

    The writer takes the width from the longest cell, and both packages ignore trailing blanks.
    """
    cells = text_cells(column)
    if len(cells):
        cells[0] += " " * (text_width(column) - len(cells[0].encode()))
    return cells


def tag_number(code: str) -> int:
    """1 for ".a", up to 26 for ".z"."""
    return ord(code[1]) - ord("a") + 1


def tag_numbers(column: Column) -> IntArray:
    """For each row the number of its tag, or 0."""
    if column.missing_code_at is None:
        return np.zeros(len(column.values), dtype=np.uint8)
    return np.array([*map(tag_number, column.missing_codes), 0], dtype=np.uint8)[column.missing_code_at]


def seconds_since(epoch: int, days: FloatArray) -> FloatArray:
    return (milliseconds_of(days) + epoch * MILLISECONDS_A_DAY) / 1000


def output_of(write: Callable[[str], None]) -> bytearray:
    """The output of a library that writes only to a path. It stays in memory, so that no record reaches a disk."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("export"), "rb") as file:
            write(f"/dev/fd/{file.fileno()}")
            return bytearray(file.read())
    # macOS has no files in memory. A process drains a pipe instead: a thread could not, as the library holds the GIL.
    echo = [sys.executable, "-I", "-S", "-c", "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"]
    with subprocess.Popen(echo, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        write(f"/dev/fd/{process.stdin.fileno()}")
        return bytearray(process.communicate()[0])


def first_bytes(content: bytes | bytearray, meta: Any, rows: int) -> dict[str, NDArray[np.uint8]]:
    """A view of the first byte of each numeric cell. In a missing one, that is "." or the letter of its tag."""
    heading = _ROWS_FOLLOW.search(content)
    if heading is None or not rows:
        return {}
    widths = [meta.variable_storage_width[name] for name in meta.column_names]
    cells = np.frombuffer(content, np.uint8, rows * sum(widths), heading.end()).reshape(rows, -1)
    return {
        name: cells[:, start]
        for name, start in zip(meta.column_names, accumulate(widths, initial=0), strict=False)
        if meta.readstat_variable_types[name] != "string"
    }
