"""One look for every chart, and numbers as readers expect them."""

import html
import math
import textwrap
from typing import Any

from sdcportal.charts.blocks import Figure
from sdcportal.engine.evidence.cells import MIN_CELL

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6B7280", "#000000")
OBSERVED, RELEASED = PALETTE[:2]
MUTED = "#9AA4B2"
INK = "#1B2733"
SEQUENTIAL = [[0, "#F1F6FA"], [0.5, "#56B4E9"], [1, "#08306B"]]

_AXIS = {"automargin": True, "gridcolor": "#E6EAEF", "zerolinecolor": "#C3CBD5", "title": {"standoff": 10}}
_TEMPLATE = {
    "layout": {
        "font": {"family": "Inter, system-ui, sans-serif", "size": 13, "color": INK},
        "colorway": PALETTE,
        "margin": {"l": 8, "r": 16, "t": 36, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": _AXIS,
        "yaxis": _AXIS | {"ticklabelstandoff": 6},
    },
}


def figure(traces: list[dict[str, Any]], height: int = 320, **layout: Any) -> Figure:
    """It grows until the labels of its rows fit."""
    if rows := layout.get("yaxis", {}).get("ticktext"):
        height = max(height, 90 + len(rows) * (23 + 17 * max(text.count("<br>") for text in rows)))
    return {"data": traces, "layout": {"template": _TEMPLATE, "height": height, **layout}}


def label(text: str, width: int = 40) -> str:
    """Users' text for a chart. Plotly renders HTML and fills %{...}, so every label must pass through here."""
    # Long names often differ only at their end, so the middle goes.
    words = [word if len(word) <= width else f"{word[: width // 2]}…{word[2 - width // 2 :]}" for word in text.split()]
    lines = textwrap.wrap(" ".join(words), width, max_lines=3, placeholder="…")
    return "<br>".join(html.escape(line, quote=False).replace("%{", "%&#123;") for line in lines)


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, without an exponent where it can be helped."""
    if value is None or not math.isfinite(value):
        return "–"
    if value != 0 and abs(value) < 1e-5:
        return f"{value:.{digits - 1}e}"
    places = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{places}f}"


def percent(share: float | None, places: int = 1) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{share:.{places}%}"


def count(value: int | None) -> str:
    """None is a suppressed count."""
    return f"under {MIN_CELL}" if value is None else f"{value:,}"
