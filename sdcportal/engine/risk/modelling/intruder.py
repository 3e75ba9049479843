"""The modelling intruder's models of a candidate, and how well they find people."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sdcportal.engine.core import FloatArray, IntArray, Progress, group_numbers, group_sizes, in_steps, no_progress
from sdcportal.engine.evidence.risk import Strategy, StrategyRisk, SurestPicks, TellingColumn
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import Comparison, content_order
from sdcportal.engine.risk.keys import Key, key_of, unsorted_groups, with_earlier
from sdcportal.engine.risk.modelling.features import Features, released_sources
from sdcportal.engine.risk.modelling.key_model import KeyModel
from sdcportal.engine.risk.modelling.linkage import Linkage, Picks, link
from sdcportal.engine.risk.modelling.relatives import FamilyScores
from sdcportal.engine.risk.modelling.scale import Scale, scale_of
from sdcportal.engine.risk.modelling.scores import Detail, ModelledKey, Scorer
from sdcportal.engine.risk.strategies import composition

MAX_TRAINING_RECORDS = 40_000
MAX_REMEMBERED_CHANCES = 100_000_000
MIN_RECORDS = 12
MAX_TRIED_BOTH_WAYS = 20_000
SUREST_SHARE = 0.05
MIN_SUREST = 20
MIN_GAIN = 0.001
# What the intruder supposes of a released answer where only some records were changed, by synthesis or by blanking.
CHANGED_IF_DRAWN, CHANGED_IF_BLANKED = 0.05, 1e-4
# A number is placed within its bin only if the model's error is under this share of its standard deviation.
MAX_DETAILED_ERROR = 0.25
_STRATEGIES: dict[bool, tuple[Strategy, Strategy]] = {
    False: ("models", "models_whole_list"),
    True: ("models_and_copies", "models_and_copies_whole_list"),
}


@dataclass(frozen=True)
class ModelledSearch:
    attempts: list[tuple[StrategyRisk, FloatArray | None]]
    """Each with every person's chance of being found, unless only a sample was looked for."""
    surest: SurestPicks | None
    linkage: Linkage


