"""Giveaways: kept columns, weights and skip patterns from which a synthesised variable's true values follow."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, Progress
from sdcportal.engine.evidence.risk import Channel, Giveaway, GiveawaySource
from sdcportal.engine.fitting.binning import bin_columns
from sdcportal.engine.fitting.cart import fit_tree
from sdcportal.engine.fitting.statistics import crosstab, excess_chi_square
from sdcportal.engine.records.donors import is_coded
from sdcportal.engine.records.imputed_cells import imputation_flags
from sdcportal.engine.records.learnt_checks import LookupCheck, StructuralZeroCheck, feasible_range
from sdcportal.engine.records.records import Comparison, Records, content_order, systematic_sample
from sdcportal.engine.records.relatives import families_of, shared_variables
from sdcportal.engine.risk.keys import kept_earlier
from sdcportal.engine.risk.strategies import agree

NEAR_CERTAIN = 0.99
# A small cell's accuracy cannot be estimated alone, so cells are pooled by size, between these limits.
_SUPPORT_TIERS = (1, 2, 5, 20, 100)
# By Chernoff's bound, guessing from the margin reaches this log likelihood ratio under once in a million tries.
_MIN_LOG_RATIO = 14.0
_MAX_FORMULA_TERMS = 3

MAX_SOURCES = 3
MAX_RECORDS = 200_000
_ASSOCIATION_GROUPS = 12
_MAX_TREE_COLUMNS = 24
_MAX_THRESHOLD_COLUMNS = 4
_MAX_TREE_CLASSES = 128
_MAX_TRAINING_ROWS = 20_000
_MIN_LEAF = 10
# Fewer would be too few to show a real giveaway, if each counted once.
_MIN_FAMILIES = 100

_Reveal = tuple[str, Channel, BoolArray]
"""A column, what about it is used, and the records whose true value it reveals."""


@dataclass(frozen=True)
class Predictor:
    column: str
    through: Channel
    values: FloatArray
    ordered: bool
    modelled: bool = True
    """Whether trees and formulas use it. They need only one predictor from each column."""

    @cached_property
    def cells(self) -> IntArray:
        return np.unique(self.values, return_inverse=True)[1]


def find_giveaways(
    comparison: Comparison, among_changed: bool, progress: Progress, kept_only: bool = False
) -> tuple[Giveaway, ...]:
    """Worst first. The predictions learn from true values, which is more than an intruder could hope for.

    `kept_only` leaves out the empty cells of synthesised columns, which replacing more columns would not cure.
    """
    names = sorted(set(comparison.synthesized) & set(comparison.files[0].codebook.released))
    if not names:
        return ()
    sample = systematic_sample(content_order(comparison.original), MAX_RECORDS)
    kept = set(comparison.files[0].codebook.released) - set(() if among_changed else names)
    predictors = list(predictors_in(comparison, kept, sample, among_changed))
    predictors += [] if among_changed or kept_only else kept_blanks(comparison, sample)
    predictors += [Predictor(name, "earlier", true[sample], ordered=True) for name, true in kept_earlier(comparison)]
    found, family = [], families_of(comparison.original)
    shared = (
        () if family is None or family.max() < _MIN_FAMILIES else shared_variables(comparison.original, names, family)
    )
    for done, name in enumerate(names):
        truth = comparison.observed[0][name][sample]
        rows = np.flatnonzero(~np.isnan(comparison.original[name][sample]) & ~np.isnan(truth))
        counted = ~agree(truth, comparison.files[0][name][sample]) if among_changed else np.ones(len(sample), bool)
        if family is not None and name in shared:
            # A family counts once, or any column that it shares would seem to tell the value from a relative's.
            firsts = np.unique(family[sample], return_index=True)[1]
            rows, counted = np.intersect1d(rows, firsts), counted & np.isin(np.arange(len(sample)), firsts)
        usable = [predictor for predictor in predictors if predictor.column != name or predictor.through == "earlier"]
        variable = comparison.observed[0].variable(name)
        decimals = None if variable.categorical else variable.decimals
        reveals, halves = [], comparison.original.people[sample[rows]].numbers(len(rows)) % 2
        for column, through, revealed in _reveals(usable, rows, truth[rows], decimals, halves) if len(rows) > 1 else ():
            reveals += [(column, through, revealed & counted[rows])] if revealed.any() else []
            progress(done / len(names))
        for column, combined, pinned in determined_by(comparison.original, name, kept.difference(names)):
            revealed = (pinned[sample] & counted)[rows]
            reveals += [(column, "combination" if combined else "values", revealed)] if revealed.any() else []
        found.append(_giveaway(name, reveals, max(int(counted.sum()), 1)))
    return tuple(sorted(found, key=lambda giveaway: -giveaway.share))


def telling_values(file: Records, name: str) -> FloatArray:
    """A column's values or, for a replicate weight, its ratio to the weight, which is all that it adds."""
    design = file.codebook.design
    if design.weight and design.weight in file.columns and name in design.replicate_columns:
        return np.round(file[name] / np.where(file[design.weight] > 0, file[design.weight], np.inf), 3)
    return file[name]


