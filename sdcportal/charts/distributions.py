"""One- and two-way tables of the synthesised variables, before and after."""

import math

from sdcportal.charts.bars import distribution_chart
from sdcportal.charts.blocks import Block, Chart, Gallery, Grid, Notice, Section
from sdcportal.charts.style import SEQUENTIAL, figure, row_axis
from sdcportal.engine.core import MIN_CELL, percent
from sdcportal.engine.evidence import Distribution, TwoWayTables, UtilityEvidence

MAX_CHARTS = 24
_DARKEST_RATIO = 30


def distribution_sections(evidence: UtilityEvidence) -> list[Section]:
    if not evidence.distributions:
        return [Section("Distributions", "", [Notice("Nothing is synthesised, so every distribution is unchanged.")])]
    charted, others = evidence.distributions[:MAX_CHARTS], evidence.distributions[MAX_CHARTS:]
    blocks: list[Block] = [Gallery([_distribution(each) for each in charted])]
    sections = [
        Section(
            "Distributions",
            "Each synthesised variable, the most changed first. The other variables are unchanged. "
            f"Counts under {MIN_CELL} are suppressed, with any others from which they could be worked out.",
            blocks,
        ),
        *([_heat_map(evidence.two_way)] if evidence.two_way else []),
    ]
    if others:
        grid = Grid(
            ["Variable", "Share of records shifted"],
            [[each.variable, percent(each.distance)] for each in others],
        )
        sections.append(
            Section("The other synthesised variables", "These changed less than those above.", [grid], folded=True)
        )
    return sections


def _distribution(distribution: Distribution) -> Chart:
    sides = {"Confidential": distribution.observed, "Released": distribution.released}
    return distribution_chart(distribution.variable, distribution.labels, sides)


def _heat_map(tables: TwoWayTables) -> Section:
    by_column = list(zip(*tables.ratios, strict=True))
    texts = [["–" if ratio is None else f"{ratio:.1f}" for ratio in column] for column in by_column]
    trace = {
        "type": "heatmap",
        "z": [[None if ratio is None else round(math.log(max(ratio, 1)), 2) for ratio in each] for each in by_column],
        "zmin": 0,
        "zmax": math.log(_DARKEST_RATIO),
        "colorscale": SEQUENTIAL,
        # Each cell shows its number, and a colour bar would need an inline style that the pages forbid.
        "showscale": False,
        "text": texts,
        "texttemplate": "%{text}",
        "hoverinfo": "skip",
        "xgap": 2,
        "ygap": 2,
    }
    xaxis = row_axis(tables.rows, 16) | {"side": "top", "range": [-0.5, len(tables.rows) - 0.5]}
    plot = figure([trace], 120 + 24 * len(by_column), xaxis=xaxis, yaxis=row_axis(tables.columns))
    grid = Grid(["Variable", *tables.rows], [[name, *row] for name, row in zip(tables.columns, texts, strict=True)])
    return Section(
        "Two-way tables",
        f"Synthesised variables were crossed with the others in {tables.tables:,} tables, and the worst are shown. "
        "A ratio near 1 is no more difference than chance would make. Above 10, the relation has clearly changed.",
        [Chart(plot, grid)],
    )
