"""The Over time tab: trajectories, within-person correlation and longitudinal models."""

from typing import Any

from sdcportal.charts.blocks import Block, Chart, Gallery, Grid, Notice, Section
from sdcportal.charts.curves import band
from sdcportal.charts.labels import label
from sdcportal.charts.style import PALETTE, figure, number, overlap
from sdcportal.charts.utility import forests
from sdcportal.engine.core import percent
from sdcportal.engine.evidence import LongitudinalEvidence, RepeatedMeasure, Sides, Trajectory

LARGE_CHANGE = 0.03
"""In a correlation."""


def longitudinal_sections(evidence: LongitudinalEvidence) -> list[Section]:
    sections = (_trajectories(evidence), _correlations(evidence), *_models(evidence))
    return [section for section in sections if section.blocks]


def _trajectories(evidence: LongitudinalEvidence) -> Section:
    charts = [_chart(each) for each in evidence.measures if each.trajectories]
    blocks: list[Block] = [Gallery(charts) if charts else Notice("No period has enough people for a mean.")]
    if evidence.left_out:
        blocks.append(Notice(f"Further repeated measures that are not shown: {evidence.left_out:,}."))
    return Section(
        "Trajectories",
        "Each measure’s mean over time, in groups of people. Solid lines are the confidential data, and dotted lines "
        "with rings are the released files. Shading is the confidential mean’s 95% interval: a gap that is small "
        "beside it matters little. A period with too few people is left blank.",
        blocks,
    )


def _chart(measure: RepeatedMeasure) -> Chart:
    traces = [
        trace
        for each, colour in zip(measure.trajectories, PALETTE, strict=False)
        for trace in (_band(each, colour), _line(each, colour, True), _line(each, colour, False))
    ]
    shown = [at for each in measure.trajectories for at, mean in enumerate(each.means) if mean]
    spell = percent if measure.is_share else number
    rows = [
        [trajectory.group, period, *((spell(mean.observed), spell(mean.released)) if mean else ("–", "–"))]
        for trajectory in measure.trajectories
        for period, mean in zip(measure.periods, trajectory.means, strict=True)
    ]
    ticks: dict[str, Any] = {"tickvals": list(range(len(measure.periods))), "ticktext": [*map(label, measure.periods)]}
    ticks["range"] = [min(shown) - 0.3, max(shown) + 0.3]
    # Left to itself, Plotly slants long labels to the right, and drops those that then overflow.
    ticks |= {"tickangle": -50 if max(map(len, measure.periods)) > 4 else 0, "ticklabeloverflow": "allow"}
    plot = figure(
        traces,
        350,
        xaxis=ticks | {"title": {"text": label(measure.time)}, "showgrid": False, "zeroline": False},
        yaxis={"title": {"text": "Share of rows"}, "tickformat": ".1~%", "minallowed": -0.05, "maxallowed": 1.05}
        if measure.is_share
        else {"title": {"text": "Mean"}},
    )
    return Chart(plot, Grid(["Group", measure.time, "Confidential", "Released"], rows, grouped=True), measure.name)


def _band(trajectory: Trajectory, colour: str) -> dict[str, Any]:
    means = {at: mean for at, mean in enumerate(trajectory.means) if mean}
    low, high = ([each.observed + sign * each.margin for each in means.values()] for sign in (-1, 1))
    return band([*means], low, high, colour)


def _line(trajectory: Trajectory, colour: str, is_observed: bool) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(trajectory.group),
        "showlegend": is_observed,
        "y": [mean and (mean.observed if is_observed else mean.released) for mean in trajectory.means],
        "line": {"color": colour, "dash": "solid" if is_observed else "dot", "width": 2},
        "marker": {"size": 4} if is_observed else {"size": 9, "symbol": "circle-open"},
        "hovertemplate": f"{'Confidential' if is_observed else 'Released'}: %{{y}}",
    }


def _correlations(evidence: LongitudinalEvidence) -> Section:
    def cells(sides: Sides | None) -> tuple[str, str]:
        return (overlap(sides.observed), overlap(sides.released)) if sides else ("–", "–")

    measures = [each for each in evidence.measures if each.intraclass_correlation]
    pairs = [(each.intraclass_correlation, each.serial_correlation) for each in measures]
    rows = [
        [each.name, "Replaced" if each.replaced else "Kept", *cells(intraclass), *cells(serial)]
        for each, (intraclass, serial) in zip(measures, pairs, strict=True)
    ]
    moved = (any(each and abs(each.observed - each.released) > LARGE_CHANGE for each in pair) for pair in pairs)
    grid = Grid(
        ["Measure", "Values", "Any two rows: confidential", "Released", "Consecutive rows: confidential", "Released"],
        rows,
        frozenset(at for at, has_moved in enumerate(moved) if has_moved),
        text_columns=2,
        note=f"The figure for any two rows is the intraclass correlation. A change of over {LARGE_CHANGE} is marked.",
    )
    sentence = (
        "How alike a person’s rows are: 1 if the measure never changes, 0 if they differ as much as different people’s."
    )
    return Section("Within-person correlation", sentence, [grid] if rows else [])


def _models(evidence: LongitudinalEvidence) -> tuple[Section, Section]:
    models = [each.model for each in evidence.measures if each.model]
    rows = [[each.name, overlap(each.overlap), str(len(each.changes))] for each in models]
    sentence = (
        "Each measure on time and the quasi-identifiers, allowing for a person’s rows being alike. "
        "An interval overlap of 1 means that the files give the same result."
    )
    grids = [Grid(["Model", "Interval overlap", "Changed conclusions"], rows)] if rows else []
    plots = [plot for each in models if each.terms for plot in forests(each, each.name)]
    return (
        Section("Longitudinal models", sentence, grids),
        Section("Each longitudinal model", "Estimates with their 95% intervals.", plots, folded=True),
    )
