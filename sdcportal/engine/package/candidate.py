"""A candidate: the files that would be published."""

import io
import platform
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from sdcportal.engine.core import Progress, in_steps, no_progress
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.package.codebook_files import CodebookEntry, codebook_files
from sdcportal.engine.package.companions import with_companions
from sdcportal.engine.package.deposit import Deposit, deposit_files, published_details
from sdcportal.engine.package.exports import Exporter, renamings
from sdcportal.engine.package.imputed import ImputedCells
from sdcportal.engine.package.linked_files import folder_of, table_files
from sdcportal.engine.package.manifest import IMPUTED, MANIFEST, Manifest
from sdcportal.engine.package.packed_files import PackedFiles
from sdcportal.engine.package.readme import readme
from sdcportal.engine.package.scripts.join import PublishedTable
from sdcportal.engine.package.scripts.write import analysis_scripts
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.released import as_published
from sdcportal.engine.records.thresholds import quotes_a_value

_LIBRARIES = ("sdcportal", "numpy", "scipy", "numba", "pyarrow", "pandas", "pyreadstat")
_OTHER_FORMATS = (".parquet", ".dta", ".sav", ".xpt")
"""Their bytes depend on the libraries' versions."""
_NO_DEPOSIT = Deposit()


@dataclass(frozen=True)
class Candidate:
    files: Mapping[str, bytes]
    """By path, with forward slashes."""
    manifest: Manifest

    @property
    def digest(self) -> str:
        return self.manifest.content_digest


@dataclass(frozen=True)
class _ExportedTable:
    files: PackedFiles
    manifest: Manifest
    released: Sequence[Records]
    entries: Sequence[CodebookEntry]


def build_candidate(
    files: Sequence[Records],
    plan: Plan,
    synthesized: Sequence[str],
    publishable: bool,
    progress: Progress = no_progress,
    deposit: Deposit = _NO_DEPOSIT,
    original: Records | None = None,
) -> Candidate:
    """Records are numbered in the order given. The copies of one imputation must follow one another.

    A bound or condition that quotes a rare value of the `original` records is left out.
    """
    if (expected := plan.imputations * plan.copies) != len(files):
        raise ValueError(f"The plan makes {expected} files, not {len(files)}.")
    study = published_details(plan.study, deposit.attachments)
    names = [MAIN, *(name for name in files[0].children if name != MAIN)]
    true = {name: [] if original is None else table_files([original], name, ())[0] for name in names}
    tables = {
        name: _table(
            *table_files(files, name, synthesized), true[name], plan, publishable, deposit.imputed.get(name), step
        )
        for name, step in in_steps(names, progress)
    }
    further = {name: table.manifest for name, table in tables.items() if name != MAIN}
    libraries = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    manifest = tables[MAIN].manifest.model_copy(update={"study": study, "tables": further, "libraries": libraries})
    content = PackedFiles()
    for name, table in tables.items():
        content.add(table.files, folder_of(name))
        own = (manifest if name == MAIN else table.manifest).model_copy(update={"study": study})
        described = codebook_files(own, table.entries, table.released[0], "" if name == MAIN else name)
        content.add(described, folder_of(name))
    joinable = {name: PublishedTable(tables[name].released, files[0].children[name].layout.kind) for name in further}
    every = [table for each in true.values() for table in each]
    analyses = [each for each in plan.analyses if not (each.subset and quotes_a_value(each.subset, *every))]
    scripts = analysis_scripts(tables[MAIN].released, manifest, analyses, joinable)
    content.add({path: script for each in scripts for path, script in each.files.items()})
    content.add(deposit_files(manifest, plan, {name: table.entries for name, table in tables.items()}, deposit))
    content["README.txt"] = readme(manifest, plan, scripts, content)
    checksums = content.checksums(sorted(content))
    apart = {*manifest.data_files, *manifest.reason_files}
    documents = tuple(path for path in checksums if path not in apart and not path.endswith(_OTHER_FORMATS))
    manifest = manifest.model_copy(update={"checksums": checksums, "documents": documents})
    manifest = manifest.model_copy(update={"content_digest": manifest.canonical_digest()})
    content[MANIFEST] = manifest.model_dump_json(indent=1).encode() + b"\n"
    progress(1.0)
    return Candidate(content, manifest)


def _table(
    files: Sequence[Records],
    synthesized: Sequence[str],
    true: Sequence[Records],
    plan: Plan,
    publishable: bool,
    imputed: ImputedCells | None,
    progress: Progress,
) -> _ExportedTable:
    """One table in every format."""
    rule, imputed = CombiningRule(imputations=plan.imputations, copies=plan.copies), imputed or ImputedCells()
    released = with_companions(as_published(files, synthesized, true))
    codebook, numbers = released[0].codebook, range(1, len(files) + 1)
    companions = [name for name in codebook.variables if codebook[name].companion_of in synthesized]
    has_reasons = any(records.coded_skips or records.missing_kind_at for records in released)
    manifest = Manifest(
        publishable=publishable,
        records=len(files[0]),
        combining_rule=rule.name,
        rule=rule,
        data_files=tuple(f"data_{number}.csv" for number in numbers),
        reason_files=tuple(f"reasons/reasons_{number}.csv" for number in numbers if has_reasons),
        use_limit=plan.consent.statement,
        imputed=plan.impute is not None,
        synthesis_method=plan.synthesize.method if plan.synthesize else None,
        synthesized=tuple(name for name in (*synthesized, *companions) if name in codebook),
        codebook=codebook,
        flagged=tuple(imputed.flags),
        renamed=renamings(codebook.variables),
    )
    content, exporter = PackedFiles(), Exporter(released, manifest)
    if plan.impute:
        content[IMPUTED] = imputed.csv(manifest)
    for number, records in enumerate(released, start=1):
        for name, file in exporter.files(records, number):
            content[name] = file
            del file  # Or it would be held, uncompressed, while the next is made.
            progress((number - 1) / len(files))
    checksums = content.checksums((*manifest.data_files, *manifest.reason_files))
    entries = [CodebookEntry(variable, manifest, released[0], imputed) for variable in codebook.variables.values()]
    return _ExportedTable(content, manifest.model_copy(update={"checksums": checksums}), released, entries)


def candidate_zip(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same archive."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
