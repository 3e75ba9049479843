"""Leaving out the people who may not be shared, before anything is learnt from the records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from sdcportal.engine.core import BoolArray, InputError, did_you_mean, listed, suppress_small
from sdcportal.engine.evidence.consent import ConsentEvidence
from sdcportal.engine.plan.consent import (
    Consent,
    consent_question,
    is_about_consent,
    records_refusals,
    says_no,
    why_turned_round,
)
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.links import in_table, link_tables, without_times
from sdcportal.engine.tables.table import Column, Table, as_levels, recoded, row_count, rows_of
from sdcportal.engine.tables.upload import Upload, further_tables

# In rising order of weight: a person with several rows has the standing of their worst answer.
_UNANSWERED, _INCLUDED, _OTHER_GROUP, _REFUSED = range(4)


@dataclass(frozen=True)
class Consenting:
    table: Table
    left_out: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The rows of the upload that each table lost."""
    evidence: ConsentEvidence | None = None


def open_consent_columns(upload: Table, consent: Consent) -> dict[str, bool]:
    """Each with whether a yes in it is the refusal."""
    found = {}
    for table, name, column in _columns_of(upload):
        # The name is tried first, since listing a column's answers takes a sort.
        is_likely = is_about_consent(name, column.label) and column.type != "date"
        if is_likely and consent.is_open_question(name, column.label, _answers(column), table):
            found[qualified(table, name)] = records_refusals(name, column.label)
    return found


def check_consent_is_settled(table: Table, plan: Plan) -> None:
    for name, is_refusal in open_consent_columns(table, plan.consent).items():
        settings = "list it in refusals, or else" if is_refusal else "set column and uses, or list it"
        raise InputError(consent_question(name), in_plan=f"Under [consent], {settings} in unrelated.")


def consenting(upload: Table, plan: Plan) -> Consenting:
    consent = plan.consent
    if not consent.columns:
        return Consenting(upload)
    tables, links = {MAIN: upload, **further_tables(upload)}, link_tables(upload, without_times(plan))
    standings = np.full(links.people, _UNANSWERED if consent.column else _INCLUDED)
    for table, of_rows in _standings_of_rows(upload, consent):
        rows = links.orders.get(table)
        np.maximum.at(standings, rows.person if rows else np.arange(links.people), of_rows[rows.rows if rows else ...])
    shared = standings == _INCLUDED
    if not shared.any():
        where = listed(consent.columns)
        raise InputError(f"Nobody has an answer in {where} that lets them be shared. Check the answers that allow it.")

    kept: dict[str, BoolArray] = {MAIN: shared}
    for table, order in links.orders.items():
        # A further table's rows that name no person stay, so that linking counts them. In the main table they could
        # pass for people, if those who are left have one row each.
        kept[table] = np.full(row_count(tables[table]), table != MAIN)
        kept[table][order.rows] = shared[order.person]
        if not shared[order.person].any():
            raise InputError(
                f"{in_table(table)}, no row belongs to someone who may be shared. Leave that table out. If it records "
                "the refusals, copy that column to the main table first."
            )
    tables = {table: rows_of(tables[table], np.flatnonzero(rows)) for table, rows in kept.items()}
    unanswered, _, other_groups, refused = map(suppress_small, np.bincount(standings, minlength=4).tolist())
    return Consenting(
        Upload(tables.pop(MAIN), tables),
        {table: tuple(np.flatnonzero(~rows).tolist()) for table, rows in kept.items()},
        ConsentEvidence(
            column=consent.columns[0],
            other_columns=consent.columns[1:],
            refused=refused,
            unanswered=unanswered,
            other_groups=other_groups,
            statement=consent.statement,
        ),
    )


def _columns_of(upload: Table) -> Iterator[tuple[str, str, Column]]:
    for table, columns in {MAIN: upload, **further_tables(upload)}.items():
        yield from ((table, name, column) for name, column in columns.items())


def _answers(column: Column) -> list[str]:
    return [column.value_labels.get(each, each) for each in as_levels(column.values, column.levels or None)[1]]


def _standings_of_rows(upload: Table, consent: Consent) -> Iterator[tuple[str, np.ndarray]]:
    """For each column that has a say, its table and what it says of each row."""
    columns = {qualified(table, name): (table, name, column) for table, name, column in _columns_of(upload)}
    for wanted in consent.columns:
        if wanted not in columns:
            raise InputError(f'The consent column "{wanted}" is not in the data.{did_you_mean(wanted, columns)}')
        table, name, column = columns[wanted]
        yield table, _standings(name, column, consent) if wanted == consent.column else _refusals(column)


def _refusals(column: Column) -> np.ndarray:
    of_levels = [_UNANSWERED if says_no(answer) else _REFUSED for answer in _answers(column)]
    return _of_rows(as_levels(column.values, column.levels or None)[0], of_levels)


def _of_rows(values: np.ndarray, of_levels: list[int]) -> np.ndarray:
    return np.nan_to_num(recoded(values, of_levels), nan=_UNANSWERED).astype(int)


def _standings(name: str, column: Column, consent: Consent) -> np.ndarray:
    """An answer is known by its code or its label, in any letter case. One that is not listed is a refusal."""
    known = {answer.strip().casefold(): _OTHER_GROUP for answer in consent.uses}
    known |= {answer.strip().casefold(): _INCLUDED for answer in consent.included}
    values, levels = as_levels(column.values, column.levels or None)
    spellings = ((level.casefold(), column.value_labels.get(level, "").casefold() or None) for level in levels)
    of_levels = [known.get(code) or known.get(label or code, _REFUSED) for code, label in spellings]
    answers = dict(zip(_answers(column), of_levels, strict=True))
    shared = [answer for answer, standing in answers.items() if standing == _INCLUDED]
    if reason := why_turned_round(name, column.label, shared, answers.keys() - shared):
        raise InputError(reason, in_plan="Under [consent], list it in refusals instead.")
    standings = _of_rows(values, of_levels)
    # A code such as "Refused", which the file declares to be missing, is still no consent.
    return standings if column.missing_code_at is None else np.where(_says_refused(column), _REFUSED, standings)


def _says_refused(column: Column) -> BoolArray:
    labelled = [code in column.value_labels for code in column.missing_codes]
    return np.array([*labelled, False])[column.missing_code_at]


def rows_naming(column: Column, identifier: str) -> list[int]:
    """Letter case, outer spaces and leading zeros make no difference, as a spreadsheet may have changed them."""

    def plain(text: str) -> str:
        return text.strip().casefold().lstrip("0")

    values, levels = as_levels(column.values, column.levels or None)
    return np.flatnonzero(
        np.isin(values, [at for at, each in enumerate(levels) if plain(each) == plain(identifier)])
    ).tolist()
