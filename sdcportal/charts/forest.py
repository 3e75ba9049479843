"""A forest plot: estimates with their intervals, in several series side by side."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from sdcportal.charts.blocks import Chart, Grid
from sdcportal.charts.style import INK, MUTED, PALETTE, figure, label, number

MAX_PLOTTED = 40
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x")


class Interval(Protocol):
    @property
    def estimate(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def forest_plot(
    terms: Sequence[str],
    series: Mapping[str, Sequence[Interval | None]],
    title: str = "",
    overlaps: Sequence[float] = (),
    zero_line: bool = True,
) -> Chart:
    """Each series has an entry for each term. The table holds every term, and the plot the first forty."""
    rows = min(len(terms), MAX_PLOTTED)
    traces = [_series(name, intervals[:rows], at, len(series)) for at, (name, intervals) in enumerate(series.items())]
    layout: dict[str, Any] = {
        "xaxis": {"title": {"text": "Estimate and 95% interval"}, "zeroline": zero_line},
        "yaxis": {
            "tickvals": list(range(rows)),
            "ticktext": [label(term) for term in terms[:rows]],
            "range": [rows - 0.5, -0.5],
            "ticklabelstandoff": 6,
            "showgrid": False,
            "zeroline": False,
        },
    }
    if overlaps:
        traces.append(_overlap_bars(overlaps[:rows]))
        layout["xaxis"]["domain"] = [0, 0.76]
        layout["xaxis2"] = {"domain": [0.82, 1], "range": [0, 1.35], "tickvals": [0, 0.5, 1]}
        layout["xaxis2"]["title"] = {"text": "Overlap"}
    grid = Grid(
        ["Term", *series, *(["Overlap"] if overlaps else [])],
        [
            [
                term,
                *(interval_text(each[at]) for each in series.values()),
                *([f"{overlaps[at]:.2f}"] if overlaps else []),
            ]
            for at, term in enumerate(terms)
        ],
    )
    return Chart(figure(traces, height=110 + rows * (12 + 10 * max(2, len(series))), **layout), grid, title)


def interval_text(interval: Interval | None) -> str:
    return f"{number(interval.estimate)} ({number(interval.low)} to {number(interval.high)})" if interval else "–"


def _series(name: str, intervals: Sequence[Interval | None], place: int, count: int) -> dict[str, Any]:
    given = [(row, interval) for row, interval in enumerate(intervals) if interval]
    colour, offset = PALETTE[place % len(PALETTE)], (place - (count - 1) / 2) * 0.64 / count
    return {
        "type": "scatter",
        "mode": "markers",
        "name": label(name),
        "x": [_short(interval.estimate) for _, interval in given],
        "y": [round(row + offset, 2) for row, _ in given],
        "error_x": {
            "array": [_short(interval.high - interval.estimate) for _, interval in given],
            "arrayminus": [_short(interval.estimate - interval.low) for _, interval in given],
            "color": colour,
            "width": 0,
        },
        "marker": {"color": colour, "symbol": _SYMBOLS[place % len(_SYMBOLS)], "size": 8},
        "text": [interval_text(interval) for _, interval in given],
        "hoverinfo": "text+name",
    }


def _overlap_bars(overlaps: Sequence[float]) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "xaxis": "x2",
        "x": [round(max(overlap, 0), 2) for overlap in overlaps],
        "y": list(range(len(overlaps))),
        "text": [f"{overlap:.2f}" for overlap in overlaps],
        "textposition": "outside",
        "cliponaxis": False,
        "textfont": {"color": INK},
        "marker": {"color": MUTED},
        "width": 0.4,
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _short(value: float) -> float:
    return float(f"{value:.6g}")
