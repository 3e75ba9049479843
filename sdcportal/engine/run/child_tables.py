"""What the stages do for a study's child tables, beside their work on its people. With a flat file, nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from sdcportal.engine.core import (
    FloatArray,
    Frozen,
    InputError,
    IntArray,
    Progress,
    in_steps,
    listed,
    no_progress,
    part,
)
from sdcportal.engine.edit_rules.learn import with_learnt_constraints
from sdcportal.engine.evidence.evidence import Treatment
from sdcportal.engine.evidence.faithfulness import ColumnAccount, FaithfulnessEvidence
from sdcportal.engine.evidence.scan import Finding, ScanEvidence
from sdcportal.engine.evidence.utility import AnalysisComparison
from sdcportal.engine.impute.chain import ChainTrace
from sdcportal.engine.impute.setup import ImputationSetup, set_up_imputation
from sdcportal.engine.impute.visits import impute_visits, set_up_visits
from sdcportal.engine.inference.analyses import check_analyses
from sdcportal.engine.package.exports import check_text_widths
from sdcportal.engine.package.linked_files import folder_of
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import Imputation
from sdcportal.engine.plan.table_plans import PERSONS_INDEX, plan_of_people, plan_of_table, row_analyses
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.days import time_notes
from sdcportal.engine.records.derived import formula_notes
from sdcportal.engine.records.joins import (
    each_table,
    main_table,
    protecting_plan,
    replaced_columns,
    rows_to_analyse,
    with_children,
    with_firsts_updated,
    with_rows_following,
)
from sdcportal.engine.records.links import in_table
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.study import ClassifiedStudy
from sdcportal.engine.records.summaries import with_summaries, without_summaries
from sdcportal.engine.records.time_orders import with_times_in_order
from sdcportal.engine.risk.keys import withheld_identifiers, withheld_variables
from sdcportal.engine.risk.scan import scan_candidate
from sdcportal.engine.synthesize.trajectories import check_trajectories
from sdcportal.engine.tables.table import Table
from sdcportal.engine.tables.upload import further_tables
from sdcportal.engine.utility.faithfulness import account_for_codebook, measure_faithfulness
from sdcportal.engine.utility.stage import compare_declared

_Result = TypeVar("_Result", Finding, ColumnAccount, Treatment)


class TablePreparation(Frozen):
    accounts: dict[str, ColumnAccount]
    withheld: dict[str, str]
    imputation: ImputationSetup | None
    notes: tuple[str, ...]


def prepare_children(
    people: Records, study: ClassifiedStudy, upload: Table, plan: Plan
) -> tuple[Records, dict[str, TablePreparation]]:
    """The people with their child tables ready to impute and to scan, and what was decided for each."""
    tables, children, reports = {MAIN: upload, **further_tables(upload)}, {}, {}
    for name, child in study.people.children.items():
        own = plan_of_table(plan, name).model_copy(update={"impute": plan.impute and Imputation()})
        check_text_widths(child.records)
        identifiers = withheld_identifiers(tables[name], own).take(child.rows)
        children[name] = replace(child, records=with_learnt_constraints(child.records, own), identifiers=identifiers)
    people = with_children(people, children)
    summarized = with_summaries(people) if plan.impute else people
    for name in children:
        own, classified = plan_of_table(plan, name), study.classified[name]
        accounts = account_for_codebook(tables[name], own, classified)
        for column, count in study.reconciled[name].items():
            if count != 0 and column in accounts:
                before = accounts[column].recoded
                total = None if count is None and not before else (count or 0) + (before or 0)
                accounts[column] = accounts[column].model_copy(update={"recoded": total})
        setup = set_up_visits(summarized, name, plan) if plan.impute else None
        notes = [
            *(
                ()
                if name == MAIN
                else [*formula_notes(tables[name], own, classified), *time_notes(tables[name], classified)]
            ),
            *(setup.notes if setup else ()),
        ]
        reports[name] = TablePreparation(
            accounts=accounts,
            withheld={
                each: why for each, why in withheld_variables(tables[name], own).items() if each != PERSONS_INDEX
            },
            imputation=setup,
            notes=tuple(note if name == MAIN else f"{in_table(name)}: {note}" for note in notes),
        )
    return people, reports


def people_plan(plan: Plan, people: Records) -> Plan:
    return plan_of_people(plan, people.codebook, MAIN in people.children)


def with_row_analyses(resolved: Plan, plan: Plan, people: Records) -> Plan:
    """The people's plan, with the analyses of child tables that the steward's `plan` declares."""
    return resolved.model_copy(update={"analyses": (*resolved.analyses, *row_analyses(plan, MAIN in people.children))})


def check_children(people: Records, plan: Plan) -> tuple[str, ...]:
    """Refuse, before any work, a recipe or an analysis that the child tables do not allow. Returns notes."""
    own, analyses = people_plan(plan, people), row_analyses(plan, MAIN in people.children)
    if not (people.children or analyses):
        return ()
    (released,) = protect([people], people, own)
    for analysis in analyses:
        rows, alone = rows_to_analyse(released, analysis), analysis.model_copy(update={"table": None})
        if withheld := [
            name for name in analysis.mentions() if name in rows.codebook and not rows.variable(name).released
        ]:
            raise InputError(f'The analysis "{analysis.name}" uses {listed(withheld)}, which is withheld.')
        check_analyses(rows, own.model_copy(update={"analyses": (alone,), "synthesize": None}))
    return tuple(check_trajectories(people, own))


def set_up_people(people: Records, plan: Plan) -> ImputationSetup:
    setup = set_up_imputation(with_summaries(people), people_plan(plan, people))
    own = [name for name, each in people.codebook.variables.items() if each.of_rows in (None, "anchor")]
    return setup.model_copy(update={"unimputed": {name: why for name, why in setup.unimputed.items() if name in own}})


def impute_children(
    people: Records,
    like: Records,
    tables: Mapping[str, TablePreparation],
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> tuple[Records, dict[str, ChainTrace]]:
    """`people` are imputed, and have their summaries. The result has only the variables of `like`."""
    people, traces = with_rows_following(people), {}
    for (name, table), step in in_steps([each for each in tables.items() if each[1].imputation], progress):
        assert table.imputation is not None
        child, traces[name] = impute_visits(people, name, table.imputation, rng, step)
        (rows,) = with_times_in_order([child.records], people.children[name].records)
        people = with_children(people, {name: replace(child, records=rows)})
    return with_firsts_updated(without_summaries(people, like)), traces


def people_share(people: Records, progress: Progress) -> tuple[Progress, Progress]:
    """A stage's progress, divided between the people and their rows."""
    middle = 0.5 if people.children else 1
    return part(progress, 0, middle), part(progress, middle, 1)


