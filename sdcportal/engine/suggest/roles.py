"""Suggested roles and protections, from a column's name, label and values."""

from collections.abc import Iterator

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.plan.variables import Role, VariablePlan
from sdcportal.engine.records.identifiers import are_record_numbers, nearly_unique
from sdcportal.engine.records.unread_dates import could_be_day_counts, could_be_packed_dates
from sdcportal.engine.suggest import vocabulary
from sdcportal.engine.suggest.suggestion import DesignPart, Suggestion
from sdcportal.engine.suggest.vocabulary import TOPICS, VALUE_PATTERNS, words
from sdcportal.engine.tables.table import Column

SAMPLED_ANSWERS = 200
LONGEST_PATTERN = 120
OLDEST_SAFE_AGE = 89
_TO_CONVERT = " To release their year, make its type a date and give it another role."


def suggest_role(name: str, column: Column) -> Suggestion:
    present = column.values[~np.isnan(column.values)]
    distinct = np.unique(present)
    if part := _design_part(name, column, distinct):
        what = {"weight": "survey weight", "strata": "sampling stratum", "psu": "primary sampling unit"}[part]
        reason = f"It looks like the {what}. As part of the survey design it needs no role, and is masked."
        return Suggestion(variable=name, kind="role", change=VariablePlan(), reason=reason, design=part)
    role, reason = next(_findings(name, column, distinct, len(present)))
    return Suggestion(variable=name, kind="role", change=VariablePlan(role=role), reason=reason)


def suggest_protection(name: str, column: Column, values: FloatArray) -> Suggestion | None:
    """Safe Harbor's two. `values` are the column's, without its missing codes."""
    text = words(f"{name} {column.label}")
    if column.type == "date":
        reason = "Exact dates are withheld. Safe Harbor allows the year, and this releases it."
        if "birth" in text or "dob" in text.split():
            reason += " If anyone is over 89, also set a bottom code, so that the year does not tell their age."
        return Suggestion(variable=name, kind="protection", change=VariablePlan(year_only=True), reason=reason)
    in_years = not any(vocabulary.NOT_YEARS.search(words(each)) for each in (name, column.label))
    old = int((values >= OLDEST_SAFE_AGE + 1).sum())
    if vocabulary.AGE.search(text) and in_years and old and OLDEST_SAFE_AGE + 1 < np.nanmax(values) < 130:
        reason = f"Ages over 89 occur in {old:,} of the records. Safe Harbor puts them in one group, 90 or older."
        change = VariablePlan(top_code=OLDEST_SAFE_AGE + 1)
        return Suggestion(variable=name, kind="protection", change=change, reason=reason)
    return None


def _findings(name: str, column: Column, distinct: FloatArray, answered: int) -> Iterator[tuple[Role, str]]:
    """The gravest first. The last always applies."""
    spaced = distinct[:: max(1, len(distinct) // SAMPLED_ANSWERS)]
    answers = [column.levels[int(index)] for index in spaced] if column.levels else []
    for what, pattern in VALUE_PATTERNS.items():
        if sum(bool(pattern.fullmatch(answer[:LONGEST_PATTERN])) for answer in answers) > len(answers) / 3:
            yield "direct", f"Its values look like {what}."
    texts = {"name": words(name), "label": words(column.label)}
    if column.type == "date":
        yield "quasi", "It holds dates, which others can know. Exact dates are withheld unless you release them."
    said = [
        (topic, f"Its {place} suggests {topic.what}.")
        for topic in TOPICS
        for place, text in texts.items()
        if topic.pattern.search(text) and len(distinct) >= min(topic.least_distinct, answered)
    ]
    yield from (("direct", reason) for topic, reason in said[:1] if topic.role == "direct")
    if len(distinct) > 12 and _are_unread_dates(texts, column, distinct):
        yield "direct", "It seems to hold exact dates, although they were not read as dates." + _TO_CONVERT
    if column.type == "text" or (answers and nearly_unique(len(distinct), answered)):
        if np.mean([len(answer.split()) for answer in answers] or [0]) >= 3:
            yield "direct", "It is free text, which can name people and places."
        yield "direct", "It is text that differs from record to record, as names and record numbers do."
    if answers and all(len(answer) == 5 and answer.isdecimal() for answer in answers) and len(answers) > 2:
        yield "direct", "Its values look like ZIP codes."
    if column.type == "integer" and are_record_numbers(distinct, answered):
        yield "direct", "Nearly every record has its own whole number, as with a record number."
    yield from ((topic.role, reason) for topic, reason in said)
    if not column.levels and could_be_day_counts(distinct):
        yield "direct", "Its numbers could be exact dates, as a spreadsheet, SAS or Stata counts them." + _TO_CONVERT
    yield "clinical", "Nothing in its name, label or values points to a person."


def _are_unread_dates(texts: dict[str, str], column: Column, distinct: FloatArray) -> bool:
    """Day counts or text under a date's name, or numbers such as 20240131 under any."""
    if any(map(vocabulary.DATE.search, texts.values())) and (column.levels or np.median(distinct) > 3000):
        return True
    return not column.levels and could_be_packed_dates(distinct)


def _design_part(name: str, column: Column, distinct: FloatArray) -> DesignPart | None:
    text = words(f"{name} {column.label}")
    if len(distinct) < 2:
        return None
    if vocabulary.PSU.search(text):
        return "psu"
    if vocabulary.STRATA.search(text) and not vocabulary.WEIGHT.search(text):
        return "strata"
    if column.type not in ("integer", "number") or distinct[0] < 0:
        return None
    # No body weighs this much, even in grams at birth.
    heavy = np.median(distinct) > 6000
    return "weight" if vocabulary.SAMPLING.search(text) or (vocabulary.WEIGHT.search(text) and heavy) else None
