"""Suggested roles and protections, from what each column is recognised to hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import MIN_CELL, group_sizes, listed
from sdcportal.engine.plan.replicates import REPLICATE_METHODS
from sdcportal.engine.plan.variables import MAX_AGE, Role, VariablePlan
from sdcportal.engine.recognize import vocabulary
from sdcportal.engine.recognize.ages import BirthYears, birth_years, old_ages
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.column import IDENTIFYING, Kind, Recognition, recognize_table
from sdcportal.engine.recognize.copies import find_copies, identifier_of, in_order, is_measurement
from sdcportal.engine.recognize.groups import CLUSTER, family_id, has_small_groups, holds_sizes, is_site
from sdcportal.engine.recognize.repeated_ids import person_ids
from sdcportal.engine.recognize.repeats import find_repetitions
from sdcportal.engine.recognize.replicates import ReplicateSet, replicate_sets
from sdcportal.engine.recognize.row_groups import codes_of
from sdcportal.engine.recognize.text import are_typed_freely
from sdcportal.engine.records.donors import MAX_CODES
from sdcportal.engine.records.outcomes import MAX_STATES
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.relatives import shared_variables, singles_out_groups
from sdcportal.engine.suggest.cdisc import cdisc_roles
from sdcportal.engine.suggest.suggestion import NOT_RECOGNIZED, DesignPart, Suggestion
from sdcportal.engine.tables.table import Column, Table

_ROLES: dict[Kind, Role] = {
    **dict.fromkeys((*IDENTIFYING, "free_text"), "direct"),
    **dict.fromkeys(("age", "year", "demographic", "region"), "quasi"),
    "sensitive": "sensitive",
    "clinical": "clinical",
    "unknown": "clinical",
}
_DESIGN_PARTS = {
    "weight": "survey weight",
    "strata": "sampling stratum",
    "psu": "primary sampling unit",
    "replicates": "replicate weight",
    "family": "id of a household, family or matched set",
}
_SECOND_PART = (
    "It looks like a second weight, stratum or cluster. "
    "Only one of each is masked, and exact values can identify people, so withhold it."
)
_NAMES_UNITS = (
    "Everyone in a sampling unit has the same value, and few units share one. It would tell where each unit is, and "
    "synthesis cannot hide it, so withhold it."
)
_POPULATION_SIZE = (
    "It looks like each stratum’s population size, which can name the place. Withhold it, or name it in the survey "
    "design, where it narrows the intervals and is masked."
)


def suggest_roles(table: Table) -> dict[str, Suggestion]:
    recognized = recognize_table(table)
    roles = {name: _role(name, table[name], each) for name, each in recognized.items()}
    roles |= dict(_states_of_health(table, recognized))
    design = dict(_design(table))
    design = dict(_groups(table, design)) | design
    design |= dict(_household_design(table, design))
    design |= dict(_matched_sets(table, design))
    identifiers = {
        name: identifier_of(table[name], each.kind)
        for name, each in recognized.items()
        if each.kind in IDENTIFYING and name not in design
    }
    others = {name: in_order(table[name]) for name in table if identifiers and name not in (*identifiers, *design)}
    for name, source in find_copies(others, identifiers, lambda name: is_measurement(table[name], recognized[name])):
        reason = f'It is a recoding of "{source}", and would reveal that identifier.'
        roles[name] = Suggestion(variable=name, kind="role", change=VariablePlan(role="direct"), reason=reason)
    return roles | dict(_naming_units(table, recognized, design)) | design | dict(cdisc_roles(table))


def suggest_protections(table: Table, records: Records, names: Sequence[str]) -> Iterator[Suggestion]:
    """Safe Harbor's: years for dates, and one group for ages over 89. `records` lack the missing codes."""
    columns = {
        variable.name: replace(table[variable.name], values=records[variable.name], levels=variable.levels)
        for variable in map(records.variable, names)
    }
    numbers = {
        name: replace(column, type=records.variable(name).type)  # type: ignore[arg-type]
        for name, column in columns.items()
        if not records.variable(name).categorical
    }
    births = {birth.name: birth for birth in birth_years(numbers)}
    for name, column in (columns | numbers).items():
        keys, reasons = _limits_on_birth(births[name]) if name in births else ({}, [])
        if column.type == "date":
            keys["year_only"] = True
            reasons.insert(0, "This is optional. It keeps the true year, but loses the time between events.")
        elif (old := old_ages(name, column)) and (column.levels or old.top_code < np.nanmax(column.values)):
            # A top code alone would make groups of ages a column of numbers.
            keys |= {"top_code": old.top_code} | ({"type": "category"} if column.levels else {})
            reasons.append(
                f"Ages over 89 occur in {old.records:,} of the records. "
                "Safe Harbor puts them in one group, 90 or older."
            )
        if keys:
            change = VariablePlan.model_validate(keys)
            yield Suggestion(variable=name, kind="protection", change=change, reason=" ".join(reasons))


