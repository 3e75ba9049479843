"""CSV and TSV files, as people save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from sdcportal.engine.core import InputError
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.tables import grid
from sdcportal.engine.tables.grid import Row
from sdcportal.engine.tables.limits import ShapeCheck
from sdcportal.engine.tables.profile import FileLayout
from sdcportal.engine.tables.source import EMPTY_FILE, ParsedFile

SEPARATORS = ("\t", ";", "|", ",")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MAX_RECORD_BYTES = 16_000_000
_SAMPLE_BYTES = 2_000_000
_END = "\0"

csv.field_size_limit(_MAX_RECORD_BYTES)


def read_delimited(content: bytes, reading: Reading, expected: Collection[str], check_shape: ShapeCheck) -> ParsedFile:
    content, encoding = _as_utf8(content, reading.encoding)
    separator = reading.separator or _separator(content)
    head = list(islice(_rows(content, separator), grid.HEAD_ROWS + (reading.header_line or 0)))
    lines, rows = [line for line, _ in head], [row for _, row in head]
    check_shape(0, max(map(len, rows), default=0))
    if not any(map(grid.used_width, rows)):
        raise InputError(EMPTY_FILE)
    index = grid.find_header(rows, lines, reading.header_line, "line")
    line, header, records = lines[index], rows[index], rows[index + 1 :]
    if not records:
        raise InputError(f"The file has column names on line {line} but no records.")
    body = memoryview(content)[_offset_of_line(content, lines[index + 1]) :]
    sample = bytes(body[:_SAMPLE_BYTES])
    length = max(grid.usual_length(records), grid.used_width(header))
    cells = None
    if content.count(b'"') % 2 == 0 and _is_regular(sample, separator, header, records):
        # Small blocks stay in the processor's cache, but each must hold a good many rows.
        cells = _parsed(body, separator, length, min(40_000 * max(length, 25), _MAX_RECORD_BYTES), check_shape)
    if cells is None:
        regular = _regularized(bytes(body), separator, header, lines[index + 1], check_shape)
        cells = _parsed(memoryview(regular), ",", len(header), _MAX_RECORD_BYTES, check_shape)
    if cells is None:
        raise InputError(f"A record is longer than {_MAX_RECORD_BYTES // 1_000_000} MB. Look for an unclosed quote.")
    columns, notes = grid.named_columns(rows[: index + 1], line, cells, expected)
    layout = FileLayout(format="text", encoding=encoding, separator=separator, header_line=line, notes=notes)
    # R's write.csv quotes all text, so an unquoted NA in such a file is a missing value.
    quotes_text = content.startswith(b'"') and sample.count(b'"') >= len(rows) - index and b'"NA"' not in content
    format_hints = {"bare NA": quotes_text, "either decimal mark": separator == ";"}
    return ParsedFile(layout, columns, frozenset(hint for hint, holds in format_hints.items() if holds))


def every_row(content: bytes) -> list[list[str]]:
    """The rows of a small file as they stand, with none taken for a title, a subheading or a total."""
    content, _ = _as_utf8(content, None)
    return [row for _, row in _rows(content, _separator(content))]


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    encodings = [encoding] if encoding else _ENCODINGS
    matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=10, preemptive_behaviour=False)
    # The library's own ranking can put Windows-1252 above valid UTF-8.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(
            "The file is not text in a known encoding, nor an Excel, Parquet, SPSS, Stata or SAS file. "
            "Save it as UTF-8 CSV, or name its text encoding.",
            in_plan="Set encoding under [read] in the plan.",
        )
    text = str(match)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Line {line:,} holds a NUL character, so this is not plain text. Save it as UTF-8 CSV.")
    return content if match.encoding == "utf_8" and not match.bom else text.encode(), match.encoding.replace("_", "-")


def _rows(content: bytes, separator: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    lines = chain(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    line = first_line
    try:
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            yield line, row
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"A cell on line {line:,} is over {_MAX_RECORD_BYTES:,} characters long.") from None
    raise InputError(f'A quote (") on line {line:,} is never closed. Close it or remove it.')


def _separator(content: bytes) -> str:
    """The separator that gives the most rows of equal length. `csv.Sniffer` fails on files with a title line."""
    if declared := re.match(rb'"?sep=([\t;|,])', content):
        return declared[1].decode()

    def fit(separator: str) -> tuple[bool, float, int]:
        try:
            rows = [row for _, row in islice(_rows(content, separator), grid.HEAD_ROWS) if grid.used_width(row)]
        except InputError:
            return False, 0, 0
        length = grid.usual_length(rows)
        return length > 1, sum(len(row) == length for row in rows) / max(len(rows), 1), length

    fits = {separator: fit(separator) for separator in SEPARATORS if separator.encode() in content[:_SAMPLE_BYTES]}
    best = max(fits, key=fits.__getitem__, default=",")
    return best if best in fits and fits[best][0] else ","


def _offset_of_line(content: bytes, line: int) -> int:
    return next(islice(re.finditer(rb"\r\n?|\n", content), line - 2, None)).end()


def _is_regular(sample: bytes, separator: str, header: Row, head: list[list[str]]) -> bool:
    """Whether Arrow's parser is safe to use. It reports no line numbers and mishandles a space before a quote."""
    return all(grid.used_width(row) <= len(header) for row in head) and f'{separator} "'.encode() not in sample


def _parsed(
    body: memoryview, separator: str, length: int, block_size: int, check_shape: ShapeCheck
) -> list[pa.ChunkedArray] | None:
    """Every cell as text, or nothing if a row has another length."""
    names = [str(position) for position in range(length)]
    batches, rows = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(pa.py_buffer(body or b"\n")),
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ):
            batches.append(batch)
            rows += len(batch)
            check_shape(rows, length)
    except pa.ArrowInvalid:
        return None
    return pa.Table.from_batches(batches, pa.schema(dict.fromkeys(names, pa.string()))).columns


def _regularized(body: bytes, separator: str, header: Row, first_line: int, check_shape: ShapeCheck) -> bytes:
    """The rows as plain CSV of the header's length, or an error that names the first ragged line."""
    output = io.StringIO()
    writer = csv.writer(output)
    needed = grid.used_width(header)
    after_blank, note = False, None
    for count, (line, row) in enumerate(_rows(body, separator, first_line)):
        check_shape(count, len(header))
        used = grid.used_width(row)
        if len(row) < needed and grid.is_note(row) and (after_blank or note):
            note = note or (line, row)
        elif used and (note or len(row) < needed or used > len(header)):
            line, row = note or (line, row)
            raise InputError(
                f"Line {line:,} has {len(row)} {'cell' if len(row) == 1 else 'cells'}, but the header names "
                f"{needed} columns. Look there for a missing or extra separator, or for text that needs quotes."
            )
        after_blank = not used
        writer.writerow(row if len(row) == len(header) else grid.padded(row, len(header)))
    return output.getvalue().encode()
