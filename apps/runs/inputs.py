"""The stored inputs of a run or a search, as the engine takes them. This loads the scientific stack."""

from apps.runs.models import Run, Work
from apps.vault import services as vault
from apps.vault.models import StoredFile
from sdcportal.engine.earlier import EarlierRelease
from sdcportal.engine.geography.partition import Partition
from sdcportal.engine.handover import Assembly
from sdcportal.engine.seeds import Seed
from sdcportal.engine.tables.read import read_table
from sdcportal.engine.tables.storage import table_from_bytes
from sdcportal.engine.tables.table import Table


def seed_of(work: Work) -> Seed:
    return Seed(int(vault.unseal(work.sealed_seed)))


def imputation_seed_of(work: Work) -> Seed:
    return Seed(int(vault.unseal(work.sealed_imputation_seed)))


def table_of(work: Work) -> Table:
    """Read from the upload itself under the run's own plan, exactly as the command line does."""
    version = work.version
    return read_table(vault.read(version.file), version.filename, work.plan, _content(version.catalog))


def tracts_of(work: Work) -> Table | None:
    return table_from_bytes(vault.read(work.tracts)) if work.tracts else None


def assembly_of(run: Run) -> Assembly:
    assert run.assembly is not None
    return Assembly.from_bytes(vault.read(run.assembly))


def published_partitions(work: Work) -> list[Partition]:
    return [Partition.from_bytes(vault.read(each.partition)) for each in work.earlier.all() if each.partition]


def earlier_releases(work: Work) -> list[EarlierRelease]:
    earlier = list(work.earlier.all())
    table = table_of(work) if earlier else {}
    releases = []
    for each in earlier:
        assembly = assembly_of(each)
        link, files = assembly.report, assembly.comparison().files
        releases.append(EarlierRelease.of(files, link.synthesized, link.rows, table_of(each), table, work.plan))
    return releases


def _content(file: StoredFile | None) -> bytes | None:
    return vault.read(file) if file else None
