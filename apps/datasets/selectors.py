"""A version's stored descriptions. They quote cell values, so only stewards' pages may show them."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from apps.datasets.models import DatasetVersion, DataTable
from apps.studies.models import Study
from apps.vault import services as vault
from apps.vault.models import StoredFile
from sdcportal.engine.core import Frozen, InputError
from sdcportal.engine.plan import MAIN, CellReading, Plan, Reading, plan_of_table
from sdcportal.engine.suggest import Change, Outline, Suggestions, changes_between
from sdcportal.engine.tables import ColumnProfile, TableProfile

if TYPE_CHECKING:
    from sdcportal.engine.tables import DataFile, Table

MIN_SHARED_COLUMNS = 0.8


def current_version(study: Study) -> DatasetVersion | None:
    """The newest upload that could be read."""
    return study.versions.filter(table__isnull=False).first()


def version_being_read(study: Study) -> DatasetVersion | None:
    newest = study.versions.select_related("batch").first()
    return newest if newest and newest.batch.running else None


def tables_of(version: DatasetVersion) -> dict[str, DataTable]:
    """The main table first, and then all others, also those that the plan leaves out."""
    further = version.further.select_related("profile", "outline", "suggestions") if version.main_name else ()
    return {MAIN: version, **{each.name: each for each in further}}


def table_named(version: DatasetVersion, name: str) -> DataTable:
    if (stored := tables_of(version).get(name)) is None:
        raise InputError(f"There is no such table in {version} of the data. Choose one on the Upload page.")
    return stored


def inherited(reading: Reading) -> Reading:
    """What a column's cells mean carries over. The sheet, encoding and separator belong to one file."""
    return Reading.model_validate(
        reading.model_dump(include={"columns", "split_dates", "households", *CellReading.model_fields})
    )


def predecessor_of(stored: DataTable) -> DataTable | None:
    """The earlier version's table of this name, or else one with nearly the same columns, such as the last wave."""
    earlier = tables_of(stored.version.compared_with) if stored.version.compared_with else {}
    if stored.name in earlier:
        return earlier[stored.name]
    columns = outline_of(stored).columns.keys()
    shared = {name: len(columns & outline_of(each).columns.keys()) for name, each in earlier.items()}
    best = max(shared, key=shared.__getitem__, default=None)
    return earlier[best] if best and shared[best] >= MIN_SHARED_COLUMNS * len(columns) else None


def profile_of(stored: DataTable) -> TableProfile:
    return _stored(TableProfile, stored.profile)


def column_of(stored: DataTable, name: str) -> ColumnProfile | None:
    return next((column for column in profile_of(stored).variables if column.name == name), None)


def outline_of(stored: DataTable) -> Outline:
    return _stored(Outline, stored.outline)


def suggestions_of(stored: DataTable) -> Suggestions:
    return _stored(Suggestions, stored.suggestions) if stored.suggestions else Suggestions()


def table_of(stored: DataTable) -> "Table":
    from sdcportal.engine.tables import table_from_bytes

    assert stored.table is not None
    return table_from_bytes(vault.read(stored.table))


def upload_of(version: DatasetVersion) -> tuple[list[tuple[str, bytes]], bytes | None]:
    """The files as they were uploaded, by name, and their SAS catalog."""
    files = [(name, vault.read(file)) for name, file in files_of(version)]
    return files, vault.read(version.catalog) if version.catalog else None


def files_of(version: DatasetVersion) -> list[tuple[str, StoredFile]]:
    return [(version.filename, version.file), *((each.filename, each.file) for each in version.more_files.all())]


def read_under(version: DatasetVersion, plan: Plan) -> dict[str, "DataFile"]:
    """The plan's tables, read from the upload itself exactly as the command line does."""
    from sdcportal.engine.tables import read_upload

    files, catalog = upload_of(version)
    return read_upload(files, plan, catalog, version.main_name)


def changes_in(stored: DataTable, plan: Plan) -> list[Change]:
    """`plan` is the table's own."""
    before = predecessor_of(stored)
    if not before:
        return []
    old, new = outline_of(before), outline_of(stored)
    if old.lacks_spreads and not new.lacks_spreads:
        old = _outlined_again(before, before.table_id)
    return changes_between(old, new, plan)


def unconfirmed_changes(version: DatasetVersion, plan: Plan) -> list[tuple[str, Change]]:
    """Each with its table, of those that the plan links."""
    if version.changes_confirmed or not version.compared_with_id:
        return []
    tables = (stored for name, stored in tables_of(version).items() if name == MAIN or name in plan.tables)
    changes = ((each.name, change) for each in tables for change in changes_in(each, plan_of_table(plan, each.name)))
    return [(name, change) for name, change in changes if change.needs_confirming]


@lru_cache(maxsize=8)
def _outlined_again(stored: DataTable, table_id: UUID | None) -> Outline:
    """For an upload that version 0.1.0 read, whose outline says nothing of the size of its numbers."""
    from sdcportal.engine.suggest import outline_of as outline_of_table

    return outline_of_table(table_of(stored))


@lru_cache(maxsize=24)
def _stored(model: type[Frozen], file: StoredFile) -> Any:
    return model.model_validate_json(vault.read(file))
