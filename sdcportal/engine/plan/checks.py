"""What a plan releases, whether every name in it is usable, and keeping it so through edits. It needs no records."""

import ast
from collections.abc import Iterator, Mapping

from sdcportal.engine.core import InputError, listed
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.dates import ADDED_LABELS, AGE_AT_INDEX
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.plan.table_plans import PERSONS_INDEX
from sdcportal.engine.plan.variables import VariablePlan

ColumnTypes = Mapping[str, str]
"""Each column of the file, with the type that it was read as."""


def entries_of(plan: Plan, types: ColumnTypes) -> dict[str, VariablePlan]:
    """The file's columns in order, then the derived ones that it lacks."""
    derived = (name for name, entry in plan.variables.items() if entry.derived)
    blank = VariablePlan()
    return {name: plan.variables.get(name, blank) for name in (*types, *derived)}


def unclassified(plan: Plan, types: ColumnTypes) -> list[str]:
    exempt = needing_no_role(plan)
    return [name for name, entry in entries_of(plan, types).items() if not entry.role and name not in exempt]


def needing_no_role(plan: Plan) -> set[str]:
    linking = filter(None, [plan.design.person, plan.design.time, plan.geography.tract if plan.geography else None])
    return {*plan.design.mentions(), *linking, *plan.consent.columns}


def why_withheld(name: str, plan: Plan, types: ColumnTypes) -> str | None:
    """A phrase that completes "It is withheld because ...", or None for a released variable."""
    entry = plan.variables.get(name) or VariablePlan()
    if name == plan.design.person and name not in plan.design.masked_labels:
        return "it names the person"
    # A design column under random labels reveals only which records share a value, so it can be released.
    if entry.role == "direct" and name not in plan.design.masked_labels:
        return "it is a direct identifier"
    if plan.geography and name == plan.geography.tract:
        return "neighbourhood features are released in its place"
    if entry.release is not None:
        return None if entry.release else "the codebook says so"
    if name in plan.design.mentions():
        return None
    if name in plan.consent.columns:
        return "it says who may be shared"
    if holds_dates(name, plan, types) and not entry.year_only:
        return None if is_timed(name, plan, types) else "it holds exact dates"
    return "it is free text" if (entry.type or types.get(name)) == "text" else None


def is_timed(name: str, plan: Plan, types: ColumnTypes) -> bool:
    """Whether it is a date that goes out as days from the index, or shifted."""
    entry = plan.variables.get(name) or VariablePlan()
    return (
        entry.role != "direct"
        and entry.release is not False
        and not entry.year_only
        and can_be_timed(name, plan, types)
    )


def can_be_timed(name: str, plan: Plan, types: ColumnTypes) -> bool:
    """A lone date has no interval to give, unless it is named as the index, or the person has other rows."""
    if plan.dates is None or not holds_dates(name, plan, types) or name in plan.design.mentions():
        return False
    if name in plan.variables and plan.variables[name].type not in (None, "date"):
        return False
    others = (other for other in entries_of(plan, types) if other != name)
    return bool(plan.dates.index or plan.tables or plan.design.time) or any(
        holds_dates(other, plan, types) for other in others
    )


def timed_dates(plan: Plan, types: ColumnTypes) -> list[str]:
    return [name for name in entries_of(plan, types) if is_timed(name, plan, types)] if plan.dates else []


def added_for_dates(plan: Plan, types: ColumnTypes) -> list[str]:
    """The quasi-identifiers that a run may add. The age needs a date of birth, which only the data can tell."""
    dates = timed_dates(plan, types)
    if not (dates or plan.tables) or plan.dates is None:
        return []
    index = plan.dates.index
    has_year = plan.dates.method == "days" and (index in (None, *dates) or plan.is_in_further_table(str(index)))
    return [name for name in ADDED_LABELS if (has_year or name == AGE_AT_INDEX) and name not in entries_of(plan, types)]


