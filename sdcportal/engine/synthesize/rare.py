"""The answers of a synthesised category that few people gave. One in a file, on any record, would show who took part.

A few such answers are never drawn (`records.donors`). Where they are many, leaving them out would inflate the other
answers, so they are drawn, and then merged as if the plan had asked for it.
"""

from collections.abc import Iterator

from sdcportal.engine.core import MIN_CELL, IntArray, listed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.dependencies import drawn_variables
from sdcportal.engine.records.donors import rare_are_few
from sdcportal.engine.records.records import Records


def with_rare_answers_merged(plan: Plan, original: Records) -> Plan:
    """`original` is the table before imputation."""
    entries = {
        name: plan.variables[name].model_copy(update={"merge_below": MIN_CELL})
        for name, counts in _with_rare_answers(original, plan)
        if not rare_are_few(counts)
    }
    return plan.model_copy(update={"variables": plan.variables | entries})


def may_draw_rare_answers(plan: Plan, name: str) -> bool:
    """Merged answers are safe to draw. So are any on the high-risk route, whose other records keep theirs."""
    if plan.replaces_selected_records:
        return True
    return name in plan.variables and plan.variables[name].merge_below is not None


def rare_answer_notes(original: Records, plan: Plan) -> Iterator[str]:
    few = {name: rare_are_few(counts) for name, counts in _with_rare_answers(original, plan)}
    rare = f"Answers that fewer than {MIN_CELL} people gave could reveal who took part"
    if left_out := [name for name in few if few[name]]:
        yield f"{rare}, so they are left out of the synthetic values: {listed(left_out)}."
    if merged := [name for name in few if not few[name]]:
        yield f"{rare}, so they are merged: {listed(merged)}. Broader categories would keep more."


def _with_rare_answers(original: Records, plan: Plan) -> Iterator[tuple[str, IntArray]]:
    """The drawn categories that have rare answers and no `merge_below`, each with the counts of its answers."""
    for name in drawn_variables(original.codebook, plan):
        if original.variable(name).categorical and not may_draw_rare_answers(plan, name):
            counts = original.people.value_counts(original[name])[1]
            if (counts < MIN_CELL).any():
                yield name, counts
