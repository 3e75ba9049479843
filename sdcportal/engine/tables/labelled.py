"""SPSS, Stata and SAS files, through ReadStat: labels, declared and tagged missing values, and dates."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from sdcportal.engine.core import InputError
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.tables.dates import MILLISECONDS_A_DAY, days_of
from sdcportal.engine.tables.limits import MAX_CELLS, MAX_ROWS, MAX_UNPACKED_BYTES, ShapeCheck, check_unpacked_bytes
from sdcportal.engine.tables.profile import FileLayout, Format
from sdcportal.engine.tables.source import ParsedFile, TextColumn, number_column
from sdcportal.engine.tables.stat_formats import SAS_EPOCH, SPSS_EPOCH, STATA_EPOCH, first_bytes
from sdcportal.engine.tables.table import Column, as_levels, spell_number

_READERS: dict[str, Any] = {
    "sav": pyreadstat.read_sav,
    "por": pyreadstat.read_por,
    "dta": pyreadstat.read_dta,
    "xpt": pyreadstat.read_xport,
    "sas7bdat": pyreadstat.read_sas7bdat,
}
# Each is (display format, milliseconds per unit, epoch). A time of day has no epoch.
_SPSS_TIMES = (
    (r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", 1000, SPSS_EPOCH),
    (r"[DM]?TIME[\d.]*", 1000, None),
)
_STATA_TIMES = (
    (r"%-?t[cC][Hh][^DdNnYyC]*", 1, None),
    (r"%-?t[cC].*", 1, STATA_EPOCH),
    (r"%-?t?d.*", MILLISECONDS_A_DAY, STATA_EPOCH),
)
_SAS_TIMES = (
    (r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM\w*|DT[A-Z]+|[BE]8601D[NTXZ]|IS8601D[NTZ])[\d.]*", 1000, SAS_EPOCH),
    (r"(TIME|TIMEAMPM|TOD|HHMM|MMSS|[BE]8601TM|IS8601TM)[\d.]*", 1000, None),
    (
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|WEEKDAT[EX]|WORDDAT[EX]|MONYY|YYMON|JULIAN|YEAR"
        r"|NLDATE\w*|EURDFD[DE]|[BE]8601DA|IS8601DA)[\d.]*",
        MILLISECONDS_A_DAY,
        SAS_EPOCH,
    ),
)
_TIMES = {"sav": _SPSS_TIMES, "por": _SPSS_TIMES, "dta": _STATA_TIMES, "xpt": _SAS_TIMES, "sas7bdat": _SAS_TIMES}


def read_labelled(
    content: bytes, kind: Format, reading: Reading, catalog: bytes | None, check_shape: ShapeCheck
) -> ParsedFile:
    try:
        return _read(content, kind, reading, catalog, check_shape)
    except UnicodeDecodeError:
        if kind != "xpt" or reading.encoding:
            raise
        # A transport file does not state its encoding, and SAS on Windows writes this one.
        return _read(content, kind, reading.model_copy(update={"encoding": "WINDOWS-1252"}), catalog, check_shape)


def _read(content: bytes, kind: Format, reading: Reading, catalog: bytes | None, check_shape: ShapeCheck) -> ParsedFile:
    options: dict[str, Any] = {"output_format": "dict", "disable_datetime_conversion": True}
    if kind in ("sav", "dta", "sas7bdat"):
        options["user_missing"] = True
    if reading.encoding and kind != "por":
        options["encoding"] = reading.encoding
    _, header = _READERS[kind](io.BytesIO(content), metadataonly=True, **options)
    # Some formats do not state their length; those are cut just past the limit.
    rows = max(header.number_rows or 0, 0)
    check_shape(rows, header.number_columns)
    row_bytes = max(sum(header.variable_storage_width.values()), 1)
    check_unpacked_bytes(rows * row_bytes)
    max_rows = min(MAX_ROWS, MAX_CELLS // max(header.number_columns, 1), MAX_UNPACKED_BYTES // row_bytes) + 1
    data, meta = _READERS[kind](io.BytesIO(content), row_limit=0 if rows else max_rows, **options)
    check_shape(meta.number_rows or 0, meta.number_columns)
    check_unpacked_bytes((meta.number_rows or 0) * row_bytes)
    if kind == "xpt":
        # ReadStat drops the tags of a transport file's missing values, so they are taken from its bytes.
        for name, marks in first_bytes(content, meta, meta.number_rows).items():
            for row in np.flatnonzero(np.isnan(np.array(data[name], dtype=float)) & (marks != ord("."))):
                data[name][row] = chr(marks[row])

    label_sets = _catalog_labels(catalog) if catalog else {}
    columns = {}
    for name in meta.column_names:
        display = meta.original_variable_types.get(name) or ""
        labels = meta.variable_value_labels.get(name) or label_sets.get(_format_name(display), {})
        label = (meta.column_names_to_labels.get(name) or "").strip()
        ranges = [(each["lo"], each["hi"]) for each in meta.missing_ranges.get(name, [])]
        if meta.readstat_variable_types[name] == "string":
            columns[name] = _text(data.pop(name), labels, ranges)
        else:
            column = _numbers(data.pop(name), labels, ranges, single=meta.readstat_variable_types[name] == "float")
            columns[name] = _as_date_or_time(column, display, kind) or _as_category(column) or column
        columns[name] = replace(columns[name], label=label)
    return ParsedFile(FileLayout(format=kind, encoding=meta.file_encoding), columns)


def _catalog_labels(catalog: bytes) -> dict[str, dict[Any, str]]:
    try:
        _, meta = pyreadstat.read_sas7bcat(io.BytesIO(catalog), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError):
        raise InputError("The catalog cannot be read. It must be a SAS .sas7bcat file.") from None
    return {_format_name(name): labels for name, labels in meta.value_labels.items()}


def _format_name(display: str) -> str:
    return re.sub(r"\d*\.?\d*$", "", display.upper())


def _text(cells: list[str], labels: dict[Any, str], ranges: list[tuple[Any, Any]]) -> Column | TextColumn:
    return TextColumn(
        pa.chunked_array([pa.array(cells, pa.string(), from_pandas=True)]),
        typed=True,
        value_labels={str(code).strip(): label for code, label in labels.items()},
        missing_codes=tuple(low.strip() for low, _ in ranges),
    )


def _code(value: float | str) -> str:
    """A tagged missing value is spelled as Stata does, whichever package it came from."""
    return f".{value.lower()}" if isinstance(value, str) else spell_number(value)


def _numbers(cells: list[Any], labels: dict[Any, str], ranges: list[tuple[Any, Any]], single: bool) -> Column:
    tags = sorted(cell for cell in set(cells) if isinstance(cell, str))
    code_at = np.full(len(cells), -1, dtype=np.int32)
    if tags:
        code_at[:] = [tags.index(cell) if isinstance(cell, str) else -1 for cell in cells]
        cells = [None if isinstance(cell, str) else cell for cell in cells]
    values = np.array(cells, dtype=float)
    if single:
        # Convert through text, so that the float32 22.9 does not become 22.899999618.
        shortest = pa.array(values.astype(np.float32)).cast(pa.string()).cast(pa.float64()).to_numpy()
        values = np.where(values == np.rint(values), values, shortest)
    declared = np.zeros(len(values), dtype=bool)
    for low, high in ranges:
        declared |= (values >= low) & (values <= high)
    numbers, position = np.unique(values[declared], return_inverse=True)
    code_at[declared] = len(tags) + position
    values[declared | np.isinf(values)] = np.nan
    codes = tuple(map(_code, [*tags, *numbers]))
    return replace(
        number_column(values),
        value_labels={_code(code): label for code, label in labels.items() if code == code},
        missing_codes=codes,
        missing_code_at=code_at if codes else None,
    )


def _as_date_or_time(column: Column, display: str, kind: Format) -> Column | None:
    """The column as dates or as times of day, if its display format says so."""
    for pattern, unit, epoch in _TIMES[kind]:
        if re.fullmatch(pattern, display):
            if epoch is None:
                values, numerals = as_levels(column.values, None)
                times = tuple(_time_of_day(float(numeral) * unit) for numeral in numerals)
                return replace(column, type="category", values=values, levels=times)
            return replace(column, type="date", values=days_of(column.values * unit - epoch * MILLISECONDS_A_DAY))
    return None


def _time_of_day(milliseconds: float) -> str:
    minutes, seconds = divmod(round(abs(milliseconds)) / 1000, 60)
    clock = f"{int(minutes // 60):02}:{int(minutes % 60):02}:{seconds:06.3f}".removesuffix(".000")
    return "-" + clock if milliseconds < 0 else clock


def _as_category(column: Column) -> Column | None:
    """The column as a category if most of its values have labels. An age with "90 or older" stays a number."""
    if not column.value_labels:
        return None
    values, levels = as_levels(column.values, None)
    labelled = sum(level in column.value_labels for level in levels)
    return replace(column, type="category", values=values, levels=levels) if 2 * labelled > len(levels) else None
