"""Times as they are released: blurred alike in every file, showing no true age over 90, and shifted if wanted."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from sdcportal.engine.core import FloatArray, IntArray, Seed, exact_percent
from sdcportal.engine.plan.codebook import Coarsening, Variable
from sdcportal.engine.plan.dates import AGE_AT_INDEX, INDEX_YEAR, MAX_SHIFT, Timing
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import MAX_AGE
from sdcportal.engine.recognize.ages import birth_years
from sdcportal.engine.recognize.durations import rounding_error
from sdcportal.engine.recognize.times import baseline_ages
from sdcportal.engine.records.bands import band_of
from sdcportal.engine.records.blur import NO_TIMES, Gaps, Strength, TimeMap
from sdcportal.engine.records.consistency import derive, rounded
from sdcportal.engine.records.conversion import as_column
from sdcportal.engine.records.days import INDEX_DATE, YEAR, without_outdated
from sdcportal.engine.records.dependencies import recomputed_variables
from sdcportal.engine.records.earlier import EarlierRelease
from sdcportal.engine.records.follow_up import event_kinds
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.time_followers import TimeFollowers
from sdcportal.engine.records.time_orders import keeping_orders, own_times, time_orders, timings_of, with_times_set

_MINUTES_A_DAY, _MAX_STATUSES = 1440, 1000
_UNCHANGED = Coarsening(sentence="")
_TOP_CODED = f"Otherwise follow-up would show an age over {MAX_AGE}."


def index_of(records: Records) -> str | None:
    return next((name for name, each in timings_of(records).items() if each.kind == "index"), None)


def days_from_index(records: Records, name: str) -> FloatArray:
    """Under either method, and in any unit."""
    variable = records.variable(name)
    if variable.type == "date":
        origin = records[str(index_of(records))]
        return records[name] - (np.floor(origin) if variable.decimals == 0 else origin)
    return records[name] * (variable.time.days if variable.time else 1)


class TimeRelease:
    """`records` are the upload's, in its order. `replaced` variables hold no true time.

    `more` are the people's further times, as pairs of long arrays: each time's row in `records`, and its days.
    """

    def __init__(
        self,
        records: Records,
        plan: Plan,
        earlier: Sequence[EarlierRelease],
        seed: Seed,
        replaced: Sequence[str] = (),
        more: Sequence[tuple[IntArray, FloatArray]] = (),
    ) -> None:
        self._plan, self._seed, self._followers = plan, seed, TimeFollowers(records, plan)
        self._replaced = replaced
        (self._true,) = protect([records], records, plan)
        self._times = {name: each for name, each in timings_of(self._true).items() if each.kind in ("date", "duration")}
        self._person: IntArray = np.arange(len(records))
        self._on_days = {name: self._is_whole_days(name) for name in self._times}
        exact = [name for name, each in self._times.items() if each.to_the_day and name not in replaced]
        known = [(self._person, self._days(name, self._own(self._true, name))) for name in exact] + list(more)
        person, time = map(np.concatenate, zip((NO_TIMES.person, NO_TIMES.true), *known, strict=True))
        kinds = [np.full(len(rows), number * _MAX_STATUSES) for number, (rows, _) in enumerate(known)]
        for number, name in enumerate(exact):
            kinds[number] += _statuses(self._true, name)
        self.gaps = Gaps(person, time, self._published(earlier), np.concatenate([NO_TIMES.person, *kinds]))
        published = (each for release in earlier for each in timings_of(release.files[0]).values())
        self.published_strength = max(
            (Strength(each.rank_noise, 0 if each.rank_noise else each.blur) for each in published), default=Strength()
        )
        self._orders = time_orders(self._true)
        births = [name for name, each in timings_of(self._true).items() if each.kind == "birth"]
        self._birth_ages = {source for name in births for source in self._true.variable(name).sources}
        self._true_age = self._birth_ages.isdisjoint(replaced)
        self.shifts = bool(plan.dates and plan.dates.method == "shift" and INDEX_DATE in records.codebook)
        self.offsets = self._offsets(earlier) if self.shifts else None
        """Each person's secret shift, in days."""

    def original(self, records: Records) -> Records:
        """Beside shifted dates, the upload has its true ones."""
        return self._on_calendar([records], np.zeros(len(records)))[0] if self.shifts else records

    def observed(self, tables: Sequence[Records]) -> list[Records]:
        """The true times in the form of the files."""
        return self._on_calendar(tables, self.offsets) if self.offsets is not None else list(tables)

    def files(self, tables: Sequence[Records], time_map: TimeMap) -> list[Records]:
        mapped: dict[tuple[str, int], FloatArray] = {}
        moves = not np.array_equal(time_map.true, time_map.released)
        files = [self._blurred(table, time_map, mapped) if moves else table for table in tables]
        files = self.observed([self._born_first(file) for file in self._within_max_age(files)])
        # One codebook serves all the files, so a condition that any of them no longer meets is dropped.
        codebook = min((file.codebook for file in files), key=lambda each: len(each.canonical()))
        strength = _as_measured(time_map) if moves else Strength()
        described = [self._described(codebook[name], strength) for name in timings_of(files[0])]
        return [replace(file, codebook=codebook.with_variables(*described)) for file in files]

    def _own(self, table: Records, name: str) -> FloatArray:
        """The values that no formula gives."""
        return (
            np.where(np.isnan(derive(table, name)), table[name], np.nan)
            if table.variable(name).derived
            else table[name]
        )

    def _is_whole_days(self, name: str) -> bool:
        """Whether months or years were computed from whole days, so that they must be again."""
        values, days = self._true[name][~np.isnan(self._true[name])][:2000], self._times[name].days
        misses = np.abs(values * days - np.round(values * days))
        return days > 1 and len(values) > 0 and bool(np.mean(misses <= rounding_error(values) * days) > 0.9)

    def _days(self, name: str, values: FloatArray) -> FloatArray:
        days = values * self._times[name].days
        return np.round(days) if self._on_days[name] else days

    def _published(self, earlier: Sequence[EarlierRelease]) -> TimeMap:
        """The times that earlier releases hold, each with the true time that it was made from."""
        pairs = [(NO_TIMES.person, NO_TIMES.true, NO_TIMES.released)]
        for release in earlier:
            pairs.append((release.row_times.person, release.row_times.true, release.row_times.released))
            file, index = release.files[0], index_of(self._true) or ""
            for name, timing in self._times.items():
                if name not in release.changes or name in release.synthesized or self._true.variable(name).derived:
                    continue
                true, released = self._true[name] + release.changes[name], file[name]
                if timing.from_date:
                    if not file.variable(name).time or not (index in release.changes and file.variable(index).time):
                        continue
                    origin = np.floor(file[index]) if self._true.variable(name).decimals == 0 else file[index]
                    true, released = true - release.changes[index], released - origin
                pairs.append((self._person, self._days(name, true), self._days(name, release.of_people(released))))
        return TimeMap.of(*map(np.concatenate, zip(*pairs, strict=True)))

    def _offsets(self, earlier: Sequence[EarlierRelease]) -> FloatArray:
        rng, index = self._seed.generator("shift"), str(index_of(self._true))
        offsets = rng.integers(1, MAX_SHIFT + 1, len(self._true)) * rng.choice([-1.0, 1.0], len(self._true))
        for release in earlier:
            if (
                index in release.changes
                and (variable := release.files[0].variable(index)).time
                and variable.type == "date"
            ):
                true = self._true[INDEX_DATE] + release.changes[index]
                published = np.round(release.of_people(release.files[0][index]) - true)
                offsets = np.where(np.nan_to_num(published) == 0, offsets, published)
        return offsets

    def _blurred(self, table: Records, time_map: TimeMap, mapped: dict[tuple[str, int], FloatArray]) -> Records:
        """`mapped` keeps the columns that the tables share, so that they stay shared."""
        columns = {}
        for name in self._times:
            if (key := (name, id(table[name]))) not in mapped:
                mapped[key] = self._mapped(name, table[name], time_map)
            columns[name] = mapped[key]
        own = {name: columns.get(name, table[name]) for name in own_times(table)}
        if len({(self._true.variable(name).decimals, self._times[name].days) for name in own if name in columns}) > 1:
            # Rounding to different units can turn two close times round.
            held = {name: np.ones(len(table), dtype=bool) & (name in columns) for name in own}
            for pair in self._orders:
                kept = ~(days_from_index(table, pair[0]) > days_from_index(table, pair[1]))
                own = keeping_orders(own, table, [pair], {name: held[name] & kept for name in pair})
        changed = {name: values for name, values in own.items() if name in columns}
        for name in columns.keys() - changed:
            # Where a formula lacks its sources, the file's own value is a time like any other.
            if not np.isnan(given := self._own(table, name)).all():
                table = table.with_columns({name: np.where(np.isnan(given), table[name], columns[name])})
        blurred = self._followers.applied(table, changed)
        moved = [name for name in table.columns if blurred[name] is not table[name]]
        return without_outdated(table, blurred, moved, formulas=False)

    def _mapped(self, name: str, values: FloatArray, time_map: TimeMap) -> FloatArray:
        variable, days = self._true.variable(name), self._days(name, values)
        moved = time_map(self._person, days)
        released = rounded((np.round(moved) if self._on_days[name] else moved) / self._times[name].days, variable)
        low, high = variable.min, variable.max
        if self._times[name].from_date:
            high = np.floor(MAX_AGE * YEAR)
        stays = moved == days
        if coarsening := variable.coarsening:
            low, high = (own if end is None else end for own, end in ((low, coarsening.bottom), (high, coarsening.top)))
            stays |= (values == coarsening.bottom) | (values == coarsening.top)
        stays |= np.isin(values, [*(bound.value for bound in variable.bounds), *_labelled_numbers(variable)])
        return np.where(stays, values, released.clip(-np.inf if low is None else low, np.inf if high is None else high))

    def _within_max_age(self, files: list[Records]) -> list[Records]:
        """A true age at the index is top-coded where follow-up would show that anyone passed 90.

        One top code serves everyone, since lowering only the long-lived would bias the effect of age on survival.
        A synthetic age is nobody's own, so it is left as drawn.
        """
        forward = [name for name, each in self._times.items() if each.follow_up]
        if not forward:
            return files
        codebook, zero = files[0].codebook, np.zeros(len(files[0]))
        days = [np.fmax.reduce([zero, *(days_from_index(file, name) for name in forward)]) for file in files]
        oldest = np.maximum(MAX_AGE - np.ceil(np.array(days) / YEAR), 0)
        amounts = {
            name: replace(as_column(codebook[name], files[0][name]), type="number", levels=())
            for name in codebook.answers
            if not codebook[name].categorical or (codebook[name].coarsening or _UNCHANGED).edges
        }
        # A steward who has cleared an old age wants it as it is.
        left = {*self._replaced, *(name for name, entry in self._plan.variables.items() if entry.cleared)}
        left |= {AGE_AT_INDEX} if AGE_AT_INDEX in codebook and codebook[AGE_AT_INDEX].derived else set()
        for name in sorted({*baseline_ages(amounts), *self._birth_ages} & amounts.keys() - left):
            edges = (codebook[name].coarsening or _UNCHANGED).edges
            banded = partial(band_of, edges=edges) if edges else np.asarray
            if (over := np.array([file[name] for file in files]) > np.array([*map(banded, oldest)])).any():
                top = oldest[over].min(keepdims=True)
                sentence = f"Ages of {top[0]:g} and over are all given as {'its band' if edges else f'{top[0]:g}'}."
                files = [_top_coded(file, name, np.minimum(file[name], banded(top)), sentence) for file in files]
        numbers = {name: amounts[name] for name in amounts if not codebook[name].categorical}
        for name in {birth.name for birth in birth_years(numbers)} - left if INDEX_YEAR in amounts else ():
            if (over := np.array([file[INDEX_YEAR] - file[name] for file in files]) > oldest).any():
                top = oldest[over].min()
                sentence = f"A year that would imply an age over {top:g} at the index is raised until it implies that."
                firsts = (np.nan_to_num(file[INDEX_YEAR]) - top for file in files)
                files = [
                    _top_coded(file, name, np.maximum(file[name], first), sentence)
                    for file, first in zip(files, firsts, strict=True)
                ]
        return files

    def _born_first(self, file: Records) -> Records:
        """The middle of a year of age can fall after the first time or, if true, over 90 years before the last."""
        times = [days_from_index(file, name) for name, each in self._times.items() if each.from_date or each.follow_up]
        first, last = (each.reduce([np.zeros(len(file)), *times]) for each in (np.fmin, np.fmax))
        for name, timing in timings_of(file).items():
            if timing.kind == "birth":
                earliest = np.ceil(last * self._true_age - MAX_AGE * YEAR)
                born = np.maximum(np.minimum(file[name], np.floor(first)), earliest)
                variable = file.variable(name).model_copy(update={"derived": None})
                file = replace(file, coded_skips={**file.coded_skips, name: file.skipped(name)})
                file = file.with_variable(variable, born)
        return file

    def _on_calendar(self, tables: Sequence[Records], offsets: FloatArray) -> list[Records]:
        origin, results = self._true[INDEX_DATE] + offsets, []
        for table in tables:
            dates, after = [name for name, each in timings_of(table).items() if each.from_date], table
            for name in dates:
                variable, minutes = table.variable(name), np.round((origin + table[name]) * _MINUTES_A_DAY)
                days = np.floor(origin) + table[name] if variable.decimals == 0 else minutes / _MINUTES_A_DAY
                update = {"type": "date", "derived": None, "follow_up": None, "decimals": variable.decimals and None}
                after = after.with_variable(variable.model_copy(update=update), days)
            results.append(without_outdated(table, after, dates))
        return results

    def _described(self, variable: Variable, strength: Strength) -> Variable:
        timing = variable.time
        assert timing is not None
        strength = strength if timing.kind in ("date", "duration") else Strength()
        sentences = [_meaning(timing, self.shifts), timing.sentence]
        if strength.rank_noise:
            sentences.append(
                "Redrawn: a person’s own times may be far off, but the study’s curves and models are kept."
            )
        elif strength.blur:
            sentences.append(
                f"Blurred: each gap between a person’s times is off by about {exact_percent(strength.blur)}."
            )
        update = {**asdict(strength), "sentence": " ".join(filter(None, sentences))}
        form = "shifted" if self.shifts else f"days from {timing.index}"
        label = f"{variable.label} ({form})" if variable.label else form[0].upper() + form[1:]
        label = label if timing.from_date else variable.label
        return variable.model_copy(update={"time": timing.model_copy(update=update), "label": label})


