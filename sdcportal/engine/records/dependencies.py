"""Which variables are drawn, in what order, and from which others."""

import heapq
from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

import numpy as np

from sdcportal.engine.core import InputError, group_numbers, listed
from sdcportal.engine.plan.codebook import Codebook, Lookup
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import Synthesis
from sdcportal.engine.records.records import Records, with_inputs

# Smaller clusters would let a model recall their members.
MIN_CLUSTER_ROWS = 20


def replaced_by_default(codebook: Codebook) -> tuple[str, ...]:
    return tuple(name for name in codebook.quasi if name not in codebook.design.mentions())


def requested_variables(codebook: Codebook, settings: Synthesis) -> tuple[str, ...]:
    """An addition that is withheld for now needs no replacing, and a summary of a person's rows cannot be replaced."""
    withheld = set(settings.also_replace) - set(codebook.released)
    withheld.update(name for name, variable in codebook.variables.items() if variable.of_rows == "summary")
    return tuple(name for name in settings.replaced(replaced_by_default(codebook)) if name not in withheld)


def drawn_variables(codebook: Codebook, plan: Plan) -> tuple[str, ...]:
    """In the order of drawing. A derived variable can change only through its sources, so they stand in for it."""
    if plan.synthesize is None:
        return ()
    asked = requested_variables(codebook, plan.synthesize)
    drawn = {name for name in asked if not codebook[name].derived}
    for name in sorted(set(asked) - set(recomputed_variables(codebook, drawn)) - drawn):
        sources = {source for source in codebook.ancestors(name) if not codebook[source].derived}
        sources &= set(codebook.answers) - set(codebook.design.mentions())
        sources = {source for source in sources if codebook[source].of_rows != "summary"}
        if not sources:
            raise InputError(f'"{name}" is derived only from variables that cannot be drawn. Leave it out of the list.')
        drawn |= sources
    return tuple(name for name in in_drawing_order(codebook, drawn, plan.synthesize.within) if name in drawn)


def recomputed_variables(codebook: Codebook, drawn: Collection[str], through_gates: bool = False) -> tuple[str, ...]:
    """The derived variables that must be computed again from drawn ones."""
    changed, recomputed = set(drawn), []
    for name in codebook.in_dependency_order:
        variable = codebook[name]
        inputs = variable.sources + (variable.gates if through_gates else ())
        if variable.derived and changed.intersection(inputs):
            changed.add(name)
            recomputed.append(name)
    return tuple(recomputed)


def in_drawing_order(codebook: Codebook, drawn: Collection[str], first: Collection[str] = ()) -> tuple[str, ...]:
    """The drawn and recomputed variables, each after its gates and sources. The file's column order plays no part.

    Those that make subgroups come first, and then numbers, on which the categories' models lean most.
    The result of a learnt relation follows the other numbers, since it can always be rounded to fit them. That of a
    lookup comes straight after its source.
    """
    changing = {*drawn, *recomputed_variables(codebook, drawn, through_gates=True)}
    early = with_inputs(codebook, first)
    sorter = TopologicalSorter({name: changing.intersection(with_inputs(codebook, [name])[1:]) for name in changing})
    looked_up = set()
    for lookup in _orderable_lookups(codebook, changing, early):
        sorter.add(lookup.target, lookup.source)
        looked_up.add(lookup.target)
    sorter.prepare()
    ready: list[tuple[bool, bool, bool, bool, int, str]] = []
    order, turns = [], codebook.learnt.turns
    while sorter.is_active():
        for name in sorter.get_ready():
            urgency = name in drawn, name not in early, name not in looked_up
            heapq.heappush(ready, (*urgency, codebook[name].categorical, turns.get(name, 0), name))
        order.append(heapq.heappop(ready)[-1])
        sorter.done(order[-1])
    return tuple(order)


def _orderable_lookups(codebook: Codebook, changing: set[str], early: Collection[str]) -> Iterator[Lookup]:
    """Those whose source can go first: it waits for no result of a lookup, and its target need not come early."""
    lookups = [each for each in codebook.learnt.lookups if changing.issuperset(each.names)]
    targets = {each.target for each in lookups}
    for each in lookups:
        is_free = targets.isdisjoint(with_inputs(codebook, [each.source])[1:])
        if is_free and (each.source in early or each.target not in early):
            yield each


def kept_predictors(records: Records, drawn: Collection[str]) -> tuple[str, ...]:
    """The released answers that stay as they are, and the survey design, so that design-based analyses hold."""
    codebook, design = records.codebook, records.codebook.design
    names = set(codebook.answers) | ({design.weight} if design.weight else set())
    clusters = []
    for name in filter(None, (design.strata, design.psu)):
        clusters.append(records[name])
        if (group_numbers(clusters, len(records)).max() + 1) * MIN_CLUSTER_ROWS <= len(records):
            names.add(name)
    names -= {*drawn, *recomputed_variables(codebook, drawn, through_gates=True)}
    return tuple(sorted(names.intersection(codebook.released)))


def sequential_predictors(records: Records, drawn: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Each variable is drawn given the kept ones and those before it. One with no answers has nothing to draw."""
    kept = kept_predictors(records, drawn)
    answered = [name for name in drawn if not np.isnan(records[name]).all()]
    return {name: (*kept, *answered[:turn]) for turn, name in enumerate(answered)}


def refuse_undrawable(codebook: Codebook, names: Collection[str]) -> None:
    if design := [name for name in names if name in codebook.design.mentions()]:
        raise InputError(f"The design's {listed(design)} cannot be synthesised. Remove it from the variables to draw.")
    if text := [name for name in names if codebook[name].type == "text"]:
        raise InputError(f"Free text cannot be synthesised. Withhold {listed(text)}, or make it a category.")
