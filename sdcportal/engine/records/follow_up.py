"""Which variables are times to an event, and each record's event and cumulative hazard."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.plan.codebook import FollowUp, Variable
from sdcportal.engine.plan.lookup import Answers
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.recognize.follow_up import find_events, find_follow_ups
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import Column, level_numbers, spell_number


def with_follow_ups(records: Records, plan: Plan) -> Records:
    """The codebook's word comes first, then a declared analysis's, and then what the columns seem to be.

    This only tells models how to read a time. It changes no value.
    """
    stated = {name: entry for name, entry in plan.variables.items() if entry.status is not None}
    found = {
        name: _stated(records, name, entry.status, entry.events)
        for name, entry in stated.items()
        if entry.status and name in records.codebook and entry.status in records.codebook
    }
    for time, follow_up in _declared(records, plan):
        if time not in stated:
            found.setdefault(time, follow_up)
    taken = {*stated, *found, *(each.status for each in found.values())}
    found |= recognized_follow_ups(records, [name for name in records.codebook.answers if name not in taken])
    marked = (records.variable(name).model_copy(update={"follow_up": each}) for name, each in found.items())
    return replace(records, codebook=records.codebook.with_variables(*marked)) if found else records


def recognized_follow_ups(records: Records, names: list[str]) -> dict[str, FollowUp]:
    return find_follow_ups({name: _column(records, name) for name in names})


def follow_up_of(records: Records, time: str, status: str, event: str | None = None) -> FollowUp:
    """For an analysis of this time and status. Its `event` is an event, whatever else the status is taken to mean."""
    known = records.variable(time).follow_up
    if known is None or known.status != status:
        known = FollowUp(status=status, events=find_events(status, _column(records, status), records[time]))
    if event is None:
        return known
    named = answers_called(records, status, event)
    return known if named and set(named) <= set(known.events) else FollowUp(status=status, events=named or (event,))


def event_kinds(records: Records, follow_up: FollowUp) -> FloatArray:
    """0 for a censored record, and otherwise the place of its answer among the events, from 1. NaN is no status."""
    values = records[follow_up.status]
    kinds = 0 * values
    for kind, code in enumerate(event_codes(records.variable(follow_up.status), follow_up), start=1):
        kinds[values == code] = kind
    return kinds


def event_codes(status: Variable, follow_up: FollowUp) -> FloatArray:
    """How the status's column holds each event. NaN for one that it has no level for."""
    if not status.categorical:
        return level_numbers(follow_up.events)
    return np.array([status.levels.index(each) if each in status.levels else np.nan for each in follow_up.events])


def nelson_aalen(time: FloatArray, event: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The distinct times, and the cumulative hazard at each. Records that lack a time or an event are left out."""
    known = ~np.isnan(time + event)
    times, at = np.unique(time[known], return_inverse=True)
    at_risk = np.bincount(at)[::-1].cumsum()[::-1]
    return times, (np.bincount(at, event[known]) / at_risk).cumsum()


def martingale_residuals(records: Records, time: str, follow_up: FollowUp) -> FloatArray:
    """Whether each record had any event, less its cumulative hazard: what predictors of the hazard explain."""
    event = np.sign(event_kinds(records, follow_up))
    times, hazard = nelson_aalen(records[time], event)
    return event - np.interp(records[time], times, hazard) if len(times) else event


def _stated(records: Records, time: str, status: str, events: tuple[str, ...]) -> FollowUp:
    if records.variable(time).type not in ("integer", "number"):
        raise InputError(
            f'"{time}" has an event indicator, so it must be a length of time: a number, not a date or a category.'
        )
    for event in events:
        if not answers_called(records, status, event):
            raise InputError(f'"{status}" is never "{event}", which is listed as an event of "{time}".')
    events = tuple(answer for event in events for answer in answers_called(records, status, event))
    if not (events := events or follow_up_of(records, time, status).events):
        raise InputError(
            f'Say which answers of "{status}" are events, on the page of "{time}".', in_plan="List them under events."
        )
    return FollowUp(status=status, events=events)


def _declared(records: Records, plan: Plan) -> Iterator[tuple[str, FollowUp]]:
    for analysis in plan.analyses:
        if (time := analysis.time) and time in records.codebook and analysis.outcome in records.codebook:
            follow_up = follow_up_of(records, time, analysis.outcome, analysis.event)
            if follow_up.events:
                yield time, follow_up


def answers_called(records: Records, name: str, text: str) -> tuple[str, ...]:
    """As the file spells them."""
    variable = records.variable(name)
    held = variable.levels or map(spell_number, np.unique(records[name][~np.isnan(records[name])]))
    return tuple(Answers(held, variable.value_labels).called(text))


def _column(records: Records, name: str) -> Column:
    variable = records.variable(name)
    kind = "category" if variable.type == "ordinal" else variable.type
    return Column(kind, records[name], variable.levels, variable.label, variable.value_labels)
