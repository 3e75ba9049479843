"""The pieces that clusters are built from: single tracts, or groups that an earlier release has tied together."""

from dataclasses import dataclass

import numpy as np

from sdcportal.engine.arrays import BoolArray, FloatArray, IntArray
from sdcportal.engine.numbering import sum_by


@dataclass(frozen=True)
class Units:
    points: FloatArray
    """Mean standardised features."""
    weights: FloatArray
    """How many tracts each mean stands for."""
    loads: FloatArray
    needs: FloatArray
    """A cluster complies when its summed loads reach all of these."""

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: IntArray | BoolArray) -> "Units":
        return Units(self.points[rows], self.weights[rows], self.loads[rows], self.needs)

    def joined(self, groups: IntArray) -> "Units":
        """Each group as one unit."""
        weights = np.bincount(groups, self.weights).astype(float)
        sums = sum_by(groups, self.points * self.weights[:, None])
        return Units(sums / np.maximum(weights, 1)[:, None], weights, sum_by(groups, self.loads), self.needs)

    def fill(self) -> FloatArray:
        """How many times each unit meets the limit that it is furthest from. It complies from 1."""
        binding = self.needs > 0
        return (self.loads[:, binding] / self.needs[binding]).min(axis=1)

    def capacity(self) -> int:
        """No more clusters than this can comply."""
        return min(len(self), int(self.joined(np.zeros(len(self), dtype=int)).fill()[0]))

    def squared_error(self, groups: IntArray) -> float:
        return float(self.weights @ ((self.points - self.joined(groups).points[groups]) ** 2).sum(axis=1))
