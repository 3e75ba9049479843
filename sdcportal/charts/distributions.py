"""One- and two-way tables of the synthesised variables, before and after."""

import math

from sdcportal.charts.blocks import Block, Chart, Gallery, Grid, Notice, Section
from sdcportal.charts.style import OBSERVED, RELEASED, SEQUENTIAL, figure, label, percent
from sdcportal.engine.evidence.cells import MIN_CELL
from sdcportal.engine.evidence.utility import Distribution, TwoWayTables, UtilityEvidence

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
            "Each synthesised variable, the most changed first. Kept variables are the same on both sides. "
            f"A group of under {MIN_CELL} records is withheld, with any other that would give it away.",
            blocks,
        ),
        *([_heat_map(evidence.two_way)] if evidence.two_way else []),
    ]
    if others:
        grid = Grid(
            ["Variable", "Records that would have to move"],
            [[each.variable, percent(each.distance)] for each in others],
        )
        sections.append(
            Section("The other synthesised variables", "These changed less than those above.", [grid], True)
        )
    return sections


def _distribution(distribution: Distribution) -> Chart:
    sides = (("Confidential", distribution.observed, OBSERVED), ("Released", distribution.released, RELEASED))
    rows = list(range(len(distribution.labels)))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": shares,
            "y": rows,
            "marker": {"color": colour},
            "hovertemplate": "%{x:.1%}",
        }
        for name, shares, colour in sides
    ]
    names = [label(text, 28) for text in distribution.labels]
    yaxis = {
        "tickvals": rows,
        "ticktext": names,
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
    }
    grid = Grid(
        ["Group", "Confidential", "Released"],
        [
            [text, *("withheld" if share is None else percent(share) for share in shares)]
            for text, *shares in zip(distribution.labels, distribution.observed, distribution.released, strict=True)
        ],
    )
    plot = figure(traces, height=max(240, 70 + 26 * len(rows)), xaxis={"tickformat": ".3~%"}, yaxis=yaxis)
    return Chart(plot, grid, distribution.variable)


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
    plain = {"showgrid": False, "zeroline": False}
    xaxis = plain | {"tickvals": list(range(len(tables.rows))), "ticktext": [label(name, 16) for name in tables.rows]}
    yaxis = plain | {"tickvals": list(range(len(by_column))), "ticktext": [label(name) for name in tables.columns]}
    plot = figure(
        [trace], 120 + 24 * len(by_column), xaxis=xaxis | {"side": "top"}, yaxis=yaxis | {"autorange": "reversed"}
    )
    grid = Grid(["Variable", *tables.rows], [[name, *row] for name, row in zip(tables.columns, texts, strict=True)])
    return Section(
        "Two-way tables",
        f"Synthesised variables were crossed with the others in {tables.tables:,} tables, and the worst are shown. "
        "A ratio near 1 is no more difference than chance would make. Above 10, the relation has clearly changed.",
        [Chart(plot, grid)],
    )
