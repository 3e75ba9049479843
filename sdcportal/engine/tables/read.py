"""Reading a data file, whatever its format."""

import gzip
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath

from sdcportal.engine.core import InputError, IntArray, did_you_mean, listed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.tables.delimited import read_delimited
from sdcportal.engine.tables.infer import InferredColumn, infer_column
from sdcportal.engine.tables.limits import ShapeCheck, check_bytes, check_unpacked_bytes, shape_check_beside
from sdcportal.engine.tables.parse_dates import with_dates_joined
from sdcportal.engine.tables.profile import FileLayout, Format, Question, refuse_open_questions
from sdcportal.engine.tables.source import EMPTY_FILE, ParsedFile, TextColumn
from sdcportal.engine.tables.table import Table, row_count

_MAX_UNMEASURED_BYTES = 1 << 27
# Each format's name, the endings of its files, and the bytes that they start with.
_FORMATS: dict[Format, tuple[str, tuple[str, ...], tuple[bytes, ...]]] = {
    "excel": ("Excel", (".xlsx", ".xlsm", ".ods"), (b"PK\3\4", b"\xd0\xcf\x11\xe0")),
    "parquet": ("Parquet", (".parquet",), (b"PAR1\x15",)),
    "sav": ("SPSS", (".sav", ".zsav"), (b"$FL2", b"$FL3")),
    "por": ("SPSS portable", (".por",), ()),
    "dta": ("Stata", (".dta",), (b"<stata_dta>",)),
    "xpt": ("SAS transport", (".xpt", ".xport"), (b"HEADER RECORD*******LIB",)),
    "sas7bdat": ("SAS", (".sas7bdat",), (bytes(12) + b"\xc2\xea\x81\x60",)),
}


@dataclass(frozen=True)
class DataFile:
    table: Table
    layout: FileLayout
    questions: tuple[Question, ...]
    rows: IntArray | None = None
    """Each row's place in the file, if the table is a part of one."""

    def noting(self, note: str) -> "DataFile":
        return replace(self, layout=self.layout.model_copy(update={"notes": (*self.layout.notes, note)}))


def read_table(content: bytes, filename: str, plan: Plan, catalog: bytes | None = None) -> Table:
    """The table for a run. Refused if a column that the plan uses has an unanswered question about its format."""
    data = read_data_file(content, filename, plan, catalog)
    refuse_open_questions(data.questions, plan)
    return data.table


def read_data_file(
    content: bytes, filename: str, plan: Plan, catalog: bytes | None = None, beside: Iterable[DataFile] = ()
) -> DataFile:
    """The table with how it was read and what is in doubt. `catalog` holds the value labels of a SAS file.

    The tables `beside` it in its study count towards the limits on size.
    """
    check_bytes(len(content))
    check_shape = shape_check_beside(each.table for each in beside)
    source = _source(_unpacked(content), filename, plan, catalog and _unpacked(catalog), check_shape)

    def inferred(name: str, hints: frozenset[str]) -> InferredColumn:
        column = source.columns[name]
        if not isinstance(column, TextColumn):
            return InferredColumn(column)
        if not len(column.cells):
            raise InputError("The file has column names but no records.")
        return infer_column(name, column, plan.variables.get(name, VariablePlan()), plan.read.of_column(name), hints)

    columns = {name: inferred(name, source.format_hints) for name in source.columns}
    hints = source.format_hints.union(*(column.format_hints for column in columns.values()))
    for name, column in columns.items():
        # A second pass, since hints from the other columns can resolve or create an ambiguity.
        if column.hints_used & (hints - source.format_hints):
            columns[name] = inferred(name, hints)
    table: Table = {name: column.column for name, column in columns.items()}
    if not table or not row_count(table):
        raise InputError("The file has no records.")
    notes = [note for column in columns.values() for note in column.notes]
    if plan.read.split_dates != "keep":
        table, joins = with_dates_joined(table, () if plan.read.split_dates else _expected_columns(plan))
        notes += joins
    if partial := [name for name, column in table.items() if column.precision_at is not None]:
        notes.append(f"Some dates in {listed(partial)} are partial. A formula takes the middle of their month or year.")
    if not plan.read.households:
        require_read_columns(plan, {*table, *columns})
    date_parts = tuple(name for name in columns if name not in table)
    layout = source.layout.model_copy(update={"notes": (*source.layout.notes, *notes), "date_parts": date_parts})
    if layout.format == "text":
        decimal = "," if "decimal ," in hints and "decimal ." not in hints else "."
        decimal = plan.read.decimal if plan.read.decimal in (".", ",") else decimal
        layout = layout.model_copy(update={"decimal": decimal})
    questions = (asked for name, column in columns.items() if name in table for asked in column.questions)
    return DataFile(table, layout, tuple(questions))


def require_read_columns(plan: Plan, known: set[str]) -> None:
    for name in plan.read.columns:
        if name not in known:
            raise InputError(
                f'There is no column "{name}", named in the reading settings.{did_you_mean(name, known)}',
                in_plan="Correct it under [read.columns].",
            )


def _expected_columns(plan: Plan) -> set[str]:
    mentioned = (name for _, name in (*plan.codebook_mentions(), *plan.release_mentions()))
    return {*plan.variables, *plan.read.columns, *mentioned}


def _unpacked(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as packed:
            head = packed.read(_MAX_UNMEASURED_BYTES)
            # The rest is measured before any of it is kept, so a refusal takes little memory.
            while packed.read(1 << 22):
                check_unpacked_bytes(packed.tell())
            check_unpacked_bytes(size := packed.tell())
        return head if size == len(head) else gzip.decompress(content)
    except (OSError, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Pack it again.") from None


def _format(content: bytes, filename: str) -> Format:
    ending = PurePath(filename.lower().removesuffix(".gz")).suffix
    by_start = (kind for kind, (_, _, starts) in _FORMATS.items() if content.startswith(starts))
    by_ending = (kind for kind, (_, endings, _) in _FORMATS.items() if ending in endings)
    return next(by_start, None) or next(by_ending, "text")


def _source(content: bytes, filename: str, plan: Plan, catalog: bytes | None, check_shape: ShapeCheck) -> ParsedFile:
    if not content:
        raise InputError(EMPTY_FILE)
    kind = _format(content, filename)
    if kind == "text":
        return read_delimited(content, plan.read, _expected_columns(plan), check_shape)
    try:
        return _binary_source(content, kind, plan, catalog, check_shape)
    except (InputError, MemoryError):
        raise
    except Exception:
        # Each library fails in its own ways on a damaged file, and its message may quote a cell.
        raise InputError(
            f"The file cannot be read in the {_FORMATS[kind][0]} format. It is damaged, cut short or of another kind. "
            "Save it again from the program that made it."
        ) from None


def _binary_source(
    content: bytes, kind: Format, plan: Plan, catalog: bytes | None, check_shape: ShapeCheck
) -> ParsedFile:
    # These libraries are slow to import, so only the one for this format is loaded.
    if kind == "excel":
        from sdcportal.engine.tables.workbook import read_workbook

        return read_workbook(content, plan.read, _expected_columns(plan), check_shape)
    if kind == "parquet":
        from sdcportal.engine.tables.parquet import read_parquet

        return read_parquet(content, check_shape)
    from sdcportal.engine.tables.labelled import read_labelled

    return read_labelled(content, kind, plan.read, catalog, check_shape)
