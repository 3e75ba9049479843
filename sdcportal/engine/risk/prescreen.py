"""Screening the records, before anything is drawn, for kept columns that would give replaced values away."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import Progress, no_progress
from sdcportal.engine.evidence.risk import Giveaway
from sdcportal.engine.inference.weight_classes import released_weights
from sdcportal.engine.plan.codebook import Codebook
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.dependencies import drawn_variables, recomputed_variables
from sdcportal.engine.records.donors import MAX_CODES
from sdcportal.engine.records.outcomes import treatment_and_outcomes
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison, Records, content_order, systematic_sample, with_inputs
from sdcportal.engine.records.relatives import size_columns
from sdcportal.engine.records.stratum import stratum_zeros
from sdcportal.engine.risk.giveaways import determined_by, find_giveaways
from sdcportal.engine.risk.keys import key_of, unsorted_groups
from sdcportal.engine.risk.matching import match_risk
from sdcportal.engine.risk.proxies import find_proxies
from sdcportal.engine.risk.strategies import match_on_proxies

MAX_SCREENED_RECORDS = 10_000
MAX_FUTILITY_RECORDS = 3_000
MIN_FUTILE_SHARE = 0.5
MAX_ROUNDS = 4
MAX_COLUMNS_PER_VARIABLE = 8
# The share that a numeric column reveals varies about twofold between runs, so it is flagged well below the limit.
SAFETY_MARGIN = 1 / 3


def also_replacing(plan: Plan, columns: Collection[str]) -> Plan:
    if plan.synthesize is None or not columns:
        return plan
    return plan.model_copy(update={"synthesize": plan.synthesize.adding(columns)})


def prescreen_giveaways(
    records: Records, plan: Plan, progress: Progress = no_progress, spared: Collection[str] = ()
) -> dict[str, str]:
    """Each kept column through which the plan might fail its policy, with the variable that the column reveals.

    Once a column is replaced too, another can give that one away, so the search goes on until it finds no more.
    A run measures the imputed files, and can still find others.
    """
    if not plan.draws_every_value:
        return {}
    (coarse,) = protect([records], records, plan)
    if plan.impute:
        # An imputed cell no longer says why it was missing.
        coarse = replace(coarse, missing_kind_at={})
    sample = coarse.take(systematic_sample(content_order(records), MAX_SCREENED_RECORDS))
    answers = _drawable(records.codebook, plan)
    addable = addable_columns(records, plan) - set(spared)
    found: dict[str, str] = {}
    searched: set[str] = set()
    for done in range(MAX_ROUNDS):
        progress(done / MAX_ROUNDS)
        drawn = drawn_variables(records.codebook, also_replacing(plan, found))
        replaced = answers & {*drawn, *recomputed_variables(records.codebook, drawn)}
        targets, kept, limit = replaced - searched, addable - replaced, plan.policy.max_revealed_share
        flagged = _flagged(sample, targets, kept, limit)
        more = {column: each.variable for each in flagged for column in _all_sources(sample, each, kept, limit)}
        more |= dict(_determining(records, {*replaced, *more}, addable, limit))
        more = more or dict(_matchable(records, _only(coarse, answers), replaced, plan, addable))
        if not more:
            break
        found, searched = found | more, replaced
    return found


def revealed_by_design(records: Records, plan: Plan) -> dict[str, float]:
    """The drawn variables that the design gives away, as PSUs do a region, each with the share of its values.

    Replacing more is no cure.
    """
    drawn = drawn_variables(records.codebook, plan)
    found = _told_by_design(records, plan, _drawable(records.codebook, plan).intersection(drawn), MAX_SCREENED_RECORDS)
    return {name: share for name, share in found.items() if share > plan.policy.max_revealed_share}


def futile_to_replace(records: Records, plan: Plan, columns: Collection[str]) -> list[str]:
    """Those that the design mostly reveals. New values would hide nothing, and contradict their weight or PSU."""
    found = _told_by_design(records, plan, set(columns), MAX_FUTILITY_RECORDS)
    return [name for name, share in found.items() if share > MIN_FUTILE_SHARE]


def _told_by_design(records: Records, plan: Plan, names: set[str], at_most: int) -> dict[str, float]:
    design = records.codebook.design
    labels = {name for name in (design.strata, design.psu, design.weight) if name}
    if not (labels and names and plan.draws_every_value):
        return {}
    if design.weight:
        weights = released_weights(records, drawn_variables(records.codebook, plan))
        records = records.with_columns({design.weight: weights})
    sample = records.take(systematic_sample(content_order(records), at_most))
    if design.strata and design.psu:
        # PSUs are often numbered within strata, and the release gives each a label of its own.
        units = unsorted_groups([sample[design.strata], sample[design.psu]], len(sample))
        levels = tuple(map(str, range(units.max() + 1)))
        unit = sample.variable(design.psu).model_copy(update={"type": "category", "levels": levels})
        sample = sample.with_variable(unit, 1.0 * units)
    flagged = _flagged(sample, names, labels, plan.policy.max_revealed_share)
    return {each.variable: each.share for each in flagged if each.sources[0].column in labels}


def kept_on_purpose(codebook: Codebook, plan: Plan) -> set[str]:
    """What the plan says to keep, and the quasi-identifiers that its list of variables leaves out."""
    if plan.synthesize is None:
        return set()
    drawn = drawn_variables(codebook, plan)
    return {*plan.synthesize.keep, *codebook.quasi} - {*drawn, *recomputed_variables(codebook, drawn)}


def spared_columns(records: Records, plan: Plan) -> set[str]:
    """What is replaced last: the treatment and outcomes, their gates and sources, and times, which are blurred."""
    codebook = records.codebook
    names = [name for name in treatment_and_outcomes(records, plan.analyses).names if name in codebook]
    return {*with_inputs(codebook, names), *(name for name in codebook.answers if codebook[name].time)}


def addable_columns(records: Records, plan: Plan) -> set[str]:
    """What a run may replace unasked: nothing that would change the design, or a column that the plan keeps."""
    codebook = records.codebook
    kept = kept_on_purpose(codebook, plan)
    kept.update(*[codebook.ancestors(name) for name in kept if name in codebook])
    names = _drawable(codebook, plan) - _tied_to_design(records) - size_columns(records) - kept
    # A derived column changes through its sources.
    return {name for name in names if codebook[name].type != "text" and kept.isdisjoint(codebook.ancestors(name))}


def _drawable(codebook: Codebook, plan: Plan) -> set[str]:
    """The design is masked and the neighbourhood features are a cluster's, so synthesis replaces neither."""
    free = set(codebook.answers) - {*plan.design.mentions(), *plan.attached}
    free = {name for name in free if codebook[name].of_rows != "summary"}
    plain = {name for name in free if not codebook[name].derived}
    return plain | {name for name in free if plain & codebook.ancestors(name)}


