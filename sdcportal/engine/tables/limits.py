"""How large a data file may be."""

from collections.abc import Callable, Iterable

from sdcportal.engine.core import InputError
from sdcportal.engine.tables.table import Table, row_count

MAX_BYTES = 2_000_000_000
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_TABLES = 40
MAX_STUDY_ROWS = 10_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 150_000_000
MAX_SHEET_CELLS = 100_000_000
"""calamine loads no more."""
MAX_NAME_LENGTH = 500

ShapeCheck = Callable[[int, int], None]
"""A reader calls it with a file's rows and columns as soon as it knows them, so that a refusal is quick."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES / 1e9:g} GB. Leave out unneeded columns.")


def check_unpacked_bytes(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"Unpacked, the file is larger than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB. "
            "Leave out unneeded columns."
        )


def check_table_count(tables: int) -> None:
    if tables > MAX_TABLES:
        raise InputError(f"A study can have at most {MAX_TABLES} tables, and this has {tables:,}. Leave some out.")


def check_shape(rows: int, columns: int) -> None:
    _check(columns, MAX_COLUMNS, "columns")
    _check(rows, MAX_ROWS, "rows")
    _check(rows * columns, MAX_CELLS, "cells (rows times columns)")


def shape_check_beside(tables: Iterable[Table]) -> ShapeCheck:
    """For a study's next table, which has only the room that these leave."""
    shapes = [(row_count(table), len(table)) for table in tables]
    used_rows, used_cells = sum(rows for rows, _ in shapes), sum(rows * columns for rows, columns in shapes)

    def check(rows: int, columns: int) -> None:
        check_shape(rows, columns)
        for size, limit, what in (
            (used_rows + rows, MAX_STUDY_ROWS, "rows"),
            (used_cells + rows * columns, MAX_CELLS, "cells (rows times columns)"),
        ):
            if size > limit:
                raise InputError(
                    f"Together the tables have more than the limit of {limit:,} {what}. Use a part of them."
                )

    return check


def check_sheet_cells(cells: int) -> None:
    if cells > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet spans more than a workbook's limit of {MAX_SHEET_CELLS:,} cells (rows times columns). "
            "Clear any stray cell far from the records, or save them as CSV."
        )


def _check(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"The file has more than the limit of {limit:,} {what}. Use a part of it.")
