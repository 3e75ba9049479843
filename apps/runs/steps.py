"""The engine's stages as the steps of a batch."""

from collections.abc import Sequence

from apps.jobs.services import Step
from sdcportal.engine.plan import Plan
from sdcportal.engine.run import RunStage, scheduled

HANDLERS = {
    "prepared": "apps.runs.jobs.prepare",
    "chains": "apps.runs.jobs.impute",
    "escalations": "apps.runs.jobs.escalate",
    "syntheses": "apps.runs.jobs.synthesize",
    "measurements": "apps.runs.jobs.measure",
    "candidate": "apps.runs.jobs.package",
    "first_trial": "apps.runs.search_jobs.try_first",
    "screens": "apps.runs.search_jobs.screen",
    "best_trials": "apps.runs.search_jobs.try_best",
    "other_trials": "apps.runs.search_jobs.try_other",
    "search_result": "apps.runs.search_jobs.conclude",
}
"""The handler that stores each value. Queued jobs hold these paths, so they must outlast an upgrade."""


def steps_of(stages: Sequence[RunStage], plan: Plan) -> list[Step]:
    return [
        Step(stage.title, HANDLERS[stage.gives], stage.count(plan), stage.weight(plan))
        for stage in scheduled(stages, plan)
    ]