def predictors_in(
    comparison: Comparison, names: Collection[str], rows: IntArray, partly: bool = False
) -> Iterator[Predictor]:
    """From these columns of the first file: why a cell is blank, its flag, its value, and its value unless imputed."""
    file, design = comparison.files[0], comparison.files[0].codebook.design
    # A family's random label says nothing by itself. What it adds is measured with the matches.
    for name in sorted(set(names) - {design.family}):
        values, ordered = telling_values(file, name)[rows], file.variable(name).type not in ("category", "text")
        if np.isnan(values).any():
            yield Predictor(name, "skips", why_empty(comparison, name)[rows], ordered=False, modelled=False)
        if (flags := imputation_flags(comparison, name, partly)) is not None:
            yield Predictor(name, "imputed", 1.0 * flags[rows], ordered=False)
        yield Predictor(name, "weight" if name == design.weight else "values", values, ordered)
        imputed = np.isnan(comparison.original[name][rows]) & ~np.isnan(values)
        if imputed.any():
            # Imputed cells blur an exact relation, and an intruder finds them by comparing the files.
            yield Predictor(name, "values", np.where(imputed, np.nan, values), ordered, modelled=False)


def kept_blanks(comparison: Comparison, rows: IntArray) -> Iterator[Predictor]:
    """Synthesis leaves a column's empty cells where they were, except for the skips that follow a rule."""
    file = comparison.files[0]
    for name in sorted(set(comparison.synthesized) & set(file.codebook.released)):
        variable = file.variable(name)
        if not variable.derived:
            by_rule = file.truth(variable.asked_when) == 0 if variable.asked_when else False
            why = np.where(by_rule, 0.0, why_empty(comparison, name))[rows]
            if why.any():
                yield Predictor(name, "skips", why, ordered=False, modelled=False)


def why_empty(comparison: Comparison, name: str) -> FloatArray:
    """0 for an answer, and a number for each reason that the release tells apart: a skip, "Refused" and so on."""
    file = comparison.files[0]
    kind = -1 if name in comparison.synthesized else file.missing_kind_at.get(name, -1)
    return np.select([file.skipped(name), file.missing(name)], [1.0, kind + 3.0], 0.0)


class _Answers:
    """The true values that are sought, numbered from 0."""

    def __init__(self, truth: FloatArray) -> None:
        self.codes: IntArray
        _, self.codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
        self.order, self.margin = np.argsort(self.codes), (counts / len(truth))[self.codes]
        self.grouped = _in_few_groups(self.codes)


def _revealed_by_cells(cells: IntArray, answers: _Answers, ordered: bool = False) -> BoolArray:
    pools, predicted, right = _predict_in_cells(cells, answers.codes, answers.order, ordered)
    return _reliable(pools, predicted, right, answers)


@njit(cache=True)
def _predict_in_cells(
    cells: IntArray, answers: IntArray, by_answer: IntArray, ordered: bool
) -> tuple[IntArray, BoolArray, BoolArray]:
    """Predict each record's answer from the others in its cell. Gives its pool, if it was predicted, and if rightly.

    Where the cells are a number's values in order, a record that is alone is predicted by its two neighbours.
    """
    rows, count = len(cells), cells.max() + 1
    sizes, commonest, run = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    last, alike, start = np.zeros(count, np.int64), np.zeros(rows, np.int64), 0
    for end in range(1, rows + 1):
        run[cells[by_answer[end - 1]]] += 1
        if end == rows or answers[by_answer[end]] != answers[by_answer[start]]:
            for at in range(start, end):
                row = by_answer[at]
                cell = cells[row]
                alike[row], last[cell], commonest[cell] = run[cell], answers[row], max(commonest[cell], run[cell])
                sizes[cell] += 1
            for at in range(start, end):
                run[cells[by_answer[at]]] = 0
            start = end
    # `between` is the one answer that the cells on both sides hold, or -1.
    pool_of, between, previous, before = np.zeros(count, np.int64), np.zeros(count, np.int64), -1, -1
    for cell in range(count):
        if sizes[cell]:
            for limit in _SUPPORT_TIERS:
                pool_of[cell] += sizes[cell] > limit
            pool_of[cell] += cell * (pool_of[cell] == len(_SUPPORT_TIERS))
            between[cell], sole = -1, last[cell] if commonest[cell] == sizes[cell] else -1
            if previous >= 0:
                if ordered and sizes[previous] == 1 and before == sole:
                    between[previous] = sole
                before = last[previous] if commonest[previous] == sizes[previous] else -1
            previous = cell
    pools, predicted, right = np.zeros(rows, np.int64), np.zeros(rows, np.bool_), np.zeros(rows, np.bool_)
    for row in range(rows):
        cell = cells[row]
        others = sizes[cell] - 1
        sure = (others > 0) & (alike[row] - 1 >= NEAR_CERTAIN * others)
        wrong = (others > 0) & ((alike[row] < commonest[cell]) | (others == 1))
        predicted[row] = sure | (wrong & (commonest[cell] >= NEAR_CERTAIN * others)) | (between[cell] >= 0)
        pools[row], right[row] = pool_of[cell], sure | (between[cell] == answers[row])
    return pools, predicted, right


