"""Tags and filters that every template has."""

from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html

from sdcportal.charts.style import percent

register = template.Library()
register.filter(percent)


@register.filter
def when(moment: datetime | None) -> str:
    if moment is None:
        return ""
    local = timezone.localtime(moment)
    return format_html('<time datetime="{}">{} {}</time>', moment.isoformat(), local.day, f"{local:%b %Y, %H:%M %Z}")


@register.filter
def lines(text: str) -> list[str]:
    return str(text).splitlines()
