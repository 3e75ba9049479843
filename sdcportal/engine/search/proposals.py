"""Which recipes to try, with which coarser keys. The most promising come first, since the time may run out."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdcportal.engine.core import exact_percent, listed
from sdcportal.engine.evidence.search import MAX_TRIALS, Trial, Variation
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import STARTING_SYNTHESIS, Synthesis
from sdcportal.engine.plan.synthesis_methods import CALIBRATED, CART, HIGH_RISK_TRIALS, LOGIT, METHODS, SynthesisMethod
from sdcportal.engine.records.dependencies import replaced_by_default, requested_variables
from sdcportal.engine.records.records import Records
from sdcportal.engine.run.coarsening import coarsened_keys

STRENGTHS = (0.5, 1.0, 0.25, 0.0)
PICKED_SHARES = (0.05, 0.1, 0.2)
MAX_LEFT_OUT = 2


def first_variation(plan: Plan) -> Variation:
    """The plan's own recipe or, where it has none, the default."""
    return Variation(
        title="The present recipe" if plan.synthesize else "The default recipe",
        synthesis=plan.synthesize or STARTING_SYNTHESIS,
    )


def propose_variations(records: Records, plan: Plan, first: Trial) -> list[Variation]:
    """The recipes after the first, whose giveaways show what else must be synthesised."""
    start = first.variation.synthesis
    ideas = _for_high_risk(start) if start.high_risk else _for_whole_columns(records, plan, first)
    distinct = {_identity(records, first.variation): first.variation}
    for idea in ideas:
        distinct.setdefault(_identity(records, idea), idea)
    return list(distinct.values())[1:MAX_TRIALS]


def _for_high_risk(start: Synthesis) -> Iterator[Variation]:
    """The core and the keys stay as they are: the coordinator has confirmed them."""
    assert start.high_risk is not None
    drawing = [method for method in HIGH_RISK_TRIALS if not method.blanks]
    for method in sorted(drawing, key=lambda method: not method.calibrated):
        for share in PICKED_SHARES:
            route = start.high_risk.model_copy(update={"at_most": share})
            title = f"{method.label}, for at most {exact_percent(share)} of the records"
            synthesis = start.model_copy(update={"method": method.name, "high_risk": route})
            yield Variation(title=title, synthesis=synthesis)


def _for_whole_columns(records: Records, plan: Plan, first: Trial) -> Iterator[Variation]:
    start, codebook = first.variation.synthesis, records.codebook
    free = [name for name in codebook.answers if name not in (*plan.design.mentions(), *start.within)]
    asked = requested_variables(codebook, start)
    also = [name for name in first.giving_away if name in free and name not in asked]
    intruders = plan.policy.intruder_keys(codebook.quasi, plan.attached)
    keys = dict.fromkeys(key for keys in intruders.values() for key in keys if key not in plan.attached)
    kept_keys = _finest_first(records, [key for key in keys if key in free and key not in (*asked, *also)])
    coarsened = coarsened_keys(records, plan, kept_keys)

    def recipe(
        method: SynthesisMethod, strength: float = 0.5, more: Sequence[str] = (), keep: str = "", coarsen: bool = False
    ) -> Variation:
        added = [*also, *more]
        variables = tuple(name for name in (*asked, *added) if name != keep)
        words = [method.label, *([f"strength {strength:g}"] if "strength" in method.settings else [])]
        words += [f"also replacing {listed(added, at_most=4)}"] if added else []
        words += [f'keeping "{keep}"'] if keep else []
        words += [f"coarsening {listed(coarsened, at_most=4)}"] if coarsen and coarsened else []
        chosen = start if variables == asked else start.replacing(variables, replaced_by_default(codebook))
        synthesis = chosen.model_copy(update={"method": method.name, "strength": strength})
        # Until a recipe passes, no screen rules anything out. So the likeliest to pass gets a full trial at once.
        safest = method is CALIBRATED and strength == STRENGTHS[0] and list(more) == kept_keys and not keep
        variation = Variation(title=", ".join(words), synthesis=synthesis, screen_first=first.passed or not safest)
        return variation.model_copy(update={"coarsened": coarsened}) if coarsen else variation

    for strength in STRENGTHS:
        yield recipe(CALIBRATED, strength)
        if strength in (0.5, 0.0):
            yield recipe(CALIBRATED, strength, more=kept_keys[:1])
            yield recipe(CALIBRATED, strength, more=kept_keys)
            yield recipe(CALIBRATED, strength, coarsen=True)
    yield from (recipe(CART), recipe(LOGIT))
    # Try keeping the coarsest keys, which add least risk. Other variables stay replaced: their risk is not measured.
    for name in [name for name in _finest_first(records, asked)[:0:-1] if name in keys][:MAX_LEFT_OUT]:
        yield recipe(CALIBRATED, keep=name)
    yield recipe(LOGIT, more=kept_keys)
    yield from (recipe(method) for method in METHODS.values() if not method.blanks)


def _identity(records: Records, variation: Variation) -> tuple[object, ...]:
    synthesis = variation.synthesis
    strength = synthesis.strength if "strength" in synthesis.spec.settings else None
    variables = frozenset(requested_variables(records.codebook, synthesis))
    return synthesis.method, strength, variables, synthesis.high_risk, tuple(variation.coarsened)


def _finest_first(records: Records, names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda name: (-len(np.unique(records[name])), name))