def _revealed_by_formula(
    columns: Sequence[FloatArray], values: FloatArray, answers: _Answers, decimals: int, halves: IntArray
) -> tuple[BoolArray, list[int]]:
    """The records that a linear formula of a few columns reveals, such as year less birth year, and those columns.

    The rows of each of the two `halves` are predicted from the other's.
    """
    x = np.column_stack(columns)
    chosen = _formula_columns(x, values)
    complete = ~np.isnan(x[:, chosen].sum(axis=1))
    design = np.column_stack([np.ones(len(x)), x[:, chosen]])
    right = np.zeros(len(x), dtype=bool)
    for half in (0, 1):
        held_out = halves == half
        coefficients = np.linalg.lstsq(design[complete & ~held_out], values[complete & ~held_out])[0]
        right |= held_out & (np.abs(design @ coefficients - values) < 0.5 * 10.0**-decimals)
    return _reliable(np.zeros(len(x), dtype=int), complete, right, answers), chosen


def _formula_columns(x: FloatArray, values: FloatArray) -> list[int]:
    """The columns with the largest standardised coefficients. Negligible ones would only add missing values."""
    centred = np.nan_to_num(x - np.nanmean(x, axis=0))
    weights = np.abs(np.linalg.lstsq(centred, values - values.mean())[0]) * centred.std(axis=0)
    strongest = np.argsort(-weights, kind="stable")[:_MAX_FORMULA_TERMS]
    return [int(column) for column in strongest if weights[column] >= 0.02 * weights.max()]


def _reliable(groups: IntArray, predicted: BoolArray, right: BoolArray, answers: _Answers) -> BoolArray:
    """The right predictions, in groups whose predictions are nearly all right and far better than chance."""
    if not right.any():
        return right
    margin, made = answers.margin, np.bincount(groups[predicted])
    groups = np.minimum(groups, len(made) - 1)
    hits = np.bincount(groups[right], minlength=len(made))
    accuracy = hits / np.maximum(made, 1)
    if accuracy.max() < NEAR_CERTAIN:
        return np.zeros_like(right)
    by_margin = np.minimum(np.bincount(groups, margin * right, len(made)) / np.maximum(hits, 1), accuracy)
    is_reliable = (accuracy >= NEAR_CERTAIN) & beats_chance(made, accuracy, by_margin)
    return right & (margin < NEAR_CERTAIN) & is_reliable[groups]


def beats_chance(guesses: ArrayLike, accuracy: FloatArray, by_margin: FloatArray) -> BoolArray:
    """`accuracy` must be at least `by_margin`."""
    return guesses * (rel_entr(accuracy, by_margin) + rel_entr(1 - accuracy, 1 - by_margin)) >= _MIN_LOG_RATIO


def _reveals(
    predictors: Sequence[Predictor], rows: IntArray, truth: FloatArray, decimals: int | None, halves: IntArray
) -> Iterator[_Reveal]:
    """The records that each predictor reveals alone, and then those that they reveal together."""
    answers, associations = _Answers(truth), []
    for predictor in predictors:
        cells = predictor.cells[rows]
        yield predictor.column, predictor.through, _revealed_by_cells(cells, answers, predictor.ordered)
        if predictor.modelled and cells.min() < cells.max():
            associations.append((excess_chi_square(crosstab(_in_few_groups(cells), answers.grouped)), predictor))
    if len(associations) < 2 or len(rows) < 4 * _MIN_LEAF:
        return
    modelled = [predictor for _, predictor in sorted(associations, key=lambda each: -each[0])[:_MAX_TREE_COLUMNS]]
    if answers.codes.max() < _MAX_TREE_CLASSES:
        # Among many columns, a tree can split on a weaker one and miss a simple threshold.
        for predictor in [predictor for predictor in modelled if predictor.ordered][:_MAX_THRESHOLD_COLUMNS]:
            yield predictor.column, predictor.through, _by_tree([predictor], rows, answers, halves)[0]
        revealed, column = _by_tree(modelled, rows, answers, halves)
        yield modelled[column].column, "combination", revealed
    numbers = [predictor for predictor in modelled if predictor.ordered]
    if decimals is not None and len(numbers) > 1:
        values = [predictor.values[rows] for predictor in numbers]
        revealed, columns = _revealed_by_formula(values, truth, answers, decimals, halves)
        main = numbers[columns[0]]
        yield main.column, "combination" if len(columns) > 1 else main.through, revealed


