"""The stages of a search. It takes a run's inputs and a `deadline`, in seconds since the epoch."""

from sdcportal.engine.evidence.search import MAX_TRIALS
from sdcportal.engine.run.stages import PREPARATION, TRIAL, RunStage, total_weight

SEARCH = (
    *PREPARATION,
    RunStage(
        "sdcportal.engine.search.trial.trial_inputs",
        takes=("prepared", "chains", "earlier", "plan", "seed", "deadline"),
        gives="inputs",
    ),
    RunStage(
        "sdcportal.engine.search.trial.try_first",
        takes=("inputs",),
        gives="first_trial",
        title="Trying the present recipe",
        weight=lambda plan: total_weight(TRIAL, plan),
    ),
    RunStage("sdcportal.engine.search.trial.propose", takes=("prepared", "plan", "first_trial"), gives="variations"),
    RunStage(
        "sdcportal.engine.search.trial.screen",
        takes=("inputs", "variations", "index"),
        gives="screens",
        title="Giving other recipes a quick test",
        weight=lambda plan: 3 * total_weight(TRIAL, plan),
        # Jobs are queued before the proposals are known, so there is a part for as many as there can be.
        parts=lambda plan: MAX_TRIALS - 1,
    ),
    RunStage(
        "sdcportal.engine.search.trial.try_best",
        takes=("inputs", "first_trial", "variations", "screens"),
        gives="best_trials",
        title="Trying the most promising",
        weight=lambda plan: 2 * total_weight(TRIAL, plan),
    ),
    RunStage(
        "sdcportal.engine.search.contenders.contenders",
        takes=("first_trial", "variations", "screens", "best_trials"),
        gives="others",
    ),
    RunStage(
        "sdcportal.engine.search.trial.try_other",
        takes=("inputs", "others", "index"),
        gives="other_trials",
        title="Trying any that could do better",
        weight=lambda plan: total_weight(TRIAL, plan),
        parts=lambda plan: MAX_TRIALS - 1,
    ),
    RunStage(
        "sdcportal.engine.search.trial.conclude",
        takes=("first_trial", "screens", "best_trials", "other_trials"),
        gives="search_result",
        title="Comparing them",
        weight=lambda plan: 0.1,
    ),
)