def holds_dates(name: str, plan: Plan, types: ColumnTypes, seen: frozenset[str] = frozenset()) -> bool:
    """Whether a variable holds exact dates, even if it is declared a category or derived from a date (date + 30)."""
    entry = plan.variables.get(name)
    if types.get(name) == "date" or (entry and entry.type == "date"):
        return True

    def is_date(node: ast.expr) -> bool:
        match node:
            case ast.Name(id=source):
                return source not in seen and holds_dates(source, plan, types, seen | {name})
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return is_date(node.left) != is_date(node.right)
            case ast.IfExp():
                return is_date(node.body) or is_date(node.orelse)
            case ast.Call(func=ast.Name(id="min" | "max" | "floor" | "round" | "abs")):
                return any(map(is_date, node.args))
        return False

    return bool(entry and entry.derived and is_date(parse(entry.derived).tree))


def released_names(plan: Plan, types: ColumnTypes) -> list[str]:
    return [name for name in entries_of(plan, types) if not why_withheld(name, plan, types)]


def used_names(plan: Plan, types: ColumnTypes) -> set[str]:
    """The released variables, and the withheld ones that the codebook's conditions name."""
    return {*released_names(plan, types), *(name for _, name in plan.codebook_mentions())}


def released_quasi(plan: Plan, types: ColumnTypes) -> list[str]:
    """The released quasi-identifiers outside the design, which are synthesised by default."""
    design = plan.design.mentions()
    quasi = (name for name, entry in entries_of(plan, types).items() if entry.role == "quasi")
    quasi = (name for name in quasi if name not in design and not is_timed(name, plan, types))
    return [*(name for name in quasi if not why_withheld(name, plan, types)), *added_for_dates(plan, types)]


def check_codebook_names(plan: Plan, types: ColumnTypes) -> None:
    """Refuse a codebook that names a variable which does not exist, or withholds a part of the design."""
    known = entries_of(plan, types)
    require_known((("the codebook", name) for name in plan.variables), known)
    index = plan.dates.index if plan.dates else None
    # An index date from another table is added once the tables are linked.
    elsewhere = [index] if index and (index == PERSONS_INDEX or plan.is_in_further_table(index)) else []
    require_known(plan.codebook_mentions(), {*known, *elsewhere})
    consent = (name for name in plan.consent.columns if not plan.is_in_further_table(name))
    require_known((("the consent settings", name) for name in consent), types)
    if index and not elsewhere and not holds_dates(index, plan, types):
        raise InputError(f'"{index}" cannot be the index date, because it holds no dates. Choose another.')
    require_known((("the design", name) for name in (plan.design.person, plan.design.time) if name), types)
    for name, entry in plan.variables.items():
        require_known(((f'the limit on the age that "{name}" implies', year) for year in entry.top_code_age_at), known)
        require_known([(f'the status of "{name}"', entry.status)] if entry.status else [], known)
    for name in plan.design.mentions():
        if reason := why_withheld(name, plan, types):
            raise InputError(
                f'"{name}" is part of the survey design, but is withheld because {reason}. Analysts need it. '
                "Clear its role and its release setting, or take it out of the design."
            )
    for name, entry in plan.variables.items():
        if entry.not_on and not plan.design.instrument:
            raise InputError(f'"{name}" is left off some instruments, but the design names no instrument column.')
        used = {other for text in (entry.asked_when, entry.derived) if text for other in parse(text).names}
        if plan.geography and plan.geography.tract in used:
            raise InputError(f'"{name}" depends on the census tract, which it would give away. Remove its condition.')


def _needed_in_release(plan: Plan) -> Iterator[tuple[str, str]]:
    """The names that must be released. An intruder's key, or a name in `also_replace` or `keep`, may be withheld."""
    synthesis = plan.synthesize and plan.synthesize.model_copy(update={"also_replace": (), "keep": ()})
    return plan.model_copy(update={"policy": Policy(), "synthesize": synthesis}).release_mentions()


