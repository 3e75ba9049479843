"""Logs that cannot hold data."""

import logging
import traceback
from typing import Any


def without_messages(error: BaseException) -> str:
    """A traceback with each exception's type and place, but not its message: libraries quote cells in those."""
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
