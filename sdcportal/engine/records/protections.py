"""The ordinary protections: bands, top and bottom codes, merged rare levels and dates cut to the year.

They are applied last, so that imputation and synthesis work on true values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcportal.engine.core import MAX_NAMED, MIN_CELL, FloatArray, InputError, listed
from sdcportal.engine.plan.codebook import Coarsening, Codebook, Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import MAX_AGE, VariablePlan
from sdcportal.engine.plan.wording import in_team_words
from sdcportal.engine.records.bands import band_labels, band_of, first_day_of
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.dependencies import drawn_variables, recomputed_variables
from sdcportal.engine.records.donors import nearest_of
from sdcportal.engine.records.groupings import neighbours_merged, rarest_merged
from sdcportal.engine.records.joins import (
    protecting_plan,
    saying_bands_are_held,
    with_bands_held,
    with_children,
    with_firsts_updated,
    with_rows_following,
)
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.repeated_columns import with_repeats_as_protected
from sdcportal.engine.records.thresholds import with_round_codes
from sdcportal.engine.tables.table import SPAN, level_numbers, recoded, spell_number, year_of

MERGED_LEVEL = "Other (rare answers)"
MAX_CONDITIONS_NAMED = 6
MAX_YEAR = 2200


@dataclass(frozen=True)
class _Coding:
    variable: Variable
    recode: Callable[[FloatArray], FloatArray]
    from_exact_sources: bool = False
    age_at: tuple[str, ...] = ()
    """For a year or date of birth, the years in which nobody is to be older than `MAX_AGE`."""


def protect(tables: Sequence[Records], original: Records, plan: Plan) -> list[Records]:
    """The tables under the plan's protections. The coding depends on `original` alone, so it is the same for all."""
    if not original.children:
        return _protected(tables, original, plan)
    tables = [with_rows_following(with_bands_held(table, plan)) for table in tables]
    for name, child in original.children.items():
        own = [table.children[name] for table in tables]
        rows = _protected([each.records for each in own], child.records, protecting_plan(plan, name, child))
        rows = [saying_bands_are_held(each, child.offsets) for each in rows]
        changed = (replace(each, records=records) for each, records in zip(own, rows, strict=True))
        tables = [with_children(table, {name: each}) for table, each in zip(tables, changed, strict=True)]
    tables = _protected(tables, original, plan)
    for name in original.children:
        tables = [with_repeats_as_protected(table, name, plan) for table in tables]
    return [with_firsts_updated(table) for table in tables]


def _protected(tables: Sequence[Records], original: Records, plan: Plan) -> list[Records]:
    codings = _codings(original, plan)
    if not codings:
        return list(tables)
    coarse = _coarsened(original, codings)
    changed = {*codings, *recomputed_variables(original.codebook, codings)}

    def is_publishable(condition: str) -> bool:
        return changed.isdisjoint(parse(condition).names) or _means_the_same(condition, original, coarse)

    variables = dict(coarse.codebook.variables)
    for name, variable in variables.items():
        if variable.asked_when and not is_publishable(variable.asked_when):
            variables[name] = variable.model_copy(update={"asked_when": None})
    rules = tuple(filter(is_publishable, coarse.codebook.rules))
    codebook = Codebook(variables=variables, rules=rules, design=coarse.codebook.design)
    return [replace(_coarsened(table, codings), codebook=codebook) for table in tables]


def check_protections(records: Records, plan: Plan) -> tuple[str, ...]:
    """Refuse protections that cannot be applied, or that an analysis cannot live with. Say what weakens the rest."""
    (coarse,) = protect([records], records, plan)
    for analysis in plan.analyses:
        try:
            coarse.where(analysis.subset)
        except InputError as error:
            raise InputError(f'The analysis "{analysis.name}" cannot be run on the released values. {error}') from None
    notes = list(_revealing_skips(records, coarse))
    for name in records.codebook.released:
        variable = records.variable(name)
        if (entry := plan.variables.get(name)) and entry.protected and with_round_codes(entry, records, name) != entry:
            notes.append(
                f'A band edge or end code of "{name}" is a value that fewer than {MIN_CELL} people have. '
                "The codebook would publish it, so it is rounded."
            )
        sources = [coarse.variable(source) for source in variable.sources]
        exposed = sources and all(source.released and not source.coarsening for source in sources)
        if exposed and coarse.variable(name).coarsening:
            notes.append(f'"{name}" is protected, but anyone can compute it again from {listed(variable.sources)}.')
    return tuple(notes)


