"""Suggestions for a study that comes with a REDCap data dictionary."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sdcportal.engine.plan.table_plans import plan_of_table
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.suggest.checkup import outline_of
from sdcportal.engine.suggest.links import FoundStudy
from sdcportal.engine.suggest.redcap import Dictionary, merged_into, read_dictionary
from sdcportal.engine.suggest.search import suggest, without_cycles
from sdcportal.engine.suggest.suggestion import Suggestion, Suggestions
from sdcportal.engine.tables.table import Table

_REASON = "From the data dictionary."


def dictionaries_of(study: FoundStudy, content: bytes) -> dict[str, Dictionary]:
    """What fits each table."""
    columns = {name for data in study.tables.values() for name in data.table}
    return {
        name: merged_into(
            plan_of_table(study.plan, name), read_dictionary(content, data.table, columns), outline_of(data.table)
        )
        for name, data in study.tables.items()
    }


def labelled(table: Table, entries: Mapping[str, VariablePlan]) -> Table:
    return {
        name: replace(
            column, label=entry.label or column.label, value_labels={**column.value_labels, **entry.value_labels}
        )
        if (entry := entries.get(name))
        else column
        for name, column in table.items()
    }


def suggest_with(table: Table, dictionary: Dictionary | None) -> Suggestions:
    """The dictionary's entries, and suggestions for what they leave unset. Its labels help to tell the roles."""
    if dictionary is None:
        return suggest(table)
    found = suggest(labelled(table, dictionary.variables))
    given = [
        Suggestion(variable=name, kind="role", change=entry, reason=_REASON)
        for name, entry in dictionary.variables.items()
    ]
    items = without_cycles([*given, *_left_open(found, dictionary)])
    places = {name: place for place, name in enumerate(table)}
    return found.model_copy(update={"items": tuple(sorted(items, key=lambda each: places[each.variable]))})


def _left_open(found: Suggestions, dictionary: Dictionary) -> Iterator[Suggestion]:
    for each in found.items:
        entry = dictionary.variables.get(each.variable, VariablePlan())
        given = entry.model_dump(exclude_defaults=True)
        keys = {key: value for key, value in each.keys.items() if key not in given}
        if entry.role != "direct" and (keys or not each.keys):
            yield each.model_copy(update={"change": VariablePlan(**keys)})
