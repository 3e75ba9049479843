"""`[read]`: corrections to how a data file is read."""

from sdcportal.engine.frozen import Frozen


class Reading(Frozen):
    sheet: str | None = None
