"""Calibration: of several independent draws for each record, pick those that make the file's sums match the true ones.

Each copy is matched to its own completed table, so the variance between imputations survives.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.evidence.synthesis import Calibration
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.progress import Progress, part
from sdcportal.engine.records.draft import Draft
from sdcportal.engine.synthesize.declared import Declared, fit_declared
from sdcportal.engine.synthesize.descent import sweep
from sdcportal.engine.synthesize.moments import Moments, choose_moments
from sdcportal.engine.synthesize.sequence import Sequence
from sdcportal.engine.synthesize.variables import kept_predictors

MIN_ROWS = 40
MOMENTS_PER_RECORD = 0.6
"""At full strength."""
DECLARED_TERMS_PER_RECORD = 0.2
MAX_LEVERAGE = 2.0
TOLERANCE = 0.15
DECLARED_TOLERANCE = 0.04
"""The root mean square gaps, in standard errors, at which matching stops."""
DECLARED_WEIGHT = 30.0
MAX_SWEEPS = 12
FEWEST_CANDIDATES, MOST_CANDIDATES = 4, 10
CANDIDATES_AT_ONCE = 400_000


class Calibrated(NamedTuple):
    copies: list[Draft]
    calibration: Calibration | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Block:
    """Some records, with what each of their candidates would add to the sums, less what their true values add."""

    candidates: dict[str, FloatArray]
    drawn: FloatArray
    kept: FloatArray
    spreads: FloatArray
    scores: FloatArray


def calibrate(
    sequence: Sequence, plan: Plan, strength: float, rng: np.random.Generator, progress: Progress
) -> Calibrated:
    records, rows = sequence.records, np.arange(len(sequence.records))
    if len(rows) < MIN_ROWS:
        note = f"With under {MIN_ROWS} records, calibration would give true values away, so there was none."
        return Calibrated([sequence.draw(rows, rng) for _ in range(plan.copies)], None, (note,))
    declared = fit_declared(records, plan, sequence.names, int(DECLARED_TERMS_PER_RECORD * len(rows)))
    kept = [name for name in kept_predictors(records, sequence.models) if name not in plan.design.frame]
    mentioned = {*(name for analysis in plan.analyses for name in analysis.mentions()), *sequence.within}
    allowed = max(int(strength * MOMENTS_PER_RECORD * len(rows)) - declared.terms, 0)
    moments = choose_moments(records, list(sequence.models), kept, mentioned, allowed, rng)
    copies = [
        _Copy(moments, declared.terms, {name: records[name].copy() for name in sequence.names})
        for _ in range(plan.copies)
    ]
    # Each copy starts from a candidate of its own. In a long file a few more are plenty, as few records need to change.
    count = int(np.clip(CANDIDATES_AT_ONCE // len(rows), FEWEST_CANDIDATES, MOST_CANDIDATES))
    count = max(count, plan.copies + FEWEST_CANDIDATES - 1)
    blocks = np.array_split(rng.permutation(rows), 1 + (len(rows) * count - 1) // CANDIDATES_AT_ONCE)
    for number, some in enumerate(blocks):
        step = part(progress, number / len(blocks), (number + 1) / len(blocks))
        block = _block(sequence, moments, declared, some, count, rng, part(step, 0, 0.6))
        for start, copy in enumerate(copies):
            copy.take_in(block, some, start, rng)
            step(0.6 + 0.4 * (start + 1) / len(copies))
    total = int(moments.matched.sum()) + declared.terms
    calibration = Calibration(
        analyses=tuple(fit.analysis.name for fit, _ in declared.fits),
        moments=total,
        gap_before=np.sqrt(np.mean([copy.distance_before for copy in copies]) / max(total, 1)),
        gap_after=np.sqrt(np.mean([copy.distance for copy in copies]) / max(total, 1)),
    )
    return Calibrated([Draft(records, rows, copy.columns) for copy in copies], calibration, declared.notes)


def _block(
    sequence: Sequence,
    moments: Moments,
    declared: Declared,
    rows: IntArray,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> _Block:
    truth = Draft(sequence.records, rows)
    pool = sequence.draw(np.repeat(rows, count), rng, part(progress, 0, 0.6))
    kept = moments.kept(truth) / np.float32(np.sqrt(len(sequence.records)))
    spreads = kept**2 @ moments.matched.T.astype(np.float32)
    drawn = _capped(moments.drawn(pool).reshape(len(rows), count, -1), spreads)
    drawn -= _capped(moments.drawn(truth)[:, None], spreads)
    progress(0.8)
    candidates = {name: pool[name].reshape(len(rows), count) for name in sequence.names}
    drafts = [
        truth.with_drawn({name: values[:, number] for name, values in candidates.items()}) for number in range(count)
    ]
    return _Block(candidates, drawn, kept, spreads, declared.scores(drafts) - declared.scores([truth]))


def _capped(drawn: FloatArray, spreads: FloatArray) -> FloatArray:
    """An unusual record would stand out in the sums, so what it adds is scaled down to a set length."""
    leverage = np.einsum("rcj,rcj,rj->rc", drawn, drawn, spreads)
    drawn *= np.sqrt(MAX_LEVERAGE / np.maximum(leverage, MAX_LEVERAGE))[:, :, None]
    return drawn


class _Copy:
    """One file as it fills up. What a block leaves unmatched is carried over to the next."""

    def __init__(self, moments: Moments, terms: int, columns: dict[str, FloatArray]) -> None:
        self.columns = columns
        self._matched = moments.matched.astype(np.float32)
        self._widths = (moments.matched * np.arange(1, moments.matched.shape[1] + 1)).max(axis=1, initial=0)
        self._gaps, self._score_gaps = np.zeros_like(self._matched), np.zeros(terms, dtype=np.float32)
        self._gaps_before, self._score_gaps_before = self._gaps.copy(), self._score_gaps.copy()

    @property
    def distance(self) -> float:
        return float(np.sum(self._gaps**2) + np.sum(self._score_gaps**2))

    @property
    def distance_before(self) -> float:
        return float(np.sum(self._gaps_before**2) + np.sum(self._score_gaps_before**2))

    def take_in(self, block: _Block, rows: IntArray, start: int, rng: np.random.Generator) -> None:
        gaps = block.drawn[:, start].T @ block.kept * self._matched
        score_gaps = block.scores[:, start].sum(axis=0)
        self._gaps += gaps
        self._gaps_before += gaps
        self._score_gaps += score_gaps
        self._score_gaps_before += score_gaps
        choices = np.full(len(rows), start)
        enough = TOLERANCE**2 * float(self._matched.sum()), DECLARED_TOLERANCE**2 * len(score_gaps)
        for _ in range(MAX_SWEEPS):
            given = block.drawn, block.kept, block.scores, self._matched, self._widths, block.spreads, DECLARED_WEIGHT
            changes = sweep(*given, rng.permutation(len(rows)), choices, self._gaps, self._score_gaps, *enough)
            if changes <= len(rows) // 200:
                break
        for name, values in block.candidates.items():
            self.columns[name][rows] = values[np.arange(len(rows)), choices]