class KeyModels:
    """A model for each variable that the files hide, which all the intruders share."""

    def __init__(
        self, comparison: Comparison, plan: Plan, names: Collection[str], linked: bool, progress: Progress
    ) -> None:
        """`linked` adds the earlier releases."""
        self._comparison, self.linked, self.order = comparison, linked, _released_order(comparison)
        self.keys: dict[str, ModelledKey] = {}
        self._partly = plan.synthesize is not None and not plan.draws_every_value
        self._changed = CHANGED_IF_BLANKED if plan.synthesize and plan.synthesize.spec.blanks else CHANGED_IF_DRAWN
        keys = [key_of(comparison, name) for name in sorted(names) if name in comparison.files[0].codebook]
        keys = with_earlier(keys, (), comparison)[: len(keys)] if linked else keys
        if len(self.order) < MIN_RECORDS:
            return
        training = self.order[:MAX_TRAINING_RECORDS]
        keys = [key for key in keys if not np.isnan(key.released[0][training]).all()]
        drawn = [key for key in keys if key.replaced]
        banded = [key for key in keys if not key.replaced and self._exact_amounts(key) is not None]
        for group, step in in_steps([group for group in (drawn, banded) if group], progress):
            copies = [self._copies(key) for key in group]
            scales = [self._scale(key, each, training) for key, each in zip(group, copies, strict=True)]
            responses = [scale.responses[scale(each[0][training])] for scale, each in zip(scales, copies, strict=True)]
            # A band would predict itself, and say nothing of the place within it.
            sources = list(
                released_sources(comparison, linked, self._partly, [key.name for key in group if not key.replaced])
            )
            features = Features(sources, training, responses)
            remembers = len(self.order) * sum(len(scale.margin) for scale in scales) <= MAX_REMEMBERED_CHANCES
            for (key, scale, each), _ in in_steps(list(zip(group, scales, copies, strict=True)), step):
                self.keys[key.name] = self._modelled(key, features, KeyModel(features, scale, each, remembers))

    def _copies(self, key: Key) -> Sequence[FloatArray]:
        copies = key.released if key.replaced and not self._partly else key.released[:1]
        if key.name in self._comparison.synthesized or not key.replaced:
            return copies
        # A blurred time is the same in every file. The size of the blur is published, so the intruder can blur it
        # again, which is done here with the shifts of people whose times are next to it.
        ranked = self.order[np.argsort(copies[0][self.order], kind="stable")]
        shifts, places = np.nan_to_num(key.truths[0] - copies[0])[ranked], np.argsort(ranked)
        return [copies[0] + np.roll(shifts, step + 1)[places] for step in range(len(copies))]

    def _exact_amounts(self, key: Key) -> FloatArray | None:
        """The true numbers, if the files show them only in bands or under a top code."""
        original = self._comparison.original
        if not self._comparison.files[0].variable(key.name).coarsening or original.variable(key.name).categorical:
            return None
        given = ~np.isnan(original[key.name])
        finer = len(np.unique(original[key.name][given])) > len(np.unique(key.truths[0][given]))
        return original[key.name] if finer else None

    def _scale(self, key: Key, copies: Sequence[FloatArray], training: IntArray) -> Scale:
        ordered = self._comparison.files[0].variable(key.name).type not in ("category", "text")
        exact = self._exact_amounts(key)
        scale = scale_of(np.concatenate([copy[training] for copy in copies]), ordered or exact is not None)
        if exact is None or len(scale.margin) < 3:
            return scale
        # The intruder knows the bands' edges, and the numbers of the people on the list.
        known = self.order[~np.isnan(exact + key.truths[0])[self.order]]
        values, size = scale(key.truths[0][known]), len(scale.margin) - 1
        counts = np.bincount(values, minlength=size)
        means = np.bincount(values, exact[known], size)[counts > 0] / counts[counts > 0]
        return replace(scale, amounts=np.interp(np.arange(size), np.flatnonzero(counts), means))

    def _modelled(self, key: Key, features: Features, model: KeyModel) -> ModelledKey:
        scale, truths, exact = model.scale, key.truths[0], self._exact_amounts(key)
        modelled = ModelledKey(key.name, features, model, truths, scale(truths), key.replaced)
        if self._partly and key.name in self._comparison.synthesized:
            return replace(modelled, changed=self._changed)
        if scale.amounts is None:
            return modelled
        if exact is None and not (scale.is_binned and model.errors[1] < MAX_DETAILED_ERROR):
            return modelled
        centres = np.append(scale.amounts, np.nan)[modelled.values]
        amounts = truths if exact is None else np.where(np.isnan(exact + centres), centres, exact)
        given, (mean, spread) = ~np.isnan(amounts), scale.standard
        lows, highs = scale.amounts.copy(), scale.amounts.copy()
        np.minimum.at(lows, modelled.values[given], amounts[given])
        np.maximum.at(highs, modelled.values[given], amounts[given])
        half_step = np.diff(np.unique(amounts[given])).min(initial=spread) / 2
        standardised = ((each - mean) / spread for each in (amounts, lows - half_step, highs + half_step))
        return replace(modelled, detail=Detail(*standardised))

    def search(
        self, keys: Sequence[Key], proxies: Sequence[Key], answers: NDArray[np.uint16] | None, progress: Progress
    ) -> ModelledSearch | None:
        """None if there is nothing to model. `proxies` are those of withheld keys. See `link` for `answers`."""
        rows, (modelled, blocks, cells) = len(self.order), self._known(keys, proxies)
        if not modelled:
            return None
        scorer, searches = Scorer(modelled, proxies), []
        cells = group_numbers([*scorer.sort_keys, cells], rows)
        # A record's own copies help where it was among its own donors, and only add noise where it was not.
        helpful = any(key.model.own_weight for key in modelled)
        for own, step in in_steps([False, True] if helpful and rows <= MAX_TRIED_BOTH_WAYS else [helpful], progress):
            linkage = link(self.order, blocks, cells, partial(scorer, own_copies=own), answers, step)
            both = zip(_STRATEGIES[own], (linkage.alone, linkage.whole_list), strict=True)
            searches += [(strategy, picks, linkage) for strategy, picks in both if picks]
        attempts = [self._attempt(*search) for search in searches]
        _, picks, linkage = searches[int(np.argmax([risk.expected_rate for risk, _ in attempts]))]
        return ModelledSearch(
            attempts, _surest(picks, linkage) if rows >= MIN_SUREST and answers is not None else None, linkage
        )

    def search_with_relatives(self, keys: Sequence[Key], family: IntArray) -> list[StrategyRisk]:
        """For one who knows the same keys of each relative."""
        rows, (modelled, blocks, cells) = len(self.order), self._known(keys, ())
        if not modelled:
            return []
        own_copies = any(key.model.own_weight for key in modelled)
        scores = FamilyScores(partial(Scorer(modelled), own_copies=own_copies), family, blocks)
        blocks, cells = (unsorted_groups([each, composition(each[None], family)[0]], rows) for each in (blocks, cells))
        # Relatives stay side by side, so that a batch of records needs few others scored with it.
        order = self.order[np.argsort(unsorted_groups([family[self.order]], rows), kind="stable")]
        linkage = link(order, blocks, cells, scores, None, no_progress)
        both = zip(_STRATEGIES[own_copies], (linkage.alone, linkage.whole_list), strict=True)
        return [self._attempt(strategy, picks, linkage)[0] for strategy, picks in both if picks]

    def _known(self, keys: Sequence[Key], proxies: Sequence[Key]) -> tuple[list[ModelledKey], IntArray, IntArray]:
        """The keys that have models, and numberings of the people by their kept keys and by all of them."""
        modelled = [self.keys[name] for name in dict.fromkeys(key.name for key in keys) if name in self.keys]
        blocks = group_numbers([key.released[0] for key in keys if not key.replaced], len(self.order))
        known = [*(key.truths for key in modelled), *(key.detail.amounts for key in modelled if key.detail)]
        known += [key.truths[0] for key in proxies]
        return modelled, blocks, unsorted_groups([blocks, *known], len(self.order))

    def _attempt(self, strategy: Strategy, picks: Picks, linkage: Linkage) -> tuple[StrategyRisk, FloatArray | None]:
        chance, weights = picks.is_picked / picks.candidates[linkage.target_of], linkage.weights[linkage.target_of]
        expected, true = (min(np.sort(each * weights).mean(), 1) for each in (chance, chance == 1))
        risk = StrategyRisk(
            strategy=strategy, with_earlier=self.linked, searches=1, expected_rate=expected, true_rate=true
        )
        return risk, chance * weights if linkage.weights.max() <= 1 else None

    def telling(self, keys: Sequence[Key]) -> tuple[TellingColumn, ...]:
        """What each released column tells of these keys, strongest first."""
        parts: dict[str, list[TellingColumn]] = {}
        for each in self._gains(keys):
            parts.setdefault(each.column, []).append(each)
        columns = (
            max(each, key=lambda part: part.gain).model_copy(update={"gain": round(sum(p.gain for p in each), 4)})
            for each in parts.values()
        )
        return tuple(sorted((each for each in columns if each.gain >= MIN_GAIN), key=lambda c: (-c.gain, c.column)))

    def _gains(self, keys: Sequence[Key]) -> Iterator[TellingColumn]:
        rows, codebook = len(self.order), self._comparison.files[0].codebook
        kept = {key.name: key.released[0] for key in keys if not key.replaced and key.name}
        entropies = {name: _entropy([values], rows) for name, values in kept.items()}
        overlap = _entropy(list(kept.values()), rows) / (sum(entropies.values()) or 1)
        for name, entropy in entropies.items():
            is_earlier = name not in codebook or name in self._comparison.synthesized
            yield TellingColumn(
                column=name, through="earlier" if is_earlier else "values", key=name, gain=entropy * overlap
            )
        for key in (self.keys[key.name] for key in keys if key.replaced and key.name in self.keys):
            for source, gain in zip(key.features.sources, key.model.gains.tolist(), strict=True):
                if source.column not in kept:
                    yield TellingColumn(column=source.column, through=source.through, key=key.name, gain=gain)


