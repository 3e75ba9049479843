"""The utility stage. Nothing in it is random, so the evidence is a function of the files alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import Progress, in_steps, no_progress, part
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import AnalysisComparison, UtilityEvidence
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import Comparison, content_order, systematic_sample
from sdcportal.engine.utility.battery import Battery, worst_subgroups
from sdcportal.engine.utility.coarsening import compare_with_exact, exact_values
from sdcportal.engine.utility.distributions import distribution, propensity, two_way_tables
from sdcportal.engine.utility.group_tables import group_curves, group_tables
from sdcportal.engine.utility.queries import QueryTables

MAX_RECORDS = 30_000
"""A sample of a larger file picks the battery, and gives the measures that the policy does not judge."""
_MAX_PROPENSITY_FILES = 2


def measure_utility(
    comparison: Comparison, plan: Plan, progress: Progress = no_progress, judged_only: bool = False
) -> UtilityEvidence:
    """`judged_only` leaves out the tables and figures that no check reads, and fits as the battery does."""
    steps = in_steps(plan.analyses, part(progress, 0, 0.3))
    declared = tuple(compare_declared(comparison, analysis, plan, step, judged_only) for analysis, step in steps)
    answers = comparison.files[0].codebook.answers
    synthesized = sorted(name for name in answers if name in comparison.synthesized)
    sample = _sample(comparison)
    battery = Battery(sample, {analysis.outcome for analysis in plan.analyses})
    queries = battery.queries()
    supplement = battery.supplement(synthesized, queries)
    # A sample's intervals are wider than an analyst's, and would overlap more.
    tables = replace(
        battery.tables, observed=comparison.observed, files=comparison.files, exact=exact_values(comparison)
    )
    judged = UtilityEvidence(
        synthesized=comparison.synthesized,
        declared=declared,
        battery=_compare_queries(tables, queries, comparison, part(progress, 0.3, 0.55)),
        supplement=_compare_queries(tables, supplement, comparison, part(progress, 0.55, 0.6)),
        subgroups=(),
        sampled_records=None if sample is comparison else MAX_RECORDS,
        propensity=None,
        two_way=None,
        distributions=(),
    )
    if judged_only:
        return judged
    distributions = sorted((distribution(comparison, name) for name in synthesized), key=lambda each: -each.distance)
    worst_first = [each.variable for each in distributions]
    kept = [name for name in dict.fromkeys(battery.quasi + battery.others + sorted(answers)) if name not in synthesized]
    shown = {
        "subgroups": worst_subgroups(battery, queries + supplement, synthesized, part(progress, 0.6, 0.9)),
        "propensity": propensity(sample.pairs()[:_MAX_PROPENSITY_FILES], worst_first, kept) if synthesized else None,
        "two_way": two_way_tables(sample, worst_first, part(progress, 0.9, 1)),
        "distributions": tuple(distributions),
    }
    return judged.model_copy(update=shown)


def compare_declared(
    comparison: Comparison, analysis: Analysis, plan: Plan, progress: Progress, judged_only: bool = False
) -> AnalysisComparison:
    result = compare_with_exact(comparison.observed, comparison.files, analysis, exact_values(comparison), judged_only)
    touched = _touches(analysis.mentions(), comparison)
    drawn = result.overlap is not None and not judged_only
    tables = group_tables(comparison, analysis, progress) if touched and drawn and not analysis.time else ()
    curves = group_curves(comparison, analysis) if analysis.time and drawn else None
    calibrated = touched and _is_calibrated_to(analysis, plan)
    return result.model_copy(update={"touched": touched, "calibrated": calibrated, "tables": tables, "curves": curves})


def _is_calibrated_to(analysis: Analysis, plan: Plan) -> bool:
    recipe = plan.synthesize
    if recipe is None or not recipe.spec.calibrated:
        return False
    # The high-risk route matches the keys' weighted margins, and no regression.
    return recipe.high_risk is None or (not analysis.is_regression and analysis.outcome in recipe.high_risk.keys)


def _compare_queries(
    tables: QueryTables, queries: Sequence[Query], comparison: Comparison, progress: Progress
) -> tuple[AnalysisComparison, ...]:
    """An analysis that cannot be fitted to the observed data says nothing about the files, so it is dropped."""
    results = []
    for query, _ in in_steps(queries, progress):
        touched = _touches(query.mentions(), comparison)
        results.append(tables.compare(query).model_copy(update={"touched": touched, "kind": query.kind}))
    return tuple(result for result in results if result.overlap is not None)


def _touches(names: Iterable[str], comparison: Comparison) -> bool:
    return not set(names).isdisjoint((*comparison.synthesized, *comparison.blurred))


def _sample(comparison: Comparison) -> Comparison:
    if len(comparison.original) <= MAX_RECORDS:
        return comparison
    rows = np.sort(systematic_sample(content_order(comparison.original), MAX_RECORDS))
    observed, files = ([table.take(rows) for table in side] for side in (comparison.observed, comparison.files))
    return Comparison(comparison.original.take(rows), observed, files, comparison.synthesized)
