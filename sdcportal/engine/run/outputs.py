"""What the stages give, in a form that can be stored and passed between workers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import starmap
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from sdcportal.engine.core import Frozen
from sdcportal.engine.evidence.consent import ConsentEvidence
from sdcportal.engine.evidence.escalation import Addition, Escalation
from sdcportal.engine.evidence.faithfulness import ColumnAccount
from sdcportal.engine.evidence.geography import GeographyEvidence
from sdcportal.engine.evidence.high_risk import MitigationReport
from sdcportal.engine.geography.partition import Partition
from sdcportal.engine.impute.chain import ChainTrace
from sdcportal.engine.impute.setup import ImputationSetup
from sdcportal.engine.package.linked_files import folder_of
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.records.dependencies import drawn_variables
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.earlier_study import earlier_release
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.storage import records_from_bytes, records_to_bytes
from sdcportal.engine.risk.keys import NO_KEYS
from sdcportal.engine.risk.prescreen import also_replacing
from sdcportal.engine.run.child_tables import TablePreparation, people_plan
from sdcportal.engine.run.design_keys import leaving_unchanged
from sdcportal.engine.run.holdout import is_fully_synthetic
from sdcportal.engine.run.preflight import Preflight, check_recipe
from sdcportal.engine.synthesize.rare import with_rare_answers_merged
from sdcportal.engine.synthesize.report import SynthesisReport
from sdcportal.engine.synthesize.stage import synthesized_variables
from sdcportal.engine.tables.table import Table
from sdcportal.engine.tables.upload import origins_of

Report = TypeVar("Report", bound=Frozen)

_LENGTH_BYTES = 8
COPIES_IF_NOISY = 2
"""With one copy of each imputation, Rubin's rule would count the noise of synthesis as if it were missing data."""
MAX_DRAWN_IN_ONE_COPY = 20
"""More variables have more relations than calibration can keep that noise out of."""


@dataclass(frozen=True)
class StageOutput(Generic[Report]):
    tables: Sequence[Records]
    report: Report
    report_type: ClassVar[Any]

    def to_bytes(self) -> bytes:
        report = self.report.model_dump_json().encode()
        return len(report).to_bytes(_LENGTH_BYTES) + report + records_to_bytes(self.tables)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES])
        report = TypeAdapter(cls.report_type).validate_json(content[_LENGTH_BYTES:end])
        return cls(records_from_bytes(content[end:]), report)


class ChangedColumns(StageOutput[Report]):
    """Holds only the columns that a stage changed, so that the rest stay shared in memory."""

    @classmethod
    def of_changes(cls, bases: Sequence[Records], tables: Sequence[Records], report: Report) -> Self:
        patches = []
        for base, table in _with_bases(bases, tables):
            changed = (name for name in table.columns if not np.array_equal(table[name], base[name], equal_nan=True))
            patches.append(replace(table, columns={name: table[name] for name in changed}))
        return cls(patches, report)


def apply_changes(outputs: Sequence[ChangedColumns[Any]], bases: Sequence[Records]) -> list[Records]:
    """The whole tables after a stage. If the stage had nothing to do, they are the bases."""
    pairs = _with_bases(bases, [patch for output in outputs for patch in output.tables])
    return [replace(patch, columns={**base.columns, **patch.columns}) for base, patch in pairs] or list(bases)


