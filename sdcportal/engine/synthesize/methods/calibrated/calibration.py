"""Calibration: of several independent draws for each record, pick those that make the file's sums match the true ones.

Each copy is matched to its own completed table, so the variance between imputations survives.
"""

import numpy as np
from numba import njit

from sdcportal.engine.core import FloatArray, IntArray, Progress, group_numbers, in_steps, part
from sdcportal.engine.evidence.synthesis import Calibration
from sdcportal.engine.fitting.binary_search import count_below
from sdcportal.engine.fitting.lanes import aligned_zeros, padded, whole_lanes
from sdcportal.engine.fitting.staircase import Staircase
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.records import DraftRows, Records
from sdcportal.engine.synthesize.methods.calibrated.descent import Candidates, descend
from sdcportal.engine.synthesize.methods.calibrated.design import DesignTargets, design_targets
from sdcportal.engine.synthesize.methods.calibrated.moments import Moments, choose_moments, effective_size
from sdcportal.engine.synthesize.methods.calibrated.scores import AnalysisScores
from sdcportal.engine.synthesize.methods.calibrated.tails import Tail, sparse_tails
from sdcportal.engine.synthesize.sampler import SequentialSampler
from sdcportal.engine.synthesize.task import SynthesisTask

MAX_LEVERAGE = 4.0
"""The most that one record may add to the matched moments, as a sum of squares in standard errors."""
MIN_ROWS = 40
MIN_ALLOWANCE, MAX_ALLOWANCE = 0.3, 1.2
SMALL_CROWD = 2000
MAX_CHANCE_GAP = 2.0
"""In standard errors. Where the models miss an unmatched moment by more, the excess is put right."""
MIN_CANDIDATES, MAX_CANDIDATES = 4, 10
CANDIDATES_IN_ALL = 400_000
SPARE_DRAWS = 600_000
MIN_SWEEPS, MAX_SWEEPS = 5, 8
CARRIED_SHARE = 0.85
"""Of the earlier copies' errors. Making up for them all would do more harm to each single file."""
CELLS_AT_ONCE = 60_000_000
MAX_PLAIN_SHARE = 2 / 3
"""Of a long file's records, those that may keep their first draw. The others make up for them."""
REACH = 0.35
"""How far a record's choice is trusted to move the sums the right way, in standard deviations of one record."""
MAX_PLAIN_LEVERAGE = 1 / 2000
EARLY_SWEEPS, LAST_BLOCKS = 2, 2
"""What an early block leaves is carried over, so only the last ones need to converge."""


