"""The evidence for an assembled candidate, gathered from every topic."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import MIN_CELL, InputError, IntArray, Progress, Seed, no_progress, part, reusing_memory
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.evidence.evidence import Evidence, Treatment
from sdcportal.engine.evidence.high_risk import MitigationReport
from sdcportal.engine.evidence.risk import RiskEvidence, RiskiestRecords
from sdcportal.engine.evidence.scan import ScanEvidence
from sdcportal.engine.evidence.setting_words import summarize_recipe
from sdcportal.engine.evidence.settings import settings_of
from sdcportal.engine.evidence.utility import UtilityEvidence
from sdcportal.engine.high_risk.measure import measure_high_risk
from sdcportal.engine.inference.analyses import compare_estimators
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.consent import consenting
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.imputed_cells import with_flag_summaries
from sdcportal.engine.records.joins import with_bands_held
from sdcportal.engine.records.links import link_tables
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.summaries import summarized
from sdcportal.engine.risk.keys import withheld_identifiers, withheld_keys
from sdcportal.engine.risk.measures import membership
from sdcportal.engine.risk.scan import scan_candidate
from sdcportal.engine.risk.stage import measure_risk
from sdcportal.engine.run.child_tables import (
    ReleasedTable,
    compare_row_analyses,
    faithfulness_of,
    people_plan,
    released_tables,
    scan_tables,
    with_row_analyses,
)
from sdcportal.engine.run.diagnostics import diagnose_study
from sdcportal.engine.run.holdout import is_fully_synthetic, measure_membership
from sdcportal.engine.run.outputs import Assembly, Imputed, Prepared, Synthesized
from sdcportal.engine.run.pipeline import prepare
from sdcportal.engine.run.unquotable import Unquotable
from sdcportal.engine.synthesize.report import SynthesisReport, synthesis_evidence
from sdcportal.engine.synthesize.stage import synthesized_variables
from sdcportal.engine.tables.table import Table, spell_number
from sdcportal.engine.utility.blur_cost import measure_times
from sdcportal.engine.utility.longitudinal import measure_longitudinal
from sdcportal.engine.utility.series import models_across_the_join
from sdcportal.engine.utility.stage import compare_declared, measure_utility

MAX_QUOTED_ANSWERS = 60


def measure(
    prepared: Prepared,
    chains: Sequence[Imputed],
    syntheses: Sequence[Synthesized],
    assembly: Assembly,
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
) -> tuple[Evidence, RiskiestRecords]:
    """What the policy judges, and the diagnostics that no check depends on."""
    with reusing_memory():
        evidence, riskiest = measure_judged(
            prepared, syntheses, assembly, earlier, plan, seed, part(progress, 0, 0.9), judged_only=False
        )
    diagnostics: dict[str, object] = {}
    if reports := [synthesis.report for synthesis in syntheses if isinstance(synthesis.report, SynthesisReport)]:
        diagnostics["synthesis"] = synthesis_evidence(reports)
    unquotable = Unquotable.of(evidence.scan)
    plan, comparison = unquotable.without_their_analyses(plan), unquotable.hidden(assembly.comparison())
    diagnostics["imputation"] = diagnose_study(prepared, chains, plan, unquotable.names, part(progress, 0.9, 0.97))
    if prepared.records.children:
        diagnostics["longitudinal"] = measure_longitudinal(comparison, part(progress, 0.97, 1))
    if plan.design.sampling:
        rule = CombiningRule(imputations=plan.imputations)
        diagnostics["estimators"] = compare_estimators(comparison.observed, plan.analyses, rule)
    return evidence.model_copy(update=diagnostics), riskiest


def measure_judged(
    prepared: Prepared,
    syntheses: Sequence[Synthesized],
    assembly: Assembly,
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    seed: Seed,
    progress: Progress,
    *,
    judged_only: bool = True,
) -> tuple[Evidence, RiskiestRecords]:
    """Unless `judged_only`, with the figures of risk and utility that are shown beside the checks."""
    requested = synthesized_variables(prepared.records.codebook, plan)
    given, plan, comparison = plan, prepared.resolved_plan(plan), assembly.comparison(earlier)
    rows = np.array(assembly.report.rows)
    people = _released_people(prepared, comparison, rows, plan)
    tables = [*released_tables(people, prepared.report.tables)]
    scan, keys = scan_tables(tables), prepared.withheld_keys.take(rows)
    risk, riskiest = _measure_disclosure(comparison, keys, scan, plan, requested, part(progress, 0, 0.45), judged_only)
    unquotable = Unquotable.of(scan)
    compared = _compared(prepared, people, unquotable)
    utility = _measure_utility(compared, comparison, unquotable, plan, part(progress, 0.45, 0.85), judged_only)
    whole = with_row_analyses(plan, given, prepared.records)
    rest = (
        compare_declared(compared, each, plan, no_progress) for each in filter(unquotable.in_analysis, plan.analyses)
    )
    results = (*utility.declared, *rest, *compare_row_analyses(comparison, whole, part(progress, 0.85, 0.9)))
    utility = utility.model_copy(update={"declared": unquotable.declared(given.analyses, results)})
    high_risk = None
    if syntheses and isinstance(mitigation := syntheses[0].report, MitigationReport):
        high_risk = measure_high_risk(comparison, plan, mitigation, seed.generator("trials"), part(progress, 0.9, 1))
    answers = {
        table.qualified(name): found
        for table in tables
        for name, found in _common_answers(unquotable.as_text(table.comparison.files[0], table.name)).items()
    }
    evidence = Evidence(
        version=1,
        records=len(prepared.records),
        files=len(comparison.files),
        notes=prepared.report.notes,
        recipe={"Recipe": summarize_recipe(plan), "Files": str(len(comparison.files))},
        settings=settings_of(plan.model_copy(update={"analyses": given.analyses, "impute": given.impute}), answers),
        answers=answers,
        treatments=tuple(
            table.renamed(each)
            for table in tables
            for each in _treatments(table.comparison, table.plan, table.withheld)
        ),
        risk=risk,
        scan=scan,
        consent=prepared.report.consent,
        escalation=prepared.escalation,
        utility=utility,
        faithfulness=faithfulness_of(people, tables),
        times=measure_times(comparison, plan),
        high_risk=high_risk,
        geography=prepared.report.geography,
    )
    return evidence, riskiest


def first_imputation_overlap(prepared: Prepared, assembly: Assembly, plan: Plan, progress: Progress) -> float | None:
    """The battery's mean overlap, on the files that were made from the first completed table."""
    plan, whole = prepared.resolved_plan(plan), assembly.comparison()
    comparison = replace(whole, observed=whole.observed[:1], files=whole.files[: whole.copies])
    # Only the mean is kept, so nothing can be quoted.
    people, nothing = _released_people(prepared, comparison, np.array(assembly.report.rows), plan), Unquotable.of(None)
    compared = _compared(prepared, people, nothing)
    return _measure_utility(compared, comparison, nothing, plan, progress, judged_only=True).comparable_overlap


