"""A trial's files, in which only what an intruder looks for is drawn with care.

A column that is replaced only to protect the keys tells nothing of the person but by its empty cells. So it needs no
model, and a trial takes no longer as more such columns are added.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import FloatArray, Progress, Seed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.dependencies import drawn_variables, kept_predictors, recomputed_variables
from sdcportal.engine.records.records import DraftRows, Records, with_inputs
from sdcportal.engine.run import pipeline
from sdcportal.engine.run.outputs import Imputed, Prepared, Synthesized
from sdcportal.engine.synthesize import stage
from sdcportal.engine.synthesize.sampler import SequentialSampler, apply_draft


def sketch(
    prepared: Prepared, chains: Sequence[Imputed], plan: Plan, index: int, seed: Seed, progress: Progress
) -> Synthesized:
    """In place of `pipeline.synthesize`."""
    (completed,), resolved = prepared.completed(chains), prepared.resolved_plan(plan)
    drawn = drawn_variables(completed.codebook, resolved)
    shuffled = set(drawn) - _needed(completed, plan, resolved)
    rng = seed.generator("synthesize", index)
    if not shuffled or completed.children:
        return pipeline.draw_copies(prepared, chains, plan, rng, progress, is_trial=True)
    assert resolved.synthesize is not None
    hidden = {*shuffled, *recomputed_variables(completed.codebook, shuffled, through_gates=True)}
    modelled = tuple(name for name in drawn if name not in shuffled)
    settings: dict[str, object] = {"variables": modelled, "also_replace": (), "keep": ()}
    # In the run, the relations of the shuffled columns take their share of the moments.
    kept = len(kept_predictors(completed, drawn))
    settings["strength"] = resolved.synthesize.strength * (kept + 1) / (kept + 1 + len(shuffled))
    entries = {name: entry for name, entry in resolved.variables.items() if name not in hidden}
    recipe = resolved.model_copy(
        update={"variables": entries, "synthesize": resolved.synthesize.model_copy(update=settings)}
    )
    copies, report = stage.synthesize(_without(completed, hidden), recipe, rng, progress, prepared.records)
    files = []
    for copy in copies:
        columns = {name: _at_random(completed[name], rng) if name in shuffled else copy[name] for name in drawn}
        models = {name: _Given(values) for name, values in columns.items()}
        sampler = SequentialSampler(completed, models, (), rng, constrained=False)
        files.append(apply_draft(sampler.draw(np.arange(len(completed)), rng)))
    return Synthesized.of_changes([completed], files, report)


def _needed(records: Records, plan: Plan, resolved: Plan) -> set[str]:
    """What the intruders look for or calibration aims at, and what those and the kept columns depend on."""
    codebook = records.codebook
    replaced = stage.synthesized_variables(codebook, resolved)
    names = {name for name, each in codebook.variables.items() if each.time or name not in replaced}
    names.update(stage.synthesized_variables(codebook, plan), codebook.quasi)
    names.update(*plan.policy.intruder_keys(codebook.quasi, plan.attached).values())
    names.update(
        *(analysis.mentions() for analysis in plan.analyses), plan.synthesize.within if plan.synthesize else ()
    )
    names.update(*((time, each.status) for time, each in codebook.follow_ups.items()))
    return set(with_inputs(codebook, names & codebook.variables.keys()))


def _without(records: Records, names: Collection[str]) -> Records:
    """An unknown value breaks no rule, and a question without a gate confines none."""
    unseen = {"released": False, "asked_when": None, "derived": None}
    codebook = records.codebook.with_variables(*(records.variable(name).model_copy(update=unseen) for name in names))
    return replace(records, codebook=codebook).with_columns(dict.fromkeys(names, np.full(len(records), np.nan)))


def _at_random(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    given = values[~np.isnan(values)]
    return rng.choice(given, len(values)) if len(given) else values


@dataclass(frozen=True)
class _Given:
    values: FloatArray

    def draw(self, draft: DraftRows, rng: np.random.Generator) -> FloatArray:
        return self.values[draft.rows]
