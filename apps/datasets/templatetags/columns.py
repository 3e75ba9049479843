"""A column at a glance. These show cell values, so they are for stewards' pages only."""

import re
from datetime import date, timedelta

from django import template
from django.utils.html import format_html
from django.utils.text import Truncator

from sdcportal.engine.tables import ColumnProfile

register = template.Library()

TYPES = {
    "integer": "Whole number",
    "number": "Number",
    "category": "Category",
    "ordinal": "Ordered category",
    "date": "Date",
    "text": "Free text",
}
_BARS, _BAR_WIDTH, _HEIGHT = 16, 5, 22


@register.filter
def type_name(kind: str) -> str:
    return TYPES[kind]


@register.filter
def sparkline(column: ColumnProfile) -> str:
    counts = (column.histogram.counts if column.histogram else [tally.count for tally in column.levels])[:_BARS]
    if not any(counts):
        return ""
    step = min(2 * _BAR_WIDTH, _BARS * _BAR_WIDTH // len(counts))
    heights = (max(1, round(_HEIGHT * count / max(counts))) if count else 0 for count in counts)
    bars = "".join(f"M{step * at} {_HEIGHT}v-{height}h{step - 1}v{height}z" for at, height in enumerate(heights))
    size = (_BARS * _BAR_WIDTH, _HEIGHT)
    return format_html('<svg class="spark" width="{}" height="{}" aria-hidden="true"><path d="{}"/></svg>', *size, bars)


@register.filter
def gist(column: ColumnProfile) -> str:
    """A number's range, or a category's commonest answers."""
    if not column.distinct:
        return "No values"
    if column.histogram:
        ends = (column.histogram.edges[0], column.histogram.edges[-1])
        spelled = map(_day if column.type == "date" else _number, ends)
        # A partial date's day is made up, so only the years are shown.
        return " to ".join(dict.fromkeys(end[:4] if column.partial_dates else end for end in spelled))
    if column.type == "text":
        return f"{column.distinct:,} different values"
    if column.type != "category" and column.distinct > 4:
        return " to ".join(_shortened(column.levels[at].value) for at in (0, -1))
    between = " / " if column.multi_select else ", "
    shown = between.join(Truncator(tally.label or tally.value).chars(20) for tally in column.levels[:3])
    return shown + (f" and {column.distinct - 3:,} more" if column.distinct > 3 else "")


def _shortened(value: str) -> str:
    """Codes and dates stay as they are written."""
    return _number(float(value)) if re.fullmatch(r"-?\d+\.\d{5,}", value) else value


def _number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e16 else f"{value:.4g}"


def _day(days: float) -> str:
    epoch = date(1970, 1, 1)
    return str(epoch + timedelta(min(max(days // 1, (date.min - epoch).days), (date.max - epoch).days)))
