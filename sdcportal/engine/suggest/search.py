"""Every suggestion for a table. None depends on the codebook, so they are worked out once, after the upload."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.progress import Progress, part, unwatched
from sdcportal.engine.records.classify import resolved
from sdcportal.engine.suggest.derived import suggest_derived
from sdcportal.engine.suggest.missing_codes import suggest_missing_codes
from sdcportal.engine.suggest.orders import suggest_orders
from sdcportal.engine.suggest.roles import suggest_protection, suggest_role
from sdcportal.engine.suggest.skips import suggest_skips
from sdcportal.engine.suggest.suggestion import Suggestion, Suggestions
from sdcportal.engine.tables.table import Table


def suggest(table: Table, progress: Progress = unwatched) -> Suggestions:
    roles, codes = {}, {}
    for done, (name, column) in enumerate(table.items()):
        progress(0.3 * done / len(table))
        roles[name] = suggest_role(name, column)
        if roles[name].change.role != "direct" and (found := suggest_missing_codes(name, column)):
            codes[name] = found
    roles |= _one_of_each_design_part(roles.values())
    # Rules are looked for as if the suggested codes had been accepted.
    names = [name for name, column in table.items() if column.type != "text"]
    plan = Plan(variables={name: found.change for name, found in codes.items()})
    records = replace(resolved(table, plan, names, names), coded_skips={})
    answers = [name for name in names if roles[name].change.role != "direct"]
    numbers = (name for name in answers if not records.variable(name).categorical)
    protections = filter(None, (suggest_protection(name, table[name], records[name]) for name in numbers))
    derived = list(suggest_derived(records, [name for name in answers if not roles[name].design]))
    computed = {suggestion.variable for suggestion in derived}
    gates = [name for name in answers if name not in computed]
    skips = suggest_skips(records, gates, part(progress, 0.6, 1))
    orders = suggest_orders(records, [name for name in gates if not roles[name].design])
    rules = [*_without_circles([*derived, *skips]), *orders]
    return Suggestions(items=(*roles.values(), *codes.values(), *protections, *rules))


def _one_of_each_design_part(roles: Iterable[Suggestion]) -> dict[str, Suggestion]:
    """A design has one weight. Any further one would be released exactly, and give its owners away."""
    taken, spare = set(), {}
    for role in roles:
        if role.design and role.design in taken:
            change = role.change.model_copy(update={"role": "sensitive", "release": False})
            reason = (
                "It looks like a second weight, stratum or cluster. Unmasked it can give people away, so withhold it."
            )
            spare[role.variable] = Suggestion(variable=role.variable, kind="role", change=change, reason=reason)
        taken.add(role.design)
    return spare


def _without_circles(suggestions: list[Suggestion]) -> Iterator[Suggestion]:
    """So that all of them can be accepted together."""
    needs: dict[str, set[str]] = {}
    for suggestion in suggestions:
        names = parse(suggestion.change.derived or suggestion.change.asked_when or "").names
        reached, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                waiting += needs.get(name, ())
        if suggestion.variable not in reached:
            needs.setdefault(suggestion.variable, set()).update(names)
            yield suggestion