def _statuses(records: Records, name: str) -> IntArray:
    """How each person's time ended, by its own status or that of a time computed from it."""
    codebook = records.codebook
    own = (each for time, each in codebook.follow_ups.items() if name == time or codebook[time].sources == (name,))
    kinds = next((event_kinds(records, each) for each in own), np.zeros(len(records)))
    return np.nan_to_num(kinds).astype(np.int64)


def _labelled_numbers(variable: Variable) -> list[float]:
    """A labelled number, such as 999 for "never", is a code and not a time."""
    return [float(code) for code in variable.value_labels if code.lstrip("-").replace(".", "", 1).isdecimal()]


def _meaning(timing: Timing, shifted: bool) -> str:
    if timing.kind == "duration":
        return ""
    birth = "It is not the true birth, but the middle of the released year of age." if timing.kind == "birth" else ""
    if shifted:
        return f"Not the true date: all of a person’s dates are moved by one secret number of days. {birth}".strip()
    if timing.kind == "index":
        return "The index date, which is day 0 for everyone."
    return f"Days from the index date, {timing.index}. A negative number is before it. {birth}".strip()


def _as_measured(time_map: TimeMap) -> Strength:
    """For redrawn gaps, `blur` says how far they moved."""
    if not time_map.strength.rank_noise:
        return time_map.strength
    true, released = np.diff(time_map.true), np.diff(time_map.released)
    own = (np.diff(time_map.person) == 0) & (released > 0)
    return replace(time_map.strength, blur=max(round(float(np.log(released[own] / true[own]).std()), 2), 0.01))


def _top_coded(file: Records, name: str, values: FloatArray, sentence: str) -> Records:
    coded = with_times_set(file, {name: values})
    coded = without_outdated(file, coded, [name], formulas=False)
    coarsening = coded.variable(name).coarsening or _UNCHANGED
    coarsening = coarsening.model_copy(update={"sentence": f"{coarsening.sentence} {sentence} {_TOP_CODED}".strip()})
    return coded.with_variable(coded.variable(name).model_copy(update={"coarsening": coarsening}), values)


def changed_with_times(records: Records, file: Records) -> set[str]:
    """The variables that releasing the times may alter: the times, top-coded ages, and what is tied to either."""
    names = set(timings_of(records))
    names |= {name for name, each in file.codebook.variables.items() if _TOP_CODED in " ".join(each.treatments)}
    names.update(*(each.names for each in records.codebook.learnt.relations if names.intersection(each.names)))
    return names | set(recomputed_variables(records.codebook, names, through_gates=True))
