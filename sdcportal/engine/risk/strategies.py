"""The strategies by which an intruder can match people to records. The policy is judged on whichever does best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, group_sizes
from sdcportal.engine.evidence.risk import FamilyRisk, MatchRisk, Strategy
from sdcportal.engine.risk.keys import Key, cells_in_file, known_key, shared_cells, unsorted_groups
from sdcportal.engine.risk.matching import (
    Matches,
    exact_matches,
    match_risk,
    nearest_matches,
    pooled_matches,
    totals_matching,
)

# A synthesised key that keeps its true value this often is still worth matching on.
MIN_AGREEMENT = 0.8
# A tree search slows down with each axis, so "nearest" uses the numbers that synthesis disturbed least.
MAX_NEAREST_AXES = 4
# Files are exchangeable, so a slow strategy is averaged over only a few of them.
MAX_SLOW_FILES = 3
# Records with a blank proxy cannot be matched. Above this share of blanks, matching is also tried without it.
MAX_PROXY_BLANKS = 0.1


def matching_strategies(keys: Sequence[Key]) -> Iterator[tuple[Strategy, list[Matches]]]:
    """Each strategy that these keys allow, with its matches in each file that it searches."""
    files, rows = len(keys[0].released), len(keys[0].released[0])
    has_numbers = any(key.bands for key in keys)
    yield "per_copy", _per_copy(keys, files, rows)
    if files > 1:
        yield "pooled", [_pooled(keys, files, rows)]
    if not any(key.replaced for key in keys):
        return
    yield "kept_keys", _per_copy([key for key in keys if not key.replaced], files, rows)
    if has_numbers:
        banded = [_banded(key) for key in keys]
        yield "band", _per_copy(banded, files, rows)
        yield "nearest", [_nearest(keys, file, rows) for file in range(min(files, MAX_SLOW_FILES))]
        if files > 1:
            yield "band_pooled", [_pooled(banded, files, rows)]
    consensus = [_consensus(key) for key in keys]
    if files > 1:
        yield "commonest", _per_copy([_commonest(key) for key in keys], 1, rows)
        if has_numbers:
            yield "commonest_band", _per_copy([_banded(key) for key in consensus], 1, rows)
            yield "commonest_nearest", [_nearest(consensus, 0, rows)]
    trusted = [key for key in map(_most_exact, keys, consensus) if key]
    if len(trusted) < len(keys) and any(key.replaced for key in trusted):
        yield "trusted_keys", _per_copy(trusted, 1, rows)
    if any((np.isnan(key.released[0]) & ~np.isnan(key.truths[0])).any() for key in keys):
        yield "blanks", [_blanks_as_wildcards(keys, rows)]


def match_on_proxies(keys: Sequence[Key], proxies: Sequence[Key]) -> tuple[Matches, Sequence[Key]]:
    """Matching on the proxies and the kept keys, which no draw affects. Also gives the proxies that served best."""
    rows, kept = len(keys[0].released[0]), [key for key in keys if not key.replaced]
    whole = [proxy for proxy in proxies if np.isnan(proxy.released[0]).mean() <= MAX_PROXY_BLANKS]
    choices = (proxies, whole) if 0 < len(whole) < len(proxies) else (proxies,)
    found = [(_nearest([*kept, *used], 0, rows), used) for used in choices]
    return max(found, key=lambda entry: entry[0].chance.sum())


def proxy_strategies(keys: Sequence[Key], proxies: Sequence[Key]) -> Iterator[tuple[Strategy, list[Matches]]]:
    """Without and then with the synthesised keys that have no proxy."""
    matches, used = match_on_proxies(keys, proxies)
    yield "proxies", [matches]
    kept, served = [key for key in keys if not key.replaced], {key.name for key in used}
    if others := [_consensus(key) for key in keys if key.replaced and key.name not in served]:
        yield "proxies_and_commonest", [_nearest([*kept, *used, *others], 0, len(matches.found))]


def _per_copy(keys: Sequence[Key], files: int, rows: int) -> list[Matches]:
    return [exact_matches(*cells_in_file(keys, file, rows)) for file in range(files)]


def _pooled(keys: Sequence[Key], files: int, rows: int) -> Matches:
    cells = shared_cells(((key.truths[0], *key.released) for key in keys), files + 1, rows)
    return pooled_matches(cells[0], cells[1:])


def _banded(key: Key) -> Key:
    if key.bands is None:
        return key
    truths, released = ([key.bands.of(values).astype(float) for values in side] for side in (key.truths, key.released))
    return replace(key, truths=truths, released=released, bands=None)


def _commonest(key: Key) -> Key:
    """Each record's most frequent value over the files. A tie goes to the earliest."""
    if not key.replaced:
        return key
    values = np.nan_to_num(np.stack(key.released), nan=np.inf)
    winner = np.argmax([(values == copy).sum(axis=0) for copy in values], axis=0)
    commonest = values[winner, np.arange(len(winner))]
    return replace(key, truths=key.truths[:1], released=[np.where(np.isinf(commonest), np.nan, commonest)])


