"""The risk stage. Nothing in it is random, so the evidence is a function of the files alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, TypeVar

import numpy as np

from sdcportal.engine.core import FloatArray, Progress, group_sizes, in_steps, no_progress, part
from sdcportal.engine.evidence.risk import (
    ExposedGroup,
    GiveawaySource,
    IntruderRisk,
    MatchCounts,
    Proxy,
    RiskEvidence,
    RiskiestRecords,
    RiskyRecord,
    Strategy,
    StrategyRisk,
    TellingColumn,
)
from sdcportal.engine.plan.codebook import Codebook
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import ADDRESS_INTRUDER
from sdcportal.engine.records.groupings import NO_GROUP, grouping
from sdcportal.engine.records.imputed_cells import with_flag_summaries
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.relatives import families_of
from sdcportal.engine.records.summaries import summarized
from sdcportal.engine.risk.anonymity import anonymity, attributions, replicated_uniques
from sdcportal.engine.risk.keys import (
    NO_KEYS,
    Key,
    cells_in_file,
    findable,
    key_of,
    known_key,
    quasi_identifiers,
    unsorted_groups,
    with_earlier,
)
from sdcportal.engine.risk.matching import Matches, exact_matches, floor_of, match_risk
from sdcportal.engine.risk.measures.measure import RiskInputs
from sdcportal.engine.risk.measures.registry import RISK_MEASURES
from sdcportal.engine.risk.modelling.answers import SensitiveAnswers
from sdcportal.engine.risk.modelling.intruder import KeyModels
from sdcportal.engine.risk.proxies import find_proxies
from sdcportal.engine.risk.strategies import family_risk, matching_strategies, proxy_strategies

MAX_RISKIEST = 100

MIN_GROUP = 20
MAX_SINGLE_GROUPS = 5
MAX_CROSSED_GROUPS = 5
_MAX_KEYS_CROSSED = 10

_Source = TypeVar("_Source", Proxy, TellingColumn, GiveawaySource)


def measure_risk(
    comparison: Comparison,
    plan: Plan,
    progress: Progress = no_progress,
    withheld: Records = NO_KEYS,
    requested: Collection[str] | None = None,
    judged_only: bool = False,
) -> tuple[RiskEvidence, RiskiestRecords]:
    """See `RiskInputs` for `withheld` and `requested`. The riskiest records are for stewards only.

    `judged_only` leaves out the slow figures that no check reads: attributions, exposed groups and the surest picks.
    """
    comparison = summarized(with_flag_summaries(comparison))
    quasi = quasi_identifiers(comparison.files[0].codebook, plan)
    tables = [comparison.files[0], *(file.records for file in comparison.earlier)]
    assumed = plan.policy.intruder_keys(quasi, plan.attached)
    known = {key for keys in assumed.values() for key in keys}
    proxies = find_proxies(comparison, known, withheld, part(progress, 0, 0.1))
    released = findable({name for table in tables for name in table.codebook.released}, plan, proxies)
    able = [(name, given) for name, keys in assumed.items() if (given := released.given(keys))]
    requested = comparison.synthesized if requested is None else requested
    hidden = {*requested, *(key for _, keys in able for key in keys)}
    models = [
        KeyModels(comparison, plan, hidden, linked, step)
        for linked, step in in_steps([False, True] if comparison.earlier else [False], part(progress, 0.1, 0.4))
    ]
    measured = [
        _measure_intruder(name, keys, comparison, plan, withheld, proxies, models, judged_only, step)
        for (name, keys), step in in_steps(able, part(progress, 0.4, 0.7))
    ]
    among_changed = plan.synthesize is not None and not plan.draws_every_value
    evidence = RiskEvidence(
        records=len(comparison.original),
        files=len(comparison.files),
        earlier_files=len(comparison.earlier),
        traced=min((file.traced for file in comparison.earlier), default=None),
        quasi=quasi,
        attached=plan.attached,
        findable=released,
        synthesized=comparison.synthesized,
        design=plan.design.mentions(),
        intruders=tuple(risk for risk, _ in measured),
        giveaways=(),
        giveaways_among_changed=among_changed,
        models_fitted=True,
    )
    for measure, step in in_steps([each.measure for each in RISK_MEASURES if each.measure], part(progress, 0.7, 1)):
        evidence = measure(RiskInputs(comparison, plan, withheld, requested, evidence, models[-1]), step)
    # Each record is listed once, with the intruder who has the best chance of finding it.
    worst: dict[int, RiskyRecord] = {}
    for record in sorted((r for _, records in measured for r in records), key=lambda r: (-r.chance, r.sharing_keys)):
        worst.setdefault(record.row, record)
    return _naming_columns(evidence, comparison.files[0].codebook), RiskiestRecords(
        records=tuple(worst.values())[:MAX_RISKIEST]
    )


def _naming_columns(evidence: RiskEvidence, codebook: Codebook) -> RiskEvidence:
    """A summary of a person's rows goes by the name of its column, which is what can be withheld or replaced."""
    columns = {name: each.summary_of for name, each in codebook.variables.items() if each.summary_of}

    def named(items: Sequence[_Source]) -> tuple[_Source, ...]:
        found: dict[tuple[str, str, str], _Source] = {}
        for item in (each.model_copy(update={"column": columns.get(each.column, each.column)}) for each in items):
            place = item.column, item.through, item.key if isinstance(item, Proxy) else ""
            if place in found and isinstance(first := found[place], TellingColumn) and isinstance(item, TellingColumn):
                found[place] = found[place].model_copy(update={"gain": first.gain + item.gain})
            found.setdefault(place, item)
        return tuple(found.values())

    patterns = tuple(
        name for name, each in codebook.variables.items() if each.of_rows == "summary" and name not in columns
    )
    if not (columns or patterns):
        return evidence
    intruders = (
        each.model_copy(update={"proxies": named(each.proxies), "telling": named(each.telling)})
        for each in evidence.intruders
    )
    giveaways = (
        each.model_copy(update={"sources": named(each.sources), "summary_of": columns.get(each.variable)})
        for each in evidence.giveaways
    )
    return evidence.model_copy(
        update={"intruders": tuple(intruders), "giveaways": tuple(giveaways), "row_patterns": patterns}
    )


