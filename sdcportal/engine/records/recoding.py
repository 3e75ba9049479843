"""What one protection does to one column: its values in the release, and its entry in the codebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import FloatArray, InputError
from sdcportal.engine.plan.codebook import Coarsening, Variable
from sdcportal.engine.plan.variables import MAX_AGE, VariablePlan
from sdcportal.engine.records.bands import band_labels, band_of
from sdcportal.engine.records.donors import nearest_of
from sdcportal.engine.records.groupings import neighbours_merged, rarest_merged
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.table import SPAN, level_numbers, recoded, spell_number, year_of

MERGED_LEVEL = "Other (rare answers)"


@dataclass(frozen=True)
class Recoding:
    variable: Variable
    recode: Callable[[FloatArray], FloatArray]
    from_exact_sources: bool = False
    age_at: tuple[str, ...] = ()
    """For a year or date of birth, the years in which nobody is to be older than `MAX_AGE`."""


def rare_numbers_moved(rows: Records, name: str, minimum: int) -> Recoding | None:
    """For numbers in a person's rows that may be codes. A blank in their place would be as rare as they are."""
    values, counts = rows.people.value_counts(rows[name])
    rare, common = values[counts < minimum], values[counts >= minimum]
    if not (len(rare) and len(common)):
        return None
    sentence = f"A value that fewer than {minimum} people have is given as the nearest common one."
    variable, tail = rows.variable(name), rows[name] > common[-1]
    top = common[-1]
    # Moving a count's long tail down to the last common value would lower its mean.
    if values[0] == 0 and rows.people.count(tail) >= minimum:
        top = np.round(rows[name][tail].mean())
        sentence += f" Those above {spell_number(common[-1])} are given as their mean, {spell_number(top)}."

    def recode(numbers: FloatArray) -> FloatArray:
        moved = np.where(numbers > common[-1], top, nearest_of(common, numbers))
        return np.where(np.isin(numbers, rare), moved, numbers)

    labels = {code: label for code, label in variable.value_labels.items() if level_numbers([code])[0] not in rare}
    variable = variable.model_copy(update={"coarsening": Coarsening(sentence=sentence), "value_labels": labels})
    return Recoding(variable, recode)


def number_coding(variable: Variable, entry: VariablePlan) -> Recoding:
    name = variable.name
    if entry.merge_below:
        raise InputError(f'"{name}" has no levels to merge. Use bands or a top code, or make it a category.')
    if entry.year_only != (variable.type == "date"):
        raise InputError(
            f'"{name}" is not a date, so it cannot be cut to the year.'
            if entry.year_only
            else f'"{name}" is a date. Cut it to the year first; its bands or codes are then years.'
        )
    whole = entry.year_only or variable.decimals == 0
    ends = [end for end in (entry.bottom_code, entry.top_code) if end is not None]
    if whole and any(number % 1 for number in (*entry.bands, *ends)):
        raise InputError(f'"{name}" holds whole numbers, so its bands and codes must be whole numbers too.')
    low = -np.inf if entry.bottom_code is None else entry.bottom_code
    high = np.inf if entry.top_code is None else entry.top_code

    def recode(values: FloatArray) -> FloatArray:
        values = year_of(values) if entry.year_only else values
        return band_of(values, entry.bands) if entry.bands else np.clip(values, low, high)

    update: dict[str, object] = {"coarsening": coarsening_of(entry, whole), "derived": None}
    if entry.bands:
        update |= {"type": "ordinal", "levels": band_labels(entry.bands, whole), "value_labels": {}}
        update |= {"decimals": None, "min": None, "max": None}
    elif entry.year_only:
        update |= {"type": "integer", "decimals": 0, "min": None, "max": None}
    else:
        numbers = {code: level_numbers([code])[0] for code in variable.value_labels}
        beyond = {code for code, number in numbers.items() if number <= low or number >= high}
        kept = {code: label for code, label in variable.value_labels.items() if code not in beyond}
        bounds = {key: getattr(variable, key) for key in ("min", "max") if getattr(variable, key) is not None}
        update |= {"value_labels": kept} | {key: min(max(bound, low), high) for key, bound in bounds.items()}
        if variable.decimals is not None and any(round(end, variable.decimals) != end for end in ends):
            update["decimals"] = None
    return Recoding(variable.model_copy(update=update), recode)