def _consensus(key: Key) -> Key:
    """The best single guess at each record's value: the average of a number, the commonest of anything else."""
    if key.bands is None:
        return _commonest(key)
    values = np.stack(key.released)
    given = (~np.isnan(values)).sum(axis=0)
    average = np.where(2 * given >= len(values), np.nansum(values, axis=0) / np.maximum(given, 1), np.nan)
    return replace(key, truths=key.truths[:1], released=[average])


def _most_exact(key: Key, consensus: Key) -> Key | None:
    """The most detailed form of a key that agrees with the true values often enough, if there is one."""
    forms = (_commonest(key), _banded(consensus)) if key.bands else (consensus,)
    return next((form for form in forms if agree(form.truths[0], form.released[0]).mean() >= MIN_AGREEMENT), None)


def agree(first: FloatArray, second: FloatArray) -> BoolArray:
    return (first == second) | (np.isnan(first) & np.isnan(second))


def _nearest(keys: Sequence[Key], file: int, rows: int) -> Matches:
    """Numbers are scaled by their root mean square error. Categories and blanks must match exactly."""
    exact = [(key.truths[file], key.released[file]) for key in keys if key.bands is None]
    axes = []
    for key in sorted((key for key in keys if key.bands), key=lambda key: key.name):
        pair = np.stack([key.truths[file], key.released[file]])
        exact.append((np.isnan(pair[0]), np.isnan(pair[1])))
        both = pair[:, ~np.isnan(pair).any(axis=0)]
        if both.size and both.std() > 0:
            error = max(np.sqrt(np.mean((both[0] - both[1]) ** 2)), 1e-3 * both.std())
            axes.append((error / both.std(), np.nan_to_num(pair - both.mean()) / error))
    cells = shared_cells(exact, 2, rows)
    if not axes:
        return exact_matches(*cells)
    truth, released = np.stack([axis for _, axis in sorted(axes, key=lambda axis: axis[0])[:MAX_NEAREST_AXES]], axis=2)
    return nearest_matches(cells[0], cells[1], truth, released)


def _blanks_as_wildcards(keys: Sequence[Key], rows: int) -> Matches:
    """A blank in the file matches any value. A target's own blank matches only a blank."""
    truths = [np.nan_to_num(key.truths[0], nan=np.inf) for key in keys]
    released = [key.released[0] for key in keys]
    found = np.all([(true == value) | np.isnan(value) for true, value in zip(truths, released, strict=True)], axis=0)
    return Matches(np.maximum(totals_matching(truths, released, np.ones(rows))[0], found), found)


def family_risk(keys: Sequence[Key], family: IntArray, modelled: Sequence[MatchRisk]) -> FamilyRisk:
    """`modelled` is what the intruder who fits models finds with the relatives' keys."""
    files, rows = len(keys[0].released), len(family)
    size = known_key("size", group_sizes(family) * 1.0, files)
    by_size = [match_risk(found) for _, found in matching_strategies([*keys, size])]
    kept = [key for key in keys if not key.replaced]
    by_kept = known_key("relatives", composition(cells_in_file(kept, 0, rows), family)[0] * 1.0, files)
    by_relatives = [match_risk(found) for _, found in matching_strategies([*keys, by_kept])]
    by_relatives.append(match_risk([_whole_family(keys, file, family) for file in range(files)]))
    return FamilyRisk(
        knowing_size=_strongest(by_size), knowing_relatives=_strongest([*by_size, *by_relatives, *modelled])
    )


def composition(cells: IntArray, family: IntArray) -> IntArray:
    """Number the families by their members' cells, in any order, with one numbering for every row of `cells`."""
    sums = np.zeros((len(cells), family.max() + 1), dtype=np.uint64)
    for total, members in zip(sums, cells, strict=True):
        np.add.at(total, family, pd.util.hash_array(members + 1))
    return unsorted_groups([sums.ravel()], sums.size).reshape(sums.shape)[:, family]


def _whole_family(keys: Sequence[Key], file: int, family: IntArray) -> Matches:
    cells = cells_in_file(keys, file, len(family))
    with_relatives = unsorted_groups([cells.ravel(), composition(cells, family).ravel()], cells.size)
    return exact_matches(*with_relatives.reshape(cells.shape))


def _strongest(risks: Sequence[MatchRisk]) -> MatchRisk:
    return MatchRisk(
        expected_rate=max(risk.expected_rate for risk in risks), true_rate=max(risk.true_rate for risk in risks)
    )