def _revealing_skips(records: Records, coarse: Records) -> Iterator[str]:
    """One note for each protected variable, however many questions are asked according to it."""
    variables, by_gates = records.codebook.variables, defaultdict[str, list[Variable]](list)
    for variable in map(records.variable, records.codebook.released):
        if variable.asked_when and not coarse.variable(variable.name).asked_when:
            gates = listed(gate for gate in sorted(variable.gates) if coarse.variable(gate).coarsening)
            by_gates[gates].append(variable)
    for gates, asked in by_gates.items():
        conditions = list(dict.fromkeys(in_team_words(str(variable.asked_when), variables) for variable in asked))
        when = ", or when ".join(conditions[:MAX_CONDITIONS_NAMED])
        when += ", among other conditions" if len(conditions) > MAX_CONDITIONS_NAMED else ""
        verb, their, them = ("is", "its", "it") if len(asked) == 1 else ("are", "their", "them")
        yield (
            f"{listed((variable.name for variable in asked), MAX_NAMED)} {verb} asked only when {when}, so {their} "
            f"skips tell more about {gates or 'that condition'} than the protected values do. "
            f"Start a band at that threshold, or withhold {them}."
        )


def _codings(original: Records, plan: Plan) -> dict[str, _Coding]:
    codings = {}
    for name in original.codebook.released:
        entry = plan.variables.get(name)
        if entry and entry.protected:
            variable = original.variable(name)
            if name in original.codebook.design.mentions():
                raise InputError(
                    f'"{name}" is part of the survey design, which is masked in its own way. Remove its protection.'
                )
            if variable.categorical:
                coding = _level_coding(original, name, entry)
            elif original.people.ids is not None and not entry.model_copy(update={"merge_below": None}).protected:
                coding = _rare_numbers_moved(original, name, entry.merge_below or MIN_CELL)
            else:
                coding = _number_coding(variable, with_round_codes(entry, original, name))
            if coding:
                codings[name] = replace(coding, age_at=_later_years(original.codebook, name, entry))
    for name, each in codings.items():
        codings[name] = replace(each, from_exact_sources=_follows_protected_source(original, name, codings))
    return codings | dict(_groupings_of_merged(original, plan, codings))


def _follows_protected_source(original: Records, name: str, codings: dict[str, _Coding]) -> bool:
    """Whether a merged grouping tells no more than its protected source, as "90 or more" beside a top-coded age."""
    variable = original.variable(name)
    if not variable.categorical or len(variable.sources) != 1 or (source := variable.sources[0]) not in codings:
        return False
    pairs = np.column_stack([codings[source].recode(original[source]), codings[name].recode(derive(original, name))])
    pairs = np.unique(pairs[~np.isnan(pairs).any(axis=1)], axis=0)
    return len(pairs) == len(np.unique(pairs[:, 0]))


def _later_years(codebook: Codebook, name: str, entry: VariablePlan) -> tuple[str, ...]:
    """A withheld year implies nothing, and a date that goes out as a time is dealt with among the times."""
    years = tuple(year for year in entry.top_code_age_at if year in codebook.released and not codebook[year].time)
    if others := [year for year in years if codebook[year].categorical]:
        raise InputError(
            f'The age that "{name}" implies can be limited only at years or dates, not at {listed(others)}.'
        )
    return years


