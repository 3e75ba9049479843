"""`[dates]`: how time is released without releasing dates."""

from typing import Literal

from pydantic import Field

from sdcportal.engine.core import Frozen

INDEX_YEAR, AGE_AT_INDEX = "index_year", "age_at_index"
"""The quasi-identifiers that a run adds in place of the index date and the date of birth."""
FIRST_DATE = "first_date"
"""The index date that a run adds where people have none of their own."""
YEARS_FOLLOWED = "years_followed"
"""The time that a run adds where only exact ages tell the days between a person's rows."""
ADDED_LABELS = {INDEX_YEAR: "Year of the index date", AGE_AT_INDEX: "Age at the index date, in whole years"}

TimeUnit = Literal["hours", "days", "weeks", "months", "years"]
DAYS_IN: dict[TimeUnit, float] = {"hours": 1 / 24, "days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
MIN_AGE_IN_YEARS = 3
"""Whole years would say nothing about infants, so their birth is a time like any other."""
MAX_BLUR = 0.5
MAX_SHIFT = 364
"""In days. A whole year would give the true day and month again."""


class Dates(Frozen):
    method: Literal["days", "shift"] = "days"
    index: str | None = None
    """The date that each person's others are counted from. Unset, the run finds it."""
    blur: float | None = Field(None, ge=0, le=MAX_BLUR)
    """The standard deviation of the logarithm of each gap. Unset means as little as the policy needs."""


class Timing(Frozen):
    """What a variable says about a person's time line."""

    kind: Literal["index", "date", "birth", "duration"]
    days: float = 1
    """How many days one of its units is."""
    to_the_day: bool = True
    """False for whole months or years, which are moved only to keep their order with finer times."""
    follow_up: bool = True
    """It runs forward from the index, so it adds to the age."""
    index: str | None = None
    """For a date: the one that it is counted from."""
    blur: float = 0
    """Set in the released files. Where the gaps were redrawn, it is how far that moved them."""
    rank_noise: float = 0
    """Above 0 where blur was not enough, and the gaps were redrawn."""
    sentence: str = ""
    """For the readers of the codebook."""

    @property
    def from_date(self) -> bool:
        return self.kind != "duration"


PERCENTILES = (5, 25, 50, 75, 95)


class Spread(Frozen):
    people: int
    days: tuple[float, ...]
    """At each of `PERCENTILES`. Empty if too few people have it."""


class TimeLine(Frozen):
    index: str | None = None
    birth: str | None = None
    dates: dict[str, dict[str, Spread]] = {}
    """For each date that could be the index, every date as days from it."""
    partial: tuple[str, ...] = ()
    durations: dict[str, Timing] = {}
    spreads: dict[str, Spread] = {}
    """Of the durations."""
