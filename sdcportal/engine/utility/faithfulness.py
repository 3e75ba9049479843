"""Following each cell of the upload into the files, in two steps: to the classified records, and from there on."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from sdcportal.engine.core import MIN_CELL, BoolArray, FloatArray, IntArray, suppress_small
from sdcportal.engine.evidence.faithfulness import ColumnAccount, FaithfulnessEvidence, Shift
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.lookup import is_plain_numeral, normalized
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.conversion import answers_of, coded, displayed, with_substituted_codes
from sdcportal.engine.records.days import INDEX_DATE
from sdcportal.engine.records.dependencies import drawn_variables, recomputed_variables
from sdcportal.engine.records.donors import is_coded, rare_are_few
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.protections import protect
from sdcportal.engine.records.records import Comparison, Records
from sdcportal.engine.records.relatives import families_of
from sdcportal.engine.records.released_times import changed_with_times
from sdcportal.engine.tables.table import Column, Table, level_numbers, recoded

MIN_SHIFT = 0.1
"""In Cohen's h: from 50% to 55%, or from 3% to 1.5%. In a large file even a trivial shift is significant."""
STANDARD_ERRORS = 4
_QUANTILES = (0.02, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.98)

_Cells = tuple[FloatArray, Sequence[str]]
"""Values, with the levels that they index if they are categories."""


def account_for_codebook(table: Table, plan: Plan, records: Records) -> dict[str, ColumnAccount]:
    """From the cells as they were read to the records that a run starts from."""
    names = (name for name in records.codebook.released if name in table and name not in plan.design.frame)
    return {name: _account_for(name, table[name], plan.variables.get(name, VariablePlan()), records) for name in names}


def measure_faithfulness(
    records: Records,
    accounts: Mapping[str, ColumnAccount],
    comparison: Comparison,
    rows: IntArray,
    plan: Plan,
    repeats: Sequence[tuple[Variable, FloatArray]] = (),
    on_clock: Collection[str] = (),
) -> FaithfulnessEvidence:
    """`records` are in the upload's order, and `rows` gives the row there of each of the candidate's records.

    `repeats` are the columns that take their protection from another table, as they should be released. Those that
    are `on_clock` count on with each row's time, and so move when it is blurred.
    """
    (protected,) = protect([records], records, plan)
    for repeat in repeats:
        protected = protected.with_variable(*repeat)
    drawn = drawn_variables(records.codebook, plan)
    drawn += tuple(name for name in comparison.synthesized if records.people.ids is not None)
    changing = {*drawn, *recomputed_variables(records.codebook, drawn, through_gates=True)}
    columns = []
    people, retimed = comparison.original.people, changed_with_times(records, comparison.files[0])
    retimed.update(on_clock if retimed else ())
    for name in comparison.original.columns:
        if name in plan.design.frame:
            continue
        variable, account = protected.variable(name), accounts.get(name, ColumnAccount(variable=name))
        expected = protected[name][rows], variable.levels
        if variable.time and comparison.files[0].variable(name).type == "date":
            columns.append(account.model_copy(update={"protected": people.suppress_small(~np.isnan(expected[0]))}))
            continue
        answered = ~np.isnan(expected[0])
        # A replaced variable's own answers must still reach the synthesis unchanged.
        tables = comparison.observed if name in changing or name in retimed else comparison.files
        # Tables share the columns that nothing changed.
        distinct = {id(table[name]): table for table in tables}.values()
        altered = np.logical_or.reduce([_differ(expected, _cells(table, name)) for table in distinct])
        counts = {"imputed": altered & ~answered, "unasked": altered & answered}
        update: dict[str, object] = {key: people.suppress_small(flags) for key, flags in counts.items()}
        coarsened = _differ(_cells(records, name), _cells(protected, name))[rows]
        if name in retimed and name not in changing:
            coarsened |= _differ(_cells(comparison.observed[0], name), _cells(comparison.files[0], name))
        update["protected"] = people.suppress_small(coarsened)
        if account.unasked != 0:
            del update["unasked"]
        if name in changing:
            differences = (_differ(_cells(table, name), _cells(file, name)) for table, file in comparison.pairs())
            update["replaced"] = people.suppress_small(np.logical_or.reduce(list(differences)))
            # Blanking values, replacing only the rare ones or lowering old ages moves a distribution on purpose.
            as_drawn = plan.draws_every_value and (variable.time or name not in retimed)
            update["shift"] = _shift(variable, expected[0], comparison) if as_drawn else None
        columns.append(account.model_copy(update=update))
    return FaithfulnessEvidence(columns=tuple(columns))