def _released_order(comparison: Comparison) -> IntArray:
    """People who gave the same answers still differ in their synthetic values."""
    drawn = (name for name in comparison.synthesized if name in comparison.files[0].codebook)
    copies = {f"\0{at} {name}": file[name] for name in drawn for at, file in enumerate(comparison.files)}
    return content_order(comparison.original.with_columns(copies))


def _entropy(columns: Sequence[FloatArray], rows: int) -> float:
    return float(np.log(rows / np.sort(group_sizes(unsorted_groups(columns, rows)))).mean())


def _surest(picks: Picks, linkage: Linkage) -> SurestPicks:
    sought = linkage.target_of >= 0
    people = np.bincount(linkage.target_of[sought])[linkage.watched]
    right = (np.bincount(linkage.target_of[sought], picks.is_picked[sought]) / picks.candidates)[linkage.watched]
    # Of the people who share their keys, only one can own the picked record.
    ranked = np.argsort(-np.minimum(picks.sureness[linkage.watched], 1 / people), kind="stable")
    wanted = min(max(SUREST_SHARE * people.sum(), MIN_SUREST), people.sum())
    counted = np.clip(wanted - (people[ranked].cumsum() - people[ranked]), 0, people[ranked])
    return SurestPicks(share=wanted / people.sum(), right=float(counted @ (right / people)[ranked]) / wanted)
