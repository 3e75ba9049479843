"""A study's tables as they were uploaded: several files, a ZIP of files, or the sheets of a workbook."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np

from sdcportal.engine.core import InputError, IntArray, did_you_mean, listed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.plan.tables import MAIN, table_name
from sdcportal.engine.tables.cdisc import SUBJECT, SUBJECT_TABLES, with_qualifiers, without_qualifiers
from sdcportal.engine.tables.joining import with_households
from sdcportal.engine.tables.limits import MAX_TABLES, check_table_count, check_unpacked_bytes
from sdcportal.engine.tables.profile import refuse_open_questions
from sdcportal.engine.tables.read import DataFile, read_data_file, require_read_columns
from sdcportal.engine.tables.redcap import is_redcap_study, reading_every_form, split_export
from sdcportal.engine.tables.table import Column, Table, row_count

_Entry = TypeVar("_Entry")
_DATA_ENDINGS = frozenset(
    {".csv", ".tsv", ".tab", ".dat", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods"}
    | {".sav", ".zsav", ".por", ".dta", ".xpt", ".xport", ".sas7bdat"}
)


@dataclass(frozen=True, eq=False)
class Upload(Mapping[str, Column]):
    """The main table, which it stands for wherever one table is wanted, with the study's further tables."""

    main: Table
    further: Mapping[str, Table] = field(default_factory=dict)
    origins: Mapping[str, IntArray] = field(default_factory=dict)
    """For each table that is a part of one file, the place of its rows there."""

    def __getitem__(self, name: str) -> Column:
        return self.main[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.main)

    def __len__(self) -> int:
        return len(self.main)


def origins_of(upload: Table, table: str) -> IntArray:
    """The place of each of a table's rows in the file that it came from."""
    if isinstance(upload, Upload) and table in upload.origins:
        return upload.origins[table]
    return np.arange(row_count(further_tables(upload).get(table, upload)))


def further_tables(table: Table) -> Mapping[str, Table]:
    return table.further if isinstance(table, Upload) else {}


@dataclass(frozen=True)
class TableFile:
    """One table, not yet read."""

    name: str
    filename: str
    content: bytes
    sheet: str | None = None
    packed: bool = False
    """It came in a ZIP, whose files have no order and need not all be tables of the study."""
    supplement: "TableFile | None" = None
    """CDISC's SUPP-- table of this one."""


def sources_in(files: Sequence[tuple[str, bytes]], ordered: bool = True) -> list[TableFile]:
    """The files, given by name, with each ZIP unpacked. Those that a browser sends are not `ordered`."""
    check_table_count(len(files))
    sources = [source for filename, content in files for source in _unpacked(filename, content)]
    check_table_count(len(sources))
    names = [source.name.casefold() for source in sources]
    if twice := [source.name for source in sources if names.count(source.name.casefold()) > 1]:
        raise InputError(f'Two of the files would both be the table "{twice[0]}". Rename one.')
    if subjects := subject_table(sources):
        return _as_cdisc(sources, subjects)
    return sources if ordered else [replace(source, packed=True) for source in sources]


def subject_table(sources: Iterable[TableFile]) -> str | None:
    """DM, or else ADSL, if the files are CDISC's."""
    found = {each.name.casefold(): each for each in sources}
    own = (found[name] for name in SUBJECT_TABLES if name in found and len(found) > 1)
    return next((each.name for each in own if SUBJECT.encode() in each.content), None)


def _as_cdisc(sources: Sequence[TableFile], subjects: str) -> list[TableFile]:
    """The subjects come first, however the files were given, and some of the others are about no person."""
    by_name = {source.name.casefold(): source for source in sources}
    return [
        replace(source, packed=True, supplement=by_name.get(f"supp{name}"))
        for name, source in sorted(by_name.items(), key=lambda each: each[1].name != subjects)
        if not (name.startswith("supp") and name[4:] in by_name)
    ]


def read_upload(
    files: Sequence[tuple[str, bytes]], plan: Plan, catalog: bytes | None = None, main_name: str | None = None
) -> dict[str, DataFile]:
    """Each table by name, with the main one under `MAIN`. Unless named, it is the first that is no further table."""
    sources = sources_in(files, ordered=main_name is None)
    planned = {*plan.tables, *plan.read.households}
    main, *others = sorted(sources, key=lambda source: (source.name != main_name, source.name in planned))
    unplanned = [source for source in others if source.name not in planned]
    if loose := [source.name for source in unplanned if not source.packed]:
        raise InputError(
            f"The codebook does not describe {listed(loose)}, so its rows cannot be linked to people.",
            in_plan="Give each further table a [tables.NAME], as `sdcportal inspect --write-plan` does.",
        )
    if unplanned and main.packed and main.name != main_name:
        main = max([main, *unplanned], key=lambda source: _columns_described(source, plan, catalog))
    read = {MAIN: read_source(main, plan, catalog, named=bool(others))}
    if left_out := [each.name for each in sources if each is not main and each.name not in planned]:
        read[MAIN] = _leaving_out(read[MAIN], left_out)
    by_name = {source.name: source for source in (*sheets_of(main, read[MAIN]), *others)}
    read[MAIN] = join_households(read[MAIN], by_name, plan, catalog)
    if plan.design.person and is_redcap_study(read[MAIN], plan):
        forms = split_export(read_source(main, reading_every_form(plan, by_name), catalog, named=bool(others)))
        read = {name: data for name, data in forms.items() if name == MAIN or name in plan.tables}
        if left_out := [name for name in forms if name not in read]:
            read[MAIN] = _leaving_out(read[MAIN], left_out)
    for name in [name for name in plan.tables if name not in read]:
        check_table_count(len(read) + 1)
        read[name] = read_source(_named(by_name, name), plan_of_table(plan, name), catalog, True, read.values())
    return read