def _at_most_max_age(births: FloatArray, name: str, years: Sequence[str], table: Records) -> FloatArray:
    """Record by record, so that a year of death less the year of birth is still the (top-coded) age."""
    if not years:
        return births
    later = [year_of(table[year]) if table.variable(year).type == "date" else table[year] for year in years]
    # A code such as 9999 is no year.
    first = np.fmax.reduce([np.where(each < MAX_YEAR, np.floor(each), np.nan) for each in later]) - MAX_AGE
    if table.variable(name).type == "date":
        first = first_day_of(first)
    return np.where(births < first, first, births)


def _groupings_of_merged(original: Records, plan: Plan, codings: dict[str, _Coding]) -> Iterator[tuple[str, _Coding]]:
    """The formulas that need a synthesised category's rare answers, such as the region of a country of birth.

    Drawn answers belong to no real person, so the formulas may use them. Rare results are left empty.
    """
    codebook = original.codebook
    merged = {name for name in codings if codebook[name].categorical}
    # In a person's rows, a drug's class stays as it is, though the drug is merged.
    of_rows = merged - set(codebook.quasi) if original.people.ids is not None else set()
    for name in recomputed_variables(codebook, of_rows):
        if codebook[name].released and codebook.ancestors(name) & codings.keys() <= of_rows:
            yield name, replace(codings.get(name) or _blanking_rare(original, name), from_exact_sources=True)
    if not merged or not plan.replaces_all_records:
        return
    merged.intersection_update(drawn_variables(codebook, plan))
    for name, variable in codebook.variables.items():
        protected = codebook.ancestors(name) & codings.keys()
        if not (merged.intersection(variable.sources) and protected <= merged):
            continue
        coarse = original
        for source in protected:
            coarse = coarse.with_variable(codings[source].variable, codings[source].recode(original[source]))
        try:
            coarse.evaluate(str(variable.derived))
        except InputError:
            yield name, replace(codings.get(name) or _blanking_rare(original, name), from_exact_sources=True)


def _blanking_rare(records: Records, name: str) -> _Coding:
    results, counts = records.people.value_counts(records[name])
    rare = results[counts < MIN_CELL]
    update: dict[str, object] = {"derived": None, "derived_spelling": {}}
    if len(rare):
        update["coarsening"] = Coarsening(sentence=f"Values that fewer than {MIN_CELL} people have are left empty.")
    variable = records.variable(name).model_copy(update=update)
    return _Coding(variable, lambda drawn: np.where(np.isin(drawn, rare), np.nan, drawn))


def _coarsened(table: Records, codings: dict[str, _Coding]) -> Records:
    """Skips are fixed first, while the true values can still decide them."""
    before = table.codebook
    changed = {*codings, *recomputed_variables(before, codings)}
    skips = dict(table.coded_skips)
    for name, variable in before.variables.items():
        if changed.intersection((*variable.gates, *variable.sources)) or (name in changed and variable.derived):
            skips[name] = table.not_asked(name) | table.skipped(name)
    # Conditions on coarse values may not evaluate, and the fixed skips stand in for them meanwhile.
    gated = (before[name] for name in skips if changed.intersection(before[name].gates))
    ungated = (variable.model_copy(update={"asked_when": None}) for variable in gated)
    coarse = Records(before.with_variables(*ungated), table.columns, skips, people=table.people)
    for name in before.in_dependency_order:
        if changed.intersection(before[name].sources) and not (name in codings and codings[name].from_exact_sources):
            coarse = coarse.with_columns({name: _recomputed(coarse, name, derive(table, name))})
        if name in codings:
            variable = codings[name].variable.model_copy(update={"asked_when": coarse.variable(name).asked_when})
            values = _at_most_max_age(coarse[name], name, codings[name].age_at, table)
            coarse = coarse.with_variable(variable, codings[name].recode(values))
    codebook = before.with_variables(*(coding.variable for coding in codings.values()))
    return replace(table, codebook=codebook, columns=coarse.columns, coded_skips=skips)