def _tied_to_design(records: Records) -> set[str]:
    """The design columns, their sources and what is derived from those. The design would reveal any that was drawn."""
    codebook, sampling = records.codebook, records.codebook.design.sampling
    names = set(codebook.design.mentions())
    if sampling:
        names.update(sampling.defined_by or (name for cells in stratum_zeros(records) for name in cells.edges))
    names.update(*[codebook.ancestors(name) for name in names if name in codebook])
    return names | set(recomputed_variables(codebook, names))


def _determining(records: Records, replaced: set[str], addable: set[str], limit: float) -> Iterator[tuple[str, str]]:
    """The kept columns that, through a learnt constraint, would leave a drawn variable only its true value."""
    free = set(replaced)
    for relation in records.codebook.learnt.relations:
        drawn, kept = free.intersection(relation.names), [name for name in relation.names if name in addable - free]
        if len(drawn) == 1 and kept:
            free.add(kept[0])
            yield kept[0], drawn.pop()
    for lookup in records.codebook.learnt.lookups:
        # A kept result with many values would confine each draw to the few answers that are like the true one.
        if lookup.source in free and lookup.target in addable - free and len(set(lookup.values)) > MAX_CODES:
            free.add(lookup.target)
            yield lookup.target, lookup.source
    for name in sorted(replaced):
        determined = sorted(determined_by(records, name, addable - free), key=lambda pin: -pin[2].sum())
        while determined and np.any([rows for *_, rows in determined], axis=0).mean() > limit:
            yield determined.pop(0)[0], name


def _all_sources(records: Records, giveaway: Giveaway, kept: set[str], limit: float) -> list[str]:
    """A giveaway names only its strongest column. Remove that one and measure again, to find the others."""

    def without(columns: Collection[str]) -> list[Giveaway]:
        return _flagged(records, {giveaway.variable}, kept - set(columns), limit)

    shares: dict[str, float] = {}
    flagged = [giveaway]
    while flagged and len(shares) < MAX_COLUMNS_PER_VARIABLE:
        shares[flagged[0].sources[0].column] = flagged[0].share
        flagged = without(shares)
    if flagged:
        # Many columns each reveal a little. Replacing costs utility, so take only those that exceed the limit.
        return [column for column, share in shares.items() if share > limit]
    # A combination is named after one of its columns, which may be harmless once the others are out.
    for column in list(shares):
        if not without(shares.keys() - {column}):
            del shares[column]
    return list(shares)


def _flagged(records: Records, targets: set[str], kept: set[str], limit: float) -> list[Giveaway]:
    comparison = Comparison(records, [records], [_only(records, targets | kept)], tuple(targets))
    flagged = []
    for giveaway in find_giveaways(comparison, False, no_progress, kept_only=True):
        for source in giveaway.sources[:1]:
            is_number = source.through != "skips" and not records.variable(source.column).categorical
            if giveaway.share > limit * (SAFETY_MARGIN if is_number else 1):
                flagged.append(giveaway)
    return flagged


def _matchable(
    original: Records, coarse: Records, replaced: set[str], plan: Plan, addable: set[str]
) -> Iterator[tuple[str, str]]:
    """The proxies on which an intruder would find many people before even using what is drawn."""
    if plan.policy.judge_by != "match_risk":
        return
    comparison = Comparison(original, [coarse], [coarse], tuple(replaced))
    intruders = plan.policy.intruder_keys(coarse.codebook.quasi, plan.attached).values()
    proxies = find_proxies(comparison, replaced & {key for keys in intruders for key in keys})
    for known in intruders:
        if own := [proxies[key] for key in sorted(known) if key in proxies]:
            keys = [key_of(comparison, key) for key in known if key in coarse.codebook.released]
            matches, _ = match_on_proxies(keys, [key for _, key in own])
            risk = match_risk([matches])
            if (
                risk.expected_rate > plan.policy.max_expected_match_rate * SAFETY_MARGIN
                or risk.true_rate > plan.policy.max_true_match_rate * SAFETY_MARGIN
            ):
                yield from ((proxy.column, proxy.key) for proxy, _ in own if proxy.column in addable - set(known))


def _only(records: Records, names: set[str]) -> Records:
    """The same records, with every other variable withheld."""
    others = set(records.codebook.released) - names
    withheld = (records.variable(name).model_copy(update={"released": False}) for name in others)
    return replace(records, codebook=records.codebook.with_variables(*withheld))