def _released_people(prepared: Prepared, comparison: Comparison, rows: IntArray, plan: Plan) -> ReleasedTable:
    report, identifiers = prepared.report, prepared.withheld_identifiers
    records = with_bands_held(prepared.records, plan)
    return ReleasedTable(MAIN, comparison, plan, records, identifiers, rows, report.accounts, report.withheld)


def _compared(prepared: Prepared, people: ReleasedTable, unquotable: Unquotable) -> Comparison:
    """A long file is compared row by row. Otherwise the people are, with the summaries of their rows."""
    if MAIN in prepared.report.tables:
        return next(released_tables(people, prepared.report.tables)).comparison
    return summarized(people.comparison, unquotable.names)


def _measure_utility(
    compared: Comparison, whole: Comparison, unquotable: Unquotable, plan: Plan, progress: Progress, judged_only: bool
) -> UtilityEvidence:
    quotable = unquotable.without_their_analyses(plan)
    utility = measure_utility(unquotable.hidden(compared), quotable, part(progress, 0, 0.9), judged_only)
    across = models_across_the_join(unquotable.hidden(whole), part(progress, 0.9, 1))
    return utility.model_copy(update={"battery": (*utility.battery, *across)})


def remeasure(
    evidence: Evidence,
    assembly: Assembly,
    table: Table,
    earlier: Sequence[EarlierRelease],
    plan: Plan,
    progress: Progress,
) -> Evidence:
    """An old run's evidence, with its files put to today's checks of risk. `table` is the upload that it read."""
    comparison, rows = assembly.comparison(earlier), np.array(assembly.report.rows)
    shared = consenting(table, plan).table
    if link_tables(shared, plan).people != len(rows):
        raise InputError("Reading the upload again does not give the records that these files were made from.")
    if comparison.original.children:
        prepared = prepare(table, _codebook_only(plan), None, (), Seed(0), no_progress)
        keys, plan = prepared.withheld_keys, people_plan(plan, prepared.records)
        people = ReleasedTable(MAIN, comparison, plan, prepared.records, prepared.withheld_identifiers, rows, {}, {})
        scan = scan_tables([*released_tables(people, prepared.report.tables)])
    else:
        keys = withheld_keys(shared, plan)
        scan = scan_candidate(comparison, withheld_identifiers(shared, plan), rows, plan)
    requested = plan.synthesize.replaced(comparison.files[0].codebook.quasi) if plan.synthesize else ()
    risk, _ = _measure_disclosure(comparison, keys.take(rows), scan, plan, requested, progress)
    return evidence.model_copy(update={"risk": risk, "scan": scan})