def coarsening_of(entry: VariablePlan, whole: bool) -> Coarsening:
    """What an entry's bands, end codes and year do to a number or date."""
    sentences = ["Only the year is released."] if entry.year_only else []
    if entry.bands:
        sentences.append(f"Released in bands that start at {', '.join(map(spell_number, entry.bands))}.")
    for end, direction in ((entry.bottom_code, "less"), (entry.top_code, "more")):
        if end is not None:
            sentences.append(f"{spell_number(end)} stands for {spell_number(end)} or {direction}.")
    if entry.top_code_age_at:
        sentences.append(f"A year that would imply an age over {MAX_AGE} is raised until it implies {MAX_AGE}.")
    return Coarsening(
        edges=entry.bands,
        bottom=entry.bottom_code,
        top=entry.top_code,
        years=entry.year_only,
        whole=whole,
        sentence=" ".join(sentences),
    )


def level_coding(records: Records, name: str, entry: VariablePlan) -> Recoding | None:
    variable, values, people = records.variable(name), records[name], records.people
    top = None if entry.top_code is None else _top_merged(variable, entry.top_code)
    if entry.bands or entry.year_only or entry.bottom_code is not None or entry.top_code_age_at:
        raise InputError(f'"{variable.name}" holds categories. Only numbers and dates can be banded, coded or cut.')
    if not top:
        return _rare_merged(variable, values, people, entry)
    rare = _rare_merged(top.variable, top.recode(values), people, entry)
    return replace(rare, recode=lambda indexes: rare.recode(top.recode(indexes))) if rare else top


def _top_merged(variable: Variable, top: float) -> Recoding | None:
    """Groups such as 90-94 and 95+ become one, in the place of the first."""
    spans = [SPAN.fullmatch(variable.answer(index)) for index in range(len(variable.levels))]
    if not any(spans):
        raise InputError(f'"{variable.name}" holds no numbers or groups of numbers, so it cannot have a top code.')
    merged = f"{spell_number(top)} or more"
    pairs = zip(spans, variable.levels, strict=True)
    names = [merged if span and int(span[1]) >= top else level for span, level in pairs]
    if merged not in names:
        return None
    levels = tuple(dict.fromkeys(names))
    sentence = f"Answers from {spell_number(top)} up are merged."
    return _with_levels(variable, levels, [levels.index(name) for name in names], sentence)


def _rare_merged(variable: Variable, values: FloatArray, people: PersonIndex, entry: VariablePlan) -> Recoding | None:
    if entry.merge_below is None:
        return None
    counts = people.bincount(values, len(variable.levels))
    if not ((counts > 0) & (counts < entry.merge_below)).any():
        return None
    if MERGED_LEVEL in variable.levels:
        counts[variable.levels.index(MERGED_LEVEL)] = 1

    def size(levels: list[int]) -> int:
        """A person who gave several of these answers counts once."""
        return int(counts[levels].sum()) if people.ids is None else people.count(np.isin(values, levels))

    ordinal = variable.type == "ordinal"
    groups = (neighbours_merged if ordinal else rarest_merged)(counts, size, entry.merge_below)
    position = np.empty(len(counts))
    levels = []
    for number, group in enumerate(groups):
        position[group] = number
        span = f"{variable.answer(group[0])} to {variable.answer(group[-1])}" if ordinal else MERGED_LEVEL
        levels.append(variable.levels[group[0]] if len(group) == 1 else span)
    sentence = f"Answers given by fewer than {entry.merge_below} people are merged."
    return _with_levels(variable, levels, position, sentence)


def _with_levels(
    variable: Variable, levels: Sequence[str], position: Sequence[float] | FloatArray, sentence: str
) -> Recoding:
    """`position` has each old level's index among the new ones."""
    sentence = f"{variable.coarsening.sentence} {sentence}" if variable.coarsening else sentence
    update = {
        "levels": tuple(levels),
        "value_labels": {level: label for level, label in variable.value_labels.items() if level in levels},
        "coarsening": Coarsening(sentence=sentence),
        "derived": None,
        "derived_spelling": {},
    }
    return Recoding(variable.model_copy(update=update), lambda indexes: recoded(indexes, position))
