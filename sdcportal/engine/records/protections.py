"""The ordinary protections: bands, top and bottom codes, merged rare levels and dates cut to the year.

They are applied last, so that imputation and synthesis work on true values.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.core import MAX_NAMED, MIN_CELL, FloatArray, InputError, listed
from sdcportal.engine.plan.codebook import Coarsening, Codebook, Variable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import MAX_AGE, VariablePlan
from sdcportal.engine.plan.wording import in_team_words
from sdcportal.engine.records.bands import first_day_of
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.dependencies import drawn_variables, recomputed_variables
from sdcportal.engine.records.joins import (
    protecting_plan,
    saying_bands_are_held,
    with_bands_held,
    with_children,
    with_firsts_updated,
    with_rows_following,
)
from sdcportal.engine.records.recoding import Recoding, level_coding, number_coding, rare_numbers_moved
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.repeated_columns import with_repeats_as_protected
from sdcportal.engine.records.thresholds import with_round_codes
from sdcportal.engine.tables.table import year_of

MAX_CONDITIONS_NAMED = 6
MAX_YEAR = 2200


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
    codings = codings_of(original, plan)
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


def codings_of(original: Records, plan: Plan) -> dict[str, Recoding]:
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
                coding = level_coding(original, name, entry)
            elif original.people.ids is not None and not entry.model_copy(update={"merge_below": None}).protected:
                coding = rare_numbers_moved(original, name, entry.merge_below or MIN_CELL)
            else:
                coding = number_coding(variable, with_round_codes(entry, original, name))
            if coding:
                codings[name] = replace(coding, age_at=_later_years(original.codebook, name, entry))
    for name, each in codings.items():
        codings[name] = replace(each, from_exact_sources=_follows_protected_source(original, name, codings))
    return codings | dict(_groupings_of_merged(original, plan, codings))


def _follows_protected_source(original: Records, name: str, codings: dict[str, Recoding]) -> bool:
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


def _groupings_of_merged(original: Records, plan: Plan, codings: dict[str, Recoding]) -> Iterator[tuple[str, Recoding]]:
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


def _blanking_rare(records: Records, name: str) -> Recoding:
    results, counts = records.people.value_counts(records[name])
    rare = results[counts < MIN_CELL]
    update: dict[str, object] = {"derived": None, "derived_spelling": {}}
    if len(rare):
        update["coarsening"] = Coarsening(sentence=f"Values that fewer than {MIN_CELL} people have are left empty.")
    variable = records.variable(name).model_copy(update=update)
    return Recoding(variable, lambda drawn: np.where(np.isin(drawn, rare), np.nan, drawn))


def _coarsened(table: Records, codings: dict[str, Recoding]) -> Records:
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