def _limits_on_birth(birth: BirthYears) -> tuple[dict[str, object], list[str]]:
    """Drawn years can pair as no record's do, so the extremes decide."""
    keys: dict[str, object] = {}
    reasons, first = [], np.nanmin(birth.years)
    if later := tuple(name for name, years in birth.others.items() if np.nanmax(years) - first > MAX_AGE):
        keys["top_code_age_at"] = later
        reasons.append(f"With {listed(later)}, a year of birth can reveal an age over 90. Such years are moved later.")
    if birth.ages_as_of and birth.ages_as_of - first > MAX_AGE:
        keys["bottom_code"] = birth.ages_as_of - MAX_AGE
        reasons.append("All ages were recorded in the same year, so the earliest years of birth reveal ages over 90.")
    return keys, reasons


def _role(name: str, column: Column, found: Recognition) -> Suggestion:
    role, reason = _ROLES[found.kind], found.reason or NOT_RECOGNIZED
    if column.type == "date":
        role, reason = "quasi", reason + " No true day or month is released unless you say so."
    elif found.kind == "date":
        reason += " To release it safely, open it, set its type to Date and its role to Quasi."
    change, recognized = VariablePlan(role=role), found.kind != "unknown"
    if role in ("clinical", "sensitive") and column.type == "category" and are_typed_freely(Cells(name, column)):
        change = VariablePlan(role=role, merge_below=MIN_CELL)
        reason += f" Many answers are one person’s own words, so those of fewer than {MIN_CELL} people are merged."
    elif found.kind == "demographic" and column.type == "integer" and _are_codes(Cells(name, column)):
        change = VariablePlan(role=role, type="category")
        reason += " Its numbers look like the codes of a classification, so it is treated as a category."
    return Suggestion(variable=name, kind="role", change=change, reason=reason, recognized=recognized)


def _are_codes(cells: Cells) -> bool:
    """Synthesised as amounts, occupations 4020 and 4040 could give a 4030 that means something else or nothing."""
    is_amount = cells.mentions(vocabulary.AMOUNT) or cells.mentions(vocabulary.DURATION)
    # Numbers up to 100 may be a score, as of an occupation's prestige.
    are_many = cells.distinct > MAX_CODES and cells.numbers[-1] > 100
    return bool(cells.mentions(vocabulary.CODE) and are_many and not is_amount)