def calibrate(
    sampler: SequentialSampler, task: SynthesisTask, rng: np.random.Generator, progress: Progress
) -> tuple[list[DraftRows], Calibration | None, tuple[str, ...]]:
    """The copies, how closely they match, and notes for the steward."""
    plan, strength = task.plan, task.settings.strength
    records, rows = sampler.records, np.arange(len(sampler.records))
    if len(rows) < MIN_ROWS:
        note = f"With under {MIN_ROWS} records, calibration could reveal real values, so it was skipped."
        return [sampler.draw(rows, rng) for _ in range(plan.copies)], None, (note,)
    allowed = int(2 * strength * _allowance(records) * len(rows))
    analyses = AnalysisScores(records, plan, sampler.names, max_implied=allowed / 2)
    design = design_targets(records, task.original or records, sampler.names, analyses, allowed / 2)
    psu_gaps = np.zeros((plan.copies, *design.psu_shape), dtype=np.float32)
    moments = choose_moments(records, sampler.models, plan, max(allowed - analyses.terms - psu_gaps[0].size, 0), rng)
    stairs = Staircase(moments.weights > 0)
    copies = [{name: records[name].copy() for name in sampler.names} for _ in range(plan.copies)]
    # Each copy starts from a candidate of its own. In a long file a few more are plenty, as few records need to change.
    count = int(np.clip(CANDIDATES_IN_ALL // len(rows), MIN_CANDIDATES, MAX_CANDIDATES))
    if moments.matched.sum() > len(rows):
        # With more sums than records, it is the choice that limits how closely they are met.
        count = int(np.clip(SPARE_DRAWS // (len(rows) * len(sampler.models)), count, 2 * count))
    count = max(count, plan.copies + MIN_CANDIDATES - 1)
    sweeps = max(MAX_SWEEPS // plan.copies, MIN_SWEEPS)
    cells = len(rows) * (count * len(moments.drawn.features) + len(moments.kept.features))
    blocks, crowd = _blocks(1 + cells // CELLS_AT_ONCE, analyses.leverages, rng), effective_size(records)
    # By copy, and then before and after calibration. The gaps that a block leaves are carried over to the next.
    gaps = aligned_zeros(2 * plan.copies, moments.weights.size).reshape(plan.copies, 2, *moments.weights.shape)
    tails = sparse_tails(task, sampler.models)
    terms = analyses.terms + design.terms + len(sampler.models) + 1 + len(tails)
    score_gaps = np.zeros((plan.copies, 2, terms), dtype=np.float32)
    for (number, block), step in in_steps(list(enumerate(blocks, start=1)), progress):
        # Plain draws open the gaps as the root of their number, and choices close them in proportion to theirs.
        squares = np.sum(moments.weights * gaps[:, 1] ** 2, axis=(1, 2)) + np.sum(score_gaps[:, 1] ** 2, axis=1)
        expected = squares.max() + np.sum(psu_gaps**2) + 2 * (moments.weights.sum() + score_gaps.shape[2]) / len(blocks)
        left = 1 - number / len(blocks)
        plain = (
            not _steers_unmatched(moments) and left >= 1 - MAX_PLAIN_SHARE and expected <= (REACH * left) ** 2 * crowd
        )
        draws = plan.copies if plain else count
        pool = sampler.draw(np.repeat(block, draws), rng, part(step, 0, 0.5))
        candidates, targets = _candidates(sampler, moments, stairs, analyses, design, tails, pool, draws)
        curvature = None if plain else stairs.product(candidates.kept**2, moments.weights)
        turns = sweeps if number > len(blocks) - LAST_BLOCKS else EARLY_SWEEPS
        for copy, _ in in_steps(range(plan.copies), part(step, 0.7, 1)):
            choices = np.full(len(block), copy)
            gaps[copy] += stairs.cross_product(candidates.kept, candidates.drawn(choices)) - targets
            score_gaps[copy] += candidates.scores[:, copy, :terms].sum(axis=0)
            np.add.at(psu_gaps[copy], candidates.psu, candidates.scores[:, copy, : psu_gaps.shape[2]])
            # A copy makes up for what the earlier ones left, so that their errors cancel in an analyst's average.
            owed = CARRIED_SHARE * gaps[:copy, 1].sum(axis=0)
            gaps[copy, 1] += owed
            if curvature is not None:
                own_gaps = gaps[copy, 1], score_gaps[copy, 1], psu_gaps[copy]
                descend(candidates, choices, moments.weights, curvature, *own_gaps, turns)
            gaps[copy, 1] -= owed
            for name, column in copies[copy].items():
                column[block] = pool[name][np.arange(len(block)) * draws + choices]
    total = int(moments.matched.sum()) + analyses.terms
    squares = (gaps[:, :, moments.matched] ** 2).sum(axis=2) + (score_gaps[:, :, : analyses.terms] ** 2).sum(axis=2)
    before, after = np.sqrt(squares.mean(axis=0) / max(total, 1))
    calibration = Calibration(analyses=analyses.declared, moments=total, gap_before=before, gap_after=after)
    return [DraftRows(records, rows, columns) for columns in copies], calibration, analyses.notes


def _blocks(count: int, leverages: FloatArray, rng: np.random.Generator) -> list[IntArray]:
    """The records in random order. If some analysis rests on few of them, those all get a choice."""
    order = rng.permutation(len(leverages))
    places = np.linspace(0, 1, len(order))
    late = (leverages[order] > MAX_PLAIN_LEVERAGE) & (count > 1)
    places[late] = MAX_PLAIN_SHARE + (1 - MAX_PLAIN_SHARE) * places[late]
    return np.array_split(order[np.argsort(places, kind="stable")], count)


def _steers_unmatched(moments: Moments) -> bool:
    """Their targets are means over the candidates, so every record needs several."""
    return bool(moments.weights[~moments.matched].any())


def _allowance(records: Records) -> float:
    """The moments to match for each record, at the default strength of a half.

    Every moment holds a trace of every record's true values. Matching M of them on n records multiplies the odds of a
    record's true values by about exp(M / n). The chance of finding a person falls as 1 / n, so a larger crowd can pay
    for more.
    """
    crowd = effective_size(records)
    return float(np.clip(MIN_ALLOWANCE + np.log(crowd / SMALL_CROWD), MIN_ALLOWANCE, MAX_ALLOWANCE))


def _candidates(
    sampler: SequentialSampler,
    moments: Moments,
    stairs: Staircase,
    analyses: AnalysisScores,
    design: DesignTargets,
    tails: list[Tail],
    pool: DraftRows,
    count: int,
) -> tuple[Candidates, FloatArray]:
    """With the block's target for each moment. `pool` has `count` draws of each record in turn."""
    records, truth = sampler.records, DraftRows(sampler.records, pool.rows[::count])
    values = {name: pool[name].reshape(-1, count) for name in sampler.names}
    # The true values come last, as one more candidate.
    every = {name: np.column_stack([values[name], truth[name]]).ravel() for name in sampler.models}
    combinations = group_numbers(every.values(), len(truth) * (count + 1), sort=False)
    examples = np.empty(combinations.max() + 1, dtype=np.int64)
    examples[combinations] = np.arange(len(combinations))
    features = moments.drawn(DraftRows(records, np.repeat(truth.rows, count + 1), every).take(examples))
    combinations = combinations.reshape(len(truth), -1)
    kept = moments.kept(truth)
    kept /= np.float32(np.sqrt(len(records)))
    kept_squares = _cap_leverage(kept, moments)
    leverages = stairs.product(kept_squares, padded(moments.matched))
    steered = len(truth) if _steers_unmatched(moments) else 0
    means, variances = np.zeros((2, steered, features.shape[1]), dtype=np.float32)
    scales, alignment = _summaries(features, combinations, leverages, means, variances)
    closeness = [_closeness(values[name], truth[name], records.variable(name)) for name in sampler.models]
    drafts = [truth.with_drawn({name: each[:, turn] for name, each in values.items()}) for turn in range(count)]
    scores: list[FloatArray] = [analyses.changes([*map(design.as_released, drafts)], truth)]
    scores += [_excess_closeness(each, len(records)) for each in (*closeness, alignment)]
    scores += [tail.scores(values[tail.name], truth.rows) for tail in tails]
    scores.append(design.error_scores(scores[0], truth.rows))
    own = features.take(combinations[:, -1], axis=0)
    own *= scales[:, -1:]
    targets = stairs.cross_product(kept, own)
    if steered:
        # An unmatched moment is steered to its mean over the candidates. That removes the noise of the draw and tells
        # nothing. But a gap beyond chance is a relation that the models shrank or missed.
        spread = np.sqrt(stairs.cross_product(kept_squares, variances) * (1 + 1 / count))
        by_chance = MAX_CHANCE_GAP * spread * ~moments.matched
        targets += (stairs.cross_product(kept, means) - targets).clip(-by_chance, by_chance)
    terms = sum(each.shape[2] for each in scores)
    all_scores = aligned_zeros(len(pool), whole_lanes(terms)).reshape(len(truth), count, -1)
    np.concatenate(scores, axis=2, out=all_scores[:, :, :terms])
    drawn = combinations[:, :-1].copy(), scales[:, :-1].copy()
    return Candidates(features, *drawn, kept, all_scores, design.psu[truth.rows]), targets


def _cap_leverage(kept: FloatArray, moments: Moments) -> FloatArray:
    """Drop the low-priority features of a record with a heavy weight or unusual answers. Returns the new squares."""
    squares, counts = kept**2, moments.matched.sum(axis=1, dtype=np.float32)
    over = np.flatnonzero(squares @ counts > MAX_LEVERAGE)
    leverage = squares[over] * counts
    left = MAX_LEVERAGE - (leverage.cumsum(axis=1) - leverage)
    kept[over] *= np.sqrt(np.clip(left / np.maximum(leverage, 1e-12), 0, 1))
    squares[over] = kept[over] ** 2
    return squares


@njit(cache=True, fastmath=True)
def _summaries(
    features: FloatArray, combinations: IntArray, leverages: FloatArray, means: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The scale that caps each candidate's leverage, and how far it then adds to the moments what the truth adds.

    A record's true values come after its draws. Unless `means` and `variances` are empty, they get those of the scaled
    features over the draws.
    """
    records, height, count = len(combinations), features.shape[1], combinations.shape[1] - 1
    scales, alignment = np.empty((records, count + 1), np.float32), np.empty((records, count), np.float32)
    for record in range(records):
        true, weights = features[combinations[record, count]], leverages[record]
        for candidate in range(count, -1, -1):
            row, leverage, product = features[combinations[record, candidate]], np.float32(0), np.float32(0)
            for j in range(height):
                leverage += row[j] * row[j] * weights[j]
                product += row[j] * true[j] * weights[j]
            scale = scales[record, candidate] = np.float32(
                np.sqrt(MAX_LEVERAGE / max(np.float64(leverage), MAX_LEVERAGE))
            )
            if candidate < count:
                alignment[record, candidate] = product * scale * scales[record, count]
        if len(means):
            mean, variance = means[record], variances[record]
            for candidate in range(count):
                row, scale = features[combinations[record, candidate]], scales[record, candidate]
                for j in range(height):
                    mean[j] += row[j] * scale
                    variance[j] += (row[j] * scale) ** 2
            for j in range(height):
                mean[j] /= count
                variance[j] = max(variance[j] - count * mean[j] ** 2, 0) / (count - 1)
    return scales, alignment


def _closeness(values: FloatArray, true: FloatArray, variable: Variable) -> FloatArray:
    """Whether a category is the true one, or how few true values lie between a number and the true one."""
    if variable.categorical:
        return (values == true[:, None]).astype(float)
    ranked = np.sort(true[~np.isnan(true)])
    return -np.sqrt(np.abs(count_below(ranked, values) - count_below(ranked, true)[:, None]))


def _excess_closeness(closeness: FloatArray, records: int) -> FloatArray:
    """Closeness less what a draw gives on average, in standard errors of its total.

    The easiest way to match a sum is to give a record its true values back. Holding this total at zero leaves the
    picked values no closer to the truth than plain draws are, so records must make up for one another instead.
    """
    excess = closeness - closeness.mean(axis=1, keepdims=True)
    return excess[:, :, None] / (np.sqrt(records * np.mean(excess**2)) + 1e-6)
