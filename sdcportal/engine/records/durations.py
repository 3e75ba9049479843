"""Durations marked as times, and the ages, years and totals that are tied to a person's times by formulas."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.conditions import quote_name
from sdcportal.engine.plan.dates import ADDED_LABELS, AGE_AT_INDEX, INDEX_YEAR, Timing
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.policy import Policy
from sdcportal.engine.plan.variables import MAX_AGE
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.durations import MAX_STEP, MIN_AGREEMENT, find_durations
from sdcportal.engine.recognize.follow_up import find_follow_ups
from sdcportal.engine.recognize.time_formulas import TimeDifference, find_difference, find_later_age, find_products
from sdcportal.engine.recognize.times import is_age_in_years
from sdcportal.engine.recognize.vocabulary import any_of, split_words
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.conversion import as_column
from sdcportal.engine.records.days import INDEX_DATE, MAX_DAYS, NO_FORMULA, YEAR, columns_of
from sdcportal.engine.records.records import Records, with_inputs
from sdcportal.engine.records.time_orders import timings_of
from sdcportal.engine.tables.table import year_of

MAX_ENTRY_ERRORS = 0.02
_DATE_WORDS = any_of("dates?|dt|dtc|dtm|contact|seen|alive|known|end|exit|censor(?:ing)?|analysis")


def with_times(records: Records, plan: Plan) -> Records:
    """Mark the durations, tie each to the dates that it is the gap between, and put an age in place of the birth."""
    answers = [name for name in records.codebook.answers if name not in plan.design.mentions()]
    stated = {name: entry.duration for name, entry in plan.variables.items() if entry.duration and name in answers}
    for name, unit in stated.items():
        if unit != "no" and (records.variable(name).time or records.variable(name).type not in ("integer", "number")):
            raise InputError(f'"{name}" is said to be a length of time, so it must hold numbers.')
    numbers = [name for name in answers if records.variable(name).type in ("integer", "number")]
    numbers = [name for name in numbers if not records.variable(name).time and stated.get(name) != "no"]
    units = {name: unit for name, unit in stated.items() if unit != "no"}
    durations = find_durations(columns_of(records, numbers), records.codebook.follow_ups, units)
    records = _updated(records, {name: {"time": timing} for name, timing in durations.items()})
    records = _without_untimed_formulas(records)
    births = [name for name in answers if (timing := records.variable(name).time) and timing.kind == "birth"]
    age = _age_at_index(records, births[0], numbers) if births else None
    records = _ungated_by(records, [age], births[0]) if age else records
    records = _with_differences(records, [name for name in numbers if name != age], age)
    # Along a person's rows, ages follow the clock instead.
    records = _with_products(records if plan.design.time else _with_later_ages(records, numbers), numbers)
    if births:
        records = _with_age(records, births[0], age, plan)
    if INDEX_DATE not in records.codebook:
        return records
    # An intruder may know an age that the files lack.
    for place, name in plan.model_copy(update={"policy": Policy()}).release_mentions():
        if name == AGE_AT_INDEX and name not in records.codebook:
            raise InputError(f'"{name}" is named in {place}, but no date of birth gives it. Take it out there.')
    return _with_statuses(_with_index_year(records, numbers, plan))


def _updated(records: Records, updates: Mapping[str, Mapping[str, object]]) -> Records:
    variables = [records.variable(name).model_copy(update=update) for name, update in updates.items()]
    return replace(records, codebook=records.codebook.with_variables(*variables)) if variables else records


def _without_untimed_formulas(records: Records) -> Records:
    """A duration that is computed from kept amounts, such as a total over its rate, would never be blurred."""
    codebook, timings = records.codebook, timings_of(records)
    formulas = (name for name, each in timings.items() if each.to_the_day and codebook[name].derived)
    names = [name for name in formulas if codebook.ancestors(name).isdisjoint({*timings, *codebook.quasi})]
    names = [name for name in names if all(codebook[each].type != "date" for each in codebook.ancestors(name))]
    skips = {**records.coded_skips, **{name: records.skipped(name) for name in names}}
    return _updated(replace(records, coded_skips=skips), dict.fromkeys(names, NO_FORMULA))


def _agrees(close: np.ndarray, known: np.ndarray) -> bool:
    return bool(known.any() and close[known].mean() >= MIN_AGREEMENT)


def _age_at_index(records: Records, birth: str, numbers: list[str]) -> str | None:
    """The file's own column for it, if it has one."""
    exact = -records[birth] / YEAR
    ages = (name for name, column in columns_of(records, numbers).items() if is_age_in_years(Cells(name, column)))
    misses = {name: np.abs(records[name] - exact) for name in ages if not records.variable(name).derived}
    fitting = [name for name, miss in misses.items() if _agrees(miss <= 1.01, ~np.isnan(miss))]
    return min(fitting, key=lambda name: float(np.nanmean(misses[name])), default=None)


