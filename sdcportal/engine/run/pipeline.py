"""The functions of a run's stages, apart from measuring. `stages` has their order."""

from collections.abc import Mapping, Sequence

import numpy as np

from sdcportal.engine.core import InputError, Progress, Seed, part, reusing_memory
from sdcportal.engine.edit_rules.learn import with_learnt_constraints
from sdcportal.engine.evidence.evidence import Evidence
from sdcportal.engine.geography.link import link_tracts
from sdcportal.engine.geography.partition import Partition
from sdcportal.engine.high_risk.replacement import mitigate
from sdcportal.engine.impute.chain import impute_chain
from sdcportal.engine.package.candidate import Candidate, build_candidate
from sdcportal.engine.package.deposit import Deposit
from sdcportal.engine.package.imputed import ImputedCells
from sdcportal.engine.package.masking import mask_design, shuffled
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.recognize.repeats import check_one_row_each
from sdcportal.engine.records.consent import check_consent_is_settled, consenting
from sdcportal.engine.records.days import time_notes
from sdcportal.engine.records.derived import formula_notes
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.labels import with_labels_masked
from sdcportal.engine.records.links import link_tables
from sdcportal.engine.records.person_skips import with_person_skips
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.records.row_entries import with_row_entries
from sdcportal.engine.records.row_times import with_index_dates
from sdcportal.engine.records.study import classify_study
from sdcportal.engine.records.summaries import with_summaries, without_summaries
from sdcportal.engine.records.time_orders import with_times_in_order
from sdcportal.engine.risk.keys import NO_KEYS, withheld_identifiers, withheld_keys, withheld_variables
from sdcportal.engine.run.blurring import with_times_released
from sdcportal.engine.run.child_tables import (
    impute_children,
    people_plan,
    people_share,
    prepare_children,
    set_up_people,
    with_row_analyses,
)
from sdcportal.engine.run.outputs import Assembly, Imputed, Preparation, Prepared, RowLink, Synthesized, apply_changes
from sdcportal.engine.run.preflight import check_recipe
from sdcportal.engine.synthesize import stage
from sdcportal.engine.synthesize.trajectories import with_rows_drawn
from sdcportal.engine.tables.table import Table
from sdcportal.engine.utility.faithfulness import account_for_codebook


def prepare(
    table: Table,
    plan: Plan,
    tracts: Table | None,
    partitions: Sequence[Partition],
    imputation_seed: Seed,
    progress: Progress,
) -> Prepared:
    check_consent_is_settled(table, plan)
    if plan.consent.columns:
        # If a second row of someone's holds their refusal, dropping it would leave the first to be released.
        check_one_row_each(table, plan)
    shared = consenting(table, plan)
    table = shared.table
    people_notes = check_one_row_each(table, plan)
    table, plan = with_labels_masked(table, plan, imputation_seed.generator("labels"))
    links = link_tables(table, plan)
    table, plan = with_person_skips(table, with_row_entries(table, plan, links), links)
    table, plan = with_index_dates(table, plan, links)
    study = classify_study(table, plan, links)
    records, geography, partition = study.people, None, None
    if plan.geography:
        if tracts is None:
            raise InputError("The plan links census tracts, but no tract table was given.")
        rng = imputation_seed.generator("tracts")
        linked = link_tracts(records, tracts, plan, partitions, rng, part(progress, 0, 0.7))
        records, geography, partition = linked.records, linked.evidence, linked.partition
    records = with_learnt_constraints(records, people_plan(plan, records))
    records, tables = prepare_children(records, study, table, plan)
    report = Preparation(
        preflight=check_recipe(records, plan, part(progress, 0.7, 1)),
        formula_notes=tuple(formula_notes(table, plan, study.classified[MAIN])),
        people_notes=(*people_notes, *study.notes, *time_notes(table, study.classified[MAIN])),
        consent=shared.evidence,
        left_out=dict(shared.left_out),
        accounts=account_for_codebook(table, plan, study.classified[MAIN]),
        withheld=withheld_variables(table, plan),
        imputation=set_up_people(records, plan) if plan.impute else None,
        geography=geography,
        partition=partition,
        tables=tables,
    )
    keys = withheld_keys(table, plan)
    if rows := records.children.get(MAIN):
        keys = keys.take(rows.rows[rows.ranks == 0])
    return Prepared([records, keys, withheld_identifiers(table, plan)], report)


