"""Which screened recipes are worth a full trial."""

from collections.abc import Sequence
from math import inf

from sdcportal.engine.evidence.search import Trial, Variation

MIN_GAIN = 0.005
"""Of overlap. Recipes are ranked on two digits, so a smaller gain is a tie."""


def latest_trials(*trials: Trial | None) -> list[Trial]:
    """One for each recipe, so that a full trial takes the place of its screen."""
    return list({trial.variation.digest(): trial for trial in trials if trial}.values())


def contenders(
    first_trial: Trial,
    variations: Sequence[Variation],
    screens: Sequence[Trial | None],
    best_trials: Sequence[Trial],
) -> list[Variation]:
    """Those whose screen beats that of every recipe that has passed, best first."""
    trials = latest_trials(*screens, *best_trials)
    if not trials:
        # A search that version 0.1.0 queued has no screens.
        return list(variations)
    passed = (trial for trial in (first_trial, *trials) if trial.passed)
    mark = max((_rank(trial, plus=MIN_GAIN, unknown=-inf) for trial in passed), default=(False, -inf))
    waiting = sorted((trial for trial in trials if trial.only_screened), key=_rank, reverse=True)
    return [trial.variation for trial in waiting if _rank(trial) > mark]


def _rank(trial: Trial, plus: float = 0, unknown: float = inf) -> tuple[bool, float]:
    """As the recommendation ranks them. A screen that gave no figure rules nothing out."""
    return not trial.variation.coarsened, unknown if trial.screened_utility is None else trial.screened_utility + plus
