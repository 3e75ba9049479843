"""The sums over a child table's rows that its drawn paths are made to match."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.inference.survey import weights_of
from sdcportal.engine.records.children import ChildTable
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.records import Records

MIN_PEOPLE = 10
MAX_LEVELS = 16
MAX_PRODUCTS = 30


class RowMoments:
    """Sums over rows of each drawn column times another column, scaled to have unit variance between samples."""

    def __init__(
        self,
        true: Records,
        child: ChildTable,
        drawn: Sequence[str],
        kept: Sequence[str],
        at_most: int,
        free: np.ndarray,
    ) -> None:
        frame = true.codebook.design.frame
        self._drawn, self._kept = _Terms(true, drawn), _Terms(true, [name for name in kept if name not in frame])
        self._ranks, self._free = child.ranks, free
        self._starts = np.flatnonzero(child.ranks[free] == 0)
        self._weights = (weights_of(true) / weights_of(true).mean()).astype(np.float32)
        keys = [name for name in kept if true.variable(name).role == "quasi" and name not in frame]
        self._keys = _Terms(true, keys)
        leading = [*self._drawn.leading, *(len(self._drawn) + at for at in self._keys.leading)]
        self._products = [pair for pair in combinations(leading, 2) if pair[0] < len(self._drawn)][:MAX_PRODUCTS]
        left, right = self._sides(true)
        count = len(self._drawn)
        relation = np.abs((left - left.mean(axis=1, keepdims=True)) @ right.T) / len(true)
        # Means and ties to earlier rows come first, then main effects, and then interactions by their strength.
        priority = relation + 1e-6 + (np.arange(len(left)) < count)[:, None]
        priority[:count, 0] = 3
        priority[count:, 0] = 1.1
        priority[:, 1 : 1 + 2 * count] = np.tile(3 * np.eye(len(left), count), 2)
        priority[:count, 1 + 2 * count : 1 + 3 * count] *= np.tri(count)
        # Those of a column with itself hold nothing of a kept one, and so tell little of whose the rows are.
        at_most += 3 * count
        self._pairs = np.unravel_index(
            np.argsort(-priority, axis=None)[: min(at_most, np.count_nonzero(priority))], priority.shape
        )
        sums = self._by_person(left, right)
        sums -= sums.mean(axis=0)
        scale = np.sqrt((sums**2).sum(axis=0) * len(free) / free.sum()) + 1e-6
        variances, directions = np.linalg.eigh((sums / scale).T @ (sums / scale) * len(free) / free.sum())
        # A direction with hardly any variance rests on a few people, and must not be matched closely.
        self._basis = (directions / np.sqrt(np.maximum(variances, 0) + 0.02) / scale[:, None]).astype(np.float32)

    def total(self, rows: Records) -> FloatArray:
        left, right = self._sides(rows)
        return (left @ right.T)[self._pairs] @ self._basis

    def of_people(self, rows: Records) -> FloatArray:
        return self._by_person(*self._sides(rows)) @ self._basis

    def _sides(self, rows: Records) -> tuple[FloatArray, FloatArray]:
        drawn = self._drawn(rows)
        before, earlier = np.roll(drawn, 1, axis=1) * (self._ranks > 0), drawn.cumsum(axis=1, dtype=float) - drawn
        # A row times the sum of the person's earlier ones adds up to the covariance within people.
        earlier -= earlier[:, np.arange(len(rows)) - self._ranks]
        keys = np.vstack([drawn, self._keys(rows)])
        left = np.vstack([drawn, *(keys[one] * keys[other] for one, other in self._products)]) * self._weights
        return left, np.vstack([np.ones((1, len(rows))), before, earlier, drawn, self._kept(rows)], dtype=np.float32)

    def _by_person(self, left: FloatArray, right: FloatArray) -> FloatArray:
        products = left[:, self._free][self._pairs[0]] * right[:, self._free][self._pairs[1]]
        return np.add.reduceat(products, self._starts, axis=1).T


class _Terms:
    """Columns as standardised numbers. Rare answers get none and outliers are clipped, so no sum reveals a person."""

    def __init__(self, true: Records, names: Sequence[str]) -> None:
        self._specs: list[tuple[str, str, FloatArray]] = []
        for name in names:
            given, variable = true[name][~np.isnan(true[name])], true.variable(name)
            if len(given) and is_coded(given, variable):
                values, counts = true.people.value_counts(true[name])
                common = [at for at in np.argsort(-counts, kind="stable")[1:MAX_LEVELS] if counts[at] >= MIN_PEOPLE]
                self._specs += [(name, "level", values[at]) for at in common]
            elif len(given):
                self._specs.append((name, "linear", np.quantile(given, [0.001, 0.999])))
                self._specs.append((name, "rank", np.unique(np.quantile(given, np.linspace(0.01, 0.99, 50)))))
        raw = self._raw(true)
        self._centres, self._scales = np.nanmean(raw, axis=1)[:, None], np.nanstd(raw, axis=1)[:, None] + 1e-9

    def __len__(self) -> int:
        return len(self._specs)

    @property
    def leading(self) -> list[int]:
        """The place of each column's first term."""
        return [at for at, (name, *_) in enumerate(self._specs) if not at or self._specs[at - 1][0] != name]

    def __call__(self, rows: Records) -> FloatArray:
        return np.nan_to_num((self._raw(rows) - self._centres) / self._scales).astype(np.float32)

    def _raw(self, rows: Records) -> FloatArray:
        raw = np.empty((len(self._specs), len(rows)))
        for out, (name, kind, points) in zip(raw, self._specs, strict=True):
            values = rows[name]
            if kind == "rank":
                out[:] = np.interp(values, points, np.arange(len(points)))
            else:
                out[:] = values.clip(*points) if kind == "linear" else (values == points) + 0 * values
        return raw
