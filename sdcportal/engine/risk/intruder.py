"""Everything that is measured for one intruder."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.evidence.risk import Attempt, IntruderRisk, Proxy, Reading, RiskyRecord, Strategy
from sdcportal.engine.progress import Progress
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.anonymity import anonymity
from sdcportal.engine.risk.attempts import attempts, through_proxies
from sdcportal.engine.risk.attribution import attributions, replicated_uniques
from sdcportal.engine.risk.earlier import with_earlier
from sdcportal.engine.risk.exposure import exposed_groups
from sdcportal.engine.risk.families import family_risk
from sdcportal.engine.risk.floor import floor_of
from sdcportal.engine.risk.key_cells import cell_sizes, cells_of
from sdcportal.engine.risk.keys import Key, cells_in_file, key_of, known_key
from sdcportal.engine.risk.matches import Matches, exact_matches, match_risk

RISKIEST_KEPT = 100


def measure_intruder(
    comparison: Comparison,
    withheld: Records,
    proxies: Mapping[str, tuple[Proxy, Key]],
    name: str,
    known: tuple[str, ...],
    from_policy: bool,
    progress: Progress,
) -> tuple[IntruderRisk, list[RiskyRecord]]:
    observed, file, rows = comparison.observed[0], comparison.files[0], len(comparison.original)
    names = tuple(key for key in known if key in file.codebook)
    # Keys that only an earlier release or a proxy holds leave the intruder with nothing to tell these rows apart by.
    keys = [key_of(comparison, key) for key in sorted(names)] or [known_key("", np.zeros(rows), len(comparison.files))]
    unprotected = [_unprotected(comparison.original, withheld, table, known) for table in comparison.observed]
    tried: list[Attempt] = []
    readings = [_reading("unprotected", unprotected)]
    strategy: Strategy = "per_copy"
    chance = np.zeros(rows)
    own = [proxies[key] for key in sorted(known) if key in proxies]
    for attempted, linked, found in _searches(comparison, keys, known, [key for _, key in own]):
        tried.append(Attempt(strategy=attempted, with_earlier=linked, **match_risk(found).model_dump()))
        if tried[-1].expected_rate > chance.mean():
            strategy, chance = attempted, np.mean([matches.chance for matches in found], axis=0)
        if not linked and attempted == "per_copy":
            readings.append(_reading("averaged", found))
            readings += [_reading("summed", found)] if len(found) > 1 else []
        if not linked and attempted == "pooled":
            readings.append(_reading("pooled", found))
        progress(0.7 * len(tried) / (len(tried) + 4))
    cells = [cells_in_file(keys, index, rows) for index in range(len(comparison.files))]
    progress(0.7)
    before, after = anonymity(observed, names), anonymity(file, names)
    progress(0.8)
    attributed = attributions(comparison, names, cells)
    progress(0.9)
    family = file.codebook.design.family
    risk = IntruderRisk(
        name=name,
        keys=known,
        from_policy=from_policy,
        unprotected=match_risk(unprotected),
        attempts=tuple(tried),
        readings=tuple(readings),
        floor=floor_of(file, names, comparison.synthesized),
        anonymity_before=before,
        anonymity_after=after,
        uniques=float(np.mean([np.mean(cell_sizes(true) == 1) for true, _ in cells])),
        replicated_uniques=float(np.mean([replicated_uniques(*pair) for pair in cells])) / rows,
        attributions=attributed,
        exposed=exposed_groups(observed, names, chance),
        proxies=tuple(proxy for proxy, _ in own),
        family=family_risk(keys, file[family]) if family and family in file.columns else None,
    )
    sharing = unprotected[0].candidates
    return risk, [
        RiskyRecord(row=row, intruder=name, strategy=strategy, chance=chance[row], sharing_keys=sharing[row])
        for row in np.lexsort([sharing, -chance])[:RISKIEST_KEPT].tolist()
        if chance[row] > 0
    ]


def _searches(
    comparison: Comparison, keys: list[Key], known: tuple[str, ...], proxies: list[Key]
) -> Iterator[tuple[Strategy, bool, list[Matches]]]:
    """Each strategy, whether it uses the earlier releases, and its matches."""
    yield from ((strategy, False, found) for strategy, found in attempts(keys))
    if proxies:
        yield from ((strategy, False, found) for strategy, found in through_proxies(keys, proxies))
    if comparison.earlier:
        yield from ((strategy, True, found) for strategy, found in attempts(with_earlier(keys, known, comparison)))


def _unprotected(original: Records, withheld: Records, completed: Records, known: tuple[str, ...]) -> Matches:
    """The completed table against itself, with any coarsening or withholding undone."""

    def column(name: str) -> FloatArray:
        given = ~np.isnan(original[name])
        return completed[name] if np.array_equal(original[name][given], completed[name][given]) else original[name]

    columns = [column(name) for name in known if name in original.codebook]
    cells = cells_of([*columns, *(withheld[name] for name in known if name in withheld.codebook)], len(original))
    return exact_matches(cells, cells)


def _reading(name: Literal["unprotected", "averaged", "summed", "pooled"], files: Sequence[Matches]) -> Reading:
    sums = [
        (each.chance.sum(), each.singled_out.sum(), each.found.sum(), np.sum(each.candidates == 1)) for each in files
    ]
    expected, true, maximum, unique = np.sum(sums, axis=0) / (1 if name == "summed" else len(files))
    return Reading(
        name=name, expected=expected, true=true, maximum=maximum, false_share=1 - true / unique if unique else None
    )