def _measure_intruder(
    name: str,
    known: tuple[str, ...],
    comparison: Comparison,
    plan: Plan,
    withheld: Records,
    proxies: Mapping[str, tuple[Proxy, Key]],
    models: Sequence[KeyModels],
    judged_only: bool,
    progress: Progress,
) -> tuple[IntruderRisk, list[RiskyRecord]]:
    observed, file, rows = comparison.observed[0], comparison.files[0], len(comparison.original)
    names = tuple(key for key in known if key in file.codebook)
    # If these files hold none of the keys, a constant stands in, so that every row matches.
    keys = [key_of(comparison, key) for key in sorted(names)] or [known_key("", np.zeros(rows), len(comparison.files))]
    own = [proxies[key] for key in sorted(known) if key in proxies]
    attempts: list[StrategyRisk] = []
    readings: list[MatchCounts] = []
    best: Strategy = "per_copy"
    chance: FloatArray = np.zeros(rows)  # That the best strategy picks each person's own record.
    for strategy, linked, found in _strategies(comparison, keys, known, [key for _, key in own]):
        rates = match_risk(found).model_dump()
        attempts.append(StrategyRisk(strategy=strategy, with_earlier=linked, searches=len(found), **rates))
        if attempts[-1].expected_rate > chance.mean():
            best, chance = strategy, np.mean([matches.chance for matches in found], axis=0)
        if not linked and strategy == "per_copy":
            readings.append(_reading("averaged", found))
            readings += [_reading("summed", found)] if len(found) > 1 else []
        if not linked and strategy == "pooled":
            readings.append(_reading("pooled", found))
        # How many strategies the keys allow is not known beforehand.
        progress(0.3 * len(attempts) / (len(attempts) + 4))
    cells = [cells_in_file(keys, index, rows) for index in range(len(comparison.files))]
    attributed = () if judged_only else attributions(comparison, names, cells)
    sensitive = SensitiveAnswers(comparison, attributed)
    votes = None if judged_only else sensitive.votes
    for fitted, step in in_steps(models, part(progress, 0.3, 0.7)):
        usable = with_earlier(keys, known, comparison) if fitted.linked else keys
        search = fitted.search(usable, [key for _, key in own if key.name not in names], votes, step)
        for attempt, chances in search.attempts if search else ():
            attempts.append(attempt)
            if chances is not None and attempt.expected_rate > chance.mean():
                best, chance = attempt.strategy, chances
    unprotected = [_unprotected(comparison.original, withheld, table, known) for table in comparison.observed]
    progress(0.7)
    family, in_families = families_of(file), None
    if family is not None:
        in_families = family_risk(keys, family, fitted.search_with_relatives(usable, family))
    risk = IntruderRisk(
        name=name,
        keys=known,
        from_policy=not plan.attached or name != ADDRESS_INTRUDER,
        unprotected=match_risk(unprotected),
        attempts=tuple(attempts),
        readings=(_reading("unprotected", unprotected), *readings),
        floor=floor_of(file, names, comparison.synthesized),
        anonymity_before=anonymity(observed, names),
        anonymity_after=anonymity(file, names),
        uniques=float(np.mean([np.mean(group_sizes(true) == 1) for true, _ in cells])),
        replicated_uniques=float(np.mean([replicated_uniques(*pair) for pair in cells])) / rows,
        attributions=sensitive.guessed(search.linkage) if search else attributed,
        exposed=() if judged_only else _exposed_groups(observed, names, chance),
        proxies=tuple(proxy for proxy, _ in own),
        family=in_families,
        surest=search.surest if search else None,
        telling=fitted.telling(usable),
    )
    sharing = unprotected[0].candidates
    return risk, [
        RiskyRecord(row=row, intruder=name, strategy=best, chance=chance[row], sharing_keys=sharing[row])
        for row in np.lexsort([sharing, -chance])[:MAX_RISKIEST].tolist()
        if chance[row] > 0
    ]


