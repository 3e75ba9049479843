"""Horizontal bars, read against a limit."""

from collections.abc import Mapping, Sequence
from typing import Any

from sdcportal.charts.blocks import Figure
from sdcportal.charts.style import INK, OBSERVED, RELEASED, figure, label


def bars(
    names: Sequence[str],
    series: Mapping[str, Sequence[float]],
    axis_title: str,
    limit: float | None = None,
    shares: bool = True,
) -> Figure:
    """With two series, the first is the confidential data and the second the released files."""
    colours = (OBSERVED, RELEASED)[-len(series) :]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [round(value, 5) for value in values],
            "y": list(range(len(names))),
            "texttemplate": "%{x:.1%}" if shares else "%{x:.2f}",
            "textposition": "outside",
            "cliponaxis": False,
            "marker": {"color": colour},
            "hoverinfo": "skip",
        }
        for (name, values), colour in zip(series.items(), colours, strict=True)
    ]
    figures = [0, limit or 0, *(value for values in series.values() for value in values)]
    room = 0.14 * ((max(figures) - min(figures)) or 0.01)
    layout: dict[str, Any] = {
        "showlegend": len(series) > 1,
        "bargap": 0.35,
        "xaxis": {
            "title": {"text": axis_title},
            "tickformat": ".3~%" if shares else "",
            "range": [min(figures) - room * (min(figures) < 0), max(figures) + room],
        },
        "yaxis": {
            "tickvals": list(range(len(names))),
            "ticktext": [label(name, 56) for name in names],
            "range": [len(names) - 0.5, -0.5],
            "showgrid": False,
            "zeroline": False,
            "ticklabelstandoff": 6,
        },
    }
    if limit is not None:
        line = {"type": "line", "x0": limit, "x1": limit, "yref": "paper", "y0": 0, "y1": 1, "layer": "between"}
        name = f"Policy limit ({limit * 100:g}%)" if shares else f"Policy limit ({limit:g})"
        layout["shapes"] = [
            line | {"line": {"color": INK, "dash": "dash", "width": 1.5}, "name": name, "showlegend": True}
        ]
        layout["showlegend"] = True
    return figure(traces, height=110 + len(names) * (8 + 20 * len(series)), **layout)