def _codebook_only(plan: Plan) -> Plan:
    """Enough to link the tables and find what is withheld, without a tract table."""
    tract = {plan.geography.tract: VariablePlan(role="direct")} if plan.geography else {}
    keys = tuple(key for key in plan.policy.mentions() if key not in plan.attached)
    policy = plan.policy.model_copy(update={"intruders": {"any": keys}})
    without = {"geography": None, "impute": None, "synthesize": None, "analyses": ()}
    return plan.model_copy(update=without | {"variables": plan.variables | tract, "policy": policy})


def _measure_disclosure(
    comparison: Comparison,
    keys: Records,
    scan: ScanEvidence,
    plan: Plan,
    requested: Collection[str],
    progress: Progress,
    judged_only: bool = False,
) -> tuple[RiskEvidence, RiskiestRecords]:
    """The withheld `keys` are in the candidate's order."""
    unquotable = Unquotable.of(scan)
    comparison = summarized(with_flag_summaries(comparison), unquotable.names)
    holds_out = is_fully_synthetic(comparison.original.codebook, comparison.synthesized, plan)
    risk, riskiest = measure_risk(
        comparison, plan, part(progress, 0, 0.5 if holds_out else 1), keys, requested, judged_only
    )
    if holds_out:
        found = {membership.LIMIT.key: measure_membership(comparison, plan, part(progress, 0.5, 1))}
        risk = risk.model_copy(update={"measurements": risk.measurements | found})
    return unquotable.without_their_groups(risk), riskiest


def _common_answers(file: Records) -> dict[str, dict[str, str]]:
    """The answers that are too common to identify anyone, and so may be quoted. Continuous variables have none."""
    found: dict[str, dict[str, str]] = {name: {} for name in file.codebook.released}
    for name in file.codebook.answers:
        variable, values = file.variable(name), file[name]
        if not variable.categorical and len(np.unique(values[: 10 * MAX_QUOTED_ANSWERS])) > MAX_QUOTED_ANSWERS:
            continue
        distinct, counts = file.people.value_counts(values)
        for value in distinct[counts >= MIN_CELL][:MAX_QUOTED_ANSWERS].tolist():
            code = variable.levels[int(value)] if variable.categorical else spell_number(value)
            found[name][code] = variable.value_labels.get(code, code)
    return found


def _treatments(comparison: Comparison, plan: Plan, withheld: Mapping[str, str]) -> tuple[Treatment, ...]:
    codebook, attached = comparison.files[0].codebook, plan.geography.attached if plan.geography else ()
    special = dict.fromkeys(codebook.design.frame, "Given random labels") | dict.fromkeys(attached, "A cluster’s mean")
    special |= dict.fromkeys(codebook.design.amounts, "Coarsened")
    special |= dict.fromkeys(codebook.design.replicate_columns, "Regenerated, to give the same variances")
    blurred, uploaded = set(comparison.blurred), comparison.original.codebook
    formulas = (
        name for name, each in uploaded.variables.items() if each.derived and blurred & uploaded.ancestors(name)
    )
    special |= dict.fromkeys(formulas, "Computed from blurred times")
    special |= {
        name: "Released as a time" for name, each in codebook.variables.items() if each.time and each.time.sentence
    }
    replaced = "Replaced for high-risk records" if plan.replaces_selected_records else "Replaced"
    special |= dict.fromkeys(comparison.synthesized, replaced)
    released = [
        Treatment(
            variable=name,
            label=variable.label,
            role=variable.role,
            released=True,
            treatment=" ".join([f"{special.get(name, 'Kept')}.", *variable.treatments]),
        )
        for name, variable in codebook.variables.items()
    ]
    roles = {name: entry.role for name, entry in plan.variables.items()}
    left_out = [
        Treatment(variable=name, role=roles.get(name), released=False, treatment=f"Withheld, because {reason}.")
        for name, reason in withheld.items()
    ]
    return (*released, *left_out)
