"""The CanCORS descriptive table: a declared analysis's outcome by each synthesised predictor (Loong et al. 2013)."""

from collections.abc import Sequence

import numpy as np

from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.cells import MIN_CELL, withheld_together
from sdcportal.engine.evidence.utility import GroupOutcome, GroupRow, GroupTable
from sdcportal.engine.fitting.terms import level_name
from sdcportal.engine.inference.outcome import outcome_values
from sdcportal.engine.inference.results import AnalysisResult
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.records.records import Records
from sdcportal.engine.utility.compare import change_of, fit_both
from sdcportal.engine.utility.recoding import Recoded, grouped, recoded_analysis, recoded_table

TABLES_PER_ANALYSIS = 6


def group_tables(comparison: Comparison, analysis: Analysis) -> tuple[GroupTable, ...]:
    """Where only the outcome or the subset is synthesised, every predictor gets a table."""
    names = list(dict.fromkeys([*filter(None, [analysis.by]), *(name for term in analysis.terms() for name in term)]))
    names = [name for name in names if name in comparison.synthesized] or names
    return tuple(filter(None, (_table(comparison, analysis, name) for name in names[:TABLES_PER_ANALYSIS])))


def _table(comparison: Comparison, analysis: Analysis, name: str) -> GroupTable | None:
    groups, binary = grouping(comparison.observed[0], name, bands=4), analysis.model in ("logistic", "prevalence")

    def recoded(table: Records) -> Records:
        outcome = outcome_values(table, analysis)
        columns = {analysis.outcome: Recoded(outcome), name: grouped(groups, table[name])}
        return recoded_table(table, columns, table.where(analysis.subset) & ~np.isnan(outcome))

    design = comparison.observed[0].codebook.design
    by_group = recoded_analysis(design, analysis.outcome, binary, by=name)
    try:
        observed, files = list(map(recoded, comparison.observed)), list(map(recoded, comparison.files))
        before, after = fit_both(observed, files, by_group)
        tests = fit_both(observed, files, recoded_analysis(design, analysis.outcome, binary, ((name,),)))
    except InputError:
        return None
    sides = _outcomes(observed, str(by_group.by), before), _outcomes(files, str(by_group.by), after)
    observed_p, released_p = map(_p_value, tests)
    return GroupTable(
        variable=name,
        binary=binary,
        rows=tuple(
            GroupRow(label=label, observed=sides[0].get(label), released=sides[1].get(label))
            for label in groups.labels
            if label in sides[0] or label in sides[1]
        ),
        observed_p=observed_p,
        released_p=released_p,
        change=None if observed_p is None or released_p is None else change_of(observed_p, released_p),
    )


def _outcomes(tables: Sequence[Records], name: str, result: AnalysisResult | None) -> dict[str, GroupOutcome | None]:
    variable = tables[0].variable(name)
    counts, totals = np.zeros((2, len(variable.levels)))
    for table in tables:
        given = ~np.isnan(table[name])
        counts += np.bincount(table[name][given].astype(int), minlength=len(counts)) / len(tables)
        totals += np.bincount(table[name][given].astype(int), weights_of(table)[given], minlength=len(counts))
    terms = {term.term: term for term in result.terms} if result else {}
    outcomes: dict[str, GroupOutcome | None] = {}
    for level, count, total, hidden in zip(
        variable.levels, counts, totals, withheld_together(counts.tolist()), strict=True
    ):
        term = terms.get(level_name(variable, level))
        if term and not hidden and not term.unstable and term.support >= MIN_CELL:
            outcomes[level] = GroupOutcome(share=total / totals.sum(), estimate=term.estimate, se=term.se)
        elif count:
            outcomes[level] = None
    return outcomes


def _p_value(result: AnalysisResult | None) -> float | None:
    if result and len(result.terms) == 2 and not result.terms[1].unstable:
        return result.terms[1].p
    return result.tests[0].p if result and result.tests else None
