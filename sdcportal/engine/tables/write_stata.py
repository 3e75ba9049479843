"""Writing Stata's format 118, which Stata 14 and later read (`help dta`).

`fixed_width` says why no library does this.
"""

import re
import struct
from itertools import accumulate

import numpy as np

from sdcportal.engine.tables import fixed_width
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.fixed_width import STATA_EPOCH, cut
from sdcportal.engine.tables.table import Column, Table, row_count

_LONGEST_FIXED_STRING = 2045
_LONG_STRING = 32768
_DOUBLE = 65526
_MISSING_DOUBLE = 0x7FE0 << 48
_MISSING_LONG = 2_147_483_621
# Each integer type's number and layout, and the value that stands for missing. Tags follow that value.
_INTEGERS = ((65530, "<i1", 101), (65529, "<i2", 32_741), (65528, "<i4", _MISSING_LONG))


def stata_bytes(table: Table) -> bytes:
    """The names must be legal in Stata, and the missing codes of numbers must be tags such as ".a"."""
    long_strings: dict[tuple[int, int], bytes] = {}
    stored = [
        _text(column, position, long_strings) if fixed_width.holds_text(column) else _numbers(column)
        for position, column in enumerate(table.values(), start=1)
    ]
    kinds, displays, cells = zip(*stored, strict=True)
    label_sets = {name: _label_set(name, column) for name, column in table.items()}
    header = (
        b"<stata_dta><header><release>118</release><byteorder>LSF</byteorder>"
        + struct.pack("<3sH7sQ", b"<K>", len(table), b"</K><N>", row_count(table))
        + b"</N><label>\0\0</label><timestamp>\0</timestamp></header>"
    )
    sections = {
        b"variable_types": struct.pack(f"<{len(table)}H", *kinds),
        b"varnames": _padded(list(table), 129),
        b"sortlist": bytes(2 * len(table) + 2),
        b"formats": _padded(list(displays), 57),
        b"value_label_names": _padded([name if labels else "" for name, labels in label_sets.items()], 129),
        b"variable_labels": _padded([column.label[:80] for column in table.values()], 321),
        b"characteristics": b"",
        b"data": fixed_width.rows_of(list(cells)).tobytes(),
        b"strls": b"".join(
            b"GSO" + struct.pack("<IQBI", position, row, 130, len(text) + 1) + text + b"\0"
            for (row, position), text in sorted(long_strings.items())
        ),
        b"value_labels": b"".join(label_sets.values()),
    }
    parts = [*(b"<%b>%b</%b>" % (tag, content, tag) for tag, content in sections.items()), b"</stata_dta>"]
    map_size = len(b"<map></map>") + 14 * 8
    offsets = accumulate([0, len(header), map_size, *map(len, parts)])
    return b"".join([header, b"<map>", struct.pack("<14Q", *offsets), b"</map>", *parts])


def _padded(texts: list[str], width: int) -> bytes:
    return b"".join(cut(text, width - 1).ljust(width, b"\0") for text in texts)


def _text(column: Column, position: int, long_strings: dict[tuple[int, int], bytes]) -> tuple[int, str, np.ndarray]:
    width, indexes = fixed_width.text_width(column), fixed_width.text_indexes(column)
    if width <= _LONGEST_FIXED_STRING:
        return width, f"%-{min(width, 40)}s", fixed_width.texts(column, width, b"\0")[indexes]
    # A long string is stored once, and a cell points to the variable and row where it first occurs.
    texts = (*column.levels, *column.missing_codes)
    pointers = np.zeros(len(texts) + 1, dtype="<u8")
    for index, first in zip(*np.unique(indexes, return_index=True), strict=True):
        if index < len(texts):
            long_strings[int(first) + 1, position] = texts[index].encode()
            pointers[index] = position | (int(first) + 1) << 16
    return _LONG_STRING, "%-40s", pointers[indexes]


def _numbers(column: Column) -> tuple[int, str, np.ndarray]:
    values, display = column.values, "%12.0g"
    if column.type == "date" and has_times(values):
        values, display = fixed_width.milliseconds_since(STATA_EPOCH, values), "%tc"
    elif column.type == "date":
        values, display = values + STATA_EPOCH, "%td"
    absent, tags = np.isnan(values), fixed_width.tag_numbers(column)
    if column.type == "integer" or display == "%td":
        largest = np.nanmax(np.abs(values), initial=0)
        for kind, layout, missing in _INTEGERS:
            if largest < missing:
                return kind, display, np.where(absent, tags + float(missing), values).astype(layout)
    missing_bits = np.uint64(_MISSING_DOUBLE) + (tags.astype(np.uint64) << np.uint64(40))
    return _DOUBLE, display, np.where(absent, missing_bits, values.view(np.uint64)).astype("<u8")


def _label_set(name: str, column: Column) -> bytes:
    """Stata can label only whole numbers and tags."""
    labels = {}
    for code, label in column.value_labels.items():
        if re.fullmatch(r"\.[a-z]", code):
            labels[_MISSING_LONG + fixed_width.tag_number(code)] = label
        elif re.fullmatch(r"-?[0-9]{1,10}", code) and abs(int(code)) < _MISSING_LONG:
            labels[int(code)] = label
    if not labels or fixed_width.holds_text(column):
        return b""
    codes = sorted(labels)
    texts = [cut(labels[code], 32_000) + b"\0" for code in codes]
    *offsets, size = accumulate([0, *map(len, texts)])
    body = struct.pack(f"<{2 + 2 * len(codes)}i", len(codes), size, *offsets, *codes) + b"".join(texts)
    return b"<lbl>" + struct.pack("<i", len(body)) + _padded([name], 129) + bytes(3) + body + b"</lbl>"
