from collections.abc import Iterable, Mapping

from django import template

from sdcportal.engine.records.codebook import Variable
from sdcportal.engine.records.wording import in_words, labelled

register = template.Library()
register.filter(in_words)


@register.simple_tag
def answers(codes: Iterable[str], variables: Mapping[str, Variable], name: str) -> str:
    return ", ".join(labelled(code, variables.get(name)) for code in codes)
