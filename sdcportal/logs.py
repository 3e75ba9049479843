"""Logs that cannot hold data. Libraries quote cells in the messages of exceptions and warnings, so none is shown."""

import logging
import sys
import threading
import traceback
import warnings
from typing import Any

logger = logging.getLogger(__name__)


def without_messages(error: BaseException) -> str:
    """A traceback with each exception's type and place, but not its message."""
    lines: list[str] = []
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        lines[:0] = [*traceback.format_tb(cause.__traceback__), f"{type(cause).__module__}.{type(cause).__name__}\n"]
        cause = cause.__cause__ or cause.__context__
    return "Traceback (messages withheld):\n" + "".join(lines).rstrip()


class DataFreeFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        return without_messages(ei[1]) if ei[1] else ""


def route_everything_to_the_log() -> None:
    """Python writes warnings, and the exceptions of threads and finalisers, straight to standard error."""
    # Celery calls this later, which would put the messages back. Only the first call has an effect.
    logging.captureWarnings(True)
    warnings.showwarning = _log_warning
    threading.excepthook = sys.unraisablehook = _log_uncaught


def _log_warning(message: object, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any) -> None:
    logger.warning("%s at %s:%s (message withheld)", category.__name__, filename, lineno)


def _log_uncaught(event: Any) -> None:
    logger.error("An exception was not caught.", exc_info=event.exc_value)
