"""Suggested rules that one number never exceeds another, as an age at diagnosis cannot exceed the age.

Without them, imputation and synthesis draw impossible records.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdcportal.engine.plan.conditions import quote_name
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.vocabulary import AGE, NOT_YEARS, split_words
from sdcportal.engine.records.records import Records
from sdcportal.engine.suggest.ranks import fixed_sample
from sdcportal.engine.suggest.suggestion import Suggestion

TOLERANCE = 0.005
MIN_BY_CHANCE = 10
"""The expected number of violations if the two variables were independent."""
MIN_AT_LIMIT = 3
"""Records within 1 of the limit. A true limit is sometimes reached, which mere correlation does not bring about."""
MIN_VALUES = 6
MAX_PER_VARIABLE = 2
_SCREEN_WORK = 1e9
_CANDIDATES = 10


class Order(NamedTuple):
    name: str
    limit: str
    records: int
    broken: int
    by_chance: float


def suggest_orders(records: Records, names: list[str]) -> Iterator[Suggestion]:
    for order in find_orders(records, names):
        yield Suggestion(
            variable=order.name,
            kind="rule",
            change=VariablePlan(),
            rule=f"{quote_name(order.name)} <= {quote_name(order.limit)}",
            reason=f"It holds in {order.records - order.broken:,} of the {order.records:,} records that have both. "
            f"If the two were unrelated, about {order.by_chance:,.0f} would break it.",
            violations=order.broken,
        )


def find_orders(records: Records, names: list[str]) -> Iterator[Order]:
    sampled = fixed_sample(records, 5000)
    numbers = [name for name in names if _is_amount(sampled, name)]
    values = np.array([sampled[name] for name in numbers], dtype=np.float32).T
    screened = int(np.clip(_SCREEN_WORK / max(len(numbers), 1) ** 2, 100, 1000))
    for at, name in enumerate(numbers):
        rows = values[np.flatnonzero(~np.isnan(values[:, at]))[:screened]]
        own = rows[:, [at]]
        # Pairing each record with its neighbour shows how often chance alone would break the rule.
        by_chance = (np.roll(own, 1) > rows).sum(axis=0) * ((own > rows).sum(axis=0) <= 1 + TOLERANCE * len(rows))
        by_chance[at] = 0
        likeliest = [other for other in np.argsort(-by_chance, kind="stable")[:_CANDIDATES] if by_chance[other]]
        found = filter(None, (_checked(records, name, numbers[other], len(numbers) ** 2) for other in likeliest))
        yield from list(found)[:MAX_PER_VARIABLE]


def _is_amount(records: Records, name: str) -> bool:
    values = records[name]
    return not records.variable(name).categorical and len(np.unique(values[~np.isnan(values)])) >= MIN_VALUES


def _is_age(records: Records, name: str) -> bool:
    text = split_words(f"{name} {records.variable(name).label}")
    return bool(AGE.search(text)) and not NOT_YEARS.search(text)


def _checked(records: Records, name: str, limit: str, pairs: int) -> Order | None:
    if (records.variable(name).type == "date") != (records.variable(limit).type == "date"):
        return None
    both = ~np.isnan(records[name] + records[limit])
    low, high = records[name][both], records[limit][both]
    broken, step = int((low > high).sum()), 1 if records.variable(name).type != "number" else 0
    # Ties at 0 are no evidence of a limit.
    at_limit = np.sum((low > step) & (low <= high) & (high - low <= step))
    if broken > TOLERANCE * len(low) or not (low < high).any():
        return None
    if at_limit < MIN_AT_LIMIT and not (_is_age(records, name) and _is_age(records, limit)):
        return None
    by_chance = np.searchsorted(np.sort(high), low).mean()
    # P(no violation by chance) is about exp(-by_chance). Apply a Bonferroni correction for the number of pairs.
    if by_chance < max(MIN_BY_CHANCE, np.log(100 * pairs)) + 10 * broken:
        return None
    return Order(name, limit, len(low), broken, float(by_chance))
