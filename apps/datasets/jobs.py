"""Reading an upload. This runs in a worker, so that a corrupt file cannot take the site down."""

from collections.abc import Mapping
from typing import Any

from apps.datasets import selectors
from apps.datasets.models import DatasetVersion
from apps.jobs.models import Job
from apps.jobs.worker import Outcome
from apps.vault import services as vault
from sdcportal.engine.core import InputError, Progress, part
from sdcportal.engine.plan import MAIN, Plan, Reading, TablePlan, VariablePlan
from sdcportal.engine.recognize import find_repetitions
from sdcportal.engine.suggest import FoundStudy, find_study, labelled, outline_of, suggest, suggestions_for_table
from sdcportal.engine.tables import DataFile, profile_of, table_to_bytes

_LINK = {"person", "time"}


def read(job: Job, progress: Progress) -> Outcome:
    version = job.batch.version
    found, readings = _read(version)
    progress(0.6)
    tables = {
        name: _stored(version, name, data, found.plan.read if name == MAIN else readings.get(name, Reading()))
        for name, data in (found.tables | found.left_out).items()
    }
    links: dict[str, Any] = {"design": _LINK, "people": {"shared_ids"}, "tables": {"__all__": _LINK}}
    main = tables.pop(MAIN) | {
        "main_name": found.main_name if tables else "",
        "links_json": found.plan.model_dump_json(include=links, exclude_defaults=True),
        "changes_confirmed": False,
    }

    def commit() -> None:
        DatasetVersion.objects.filter(id=version.id).update(**main)
        version.further.all().delete()
        for name, fields in tables.items():
            version.further.create(name=name, **fields)

    return Outcome(commit=commit)


def look_for_suggestions(job: Job, progress: Progress, plans: Mapping[str, Plan] | None = None) -> Outcome:
    """The tables' `plans` lend their labels."""
    version, files = job.batch.version, {}
    tables = selectors.tables_of(version)
    for at, (name, stored) in enumerate(tables.items()):
        table = labelled(selectors.table_of(stored), (plans or {}).get(name, Plan()).variables)
        found = suggest(table, part(progress, at / len(tables), (at + 1) / len(tables)))
        found = found.model_copy(update={"items": tuple(suggestions_for_table(found, None, is_main=name == MAIN))})
        files[name] = vault.store(version.study_id, found.model_dump_json(exclude_defaults=True).encode())

    def commit() -> None:
        for name, stored in tables.items():
            type(stored).objects.filter(id=stored.id).update(suggestions=files[name])

    return Outcome(commit=commit)


def _stored(version: DatasetVersion, name: str, data: DataFile, reading: Reading) -> dict[str, Any]:
    contents = {
        "table": table_to_bytes(data.table),
        "profile": profile_of(data, find_repetitions(data.table) if name == MAIN else ()).model_dump_json().encode(),
        "outline": outline_of(data.table).model_dump_json().encode(),
    }
    return {field: vault.store(version.study_id, content) for field, content in contents.items()} | {
        "suggestions": None,
        "reading_json": reading.model_dump_json(exclude_defaults=True),
        "wanted_reading_json": "",
    }


def _read(version: DatasetVersion) -> tuple[FoundStudy, Mapping[str, Reading]]:
    files, catalog = selectors.upload_of(version)
    # The codebook is about the columns of the version in use, so date parts that were apart there stay apart.
    in_use = selectors.current_version(version.study)
    before = selectors.tables_of(in_use) if in_use else {}
    known = {name: dict.fromkeys(selectors.outline_of(each).columns, VariablePlan()) for name, each in before.items()}
    wanted = {name: selectors.inherited(each.reading) for name, each in before.items() if in_use != version}
    wanted |= {name: each.latest_reading for name, each in selectors.tables_of(version).items()}

    def under(readings: Mapping[str, Reading], main: str) -> tuple[FoundStudy, Mapping[str, Reading]]:
        tables = {
            name: TablePlan(read=reading, variables=known.get(name, {}))
            for name, reading in readings.items()
            if name not in (MAIN, main)
        }
        plan = Plan(read=readings[MAIN], variables=known.get(MAIN, {}), tables=tables)
        return find_study(files, plan, catalog, main), readings

    try:
        return under(wanted, version.main_name)
    except InputError:
        if not any(reading.columns for reading in wanted.values()):
            raise
    # The corrections may be about columns that this file, or this sheet, does not have.
    found, _ = under({name: _about(reading, None) for name, reading in wanted.items()}, version.main_name)
    tables = found.tables | found.left_out
    main = found.main_name if len(tables) > 1 else ""
    return under({name: _about(reading, tables.get(name)) for name, reading in wanted.items()}, main)


def _about(reading: Reading, data: DataFile | None) -> Reading:
    columns = {name: cells for name, cells in reading.columns.items() if data and name in data.table}
    return reading.model_copy(update={"columns": columns})
