"""One analysis of a release, for the investigator who asked for it."""

import math

from sdcportal.charts.blocks import Block, Grid, Notice, Section
from sdcportal.charts.forest import forest_plot
from sdcportal.charts.style import number
from sdcportal.engine.inference.results import AnalysisResult, TermResult
from sdcportal.engine.inference.rule import CombiningRule
from sdcportal.engine.plan.analyses import Analysis

_LARGEST_LOG_ODDS = 20


def result_section(title: str, result: AnalysisResult, analysis: Analysis, rule: CombiningRule) -> Section:
    odds = analysis.model == "logistic"
    columns = ["Term", "Estimate", "SE", "95% interval"]
    columns += ["p"] * analysis.is_regression + ["Odds ratio"] * odds
    blocks: list[Block] = [Notice(note, "warning") for note in result.notes]
    blocks.append(Grid(columns, [_row(term)[: len(columns)] for term in result.terms]))
    # An intercept is on another scale, and would squeeze the other intervals into dots.
    plotted = [term for term in result.terms if not term.unstable and "(Intercept)" not in term.term]
    if plotted:
        blocks.append(
            forest_plot([term.term for term in plotted], {"Combined": plotted}, zero_line=analysis.is_regression)
        )
    return Section(title, f"From {result.rows:,} records. {rule.description}", blocks)


def _row(term: TermResult) -> list[str]:
    if term.unstable:
        return [term.term, number(term.estimate), "–", "not reliable", "–", "–"]
    interval, p = f"{number(term.low)} to {number(term.high)}", "<0.001" if term.p < 0.001 else f"{term.p:.3f}"
    ratio = number(math.exp(term.estimate)) if abs(term.estimate) < _LARGEST_LOG_ODDS else "–"
    return [term.term, number(term.estimate), number(term.se), interval, p, ratio]
