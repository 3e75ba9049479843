"""Columns of a further table that repeat one of the main table's, as ADaM's treatment and flags do."""

from dataclasses import replace

import numpy as np

from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.children import ChildTable, Follows, first_of_each
from sdcportal.engine.records.joins import unconditional, with_children
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import recoded


def with_repeats_following(people: Records, child: ChildTable) -> ChildTable:
    """Each such column follows its source, and gains the answers that only people without rows have."""
    rows, follows = child.records, {}
    for name in rows.codebook.answers:
        own = rows.variable(name)
        if own.categorical and not own.derived and (source := _source_of(people, child, own)):
            own = own.model_copy(update={"levels": tuple(dict.fromkeys((*own.levels, *source.levels)))})
            rows = rows.with_variable(own, rows[name])
            recode = tuple(enumerate(_positions(source, own)))
            follows[name] = Follows(source=source.name, recode=recode, is_repeat=True)
    return replace(child, records=rows, layout=child.layout.model_copy(update={"follows": follows}))


def _source_of(people: Records, child: ChildTable, own: Variable) -> Variable | None:
    """The person's variable whose very answer every row has. One of the same name comes first."""
    values, codebook = child.records[own.name], people.codebook
    firsts = first_of_each(values, child.person, len(people))
    if not own.levels or not np.array_equal(firsts[child.person], values, equal_nan=True):
        return None
    # Flags such as "Y" agree by chance, so another name needs answers that differ.
    varies = len(np.unique(firsts[~np.isnan(firsts)])) > 1
    names = [name for name in codebook.answers if name == own.name or (varies and not codebook[name].derived)]
    for source in map(people.variable, sorted(names, key=lambda name: name != own.name)):
        if source.levels and not source.of_rows and (source.role == "quasi" or own.role != "quasi"):
            expected = recoded(people[source.name], _positions(source, own))[child.person]
            if np.array_equal(expected, values, equal_nan=True):
                return source
    return None


def _positions(source: Variable, own: Variable) -> list[float]:
    places = {level: float(at) for at, level in enumerate(own.levels)}
    return [places.get(level, -1.0) for level in source.levels]


def with_repeats_as_protected(people: Records, table: str, plan: Plan) -> Records:
    """The person's released answers. Merged on their own, fewer people would make other answers rare."""
    child = people.children[table]
    rows = child.records
    for name, follows in child.layout.follows.items():
        own, source = rows.variable(name), people.variable(follows.source)
        # A protection of its own must not take the place of the source's, which the copy would then undo.
        if follows.is_repeat and (
            source.coarsening or (own.coarsening and _asks_no_more(plan, table, name, source.name))
        ):
            coding = {key: getattr(source, key) for key in ("type", "levels", "value_labels", "coarsening")}
            rows = rows.with_variable(unconditional(own, **coding), people[source.name][child.person])
    return with_children(people, {table: replace(child, records=rows)})


def _asks_no_more(plan: Plan, table: str, name: str, source: str) -> bool:
    """Whether the column's own entry is met by the protection of its source."""
    own, of_source = plan.tables[table].variables.get(name, VariablePlan()), plan.variables.get(source, VariablePlan())
    return (own.merge_below or 0) <= (of_source.merge_below or 0) and own.top_code in (None, of_source.top_code)