def _recomputed(coarse: Records, name: str, exact: FloatArray) -> FloatArray:
    """The file's own value stays where the protections leave the formula's `exact` result as it was, or there is none.

    A file's value outside the range of the formula's results is replaced.
    """
    try:
        computed, own = derive(coarse, name), coarse[name]
    except InputError:
        codebook = coarse.codebook
        if not any(name in {other, *codebook.ancestors(other)} for other in codebook.released):
            return coarse[name]
        sources = listed(source for source in sorted(codebook.ancestors(name)) if codebook[source].coarsening)
        raise InputError(
            f'"{name}" is derived from {sources}, and its exact values would undo that protection. '
            f'Withhold "{name}", or write its formula so that it needs only the protected values.'
        ) from None
    if not coarse.variable(name).categorical:
        own = np.where((own < np.fmin.reduce(computed)) | (own > np.fmax.reduce(computed)), np.nan, own)
    return np.where(np.isnan(computed) | ((computed == exact) & ~np.isnan(own)), own, computed)


def _means_the_same(condition: str, original: Records, coarse: Records) -> bool:
    """Whether a condition can still be published. `coarse` may hold other conditions that no longer evaluate."""
    names = parse(condition).names
    plain = {"asked_when": None, "derived": None}
    alone = Records(
        Codebook(variables={name: coarse.variable(name).model_copy(update=plain) for name in names}),
        {name: coarse[name] for name in names},
        {name: original.skipped(name) for name in names},
        people=coarse.people,
    )
    try:
        return np.array_equal(alone.truth(condition), original.truth(condition), equal_nan=True)
    except InputError:
        return False


def _rare_numbers_moved(rows: Records, name: str, minimum: int) -> _Coding | None:
    """For numbers in a person's rows that may be codes. A blank in their place would be as rare as they are."""
    values, counts = rows.people.value_counts(rows[name])
    rare, common = values[counts < minimum], values[counts >= minimum]
    if not (len(rare) and len(common)):
        return None
    sentence = f"A value that fewer than {minimum} people have is given as the nearest common one."
    variable = rows.variable(name)
    labels = {code: label for code, label in variable.value_labels.items() if level_numbers([code])[0] not in rare}
    variable = variable.model_copy(update={"coarsening": Coarsening(sentence=sentence), "value_labels": labels})
    return _Coding(variable, lambda numbers: np.where(np.isin(numbers, rare), nearest_of(common, numbers), numbers))


def _number_coding(variable: Variable, entry: VariablePlan) -> _Coding:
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
    return _Coding(variable.model_copy(update=update), recode)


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


def _level_coding(records: Records, name: str, entry: VariablePlan) -> _Coding | None:
    variable, values, people = records.variable(name), records[name], records.people
    top = None if entry.top_code is None else _top_merged(variable, entry.top_code)
    if entry.bands or entry.year_only or entry.bottom_code is not None or entry.top_code_age_at:
        raise InputError(f'"{variable.name}" holds categories. Only numbers and dates can be banded, coded or cut.')
    if not top:
        return _rare_merged(variable, values, people, entry)
    rare = _rare_merged(top.variable, top.recode(values), people, entry)
    return replace(rare, recode=lambda indexes: rare.recode(top.recode(indexes))) if rare else top


def _top_merged(variable: Variable, top: float) -> _Coding | None:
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


def _rare_merged(variable: Variable, values: FloatArray, people: PersonIndex, entry: VariablePlan) -> _Coding | None:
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
) -> _Coding:
    """`position` has each old level's index among the new ones."""
    sentence = f"{variable.coarsening.sentence} {sentence}" if variable.coarsening else sentence
    update = {
        "levels": tuple(levels),
        "value_labels": {level: label for level, label in variable.value_labels.items() if level in levels},
        "coarsening": Coarsening(sentence=sentence),
        "derived": None,
        "derived_spelling": {},
    }
    return _Coding(variable.model_copy(update=update), lambda indexes: recoded(indexes, position))
