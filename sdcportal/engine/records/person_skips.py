"""Questions of a further table that only some people are asked, as pregnancy is asked of women at each visit.

A table's skip rule can name only its own columns, so the table gets a copy of the person's key. Without the rule, the
others' blanks would be imputed, or would tell their true key.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sdcportal.engine.core import FloatArray, IntArray
from sdcportal.engine.plan.checks import released_names
from sdcportal.engine.plan.conditions import quote_answer, quote_name
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.recognize.meanings import TableMeanings
from sdcportal.engine.records.classification import column_types
from sdcportal.engine.records.conversion import convert
from sdcportal.engine.records.links import Links
from sdcportal.engine.tables.table import Table, as_levels, row_count, rows_of
from sdcportal.engine.tables.upload import Upload, further_tables

MAX_GATE_LEVELS = 8
MIN_EXPECTED = 15
"""The people who would have answered by chance, among those who did not."""
_OWN_TO_MAIN = {"asked_when", "derived", "not_on", "top_code_age_at", "bands", "bottom_code", "merge_below"}


def with_person_skips(upload: Table, plan: Plan, links: Links) -> tuple[Table, Plan]:
    if not plan.tables or MAIN in links.orders:
        return upload, plan
    gates, tables, plans = dict(_gates(upload, plan)), dict(further_tables(upload)), dict(plan.tables)
    ages = dict(_ages(upload, plan))
    for name, own in plan.tables.items():
        table, entries, order = dict(tables[name]), dict(own.variables), links.orders[name]
        owners = np.zeros(row_count(table), dtype=np.int64)
        owners[order.rows] = order.person
        usable = {gate: answers for gate, answers in gates.items() if gate not in (*table, *plan.design.frame)}
        # A table with an age of its own has skip rules on that one.
        has_age = bool(TableMeanings(table).columns("age"))
        usable_ages = {gate: values for gate, values in ages.items() if not has_age and gate not in table}
        for column, entry in own.variables.items():
            if column not in table or entry.asked_when or entry.derived or entry.role == "direct":
                continue
            given = ~np.isnan(table[column].values[order.rows])
            if found := _skip_rule(given, order.person, usable) or _age_rule(given, order.person, usable_ages):
                gate, entries[column] = found[0], entry.model_copy(update={"asked_when": found[1]})
                table |= rows_of({gate: upload[gate]}, owners)
                settings = plan.variables[gate].model_dump(exclude_defaults=True, exclude=_OWN_TO_MAIN)
                entries[gate] = VariablePlan.model_validate(settings)
        tables[name], plans[name] = table, own.model_copy(update={"variables": entries})
    return Upload(dict(upload), tables), plan.model_copy(update={"tables": plans})


def _gates(upload: Table, plan: Plan) -> Iterator[tuple[str, tuple[FloatArray, tuple[str, ...]]]]:
    """The person's keys with few answers, each with its answers' indexes and their spellings."""
    for name in released_names(plan, column_types(upload)):
        entry = plan.variables.get(name, VariablePlan())
        if name in upload and entry.role == "quasi" and not entry.protected and upload[name].type != "date":
            converted = convert(name, upload[name], entry)
            answers = as_levels(converted.values, converted.levels or None)
            if len(answers[1]) <= MAX_GATE_LEVELS:
                yield name, answers


def _ages(upload: Table, plan: Plan) -> Iterator[tuple[str, FloatArray]]:
    """Those that are released as they are, but for a top code."""
    released = released_names(plan, column_types(upload))
    for name in TableMeanings(upload).columns("age"):
        entry = plan.variables.get(name, VariablePlan())
        is_plain = not (entry.derived or entry.model_copy(update={"top_code": None}).protected)
        if name in released and name not in plan.design.frame and entry.role == "quasi" and is_plain:
            converted = convert(name, upload[name], entry)
            if not converted.levels:
                yield name, converted.values


def _age_rule(given: np.ndarray, person: IntArray, ages: dict[str, FloatArray]) -> tuple[str, str] | None:
    """The whole years outside of which nobody has a value, as when a survey asks only adults about their work."""
    if given.all() or not given.any():
        return None
    answered = pd.Series(given).groupby(person).any()
    for gate, values in ages.items():
        age = values[answered.index]
        if np.isnan(own := age[answered.to_numpy()]).all():
            continue
        low, high = np.floor(np.nanmin(own)), np.floor(np.nanmax(own)) + 1
        share = answered[(low <= age) & (age < high)].mean()
        edges = {f">= {low:g}": age < low, f"< {high:g}": age >= high}
        if rules := [f"{quote_name(gate)} {edge}" for edge, out in edges.items() if out.sum() * share >= MIN_EXPECTED]:
            return gate, " and ".join(rules)
    return None


def _skip_rule(
    given: np.ndarray, person: IntArray, gates: dict[str, tuple[FloatArray, tuple[str, ...]]]
) -> tuple[str, str] | None:
    """The key under whose answers most people have no value in any row, and the condition that the others meet."""
    if given.all() or not given.any():
        return None
    answered, best, found = pd.Series(given).groupby(person).any(), float(MIN_EXPECTED), None
    for gate, (indexes, levels) in gates.items():
        by_answer = answered.groupby(indexes[answered.index]).agg(["sum", "size"])
        asked, others = by_answer[by_answer["sum"] > 0], by_answer[by_answer["sum"] == 0]
        # An answer that few people gave may have no value by chance, and is never named.
        others = others[others["size"] * answered.mean() >= MIN_EXPECTED / 3]
        if len(asked) and (expected := others["size"].sum() * asked["sum"].sum() / asked["size"].sum()) >= best:
            skipped = ", ".join(quote_answer(levels[int(each)]) for each in others.index)
            best, found = expected, (gate, f"{quote_name(gate)} not in [{skipped}]")
    return found