def _with_bases(bases: Sequence[Records], tables: Sequence[Records]) -> list[tuple[Records, Records]]:
    """Each table with the base that it was made from. Every base has equally many, and they are in order."""
    return [(bases[index * len(bases) // len(tables)], table) for index, table in enumerate(tables)]


class Imputed(ChangedColumns[ChainTrace]):
    report_type = ChainTrace


class Synthesized(ChangedColumns[SynthesisReport | MitigationReport]):
    report_type = SynthesisReport | MitigationReport


class Preparation(Frozen):
    """What is decided before any value is drawn."""

    formula_notes: tuple[str, ...]
    people_notes: tuple[str, ...] = ()
    consent: ConsentEvidence | None = None
    left_out: dict[str, tuple[int, ...]] = {}
    """For each table, the rows of the people who may not be shared. This is secret."""
    preflight: Preflight
    accounts: dict[str, ColumnAccount] = {}
    """What the codebook did to the cells as they were read."""
    withheld: dict[str, str]
    """Each variable that is not released, with the reason."""
    imputation: ImputationSetup | None
    geography: GeographyEvidence | None
    partition: Partition | None
    tables: dict[str, TablePreparation] = {}
    """For each child table."""
    escalation: Escalation = Escalation()
    """What the trials added. It is known only after the imputations, and is stored apart."""

    @property
    def notes(self) -> tuple[str, ...]:
        of_tables = (note for table in self.tables.values() for note in table.notes)
        consent = [self.consent.sentence] if self.consent else []
        return (*consent, *self.people_notes, *self.preflight.sentences, *self.formula_notes, *of_tables)


class Prepared(StageOutput[Preparation]):
    report_type = Preparation

    @property
    def records(self) -> Records:
        return self.tables[0]

    @property
    def withheld_keys(self) -> Records:
        """For measuring risk only."""
        return self.tables[1]

    @property
    def withheld_identifiers(self) -> Records:
        """For the scan only. A run that version 1 prepared has none."""
        return self.tables[2] if len(self.tables) > 2 else NO_KEYS

    def for_recipe(self, plan: Plan) -> "Prepared":
        """The same records, checked for a plan that differs only in its synthesis and coarsening."""
        return Prepared(self.tables, self.report.model_copy(update={"preflight": check_recipe(self.records, plan)}))

    def resolved_plan(self, plan: Plan) -> Plan:
        """The plan with what the data decided: the protections to add, the answers to merge and the copies."""
        plan = leaving_unchanged(people_plan(plan, self.records), self.records, self.report.preflight.design_keys)
        additions, entries = self.escalation.additions, dict(plan.variables)
        for each in (each for each in additions if each.coarsens):
            coarser = each.model_dump(include={"bands", "merge_below"})
            entries[each.column] = entries[each.column].model_copy(update=coarser)
        plan = plan.model_copy(update={"variables": entries})
        plan = also_replacing(plan, [each.column for each in additions if not each.coarsens])
        codebook = self.records.codebook
        unset = plan.imputations > 1 and plan.synthesize and plan.synthesize.copies is None
        if unset and plan.draws_every_value:
            many = len(drawn_variables(codebook, plan)) > MAX_DRAWN_IN_ONE_COPY
            if many or is_fully_synthetic(codebook, synthesized_variables(codebook, plan), plan):
                plan = plan.with_copies(COPIES_IF_NOISY)
        return with_rare_answers_merged(plan, self.records)

    def with_escalation(self, escalation: Escalation) -> "Prepared":
        return Prepared(self.tables, self.report.model_copy(update={"escalation": escalation}))

    @property
    def escalation(self) -> Escalation:
        """All that is added to the plan: what the screen of the records foresaw, and then what trials found."""
        foreseen = starmap(Addition.giving_away, self.report.preflight.also_replaced.items())
        tried = self.report.escalation
        return tried.model_copy(update={"additions": (*foreseen, *tried.additions)})

    def imputation_digest(self) -> str:
        """Equal wherever one seed would give the same imputations."""
        assert self.report.imputation is not None
        digest = hashlib.sha256(version("sdcportal").encode() + self.report.imputation.canonical())
        digest.update(self.records.codebook.canonical() + self.records.codebook.learnt.canonical())
        for name, values in (*self.records.columns.items(), *self.records.coded_skips.items()):
            digest.update(name.encode() + values.tobytes())
        for name, child in self.records.children.items():
            digest.update(self.report.tables[name].canonical() + child.layout.canonical())
            digest.update(child.records.codebook.canonical() + child.records.codebook.learnt.canonical())
            for values in (
                child.person,
                child.times,
                *child.records.columns.values(),
                *child.records.coded_skips.values(),
            ):
                digest.update(values.tobytes())
        return digest.hexdigest()

    def completed(self, chains: Sequence[Imputed]) -> list[Records]:
        """The imputed tables or, without imputation, the one table as it is."""
        return apply_changes(chains, [self.records])


class RowLink(Frozen):
    version: Literal[1] = 1
    """The format of the whole assembly, which is stored so that later releases can be measured with this one."""
    rows: tuple[int, ...]
    """For each record of the candidate, its row among those that may be shared, from 0. This is secret."""
    imputations: int
    synthesized: tuple[str, ...]
    left_out: dict[str, tuple[int, ...]] = {}

    def in_upload(self, rows: ArrayLike, table: str = MAIN) -> list[int]:
        """The same rows, counted with those that were left out for lack of consent."""
        shared, left_out = np.asarray(rows, dtype=int), np.array(self.left_out.get(table, ()), dtype=int)
        return (shared + np.searchsorted(left_out - np.arange(len(left_out)), shared, side="right")).tolist()


class Assembly(StageOutput[RowLink]):
    """The original, the completed tables and the files, all in the candidate's order."""

    report_type = RowLink

    def upload_rows(self, upload: Table | None = None) -> dict[str, list[int]]:
        """For each released table's folder, the row of the upload that each record came from.

        With the `upload`, tables that were split from one file count that file's rows.
        """
        return {
            folder_of(name): rows if upload is None else origins_of(upload, name)[rows].tolist()
            for name, rows in self._links().items()
        }

    def _links(self) -> dict[str, list[int]]:
        rows = {MAIN: self.report.rows} | {name: child.rows for name, child in self.tables[0].children.items()}
        return {name: self.report.in_upload(each, name) for name, each in rows.items()}

    def as_earlier(self, source: Table, table: Table, plan: Plan) -> EarlierRelease:
        """These files, made from `source`, as a published release about the people of `table`."""
        files, link = self.comparison().files, self.report
        return earlier_release(files, link.synthesized, self._links(), source, table, plan, bool(link.left_out))

    def comparison(self, earlier: Sequence[EarlierRelease] = ()) -> Comparison:
        first_file, rows = 1 + self.report.imputations, np.array(self.report.rows)
        return Comparison(
            original=self.tables[0],
            observed=self.tables[1:first_file],
            files=self.tables[first_file:],
            synthesized=self.report.synthesized,
            earlier=[file for release in earlier for file in release.aligned(rows)],
        )