def _design(table: Table) -> Iterator[tuple[str, Suggestion]]:
    """A design has one weight. Any further one would be released exactly, and give its owners away."""
    sets = replicate_sets(table)
    own = dict(_replicate_weights(sets[0])) if sets else {}
    others = {name for each in sets[1:] for name in (each.weight, *each.replicates.columns)}
    taken: set[DesignPart] = {"weight"} if sets else set()
    for cells in sorted((Cells(name, column) for name, column in table.items()), key=_adjusted_first):
        name = cells.name
        part, further = _design_part(cells), cells.mentions(vocabulary.FURTHER_WEIGHT)
        if name in own:
            yield name, own[name]
        elif further or part in taken or name in others:
            yield name, _withheld(name, _SECOND_PART)
        elif part:
            taken.add(part)
            yield name, _as_part(name, part)
        elif name.casefold() == "fpc":
            yield name, _withheld(name, _POPULATION_SIZE)


def _matched_sets(table: Table, design: Mapping[str, Suggestion]) -> Iterator[tuple[str, Suggestion]]:
    """Tiny strata without weights or PSUs are no survey's. What their members are matched on is drawn once for all."""
    parts = {each.design: name for name, each in design.items() if each.design}
    if parts.keys() == {"strata"} and has_small_groups(Cells(name := parts["strata"], table[name])):
        reason = "It looks like the number of a matched set. Like a family’s id, it needs no role and is masked."
        yield name, _as_part(name, "family").model_copy(update={"reason": reason})


def _naming_units(
    table: Table, recognized: Mapping[str, Recognition], design: Mapping[str, Suggestion]
) -> Iterator[tuple[str, Suggestion]]:
    """Synthesis cannot hide a place that a whole PSU shares, and its name would undo the PSU's random label."""
    if units := [table[name].values for name, each in design.items() if each.design in ("strata", "psu")]:
        columns = {name: table[name].values for name, each in recognized.items() if each.kind == "region"}
        naming = [name for name, values in columns.items() if singles_out_groups(values, units)]
        for name in shared_variables(columns, naming, codes_of(*units)):
            change = VariablePlan(role="quasi", release=False)
            yield name, Suggestion(variable=name, kind="role", change=change, reason=_NAMES_UNITS)


def _states_of_health(table: Table, recognized: Mapping[str, Recognition]) -> Iterator[tuple[str, Suggestion]]:
    """A "state" of a few numbers that changes for most people is a stage of illness. Few people move so often."""
    regions = (Cells(name, table[name]) for name, each in recognized.items() if each.kind == "region")
    states = [
        each.name for each in regions if each.mentions(vocabulary.STATE) and each.whole and each.distinct <= MAX_STATES
    ]
    person = (
        next((each.column for each in find_repetitions(table) if not each.could_be_cluster), None) if states else None
    )
    for name in states if person else ():
        rows = pd.Series(table[name].values).groupby(person_ids(table, str(person))).agg(["count", "nunique"])
        if (rows["nunique"][rows["count"] > 1] > 1).mean() > 0.5:
            reason = (
                "It changes from visit to visit for most people, so it looks like a state of health and not a place."
            )
            yield name, Suggestion(variable=name, kind="role", change=VariablePlan(role="clinical"), reason=reason)


def _adjusted_first(cells: Cells) -> list[bool]:
    return [not (cells.mentions(kind) and _design_part(cells) == "weight") for kind in vocabulary.ADJUSTED_WEIGHTS]


def _groups(table: Table, design: Collection[str]) -> Iterator[tuple[str, Suggestion]]:
    """Where people have several rows, they may change households, which a design does not allow."""
    others = [Cells(name, column) for name, column in table.items() if name not in design]
    for cells in filter(is_site, others):
        reason = "It looks like a site or physician. Each gets a random label, and those with few people are merged."
        change = VariablePlan(role="clinical", type="category", mask=True, merge_below=MIN_CELL)
        yield cells.name, Suggestion(variable=cells.name, kind="role", change=change, reason=reason)
    if (family := family_id(others)) and not find_repetitions(table):
        yield family.name, _as_part(family.name, "family")
        sizes = group_sizes(codes_of(family.column.values))
        reason = "It is the number of rows in each family, which the file shows anyway. The family’s intruder knows it."
        for name in (each.name for each in others if not each.column.levels and holds_sizes(each.column.values, sizes)):
            yield name, Suggestion(variable=name, kind="role", change=VariablePlan(role="clinical"), reason=reason)


