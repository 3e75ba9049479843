"""The stages of a run, in order. The command line, the portal's jobs and the search all follow this one list.

Stages pass values by name. A caller supplies the inputs: `plan`, `table`, `tracts`, `partitions` and `earlier` (of
published releases), `seed`, `imputation_seed` and any `attachments`. Every other value is given by a stage.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from sdcportal.engine.core import Progress, in_steps, part
from sdcportal.engine.plan.plan import Plan

Call = Callable[..., Any]


@dataclass(frozen=True)
class RunStage:
    function: str
    """A dotted path, so that pages can list the stages without loading the scientific stack."""
    takes: tuple[str, ...]
    """The values for the function's parameters, before `progress`. `index` is the number of the part, from 0."""
    gives: str
    title: str = ""
    """A stage without one is quick: it reports no progress, and gets no job of its own in the portal."""
    weight: Callable[[Plan], float] = lambda plan: 0
    """Its rough share of the time."""
    parts: Callable[[Plan], int] | None = None
    """How many calls can run side by side. The stage then gives a list, which is empty if the plan needs none."""
    splits: str = ""
    """A list that it takes, of which each part gets only its own item."""

    def count(self, plan: Plan) -> int:
        return self.parts(plan) if self.parts else 1

    def bind(self, load: Callable[..., Any], index: int = 0) -> Call:
        """One part, ready to call. `load(name)` gives a value, and `load(name, which)` a slice of a list."""

        def argument(name: str) -> Any:
            if name == self.splits:
                return load(name, slice(index, index + 1))
            return index if name == "index" else load(name)

        return partial(resolve_name(self.function), *map(argument, self.takes))


def _files(plan: Plan) -> int:
    return plan.imputations * plan.copies


PREPARE = RunStage(
    "sdcportal.engine.run.pipeline.prepare",
    takes=("table", "plan", "tracts", "partitions", "imputation_seed"),
    gives="prepared",
    title="Checking the data",
    weight=lambda plan: 8 if plan.geography else 2,
)
IMPUTE = RunStage(
    "sdcportal.engine.run.pipeline.impute",
    takes=("prepared", "index", "imputation_seed"),
    gives="chains",
    title="Filling in missing answers",
    weight=lambda plan: plan.impute.m * plan.impute.iterations / 4 if plan.impute else 0,
    parts=lambda plan: plan.impute.m if plan.impute else 0,
)
ESCALATE = RunStage(
    "sdcportal.engine.run.escalation.escalate",
    takes=("prepared", "chains", "earlier", "plan", "seed"),
    gives="escalations",
    title="Finding what else to protect",
    weight=_files,
    parts=lambda plan: 1 if plan.synthesize and plan.draws_every_value and plan.synthesize.replace_giveaways else 0,
)
RESOLVE = RunStage(
    "sdcportal.engine.run.escalation.with_escalation", takes=("prepared", "escalations"), gives="resolved"
)
"""`resolved` is `prepared` with what the trials added. Later stages take it in its place."""
SYNTHESIZE = RunStage(
    "sdcportal.engine.run.pipeline.synthesize",
    takes=("resolved", "chains", "plan", "index", "seed"),
    gives="syntheses",
    title="Replacing identifying values",
    weight=_files,
    parts=lambda plan: plan.imputations if plan.replaces_all_records else 0,
    splits="chains",
)
PROTECT_HIGH_RISK = RunStage(
    "sdcportal.engine.run.pipeline.protect_high_risk",
    takes=("resolved", "chains", "earlier", "plan", "seed"),
    gives="syntheses",
    title="Protecting high-risk records",
    weight=_files,
    parts=lambda plan: 1 if plan.replaces_selected_records else 0,
)
ASSEMBLE = RunStage(
    "sdcportal.engine.run.pipeline.assemble",
    takes=("resolved", "chains", "syntheses", "plan", "seed", "earlier"),
    gives="assembly",
)
MEASURE = RunStage(
    "sdcportal.engine.run.measure.measure",
    takes=("resolved", "chains", "syntheses", "assembly", "earlier", "plan", "seed"),
    gives="measurements",
    title="Measuring risk and utility",
    weight=lambda plan: 2 + _files(plan),
)
MEASURE_JUDGED = replace(
    MEASURE,
    function="sdcportal.engine.run.measure.measure_judged",
    takes=("resolved", "syntheses", "assembly", "earlier", "plan", "seed"),
)
PACKAGE = RunStage(
    "sdcportal.engine.run.pipeline.package",
    takes=("resolved", "assembly", "measurements", "attachments", "plan", "seed"),
    gives="candidate",
    title="Packaging the files",
    weight=lambda plan: 0.3 * _files(plan),
)

PREPARATION = (PREPARE, IMPUTE)
"""Done once for any number of recipes."""
PROTECTION = (ESCALATE, RESOLVE, SYNTHESIZE, PROTECT_HIGH_RISK, ASSEMBLE)
RUN = (*PREPARATION, *PROTECTION, MEASURE, PACKAGE)
TRIAL = (*PROTECTION, MEASURE_JUDGED)
"""What it takes to judge one recipe on data that is already prepared and imputed."""


def scheduled(stages: Sequence[RunStage], plan: Plan) -> list[RunStage]:
    """The stages that this plan needs and that a person sees."""
    return [stage for stage in stages if stage.title and stage.count(plan)]


def total_weight(stages: Sequence[RunStage], plan: Plan) -> float:
    return sum(stage.weight(plan) for stage in scheduled(stages, plan))


def run_stages(
    stages: Sequence[RunStage], given: Mapping[str, Any], execute: Callable[[RunStage, list[Call]], list[Any]]
) -> dict[str, Any]:
    """Every value, after the stages have run in memory. A stage is skipped if what it gives was given already.

    `execute` calls each part of a stage with a `Progress`, and returns the results in order.
    """
    values: dict[str, Any] = {"attachments": {}, **given}

    def load(name: str, which: slice | None = None) -> Any:
        return values[name][which] if which else values[name]

    for stage in (stage for stage in stages if stage.gives not in given):
        calls = [stage.bind(load, index) for index in range(stage.count(values["plan"]))]
        results = execute(stage, calls) if calls and stage.title else [call() for call in calls]
        values[stage.gives] = [*values.get(stage.gives, ()), *results] if stage.parts else results[0]
    return values


def run_serially(stages: Sequence[RunStage], given: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    """`run_stages` in this process, with one progress for all of them."""
    plan = given["plan"]

    def execute(stage: RunStage, calls: list[Call]) -> list[Any]:
        start, total = total_weight(stages[: stages.index(stage)], plan), total_weight(stages, plan)
        share = part(progress, start / total, (start + stage.weight(plan)) / total)
        return [call(step) for call, step in in_steps(calls, share)]

    return run_stages(stages, given, execute)