@dataclass(frozen=True)
class ReleasedTable:
    """One table in the shape in which it is released, with all that is needed to check it as a flat file is checked."""

    name: str
    comparison: Comparison
    plan: Plan
    records: Records
    """As prepared."""
    identifiers: Records
    rows: IntArray
    """For each released record, its row in the two tables above."""
    accounts: Mapping[str, ColumnAccount]
    withheld: Mapping[str, str]

    def qualified(self, column: str) -> str:
        return qualified(self.name, column)

    def renamed(self, result: _Result) -> _Result:
        """A result about one of its columns, under the name that the whole study knows it by."""
        return result.model_copy(update={"variable": self.qualified(result.variable)})


def released_tables(people: ReleasedTable, reports: Mapping[str, TablePreparation]) -> Iterator[ReleasedTable]:
    """The main table and then the further ones, given the table of people."""
    comparison, records = people.comparison, people.records
    if not records.children:
        yield people
    elif MAIN not in records.children:
        main = each_table(comparison, main_table, comparison.synthesized)
        yield replace(people, comparison=main, records=main_table(records), plan=plan_of_table(people.plan, MAIN))
    for name, child in records.children.items():

        def view(each: Records, name: str = name) -> Records:
            return main_table(each) if name == MAIN else each.children[name].records

        assert child.identifiers is not None
        yield ReleasedTable(
            name=name,
            comparison=each_table(comparison, view, replaced_columns(child, comparison.synthesized)),
            plan=protecting_plan(people.plan, name, child),
            records=view(records),
            identifiers=child.identifiers,
            rows=child.rows_of(people.rows)[0],
            accounts=reports[name].accounts,
            withheld=reports[name].withheld,
        )


def scan_tables(tables: Sequence[ReleasedTable]) -> ScanEvidence:
    scans = [(each, scan_candidate(each.comparison, each.identifiers, each.rows, each.plan)) for each in tables]
    return ScanEvidence(
        columns=sum(scan.columns for _, scan in scans),
        findings=tuple(table.renamed(each) for table, scan in scans for each in scan.findings),
        unrecognized=tuple(table.qualified(name) for table, scan in scans for name in scan.unrecognized),
    )


def _protected_repeats(people: ReleasedTable) -> Iterator[tuple[str, tuple[Variable, FloatArray]]]:
    """The columns that repeat a variable of the person's, each with its table."""
    children = people.records.children.items()
    repeats = [
        (table, name) for table, child in children for name, each in child.layout.follows.items() if each.is_repeat
    ]
    if repeats:
        (protected,) = protect([people.records], people.records, people.plan)
        for table, name in repeats:
            rows = protected.children[table].records
            yield table, (rows.variable(name), rows[name])


def faithfulness_of(people: ReleasedTable, tables: Sequence[ReleasedTable]) -> FaithfulnessEvidence:
    repeats = defaultdict(list)
    for name, repeat in _protected_repeats(people):
        repeats[name].append(repeat)
    on_clock = {name: [*child.offsets] for name, child in people.records.children.items()}
    columns = (
        table.renamed(account)
        for table in tables
        for account in measure_faithfulness(
            table.records,
            table.accounts,
            table.comparison,
            table.rows,
            table.plan,
            repeats[table.name],
            on_clock.get(table.name, ()),
        ).columns
    )
    return FaithfulnessEvidence(columns=tuple(columns))


def compare_row_analyses(comparison: Comparison, plan: Plan, progress: Progress) -> Iterator[AnalysisComparison]:
    for analysis, step in in_steps([each for each in plan.analyses if each.table], progress):
        child = comparison.original.children[str(analysis.table)]
        own = (name for name in comparison.synthesized if name not in child.records.codebook)
        replaced = (*own, *replaced_columns(child, comparison.synthesized))
        rows = each_table(comparison, partial(rows_to_analyse, analysis=analysis), replaced)
        yield compare_declared(rows, analysis.model_copy(update={"table": None}), plan, step)


def as_uploaded(people: Records) -> dict[str, Records]:
    """Each table under its folder, in the upload's order. Rows that belong to nobody are absent."""
    tables = {"": main_table(people)}
    for name, child in people.children.items():
        tables[folder_of(name)] = (tables[""] if name == MAIN else child.records).take(np.argsort(child.rows))
    return tables