def impute(prepared: Prepared, index: int, imputation_seed: Seed, progress: Progress) -> Imputed:
    records, setup = prepared.records, prepared.report.imputation
    assert setup is not None
    rng, (of_people, of_rows) = imputation_seed.generator("impute", index), people_share(records, progress)
    with reusing_memory():
        completed, trace = impute_chain(with_summaries(records), setup, rng, of_people)
        completed, traces = impute_children(completed, records, prepared.report.tables, rng, of_rows)
    return Imputed.of_changes([records], [completed], trace.model_copy(update={"tables": traces}))


def synthesize(
    prepared: Prepared, chains: Sequence[Imputed], plan: Plan, index: int, seed: Seed, progress: Progress
) -> Synthesized:
    """The copies of one completed table. `chains` holds only its chain, or none without imputation."""
    with reusing_memory():
        return draw_copies(prepared, chains, plan, seed.generator("synthesize", index), progress)


def draw_copies(
    prepared: Prepared,
    chains: Sequence[Imputed],
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    is_trial: bool = False,
) -> Synthesized:
    (completed,) = prepared.completed(chains)
    plan = with_row_analyses(prepared.resolved_plan(plan), plan, completed)
    of_people, of_rows = people_share(completed, progress)
    people = with_summaries(completed, leaving_out=stage.synthesized_variables(completed.codebook, plan))
    copies, report = stage.synthesize(people, plan, rng, of_people, prepared.records)
    copies = [without_summaries(copy, completed) for copy in copies]
    copies = with_rows_drawn(completed, copies, plan, rng, of_rows, is_trial)
    return Synthesized.of_changes([completed], copies, report)


def protect_high_risk(
    prepared: Prepared,
    chains: Sequence[Imputed],
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> Synthesized:
    """All completed tables at once. They share the new values, or comparing them would show which cells changed."""
    plan, completed = prepared.resolved_plan(plan), prepared.completed(chains)
    files, report = mitigate(prepared.records, completed, plan, seed.generator("synthesize"), progress, earlier)
    return Synthesized.of_changes(completed, files, report)


def assemble(
    prepared: Prepared,
    chains: Sequence[Imputed],
    syntheses: Sequence[Synthesized],
    plan: Plan,
    seed: Seed,
    earlier: Sequence[EarlierRelease] = (),
    *,
    is_trial: bool = False,
) -> Assembly:
    plan, records, completed = prepared.resolved_plan(plan), prepared.records, prepared.completed(chains)
    files = apply_changes(syntheses, completed)
    synthesized = stage.synthesized_variables(records.codebook, plan)
    rows = records.people.permutation(len(records), seed.generator("shuffle"))
    tables = protect(with_times_in_order([*completed, *files], records), records, plan)
    protected = Comparison(records, tables[: len(completed)], tables[len(completed) :], synthesized)
    timed = with_times_released(protected, plan, earlier, seed, is_trial)
    original, *tables = shuffled([timed.original, *timed.observed, *timed.files], rows)
    observed, files = tables[: len(completed)], tables[len(completed) :]
    files = mask_design(files, original, synthesized, seed.generator("design"), observed, plan.analyses)
    link = RowLink(
        rows=tuple(rows.tolist()), imputations=len(observed), synthesized=synthesized, left_out=prepared.report.left_out
    )
    return Assembly([original, *observed, *files], link)


def package(
    prepared: Prepared,
    assembly: Assembly,
    measurements: tuple[Evidence, object],
    attachments: Mapping[str, bytes],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> Candidate:
    comparison = assembly.comparison()
    plan = plan.with_copies(comparison.copies)
    tables = {MAIN, *comparison.original.children} if plan.impute else ()
    imputed = {name: ImputedCells.of(comparison, name, not plan.draws_every_value) for name in tables}
    deposit = Deposit(measurements[0], _withheld_kinds(prepared), imputed, attachments)
    files, original = comparison.files, comparison.original
    return build_candidate(files, plan, comparison.synthesized, not seed.guessable, progress, deposit, original)


def _withheld_kinds(prepared: Prepared) -> list[str] | None:
    """None for a run that version 1 prepared, which did not look for identifiers."""
    if prepared.withheld_identifiers is NO_KEYS:
        return None
    further = (child.identifiers for name, child in prepared.records.children.items() if name != MAIN)
    tables = (each for each in (prepared.withheld_identifiers, *further) if each is not None)
    return [each.hipaa_kind or "other" for table in tables for each in table.codebook.variables.values()]
