"""What a page of evidence is made of. The dashboards and the offline report both render these.

Blocks hold plain text and aggregates only: whatever is in one reaches a reviewer's browser.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Figure = dict[str, Any]
"""A Plotly figure as plain data, which is far quicker to build than Plotly's own objects."""

Tone = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    highlighted: frozenset[int] = frozenset()
    text_columns: int = 1
    """How many of the first columns hold words. The others hold numbers and align right."""
    folded_as: str = ""
    """If set, the table stays closed under these words."""


@dataclass(frozen=True)
class Chart:
    figure: Figure
    grid: Grid
    """The same numbers as a table."""
    title: str = ""


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Stats:
    items: Sequence[Stat]


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Gallery:
    """Small charts side by side."""

    charts: Sequence[Chart]


Block = Grid | Chart | Stats | Notice | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    sentence: str
    """How to read it, in plain words."""
    blocks: Sequence[Block]
    folded: bool = False
    """Detail that stays closed until the reader asks for it."""
