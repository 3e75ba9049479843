"""How a long stage reports on its work."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the share of the work that is done. It may raise, which is how a run is cancelled."""


def unwatched(done: float) -> None:
    """For callers that do not follow progress."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that spans `start` to `end` of the whole."""
    return lambda done: progress(start + done * (end - start))