def _check_release_names(plan: Plan, types: ColumnTypes) -> None:
    """Refuse an unknown name anywhere, and a withheld variable in the recipe or an analysis."""
    known = entries_of(plan, types)
    require_known(plan.release_mentions(), {*known, *plan.attached, *added_for_dates(plan, types)})
    for place, name in _needed_in_release(plan):
        if name in known and (reason := why_withheld(name, plan, types)):
            raise InputError(
                f'"{name}" is named in {place}, but is withheld because {reason}. Release it, or take it out there.'
            )
        if name in plan.variables and plan.variables[name].role == "direct":
            raise InputError(f'"{name}" is named in {place}, but is a direct identifier. Take it out there.')


def check_names(plan: Plan, types: ColumnTypes) -> None:
    """Everything that must hold of a plan's names before a run."""
    check_codebook_names(plan, types)
    if left := unclassified(plan, types):
        raise InputError(
            f"No role is set for {listed(left)}. Classify each column as direct, quasi, clinical or sensitive."
        )
    if not released_names(plan, types):
        raise InputError("Every variable is withheld, so there is nothing to release.")
    _check_release_names(plan, types)
    used = used_names(plan, types)
    undecided = {name: entry.undecided for name, entry in plan.variables.items() if entry.undecided and name in used}
    if undecided:
        codes = "; ".join(f"{', '.join(codes)} in {name}" for name, codes in list(undecided.items())[:20])
        raise InputError(
            f"It is unclear what a value of {listed(undecided)} stands for. It may be a code and not an answer.",
            in_plan=f'In question: {codes}. In the plan, replace each "?" under codes with "missing", "skip" (not '
            'asked), "zero", a bound such as ">30", or "answer".',
        )


def synthesis_following_roles(before: Plan, after: Plan, types: ColumnTypes) -> Synthesis | None:
    """The synthesis after a change of roles: new quasi-identifiers are added, and withheld variables dropped."""
    synthesis = after.synthesize
    if synthesis is None or synthesis != before.synthesize:
        return synthesis
    was = released_quasi(before, types)
    new = [name for name in released_quasi(after, types) if name not in was]
    if route := synthesis.high_risk:
        # A derived variable cannot be a key. The verdict names it as left out.
        keys = [name for name in new if name not in route.mentions() and not after.variables[name].derived]
        route = route.model_copy(update={"keys": (*route.keys, *keys)})
        return synthesis.model_copy(update={"high_risk": route, "variables": None}) if keys else synthesis
    if new or set(synthesis.variables or ()) - _releasable(after, types):
        synthesis = synthesis.unlisted(was)
    kept = tuple(name for name in synthesis.keep if name not in new)
    return synthesis.model_copy(update={"keep": kept})


def why_plan_cannot_run(plan: Plan, types: ColumnTypes) -> str | None:
    """The first unknown or withheld variable that the plan names outside the policy, as a message."""
    try:
        check_codebook_names(plan, types)
        _check_release_names(plan.model_copy(update={"policy": Policy()}), types)
    except InputError as error:
        return str(error)
    return None


def why_edit_breaks(before: Plan, after: Plan, types: ColumnTypes) -> str | None:
    """Why this edit would stop a runnable plan. A broken plan may be edited freely, so that it can be fixed."""
    fault = why_plan_cannot_run(after, types)
    if not fault or why_plan_cannot_run(before, types):
        return None
    lost = _releasable(before, types) - _releasable(after, types)
    in_design = (("the survey design", name) for name in after.design.mentions())
    for place, name in (*_needed_in_release(after), *in_design):
        if name in lost:
            act = "withheld" if name in entries_of(after, types) else "removed"
            return f'"{name}" cannot be {act}, because {place} uses it. Take it out there first.'
    return fault


def unknown_keys(plan: Plan, types: ColumnTypes) -> list[str]:
    """The intruders' keys that are no variable of this data."""
    known = {*entries_of(plan, types), *plan.attached, *added_for_dates(plan, types)}
    return [
        key for key in dict.fromkeys(plan.policy.mentions()) if key not in known and not plan.is_in_further_table(key)
    ]


def _releasable(plan: Plan, types: ColumnTypes) -> set[str]:
    return {*released_names(plan, types), *plan.attached, *added_for_dates(plan, types)}