def _in_few_groups(codes: IntArray) -> IntArray:
    count = codes.max() + 1
    return (np.arange(count) * _ASSOCIATION_GROUPS // count)[codes]


def _by_tree(
    predictors: Sequence[Predictor], rows: IntArray, answers: _Answers, halves: IntArray
) -> tuple[BoolArray, int]:
    """Each half of the records is put in the leaves of a tree grown on the other. Also gives the root's column."""
    binned = bin_columns([each.values[rows] for each in predictors], [not each.ordered for each in predictors])
    leaves, root = np.zeros(len(rows), dtype=np.int64), 0
    for half in (0, 1):
        training = systematic_sample(np.flatnonzero(halves != half), _MAX_TRAINING_ROWS)
        tree = fit_tree(binned.take(training), answers.codes[training] * 1.0, classes=True, min_leaf=_MIN_LEAF)
        leaves[halves == half] = 2 * tree.leaves(binned.codes[halves == half]) + half
        root = next(iter(tree.columns), root)
    return _revealed_by_cells(leaves, answers), root


def _giveaway(name: str, reveals: list[_Reveal], records: int) -> Giveaway:
    """A column is named if it reveals records that those named before it do not."""
    if not reveals:
        return Giveaway(variable=name, share=0, sources=())
    by_any = np.any([revealed for _, _, revealed in reveals], axis=0)
    left = by_any.copy()
    sources: dict[str, GiveawaySource] = {}
    while left.sum() > 0.05 * by_any.sum() and len(sources) < MAX_SOURCES:
        gains = np.array([np.count_nonzero(revealed & left) for _, _, revealed in reveals])
        # The simplest explanations come first, and win when they do about as well.
        column, through, revealed = reveals[int(np.argmax(gains >= 0.95 * gains.max()))]
        sources.setdefault(column, GiveawaySource(column=column, through=through, share=revealed.sum() / records))
        left &= ~revealed
    return Giveaway(variable=name, share=by_any.sum() / records, sources=tuple(sources.values()))


def _is_secret(values: FloatArray) -> BoolArray:
    """An answer that nearly everyone gives is not."""
    _, at, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ~np.isnan(values) & (counts < NEAR_CERTAIN * np.count_nonzero(~np.isnan(values)))[at]


def determined_by(records: Records, name: str, kept: Collection[str]) -> Iterator[tuple[str, bool, BoolArray]]:
    """Each kept column to which a learnt constraint ties `name`, whether it needs others too, and the rows determined.

    There a draw can only be the true value, which `records` hold. A prediction from the data can miss these rows: the
    cell may be too small to judge, or the relation a ratio.
    """
    learnt, values = records.codebook.learnt, records[name]
    for zeros in learnt.zeros:
        other = zeros.second if zeros.first == name else zeros.first
        if name in (zeros.first, zeros.second) and other in kept and zeros.between_answers:
            answers = np.unique(values)
            kept_values, cells = np.unique(records[other], return_inverse=True)
            closed = StructuralZeroCheck(zeros)({name: answers[:, None], other: kept_values[None]})
            is_open = ~closed & ~np.isnan(answers[:, None])
            yield other, False, _is_secret(values) & (is_open.sum(axis=0) == 1)[cells]
    for lookup in learnt.lookups:
        if lookup.target == name and lookup.source in kept:
            yield lookup.source, False, _is_secret(values) & (LookupCheck(lookup).results(records) == values)
        elif lookup.source == name and lookup.target in kept:
            results, counts = np.unique(lookup.values, return_counts=True)
            is_sole = np.isin(records[lookup.target], results[counts == 1]) & np.isin(values, lookup.answers)
            yield lookup.target, False, _is_secret(values) & is_sole
    decimals = records.variable(name).decimals
    for relation in learnt.relations:
        others = [other for other in relation.names if other != name]
        if name in relation.names and all(other in kept for other in others):
            low, high = feasible_range(relation, name, records, learnt.ranges)
            # An amount that is known to within its last digit is as good as known.
            step = 0 if decimals is None else 10.0**-decimals
            near = 0.99 * step if is_coded(values, records.variable(name)) else max(3 * step, 1e-3 * np.nanstd(values))
            known = ~np.any([np.isnan(records[other]) for other in others], axis=0)
            narrow = high - low <= near * (1 + 1e-3)
            yield others[0], len(others) > 1, known & narrow & (low <= values) & (values <= high)
