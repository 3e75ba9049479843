"""Every suggestion for a table. None depends on the codebook, so they are worked out once, after the upload."""

from collections.abc import Iterator
from dataclasses import replace

from sdcportal.engine.core import Progress, no_progress, part
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.dates import TimeLine
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.vocabulary import any_of
from sdcportal.engine.records.classification import build_records
from sdcportal.engine.records.conversion import coded
from sdcportal.engine.records.follow_up import recognized_follow_ups
from sdcportal.engine.records.records import Records
from sdcportal.engine.suggest.codes import suggest_codes
from sdcportal.engine.suggest.formulas import MAX_CODES, suggest_derived
from sdcportal.engine.suggest.orders import suggest_orders
from sdcportal.engine.suggest.roles import suggest_protections, suggest_roles
from sdcportal.engine.suggest.skips import suggest_skips
from sdcportal.engine.suggest.suggestion import Suggestion, Suggestions, entries_from
from sdcportal.engine.suggest.time_line import time_line_of
from sdcportal.engine.tables.cdisc import is_cdisc
from sdcportal.engine.tables.table import Table

_TIME = any_of(r"\w*time\w*")
_VISIT_OR_EVENT = any_of(r"visit\w*|wave|round|period|exam\w*|cycle|occasion|status|event|cens\w*|dea(?:th|d)|died")


def suggest(table: Table, progress: Progress = no_progress) -> Suggestions:
    roles = suggest_roles(table)
    progress(0.3)
    design = {
        name: role.design
        for name, role in roles.items()
        if role.design or role.change.mask or role.change.release is False
    }
    answers = [name for name, column in table.items() if column.type != "text" and roles[name].change.role != "direct"]
    asked = [name for name in answers if name not in design]
    # CDISC allows no codes for missing values, and a negative day is one before the first dose.
    codes = [] if is_cdisc(table) else list(suggest_codes({name: table[name] for name in asked}))
    # Rules are looked for as if the certain codes had been accepted.
    names = [name for name, column in table.items() if column.type != "text"]
    entries = entries_from(codes)
    for name in (name for name in asked if roles[name].change.type):
        entries[name] = entries.get(name, VariablePlan()).model_copy(update={"type": roles[name].change.type})
    plan = Plan(variables=entries)
    records = replace(build_records(table, plan, names, names), coded_skips={})
    doubtful = {name: coded(table[name], tuple(each.codes), {}) for name, each in plan.variables.items() if each.codes}
    protections = suggest_protections(table, records, asked)
    amounts = [name for name in asked if name not in doubtful]
    line = time_line_of(table, records, asked)
    derived = [each for each in suggest_derived(records, amounts) if not _is_fact_of_a_time(each, table, line)]
    computed = {suggestion.variable for suggestion in derived}
    gates = [name for name in answers if name not in computed and design.get(name, "weight") == "weight"]
    skips = suggest_skips(records, gates, design.keys(), doubtful, part(progress, 0.6, 1))
    orders = suggest_orders(records, [name for name in amounts if name not in computed])
    rules = [*without_cycles([*derived, *skips]), *orders]
    return Suggestions(
        version=2,
        items=(*roles.values(), *codes, *protections, *rules, *_follow_ups(records, asked)),
        time_line=line,
    )


def _is_fact_of_a_time(formula: Suggestion, table: Table, line: TimeLine) -> bool:
    """A visit's number or a death may go with the time, but must not change when the time is blurred."""
    sources = [Cells(name, table[name]) for name in parse(str(formula.change.derived)).names]
    timed = all(each.name in line.durations or each.mentions(_TIME) for each in sources)
    own = Cells(formula.variable, table[formula.variable])
    return timed and own.distinct <= MAX_CODES and bool(own.mentions(_VISIT_OR_EVENT))


def _follow_ups(records: Records, names: list[str]) -> Iterator[Suggestion]:
    for name, found in recognized_follow_ups(records, names).items():
        reason = (
            f'It looks like a time to an event, with "{found.status}" saying how follow-up ended. '
            "Check which answers are events: any other means censored."
        )
        change = VariablePlan(status=found.status, events=found.events)
        yield Suggestion(variable=name, kind="follow_up", change=change, reason=reason)


def without_cycles(suggestions: list[Suggestion]) -> Iterator[Suggestion]:
    """Drop each suggestion that would close a cycle of dependencies, so that all the rest can be accepted together."""
    needs: dict[str, set[str]] = {}
    for suggestion in suggestions:
        logic = filter(None, (suggestion.change.derived, suggestion.change.asked_when))
        names = [name for text in logic for name in parse(text).names]
        reached, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                waiting += needs.get(name, ())
        if suggestion.variable not in reached:
            needs.setdefault(suggestion.variable, set()).update(names)
            yield suggestion
