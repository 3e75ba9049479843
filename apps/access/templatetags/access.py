from typing import Any

from django import template

from apps.access import selectors
from apps.accounts.models import User
from apps.releases.models import State
from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.wording import in_words

register = template.Library()
register.filter(in_words)

MOST_ANSWERS = 12
_KINDS = {"integer": "Whole numbers", "number": "Numbers", "date": "Dates", "text": "Free text"}


@register.filter
def values_of(variable: Variable) -> str:
    """People see this before they have access, so a long list of answers is only counted."""
    if variable.type in _KINDS:
        return _KINDS[variable.type]
    count = len(variable.levels)
    return f"{count:,} categories" if count > MOST_ANSWERS else " · ".join(map(variable.answer, range(count)))


@register.inclusion_tag("access/news.html")
def access_news(user: User) -> dict[str, Any]:
    """For the home page: what waits for someone whether or not they are in the study."""
    requests = user.access_requests.filter(release__state=State.PUBLISHED).select_related("release__study")
    newest = {asked.release_id: asked for asked in requests.order_by("id")}
    fetched = set(user.downloads.values_list("release", flat=True))
    return {
        "recalls": selectors.recalls_to_confirm(user),
        "requests": [each for each in newest.values() if not (each.state == "granted" and each.release_id in fetched)],
    }