def _account_for(name: str, column: Column, entry: VariablePlan, records: Records) -> ColumnAccount:
    labels = {**column.value_labels, **entry.value_labels}
    erased = coded(column, entry.missing_codes + entry.skip_codes, labels)
    meant = with_substituted_codes(column, entry)
    answered, variable = ~np.isnan(meant.values) & ~erased, records.variable(name)
    if variable.time and variable.time.from_date:
        # Without an index date there are no days from it, which a note reports.
        altered = np.isnan(records[name]) & ~np.isnan(records[INDEX_DATE]) & (variable.time.kind != "birth")
    elif variable.derived and not entry.derived and not variable.time:
        # An exact age at an event follows the age at the index, which is in whole years.
        altered = np.isnan(records[name])
    elif (variable.type == "date") != (column.type == "date"):
        # Dates have many spellings, so where the codebook changes their type only their loss can be seen.
        altered = np.isnan(records[name])
    else:
        read = answers_of(meant, meant.values) if variable.categorical else (meant.values, meant.levels)
        altered = _differ(read, _cells(records, name))
    explained = labels | entry.codes
    unlabelled = tuple(code for code in entry.missing_codes if is_plain_numeral(code) and code not in explained)
    unexplained = int((coded(column, unlabelled, labels) & records.missing(name)).sum()) if unlabelled else 0
    return ColumnAccount(
        variable=name,
        to_missing=suppress_small(int(erased.sum()) + column.unread),
        recoded=records.people.suppress_small(_differ((column.values, column.levels), (meant.values, meant.levels))),
        unasked=records.people.suppress_small(altered & answered),
        mostly_erased=unexplained >= max(MIN_CELL, answered.sum()),
    )


def _cells(records: Records, name: str) -> _Cells:
    return records[name], records.variable(name).levels


def _differ(first: _Cells, second: _Cells) -> BoolArray:
    """The rows that read differently. Answers are compared by their spelling, since their numbering can change."""
    (one, one_levels), (other, other_levels) = first, second
    blank = np.isnan(one) & np.isnan(other)
    if one_levels and other_levels and one_levels != other_levels:
        numbering: dict[str, int] = {}
        one, other = (
            recoded(values, [numbering.setdefault(normalized(level), len(numbering)) for level in levels])
            for values, levels in (first, second)
        )
    elif bool(one_levels) != bool(other_levels):
        one, other = (recoded(x, level_numbers(levels)) if levels else x for x, levels in (first, second))
    return (one != other) & ~blank


def _shift(variable: Variable, uploaded: FloatArray, comparison: Comparison) -> Shift | None:
    """The largest unexplained shift of a share. The baseline is the completed tables, so imputation is no cause."""
    name, files = variable.name, len(comparison.files)
    before, after = (np.concatenate([each[name] for each in side]) for side in (comparison.observed, comparison.files))
    answers = uploaded[~np.isnan(uploaded)]
    if not len(answers):
        return None
    values, holders = comparison.original.people.value_counts(uploaded)
    if (family := families_of(comparison.original)) is not None:
        # Where there are families, an answer is rare if few of them give it.
        families = PersonIndex(family).value_counts(uploaded)[1]
        holders = families if rare_are_few(families) else holders
    common = values[holders >= MIN_CELL]
    # Synthesis never draws rare values, so the shift that their loss causes is allowed.
    rare = np.count_nonzero(~np.isin(answers, common)) if is_coded(answers, variable) else MIN_CELL
    blank = np.isnan(before), np.isnan(after)
    everyone = comparison.original.people.count(np.ones(len(uploaded), dtype=bool))
    people = (~blank[0]).mean() * everyone
    parts = [("with no answer", blank[0].mean(), blank[1].mean(), everyone)]
    parts += [(*each, people) for each in _shares(variable, answers, common, before[~blank[0]], after[~blank[1]])]
    worst, worst_excess = None, 1.0
    for part, was, now, size in parts:
        nearer = np.clip(was, now - rare / size, now + rare / size)
        # One file's share has a standard error of 1 / sqrt(n) in h. The model's error is common to all files.
        sampling_error = STANDARD_ERRORS * math.sqrt((0.5 + 1.5 / files) / size)
        excess = 2 * abs(math.asin(math.sqrt(was)) - math.asin(math.sqrt(nearer))) / max(MIN_SHIFT, sampling_error)
        if excess > worst_excess and not 0 < min(was, 1 - was) * size < MIN_CELL:
            worst, worst_excess = Shift(part=part, before=round(was, 3), after=round(now, 3)), excess
    return worst


def _shares(
    variable: Variable, answers: FloatArray, common: FloatArray, before: FloatArray, after: FloatArray
) -> Iterator[tuple[str, float, float]]:
    """Each common answer, or each of some lower tails, with its share before and after."""
    if not len(after):
        return
    if variable.categorical:
        was, now = (np.bincount(each.astype(int), minlength=len(variable.levels)) for each in (before, after))
        for level in map(int, common):
            yield f'answering "{variable.answer(level)}"', was[level] / len(before), now[level] / len(after)
        return
    # Round edges, so that no sentence quotes one person's value.
    edges = np.quantile(answers, _QUANTILES, method="higher")
    edges = np.round(edges, 1 - math.floor(math.log10(edges[-1] - edges[0] or 1)))
    if is_coded(answers, variable):
        edges = common
    edges = np.unique(np.ceil(edges) if variable.decimals == 0 else edges)
    for edge, text in zip(edges, displayed(variable, edges), strict=True):
        yield f"under {text}", float((before < edge).mean()), float((after < edge).mean())
