"""A study's time line, for the starting plan and for a steward to check. It has percentiles, and no date."""

import numpy as np

from sdcportal.engine.core import MIN_CELL, FloatArray
from sdcportal.engine.plan.dates import PERCENTILES, Spread, TimeLine
from sdcportal.engine.recognize.durations import find_durations
from sdcportal.engine.recognize.times import birth_date, index_date
from sdcportal.engine.records.days import columns_of
from sdcportal.engine.records.follow_up import recognized_follow_ups
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import Table

MAX_INDEXES = 30


def spread(days: FloatArray) -> Spread:
    known = days[~np.isnan(days)]
    sample = known[:: 1 + len(known) // 20_000]
    return Spread(people=len(known), days=np.percentile(sample, PERCENTILES).tolist() if len(known) >= MIN_CELL else ())


def time_line_of(table: Table, records: Records, names: list[str]) -> TimeLine:
    dates = {name: table[name] for name in names if table[name].type == "date"}
    index = index_date(dates)
    indexes = sorted(dates, key=lambda name: (name != index, np.isnan(records[name]).sum()))[:MAX_INDEXES]
    durations = find_durations(columns_of(records, names), recognized_follow_ups(records, names), {})
    return TimeLine(
        index=index,
        birth=birth_date(dates),
        dates={origin: {name: spread(records[name] - records[origin]) for name in dates} for origin in indexes},
        partial=tuple(name for name, column in dates.items() if column.precision_at is not None),
        durations=durations,
        spreads={name: spread(records[name] * each.days) for name, each in durations.items()},
    )