def _with_differences(records: Records, numbers: list[str], age: str | None) -> Records:
    """A number that is the gap between two times gets that formula, so that it follows them through every stage."""
    timings = timings_of(records)
    usable = [name for name, each in timings.items() if each.to_the_day and not records.variable(name).derived]
    if not usable:
        return records
    usable.sort(key=lambda name: (not timings[name].from_date, timings[name].kind == "birth"))
    points = {"": np.zeros(len(records))} | {name: records[name] * timings[name].days for name in usable}
    points = {name: days for name, days in points.items() if not (name and timings[name].kind == "index")}
    sources: set[str] = set()
    # A column is likelier to be computed from those before it, and a time with a status is the last to be.
    for name in sorted(numbers, key=lambda name: name not in records.codebook.follow_ups)[::-1]:
        others = {other: days for other, days in points.items() if other != name}
        dates = {other: days for other, days in others.items() if not other or timings[other].from_date}
        found = find_difference(records[name], dates) if len(dates) > 1 else None
        if not found and len(others) > len(dates) and name not in sources:
            found = find_difference(records[name], others)
        if not found:
            continue
        ends = {found.later, found.earlier} - {""}
        from_birth = any(timings[end].kind == "birth" for end in ends)
        timing = None if from_birth else Timing(kind="duration", days=found.days, follow_up=False)
        if timing and _has_own_values(records[name], found, others):
            records = _updated(records, {name: {"time": records.variable(name).time or timing}})
            continue
        formula = _formula(found, timings, age)
        records = _updated(_ungated_by(records, ends, name), {name: {"time": timing, "derived": formula}})
        sources |= ends
        points.pop(name, None)
    return records


def _has_own_values(values: FloatArray, found: TimeDifference, points: Mapping[str, FloatArray]) -> bool:
    """A time to a rare event equals the end of follow-up for nearly everyone. A formula would erase the events.

    Counted from the index, it needs none to follow that time, since blur keeps ties.
    """
    if found.earlier:
        return found.misses > MAX_ENTRY_ERRORS
    return bool(np.any(np.abs(values * found.days - points[found.later] - found.added) > MAX_STEP))


def _with_later_ages(records: Records, numbers: list[str]) -> Records:
    """An age at a later time is the first age plus that time. Drawn apart, the three would contradict each other."""
    free = (name for name in numbers if not (records.variable(name).time or records.variable(name).derived))
    ages = [name for name, column in columns_of(records, [*free]).items() if is_age_in_years(Cells(name, column))]
    times = {name: each.days / YEAR for name, each in timings_of(records).items() if each.kind in ("date", "duration")}
    for later in ages[::-1]:
        earlier = [name for name in ages if name != later and not records.variable(name).derived]
        if found := find_later_age(
            records[later],
            {name: records[name] for name in earlier},
            {name: records[name] * years for name, years in times.items()},
        ):
            first, time = found
            # An age in whole years is half a year short.
            short = np.nanmean(records[later] - records[first] - records[time] * times[time])
            formula = f"{quote_name(first)} + {quote_name(time)} * {times[time]:.10g}"
            formula += "" if abs(short) < 0.25 else " + 0.5" if short > 0 else " - 0.5"
            # An age at death is blank for the living, though they have a time of follow-up.
            blank = np.isnan(records[later]) & ~np.isnan(records[first] + records[time])
            records = replace(records, coded_skips={**records.coded_skips, later: blank | records.skipped(later)})
            records = _updated(_ungated_by(records, found, later), {later: {"derived": formula}})
    return records


def _with_products(records: Records, numbers: list[str]) -> Records:
    """A total over its rate would give the true time back. The one with more values follows the time by formula."""
    for time, timing in timings_of(records).items():
        if timing.kind == "duration" and timing.to_the_day:
            free = [name for name in numbers if not (records.variable(name).time or records.variable(name).derived)]
            for total, rate in find_products(records[time], {name: records[name] for name in free}):
                follows = len(np.unique(records[total])) >= len(np.unique(records[rate]))
                name, other, sign = (total, rate, "*") if follows else (rate, total, "/")
                if not (records.variable(name).derived or name in records.codebook.ancestors(other)):
                    formula = f"{quote_name(other)} {sign} {quote_name(time)}"
                    records = _updated(_ungated_by(records, [other, time], name), {name: {"derived": formula}})
    return records


def _ungated_by(records: Records, names: Collection[str], gate: str) -> Records:
    """Skips are stored in place of a rule that would close a circle with a formula of these names."""
    codebook = records.codebook
    circular = [name for name in with_inputs(codebook, names) if gate in with_inputs(codebook, codebook[name].gates)]
    skips = {**records.coded_skips, **{name: records.skipped(name) for name in circular}}
    return _updated(replace(records, coded_skips=skips), {name: {"asked_when": None} for name in circular})