def _strategies(
    comparison: Comparison, keys: list[Key], known: tuple[str, ...], proxies: list[Key]
) -> Iterator[tuple[Strategy, bool, list[Matches]]]:
    """Each strategy, whether it uses the earlier releases, and its matches."""
    yield from ((strategy, False, found) for strategy, found in matching_strategies(keys))
    if proxies:
        yield from ((strategy, False, found) for strategy, found in proxy_strategies(keys, proxies))
    if comparison.earlier:
        linked = with_earlier(keys, known, comparison)
        yield from ((strategy, True, found) for strategy, found in matching_strategies(linked))


def _unprotected(original: Records, withheld: Records, completed: Records, known: tuple[str, ...]) -> Matches:
    """The completed table against itself, with any coarsening or withholding undone."""

    def column(name: str) -> FloatArray:
        given = ~np.isnan(original[name])
        return completed[name] if np.array_equal(original[name][given], completed[name][given]) else original[name]

    columns = [column(name) for name in known if name in original.codebook]
    cells = unsorted_groups([*columns, *(withheld[name] for name in known if name in withheld.codebook)], len(original))
    return exact_matches(cells, cells)


def _reading(name: Literal["unprotected", "averaged", "summed", "pooled"], files: Sequence[Matches]) -> MatchCounts:
    sums = [
        (each.chance.sum(), each.singled_out.sum(), each.found.sum(), np.sum(each.candidates == 1)) for each in files
    ]
    expected, true, maximum, unique = np.sum(sums, axis=0) / (1 if name == "summed" else len(files))
    return MatchCounts(
        name=name, expected=expected, true=true, maximum=maximum, false_share=1 - true / unique if unique else None
    )


def _exposed_groups(records: Records, keys: tuple[str, ...], chance: FloatArray) -> tuple[ExposedGroup, ...]:
    """The groups of one key, and of two, in which the intruder's pick is most often right."""
    groupings = {key: grouping(records, key, levels=30) for key in sorted(keys) if key in records.codebook.answers}
    codes = {key: groups.of(records[key]) for key, groups in groupings.items()}

    def ranked(sets: list[tuple[str, ...]]) -> list[tuple[ExposedGroup, tuple[str, ...]]]:
        found = []
        for names in sets:
            shape = [len(groupings[name].labels) for name in names]
            known = np.all([codes[name] != NO_GROUP for name in names], axis=0)
            cell = np.ravel_multi_index([codes[name][known] for name in names], shape)
            sizes, matches = np.bincount(cell), np.bincount(cell, chance[known])
            nameable = records.people[known].bincount(cell, len(sizes)) >= MIN_GROUP
            for index in np.flatnonzero(nameable & (matches > chance.mean() * sizes * (1 + 1e-9))):
                parts = zip(names, np.unravel_index(index, shape), strict=True)
                description = "; ".join(groupings[name].describe(int(group)) for name, group in parts)
                rate = round(matches[index] / sizes[index], 10)
                found.append((ExposedGroup(description=description, records=sizes[index], expected_rate=rate), names))
        return sorted(found, key=lambda entry: -entry[0].expected_rate)

    alone = ranked([(key,) for key in groupings])
    riskiest_keys = list(dict.fromkeys([*(names[0] for _, names in alone), *groupings]))[:_MAX_KEYS_CROSSED]
    crossed = ranked(list(combinations(sorted(riskiest_keys), 2)))
    worst = [group for group, _ in alone[:MAX_SINGLE_GROUPS] + crossed[:MAX_CROSSED_GROUPS]]
    return tuple(sorted(worst, key=lambda group: -group.expected_rate))