def _household_design(table: Table, design: Mapping[str, Suggestion]) -> Iterator[tuple[str, Suggestion]]:
    """A "weight" that a household shares is no body's, and the clusters of a weighted sample are its PSUs."""
    parts = {each.design: name for name, each in design.items() if each.design}
    columns = [Cells(name, column) for name, column in table.items()]
    if "family" in parts and "weight" not in parts:
        plain = (each for each in columns if each.mentions(vocabulary.PLAIN_WEIGHT) and not each.column.levels)
        weights = {each.name: each.column.values for each in plain if (each.column.values > 0).all()}
        for name in shared_variables(weights, [*weights], codes_of(table[parts["family"]].values))[:1]:
            parts["weight"] = name
            yield name, _as_part(name, "weight")
    if "weight" in parts and "psu" not in parts:
        clusters = (each for each in columns if each.mentions(CLUSTER) and is_site(each))
        for name in [each.name for each in clusters if len(each.present) == len(each.column.values)][:1]:
            yield name, _as_part(name, "psu")


def _withheld(name: str, reason: str) -> Suggestion:
    return Suggestion(variable=name, kind="role", change=VariablePlan(role="sensitive", release=False), reason=reason)


def _as_part(name: str, part: DesignPart) -> Suggestion:
    reason = f"It looks like the {_DESIGN_PARTS[part]}. As part of the survey design it needs no role, and is masked."
    return Suggestion(variable=name, kind="role", change=VariablePlan(), reason=reason, design=part)


def _replicate_weights(found: ReplicateSet) -> Iterator[tuple[str, Suggestion]]:
    replicates = found.replicates
    method = REPLICATE_METHODS.get(replicates.method)
    reason = f'It is one of {len(replicates.columns)} replicate weights of "{found.weight}". ' + (
        f"Their pattern fits this method: {method}." if method else "Their pattern does not show how they were made."
    )
    yield found.weight, _as_part(found.weight, "weight")
    for at, name in enumerate(replicates.columns):
        update = {"reason": reason, "replicates": None if at else replicates}
        yield name, _as_part(name, "replicates").model_copy(update=update)


def _design_part(cells: Cells) -> DesignPart | None:
    weighs = cells.mentions(vocabulary.WEIGHT)
    if cells.mentions(vocabulary.PSU) and cells.distinct > 1:
        return "psu"
    if cells.mentions(vocabulary.STRATA) and not weighs and cells.distinct > 1:
        return "strata"
    if not (weighs or cells.mentions(vocabulary.SAMPLING)) or cells.column.type not in ("integer", "number"):
        return None
    if cells.distinct < 2 or cells.numbers[0] < 0:
        return None
    low, high = cells.quantiles(0.02, 0.98)
    if cells.mentions(vocabulary.MAYBE_BODY_WEIGHT) and 20 < low < high < min(3.5 * low, 600):
        return None
    return "weight" if cells.mentions(vocabulary.SAMPLING) or _has_values_of_survey_weight(cells) else None


def _has_values_of_survey_weight(cells: Cells) -> bool:
    """Everyone has one, and either the mean is scaled to 1 or the values are too large or spread for a body."""
    if cells.mentions(vocabulary.BODY):
        return False
    low, median, high = cells.quantiles(0.02, 0.5, 0.98)
    complete = len(cells.present) == len(cells.column.values)
    scaled = cells.distinct > 2 and low > 0 and abs(cells.present.mean() - 1) < 0.02
    # A birth weight in grams is under 6,000, and the heaviest babies are a few times the lightest.
    spread = cells.mentions(vocabulary.PLAIN_WEIGHT) and median > 300 and high > 12 * low > 0
    return bool(np.median(cells.numbers) > 6000 or (complete and (scaled or spread)))