def _formula(found: TimeDifference, timings: Mapping[str, Timing], age: str | None) -> str:
    def term(name: str) -> str:
        if timings[name].kind == "birth" and age:
            return f"(-{quote_name(age)} * {YEAR:g})"
        return quote_name(name) if timings[name].days == 1 else f"{quote_name(name)} * {timings[name].days:.10g}"

    formula = (term(found.later) if found.later else "0") + (f" - {term(found.earlier)}" if found.earlier else "")
    formula += " + 1" if found.added else ""
    return formula if found.days == 1 else f"({formula}) / {found.days:.10g}"


def _with_added(records: Records, name: str, values: FloatArray, formula: str | None) -> Records:
    label = ADDED_LABELS[name]
    variable = Variable(name=name, type="integer", role="quasi", label=label, decimals=0, derived=formula)
    records = records.with_variable(variable, values)
    return records.with_columns({name: derive(records, name)}) if formula else records


def _with_age(records: Records, birth: str, own: str | None, plan: Plan) -> Records:
    """The birth then follows the age in whole years, and so does any exact age that was counted from it."""
    if AGE_AT_INDEX not in records.codebook:
        # Three quarters of a day make up for where the leap years fall.
        years = np.minimum(np.floor((0.75 - records[birth]) / YEAR), MAX_AGE)
        records = _with_added(records, AGE_AT_INDEX, years, own and f"floor({quote_name(own)})")
    elif not own:
        raise InputError(
            f'"{AGE_AT_INDEX}" is not the age that "{birth}" gives at the index date. Withhold one of them.'
        )
    age = own or AGE_AT_INDEX
    middle = f"round((floor({quote_name(age)}) + 0.5) * {YEAR:g})"
    records = _updated(records, {birth: {"derived": f"0 - min({middle}, {MAX_DAYS})"}})
    for name in records.codebook.in_dependency_order:
        if name == birth or birth in records.codebook.ancestors(name):
            records = records.with_columns({name: derive(records, name)})
    return records


def _with_index_year(records: Records, numbers: list[str], plan: Plan) -> Records:
    """Not beside shifted dates, which tell the year nearly, nor where the index is withheld or is a year already."""
    released = any(each.time and each.time.kind == "index" for each in records.codebook.variables.values())
    if not released or INDEX_YEAR in records.codebook or (plan.dates and plan.dates.method == "shift"):
        return records
    years = year_of(records[INDEX_DATE])
    own = (name for name in numbers if _agrees(records[name] == years, ~np.isnan(records[name] + years)))
    return _with_years_following(_with_added(records, INDEX_YEAR, years, next(map(quote_name, own), None)), numbers)


def _with_years_following(records: Records, numbers: list[str]) -> Records:
    """The true year of a death, beside its days from the index, would narrow down the month. It follows the days."""
    dates = [name for name, each in timings_of(records).items() if each.kind == "date"]
    years = {date: year_of(records[INDEX_DATE] + records[date]) for date in dates}
    for name in numbers:
        if records.variable(name).derived or name in records.codebook.ancestors(INDEX_YEAR):
            continue
        values, given = records[name], ~np.isnan(records[name] + records[INDEX_DATE])
        if fitting := [date for date in dates if _agrees(values == years[date], given)]:
            date = max(fitting, key=lambda date: (np.sum(values == years[date]), np.isnan(years[date]).sum()))
            formula = f"floor({INDEX_YEAR} + 0.5 + {quote_name(date)} / {YEAR:g})"
            records = _updated(_ungated_by(records, [date], name), {name: {"derived": formula}})
            records = records.with_columns({name: derive(records, name)})
    return records


def _with_statuses(records: Records) -> Records:
    """A date of death or last contact is a time to an event, once it is in days."""
    codebook = records.codebook
    taken = {
        name for time, each in codebook.follow_ups.items() for name in (time, each.status, *codebook[time].sources)
    }
    dates = [name for name in codebook.answers if (timing := codebook[name].time) and timing.kind == "date"]
    aliases = {f"{_DATE_WORDS.sub('', split_words(name))} time{' ' * at}": name for at, name in enumerate(dates)}
    table = columns_of(records, [name for name in codebook.answers if name not in taken and not codebook[name].time])
    table |= {alias: as_column(codebook[name], records[name]) for alias, name in aliases.items() if name not in taken}
    found = {aliases[alias]: each for alias, each in find_follow_ups(table).items() if alias in aliases}
    return _updated(records, {name: {"follow_up": each} for name, each in found.items()})
