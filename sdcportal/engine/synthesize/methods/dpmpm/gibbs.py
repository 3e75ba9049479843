"""The blocked Gibbs sampler for a truncated Dirichlet process mixture of product multinomials.

Dunson and Xing (2009) give the model, and Ishwaran and James (2001) the sampler. A missing answer is
integrated out: it adds nothing to its record's likelihood or to any count.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from sdcportal.engine.core import FloatArray, IntArray, Progress, part
from sdcportal.engine.evidence.synthesis import MixtureTrace
from sdcportal.engine.fitting.statistics import split_r_hat
from sdcportal.engine.synthesize.methods.dpmpm.patterns import Patterns

CONCENTRATION_SHAPE = CONCENTRATION_RATE = 0.25  # The vague gamma prior of Dunson and Xing (2009).

DRAWS = 20
THINNING = 40
WARM_UP = 800
ROUND = WARM_UP + DRAWS * THINNING
MAX_ROUNDS = 5
MAX_CLASSES = 240
TRACE_THINNING = 10
# Reached when the means of a trace's halves are 1.5 standard deviations apart. A steady drift of any size gives 2.6.
MAX_R_HAT = 1.455914


@dataclass(frozen=True)
class Mixture:
    """One draw of the parameters."""

    weights: FloatArray
    probabilities: FloatArray
    """(levels of all variables, classes): each answer's probability within each class."""


class GibbsSampler:
    """`codes` is (variables, records), from 0, with -1 for missing. `sizes` counts each variable's levels."""

    _counts: IntArray
    _members: IntArray

    def __init__(self, codes: IntArray, sizes: IntArray, classes: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._sizes = sizes
        self._patterns = Patterns.of(codes, sizes)
        self.restart(classes)

    def restart(self, classes: int) -> None:
        """Assign classes at random. Spare classes soon empty, whereas an empty one seldom attracts records."""
        self.classes, self._concentration = classes, 1.0
        self._assign(Mixture(np.full(classes, 1 / classes), np.ones((self._sizes.sum(), classes))))

    @property
    def occupied(self) -> int:
        return int(np.count_nonzero(self._members))

    def step(self) -> None:
        weights, self._concentration = _break_stick(self._members, self._concentration, self._rng)
        self._assign(Mixture(weights, _draw_probabilities(self._counts, self._sizes, self._rng)))

    def reorder(self) -> None:
        """Put the large classes first, as the prior expects. For the warm-up only.

        A Gibbs sampler all but never swaps two labels, and a large class with a late label inflates the concentration.
        """
        order = np.argsort(-self._members, kind="stable")
        self._members, self._counts = self._members[order], self._counts.take(order, axis=1)

    def _assign(self, mixture: Mixture) -> None:
        self.mixture = mixture
        weights, probabilities = mixture.weights, mixture.probabilities
        class_of, self.log_likelihood = self._patterns.draw_classes(weights, probabilities, self._rng)
        self._counts, self._members = self._patterns.count(class_of, *probabilities.shape)


@njit(cache=True, error_model="numpy")
def _break_stick(members: IntArray, concentration: float, rng: np.random.Generator) -> tuple[FloatArray, float]:
    """The classes' weights, and then the concentration given those."""
    classes, later = len(members), 0.0
    for k in range(classes):
        later += members[k]
    weights, log_stick = np.empty(classes), 0.0
    for k in range(classes - 1):
        later -= members[k]
        # A gamma draw with a tiny shape underflows, so its logarithm is drawn instead.
        shape = concentration + later
        log_left = np.log(rng.standard_gamma(shape + 1.0)) + np.log(1.0 - rng.random()) / shape
        taken = rng.standard_gamma(members[k] + 1.0)
        both = taken + np.exp(log_left)
        weights[k] = np.exp(log_stick) * taken / both
        log_stick += log_left - np.log(both)
    weights[-1] = np.exp(log_stick)
    return weights, rng.standard_gamma(CONCENTRATION_SHAPE + classes - 1.0) / (CONCENTRATION_RATE - log_stick)


def _draw_probabilities(counts: IntArray, sizes: IntArray, rng: np.random.Generator) -> FloatArray:
    """A Dirichlet draw for each variable in each class, under a flat prior."""
    gammas = rng.standard_gamma(counts + 1.0)
    return gammas / np.add.reduceat(gammas, sizes.cumsum() - sizes).repeat(sizes, axis=0)


def run_chain(chain: GibbsSampler, progress: Progress) -> tuple[list[Mixture], MixtureTrace]:
    """Well-spaced draws from the first round that converges, or else from the last."""
    first_classes, occupied = chain.classes, []
    for turn in range(MAX_ROUNDS):
        # Most chains need one round, so it takes most of the bar.
        draws, in_use, likelihoods = _run_round(chain, part(progress, 1 - 0.2**turn, 1 - 0.2 ** (turn + 1)))
        occupied += in_use[TRACE_THINNING - 1 :: TRACE_THINNING].tolist()
        trace = MixtureTrace(
            occupied=tuple(occupied),
            iterations=(turn + 1) * ROUND,
            warm_up=turn * ROUND + WARM_UP,
            first_classes=first_classes,
            classes=chain.classes,
            filled=bool(in_use[WARM_UP:].max() == chain.classes),
            settled=is_stationary(in_use[WARM_UP:], tolerance=2) and is_stationary(likelihoods[WARM_UP:], tolerance=1),
        )
        if trace.filled and chain.classes < MAX_CLASSES:
            chain.restart(min(MAX_CLASSES, 2 * chain.classes))
        elif trace.settled:
            break
    return draws, trace


def _run_round(chain: GibbsSampler, progress: Progress) -> tuple[list[Mixture], FloatArray, FloatArray]:
    """The draws, and each iteration's occupied classes and log-likelihood."""
    draws, occupied, likelihoods = [], np.empty(ROUND), np.empty(ROUND)
    for iteration in range(ROUND):
        if iteration % THINNING == 0:
            progress(iteration / ROUND)
            if iteration < WARM_UP:
                chain.reorder()
            else:
                draws.append(chain.mixture)
        chain.step()
        occupied[iteration], likelihoods[iteration] = chain.occupied, chain.log_likelihood
    return draws, occupied, likelihoods


def is_stationary(trace: FloatArray, tolerance: float) -> bool:
    """By split R-hat, unless the means of the two halves are within `tolerance`, which is too little to matter."""
    return bool(np.ptp(trace.reshape(2, -1).mean(axis=1)) <= tolerance) or split_r_hat(trace[None]) <= MAX_R_HAT
