"""How far the intruder's models go beyond an ordinary correlation in telling a synthesised variable's true values.

Any correlation is sure of its tails: the tallest are men, and the smallest are children. Every useful file says as
much, and the match checks judge what it does for finding people. So a model may not pick the records that it answers
for. It is judged on everyone, or on everyone who answered one column, since a copy may exist only for some.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.evidence.risk import Giveaway, GiveawaySource, RiskEvidence
from sdcportal.engine.records.records import Comparison
from sdcportal.engine.risk.giveaways import MAX_SOURCES, NEAR_CERTAIN, beats_chance
from sdcportal.engine.risk.keys import unsorted_groups
from sdcportal.engine.risk.modelling.features import Source
from sdcportal.engine.risk.modelling.intruder import KeyModels
from sdcportal.engine.risk.modelling.key_model import FeatureRows

ORDINARY_ERROR = 0.25
"""As a share of a blind guess's error. It is a kappa of 0.75 for a category, and a correlation of 0.97 for a number."""
ORDINARY_ERROR_IN_BAND = 0.5
"""The same, beside a guess from the band in which the skip rules put a number."""
LARGE_PART = 0.25
"""Where many columns each tell a little, enough are named to make up this share of what the model knows."""
MIN_GROUP = 20
MAX_RECORDS = 20_000


def modelled_giveaway(models: KeyModels, comparison: Comparison, name: str, evidence: RiskEvidence) -> Giveaway:
    """The share rises evenly from 0, at the ordinary error, to the whole group, at no error.

    The part that is owed to the design, the neighbourhood or a synthesised column's empty cells is left out, as no run
    can replace those. They are judged by what they make certain, and by the matches.
    """
    fixed = {*evidence.design, *evidence.attached, *evidence.synthesized}
    key, rows, nothing = models.keys.get(name), models.order, Giveaway(variable=name, share=0, sources=())
    if key is None:
        return nothing
    open_to_change = [each.through == "earlier" or each.column not in fixed for each in key.features.sources]
    parts = key.model.gains * open_to_change / (key.model.gains.sum() or 1)
    if not parts.any():
        return nothing
    truth = comparison.observed[0][name]
    rows = (
        rows[(truth != comparison.files[0][name])[rows] & ~np.isnan(truth[rows])]
        if evidence.giveaways_among_changed
        else rows
    )[:MAX_RECORDS]
    counted, rows = len(rows), rows[~np.isnan(truth[rows] + comparison.original[name][rows])]
    if len(rows) < MIN_GROUP:
        return nothing
    chances = key.model.from_columns(FeatureRows(key.features, rows))[:, :-1]
    chances, values = chances / chances.sum(axis=1, keepdims=True), key.values[rows]
    ranked = np.argsort(-parts, kind="stable")
    listed = max(MAX_SOURCES, 1 + int(np.searchsorted(parts[ranked].cumsum(), LARGE_PART * parts.sum())))
    strongest = [at for at in ranked[:listed] if parts[at] >= 0.1 * parts.max()]
    is_number = key.model.scale.amounts is not None
    error_left = partial(_number_error, _bands(comparison, name, rows)) if is_number else _category_error
    # An answer that nearly everyone gives is no secret.
    secret = np.bincount(values)[values] < NEAR_CERTAIN * len(values)
    share = max(
        secret[group].sum() / counted * (1 - error_left(chances, values, group) / ORDINARY_ERROR)
        for group in _groups([key.features.sources[at] for at in strongest[:MAX_SOURCES]], comparison, rows, is_number)
        if group.sum() >= MIN_GROUP
    )
    if share <= 0:
        return nothing
    sources: dict[str, GiveawaySource] = {}
    for at in strongest:
        source = key.features.sources[at]
        told = GiveawaySource(column=source.column, through=source.through, share=round(share * parts[at], 4))
        sources.setdefault(source.column, told)
    return Giveaway(variable=name, share=share * parts.sum(), sources=tuple(sources.values()), by_models=True)


def _groups(sources: Sequence[Source], comparison: Comparison, rows: IntArray, is_number: bool) -> Iterator[BoolArray]:
    """An intruder tells imputed cells by comparing the files. Having no answer can name a category, but no number."""
    yield np.ones(len(rows), dtype=bool)
    for source in sources:
        is_earlier = source.through == "earlier"
        answered = ~np.isnan(source.values(rows) if is_earlier else comparison.original[source.column][rows])
        yield from [answered] if is_number else [answered, ~answered]


def _category_error(chances: FloatArray, values: IntArray, group: BoolArray) -> float:
    """One less Cohen's kappa, with chance taken from the whole file's margin."""
    margin = np.bincount(values, minlength=chances.shape[1]) / len(values)
    named = (chances[group] - ORDINARY_ERROR * margin).argmax(axis=1)
    right, blind = np.mean(named == values[group]), margin[named].mean()
    return (1 - right) / (1 - blind) if right > blind and beats_chance(len(named), right, blind) else 1


def _bands(comparison: Comparison, name: str, rows: IntArray) -> IntArray:
    """Questions that are asked from some age on publish a band of ages, as a coarsened key does."""
    file = comparison.files[0]
    kept = sorted(set(file.codebook.released) - set(comparison.synthesized))
    skips = [file.skipped(other)[rows] * 1.0 for other in kept if name in file.variable(other).gates]
    return unsorted_groups(skips, len(rows))


def _number_error(bands: IntArray, chances: FloatArray, values: IntArray, group: BoolArray) -> float:
    """The root mean square error of ranks over their spread, both within the group: "a child" is no age."""
    counts = np.bincount(values[group], minlength=chances.shape[1])
    if counts.sum() - counts.max() < MIN_GROUP / 2:
        return 1
    ranks, bands = counts.cumsum() - counts / 2, bands[group]
    # The median, as every record keeps a little chance of far values, which would pull a mean.
    named, true = ranks[(chances[group].cumsum(axis=1) < 0.5).sum(axis=1)], ranks[values[group]]
    in_band = (true - np.bincount(bands, true)[bands] / np.bincount(bands)[bands]).std()
    spread = min(true.std(), in_band * ORDINARY_ERROR_IN_BAND / ORDINARY_ERROR)
    return float(np.sqrt(np.mean((named - true) ** 2)) / spread) if spread else 1
