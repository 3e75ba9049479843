"""One variable's turn in a sweep: fit its model to the answers given, and draw the missing ones."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.fitting.predictors import PredictorMatrix, Term
from sdcportal.engine.fitting.submatrix import Submatrix
from sdcportal.engine.impute.models import Draw, ImputationTask, WarmStart, sampler
from sdcportal.engine.impute.setup import VariableModel
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.constraints import Constraints
from sdcportal.engine.records.records import DraftRows, Records, with_inputs

_MAX_ANSWER_RATE = 0.99
_TRIES, _ROUNDS = 8, 25
MIN_FOLLOW_UP_ROWS = 10
MIN_STARTING_ROWS, MIN_STARTING_SHARE = 2000, 0.125
MAX_BANDS, MIN_BAND_ROWS_PER_COLUMN = 6, 10

_Cost = Callable[[str, DraftRows], FloatArray | IntArray]


class _FollowUpLikelihood:
    """An answered follow-up shows that the filter question led to it. Blank ones are evidence of the opposite, but only
    if people who leave the filter blank still answer them, so that rate is estimated."""

    def __init__(self, original: Records, name: str, dependents: tuple[str, ...]) -> None:
        codebook, self._name = original.codebook, name
        follow_ups = [other for other in dependents if not codebook[other].derived]
        self.answered: BoolArray = np.any([~np.isnan(original[other]) for other in follow_ups], axis=0)
        """The rows that answered any follow-up."""
        self._could_answer: dict[str, BoolArray] = {}
        for other in follow_ups:
            variable = codebook[other]
            if any(name in (gate, *codebook.ancestors(gate)) for gate in variable.gates):
                could = ~(original.off_instrument(other) | original.coded_skips.get(other, False))
                condition = str(variable.asked_when)
                self._could_answer[condition] = could | self._could_answer.get(condition, False)
        self._columns = with_inputs(codebook, [name, *(gate for other in follow_ups for gate in codebook[other].gates)])
        self._formulas = [other for other in dependents if other in self._columns and codebook[other].derived]
        known = np.flatnonzero(~np.isnan(original[name]))
        opened = known[self._opens(DraftRows(original, known), original[name][known])]
        self._usual_rate = min((self.answered[opened].sum() + 1) / (len(opened) + 2), _MAX_ANSWER_RATE)

    def given_no_follow_up(self, draw: Draw, draft: DraftRows, rng: np.random.Generator) -> Draw:
        """Rejection sampling: a value that leads to follow-ups is accepted with the chance that all stay blank."""
        everyone = np.tile(np.arange(len(draft)), max(1, 1000 // len(draft)))
        expected = self._opens(draft.take(everyone), draw(everyone, 1)).mean() * len(draft)
        rate = min(self.answered[draft.rows].sum() / max(expected, 1), self._usual_rate)

        def thinned(positions: IntArray, widen: int) -> FloatArray:
            values, waiting = np.empty(len(positions)), np.arange(len(positions))
            for _ in range(_ROUNDS):
                if len(waiting):
                    tries = np.repeat(positions[waiting], _TRIES)
                    drawn = draw(tries, widen)
                    kept = (rng.random(len(tries)) >= rate * self._opens(draft.take(tries), drawn)).reshape(-1, _TRIES)
                    values[waiting] = drawn[np.arange(len(waiting)) * _TRIES + kept.argmax(axis=1)]
                    waiting = waiting[~kept.any(axis=1)]
            return values

        return thinned

    def _opens(self, draft: DraftRows, values: FloatArray) -> BoolArray:
        records = draft.with_drawn({self._name: values}).only(self._columns)
        for name in self._formulas:
            records = records.with_columns({name: derive(records, name)})
        opens = [records.where(condition) & could[draft.rows] for condition, could in self._could_answer.items()]
        return np.any([np.zeros(len(draft), dtype=bool), *opens], axis=0)


class ImputationStep:
    def __init__(
        self, model: VariableModel, original: Records, constraints: Constraints, dependents: tuple[str, ...]
    ) -> None:
        self.name, self.model = model.name, model
        self._original, self._constraints = original, constraints
        values, variable = original[self.name], original.variable(self.name)
        self.blank = np.isnan(values)
        # An answer beyond the bounds stays, but is likely a missing code or a typing error, so no model uses it.
        self._usable = ~self.blank
        if not variable.categorical and variable.min is not None:
            self._usable &= values >= variable.min
        if not variable.categorical and variable.max is not None:
            self._usable &= values <= variable.max
        self._follow_ups = _FollowUpLikelihood(original, self.name, dependents) if model.follow_ups else None
        self._terms: tuple[Term, ...] = ()
        self._share, self._columns, self._provisional = 1.0, np.zeros(1, dtype=int), False
        self._last: dict[tuple[bool, int], WarmStart] = {}

    def draw(
        self,
        draft: DraftRows,
        terms: tuple[Term, ...],
        matrix: PredictorMatrix,
        rng: np.random.Generator,
        starting: bool = False,
        provisional: bool = False,
    ) -> FloatArray:
        """A value for each row of the draft, or NaN if there is nothing to learn from.

        `provisional` values are drawn again in a later sweep. For the `starting` ones among them, a sample of a long
        file's answers serves.
        """
        answers = np.count_nonzero(self._usable)
        if not len(draft) or not answers:
            return np.full(len(draft), np.nan)
        share = min(max(MIN_STARTING_SHARE, MIN_STARTING_ROWS / answers), 1) if starting else 1
        if (terms, share) != (self._terms, self._share):
            self._terms, self._share, self._last = terms, share, {}
        self._columns, self._provisional = matrix.columns(terms), provisional
        known = np.flatnonzero(self._usable & (rng.random(len(self._usable)) < share) if share < 1 else self._usable)
        draw = self._sampler_by_band(matrix, known, draft, rng)
        if self._follow_ups and (answered := self._follow_ups.answered[draft.rows]).any():
            unanswered = self._follow_ups.given_no_follow_up(draw, draft, rng)
            informative = np.flatnonzero(self._usable & self._follow_ups.answered)
            if len(informative) >= MIN_FOLLOW_UP_ROWS:
                draw = self._sampler(matrix, informative, draft.rows, rng, follow_ups=True)
            draw = _by_group(answered * 1, [unanswered, draw])
        values = self._within_constraints(draw, draft, np.arange(len(draft)), rng)
        if len(violating := self._violations(draft, values, self._constraints.declared_broken, 1)):
            # Other imputed values may cause it. Satisfy the observed ones only, as the others will be redrawn.
            observed = DraftRows(self._original, draft.rows[violating])
            values[violating] = self._within_constraints(draw, observed, violating, rng, extrapolate=True)
        return values

    def violations(self, draft: DraftRows, cost: float) -> IntArray:
        """The positions at which this variable's value is what violates a constraint of at least this cost."""
        return self._violations(draft, draft[self.name], self._constraints.broken, cost)

    def _violations(self, draft: DraftRows, values: FloatArray, broken_by: _Cost, cost: float) -> IntArray:
        if not self._constraints.binds(self.name):
            return np.empty(0, dtype=int)
        broken = broken_by(self.name, draft.with_drawn({self.name: values}))
        if not len(suspects := np.flatnonzero(broken)):
            return suspects
        without = draft.take(suspects).with_drawn({self.name: np.full(len(suspects), np.nan)})
        return suspects[broken[suspects] - broken_by(self.name, without) > cost / 2]

    def _within_constraints(
        self, draw: Draw, draft: DraftRows, at: IntArray, rng: np.random.Generator, extrapolate: bool = False
    ) -> FloatArray:
        attempts = count()

        def propose(some: IntArray) -> FloatArray:
            return draw(at[some], 2 ** (next(attempts) // 2))

        return self._constraints.draw(self.name, draft, propose, rng, extrapolate)

    def _sampler_by_band(
        self, matrix: PredictorMatrix, known: IntArray, draft: DraftRows, rng: np.random.Generator
    ) -> Draw:
        """A high count says much more about its predictors than a low one, which no single regression can express."""
        bands = min(MAX_BANDS, len(known) // (MIN_BAND_ROWS_PER_COLUMN * len(self._columns)))
        if self.model.count is None or bands < 2:
            return self._sampler(matrix, known, draft.rows, rng, follow_ups=False)
        counts = np.nan_to_num(draft.records[self.model.count])
        edges = _band_edges(counts[known], bands)
        of_known, of_wanted = (edges.searchsorted(counts[rows]) for rows in (known, draft.rows))
        draws = [
            self._sampler(matrix, known[of_known == band], draft.rows, rng, follow_ups=False, band=band)
            for band in range(len(edges) + 1)
        ]
        return _by_group(of_wanted, draws)

    def _sampler(
        self,
        matrix: PredictorMatrix,
        known: IntArray,
        wanted: IntArray,
        rng: np.random.Generator,
        follow_ups: bool,
        band: int = 0,
    ) -> Draw:
        x, new_x = matrix.part(self._columns, known), matrix.part(self._columns, wanted).values
        if follow_ups:
            # Their observed values only: imputed ones would just repeat the gate's last draw.
            more = [(name,) for name in self.model.follow_ups]
            given = PredictorMatrix(self._original, more)
            x = Submatrix.whole(np.vstack([x.values, given.take(more, known)[1:]]))
            new_x = np.vstack([new_x, given.take(more, wanted)[1:]])
        last = self._last.setdefault((follow_ups, band), WarmStart())
        variable, y = self._original.variable(self.name), self._original[self.name][known]
        task = ImputationTask(variable, x, y, new_x, last, self.model.bends, self.model.by_ranks, self._provisional)
        return sampler(self.model.model, task, rng)


def _band_edges(counts: FloatArray, bands: int) -> FloatArray:
    """The top of each band but the last. Each holds at least its share of the records, however many are tied."""
    ranked, size, edges, start = np.sort(counts), len(counts) // bands, [], 0
    while start + size <= len(ranked):
        edges.append(ranked[start + size - 1])
        start = int(ranked.searchsorted(edges[-1], "right"))
    return np.array(edges[:-1])


def _by_group(groups: IntArray, draws: Sequence[Draw]) -> Draw:
    def draw(positions: IntArray, widen: int) -> FloatArray:
        values = np.empty(len(positions))
        for group, own in reversed(list(enumerate(draws))):
            inside = groups[positions] == group
            values[inside] = own(positions[inside], widen)
        return values

    return draw