def _named(sources: Mapping[str, TableFile], name: str) -> TableFile:
    if name not in sources:
        raise InputError(
            f'The table "{name}" is in the codebook, but not among the files.{did_you_mean(name, sources)}'
        )
    return sources[name]


def join_households(main: DataFile, sources: Mapping[str, TableFile], plan: Plan, catalog: bytes | None) -> DataFile:
    """The plan speaks of the joined table, so its settings for cells and columns hold for the households' files too."""
    for name, key in plan.read.households.items():
        reading = Reading(**plan.read.model_dump(exclude={"sheet", "encoding", "separator", "header_line"}))
        columns, variables = (_as_in_table(each, name, main.table) for each in (reading.columns, plan.variables))
        own = plan.model_copy(update={"read": reading.model_copy(update={"columns": columns}), "variables": variables})
        main = with_households(main, read_source(_named(sources, name), own, catalog, True, [main]), name, key)
    if plan.read.households:
        require_read_columns(plan, {*main.table, *main.layout.date_parts})
    return main


def _as_in_table(entries: Mapping[str, _Entry], table: str, main: Table) -> dict[str, _Entry]:
    """By the names that the columns have in the households' own table."""
    renamed = {name: entries[f"{table}_{name}"] for name in main if f"{table}_{name}" in entries}
    return {**entries, **renamed}


def _leaving_out(main: DataFile, names: Sequence[str]) -> DataFile:
    return main.noting(f"Not in the codebook, and so left out: {listed(names, MAX_TABLES)}.")


def _columns_described(source: TableFile, plan: Plan, catalog: bytes | None) -> int:
    try:
        return len(plan.variables.keys() & read_source(source, plan, catalog, named=True).table.keys())
    except InputError:
        return 0


def sheets_of(source: TableFile, read: DataFile) -> list[TableFile]:
    """Each sheet as a table of its own, if the file is a workbook."""
    return [replace(source, name=table_name(sheet), sheet=sheet) for sheet in read.layout.sheets]


def upload_of(read: Mapping[str, DataFile], plan: Plan) -> Upload:
    """Refused if a column that the plan uses has an unanswered question about its format."""
    for name, data in read.items():
        try:
            refuse_open_questions(data.questions, plan if name == MAIN else plan_of_table(plan, name))
        except InputError as error:
            if name == MAIN:
                raise
            raise InputError(
                f'In the table "{name}": {error}', in_plan=error.in_plan.replace("[read.", f"[tables.{name}.read.")
            ) from None
    origins = {name: data.rows for name, data in read.items() if data.rows is not None}
    return Upload(read[MAIN].table, {name: data.table for name, data in read.items() if name != MAIN}, origins)


def read_source(
    source: TableFile, plan: Plan, catalog: bytes | None, named: bool, beside: Iterable[DataFile] = ()
) -> DataFile:
    """An error says which table it is about, if that is to be `named`."""
    if source.sheet and not plan.read.sheet:
        plan = plan.model_copy(update={"read": plan.read.model_copy(update={"sheet": source.sheet})})
    try:
        if source.supplement is None:
            return read_data_file(source.content, source.filename, plan, catalog, beside)
        qualifiers = read_source(source.supplement, Plan(), catalog, named=True).table
        own = without_qualifiers(plan, qualifiers)
        return with_qualifiers(read_data_file(source.content, source.filename, own, catalog, beside), qualifiers, plan)
    except InputError as error:
        if not named:
            raise
        raise InputError(f'In the table "{source.name}": {error}') from None


def _stem(filename: str) -> str:
    return table_name(PurePosixPath(filename.removesuffix(".gz")).stem)


def _unpacked(filename: str, content: bytes) -> list[TableFile]:
    """A workbook is a ZIP too, so only the name tells an archive."""
    if not filename.lower().endswith(".zip"):
        return [TableFile(_stem(filename), filename, content)]
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [each for each in archive.infolist() if holds_data(each.filename)]
            members.sort(key=lambda member: member.filename)
            check_table_count(len(members))
            check_unpacked_bytes(sum(member.file_size for member in members))
            sources = [
                TableFile(_stem(each.filename), each.filename, archive.read(each), packed=True) for each in members
            ]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError("The ZIP file is damaged, cut short or locked. Pack it again, without a password.") from None
    if not sources:
        raise InputError("The ZIP file holds no data file.")
    return sources


def holds_data(filename: str) -> bool:
    path = PurePosixPath(filename.lower().removesuffix(".gz"))
    hidden = any(part.startswith((".", "__macosx", "~$")) for part in path.parts)
    return path.suffix in _DATA_ENDINGS and not hidden and not path.name.startswith(("readme", "license", "licence"))
