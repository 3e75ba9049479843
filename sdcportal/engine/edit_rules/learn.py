"""Finding the undeclared edit rules that the upload obeys, so that imputed and synthetic values obey them too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import MIN_CELL
from sdcportal.engine.edit_rules.lookups import find_lookups
from sdcportal.engine.edit_rules.relations import find_relations
from sdcportal.engine.edit_rules.structural_zeros import find_structural_zeros
from sdcportal.engine.impute.setup import unimputed
from sdcportal.engine.plan.codebook import LearntConstraints
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.learnt_checks import StructuralZeroCheck
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.time_orders import comparable_orders
from sdcportal.engine.suggest.orders import find_orders

MAX_NAMED = 12


def with_learnt_constraints(records: Records, plan: Plan) -> Records:
    """They do not depend on the plan's synthesis, so a search can try recipes on the same records."""
    codebook = records.codebook
    relations = find_relations(records)
    numbers = [name for name in sorted(codebook.answers) if not codebook[name].categorical]
    bounded = {name for name in numbers if codebook[name].derived and not np.isnan(records[name]).all()}
    bounded.update(*(relation.names for relation in relations))
    orders = find_orders(records, [name for name in numbers if not codebook[name].derived])
    # A declared entry must not come after the exit, however far apart the two usually are.
    entries = [(each.entry, each.time) for each in plan.analyses if each.entry in numbers and each.time in numbers]
    left_blank = set(unimputed(records, plan) if plan.impute else codebook.answers)
    zeros = find_structural_zeros(records, {name for name in left_blank if not codebook[name].derived})
    # A file may hold a formula's result in other digits than a draw will get. What is learnt must allow both.
    computed = {name: derive(records, name) for name in numbers if codebook[name].derived}
    redone = {**records.columns, **computed}
    both = {name: np.append(records[name], redone[name]) for name in sorted(bounded)}
    learnt = LearntConstraints(
        zeros=tuple(
            each
            for each in zeros
            if computed.keys().isdisjoint((each.first, each.second))
            or np.count_nonzero(StructuralZeroCheck(each)(redone)) < MIN_CELL
        ),
        relations=tuple(relations),
        lookups=tuple(find_lookups(records, relations)),
        orders=tuple(
            dict.fromkeys(
                [
                    *((each.name, each.limit) for each in orders if not each.broken),
                    *entries,
                    *comparable_orders(records),
                ]
            )
        ),
        ranges={name: (float(np.nanmin(values)), float(np.nanmax(values))) for name, values in both.items()},
    )
    return replace(records, codebook=codebook.with_learnt(learnt))


def learnt_notes(records: Records, plan: Plan) -> Iterator[str]:
    """Reviewers read these, so they name variables and no values."""
    learnt = records.codebook.learnt
    quasi = {name for name, variable in records.codebook.variables.items() if variable.role == "quasi"}
    if not (plan.impute or plan.synthesize):
        return
    # Those between answers, and then those of the quasi-identifiers, are what a reader expects to find.
    zeros = sorted(learnt.zeros, key=lambda z: (not z.between_answers, {z.first, z.second}.isdisjoint(quasi)))
    pairs = [sorted((each.first, each.second)) for each in zeros]
    kinds: dict[str, Sequence[Sequence[str]]] = {
        "Some combinations of answers never occur in the data and look impossible, so they are never generated": pairs,
        "Sums and ratios that hold in the data also hold in generated values": [r.names for r in learnt.relations],
        "A variable that is looked up from another in the data agrees with it in generated values": [
            each.names for each in learnt.lookups
        ],
        "A variable that never exceeds another in the data never does in generated values": learnt.orders,
    }
    for sentence, groups in kinds.items():
        if named := list(dict.fromkeys(" with ".join(f'"{name}"' for name in names) for names in groups)):
            more = f"; and {len(named) - MAX_NAMED:,} more" if len(named) > MAX_NAMED else ""
            yield f"{sentence}. Found in the data ({len(named):,}): {'; '.join(named[:MAX_NAMED])}{more}."
