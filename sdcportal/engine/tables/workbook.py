"""Excel workbooks. A sheet's cells are converted to text, and their types are then inferred as for a CSV file."""

import io
import zipfile
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.tables import grid
from sdcportal.engine.tables.limits import ShapeCheck
from sdcportal.engine.tables.profile import FileLayout
from sdcportal.engine.tables.source import ParsedFile
from sdcportal.engine.tables.table import spell_number
from sdcportal.engine.tables.workbook_size import check_workbook_size

_BATCH_CELLS = 1_000_000


def read_workbook(content: bytes, reading: Reading, expected: Collection[str], check_shape: ShapeCheck) -> ParsedFile:
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if not any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
            raise InputError("The file is a ZIP archive, not a workbook. Unpack it, and use the data file inside.")
    check_workbook_size(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = tuple(sheet.name for sheet in worksheets)
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if reading.sheet is None:
        # A cover page or a list of variables has fewer cells than the records.
        visible = (sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible)
        sheet = max(map(load, visible), key=lambda sheet: sheet.height * sheet.width)
    elif reading.sheet in names:
        sheet = load(reading.sheet)
    else:
        raise InputError(f'The workbook has no sheet "{reading.sheet}". It has {listed(names)}.')
    check_shape(sheet.height, sheet.width)

    decimals: set[int] = set()
    rows = _rows(sheet, decimals)
    head = list(islice(rows, grid.HEAD_ROWS + (reading.header_line or 0)))
    index = grid.find_header(head, range(1, len(head) + 1), reading.header_line, "row")
    cells = _columns(chain(head[index + 1 :], rows), len(head[index]))
    columns, notes = grid.named_columns(head[: index + 1], index + 1, cells, expected, decimals)
    if reading.sheet is None and len(names) > 1:
        notes += (f'Of {len(names)} sheets, the largest was read: "{sheet.name}".',)
    layout = FileLayout(format="excel", sheets=names, sheet=sheet.name, header_line=index + 1, notes=notes)
    return ParsedFile(layout, columns, frozenset({"either decimal mark"}))


def _rows(sheet: CalamineSheet, decimals: set[int]) -> Iterator[list[str]]:
    """Every row from the sheet's first. `decimals` collects the columns that hold a number with a fraction."""
    for row in sheet.iter_rows() if sheet.height else ():
        decimals.update(position for position, cell in enumerate(row) if isinstance(cell, float) and cell % 1)
        yield [_spelled(cell) for cell in row]


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        # Excel shows, and means, 15 digits.
        return spell_number(cell if cell.is_integer() else float(f"{cell:.15g}"))
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _columns(rows: Iterator[list[str]], width: int) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]
