"""The stages of a plan's run, for those who schedule them and show their progress."""

from dataclasses import dataclass

from sdcportal.engine.plan.plan import Plan


@dataclass(frozen=True)
class Stage:
    key: str
    title: str
    jobs: int
    """How many parts can run side by side. A stage with none is left out."""
    weight: float
    """Its rough share of the time."""


def synthesis_groups(plan: Plan) -> list[slice]:
    """The completed tables that each synthesis job takes."""
    if plan.synthesize is None:
        return []
    if plan.synthesize.high_risk:
        # All files share one replacement, or comparing them would show which cells were replaced.
        return [slice(0, plan.imputations)]
    return [slice(index, index + 1) for index in range(plan.imputations)]


def stages(plan: Plan) -> dict[str, Stage]:
    chains = plan.impute.m if plan.impute else 0
    sweeps = chains * plan.impute.iterations if plan.impute else 0
    files = plan.imputations * plan.copies
    listed = [
        Stage("prepare", "Checking the data", 1, 8 if plan.geography else 2),
        Stage("impute", "Filling in missing answers", chains, sweeps / 4),
        Stage("synthesize", "Replacing identifying values", len(synthesis_groups(plan)), files),
        Stage("measure", "Measuring risk and utility", 1, 2 + files),
        Stage("package", "Packaging the files", 1, 0.3 * files),
    ]
    return {stage.key: stage for stage in listed}
