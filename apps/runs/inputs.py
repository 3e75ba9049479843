"""A run's stored inputs as the engine takes them. This loads the scientific stack."""

from apps.runs.models import Run
from apps.vault import services as vault
from apps.vault.models import StoredFile
from sdcportal.engine.earlier import EarlierRelease
from sdcportal.engine.geography.partition import Partition
from sdcportal.engine.handover import Assembly
from sdcportal.engine.seeds import Seed
from sdcportal.engine.tables.read import read_table
from sdcportal.engine.tables.storage import table_from_bytes
from sdcportal.engine.tables.table import Table


def seed_of(run: Run) -> Seed:
    return Seed(int(vault.unseal(run.sealed_seed)))


def imputation_seed_of(run: Run) -> Seed:
    """All runs on one upload impute with its first run's seed, so the same settings give reusable imputations."""
    return seed_of(run.version.runs.earliest("number"))


def table_of(run: Run) -> Table:
    """Read from the upload itself under the run's own plan, exactly as the command line does."""
    version = run.version
    return read_table(vault.read(version.file), version.filename, run.plan, _content(version.catalog))


def tracts_of(run: Run) -> Table | None:
    return table_from_bytes(vault.read(run.tracts)) if run.tracts else None


def assembly_of(run: Run) -> Assembly:
    assert run.assembly is not None
    return Assembly.from_bytes(vault.read(run.assembly))


def published_partitions(run: Run) -> list[Partition]:
    return [Partition.from_bytes(vault.read(each.partition)) for each in run.earlier.all() if each.partition]


def earlier_releases(run: Run) -> list[EarlierRelease]:
    earlier = list(run.earlier.all())
    table = table_of(run) if earlier else {}
    releases = []
    for each in earlier:
        assembly = assembly_of(each)
        link, files = assembly.report, assembly.comparison().files
        releases.append(EarlierRelease.of(files, link.synthesized, link.rows, table_of(each), table, run.plan))
    return releases


def _content(file: StoredFile | None) -> bytes | None:
    return vault.read(file) if file else None
