"""A key's weighted prevalences in the files, against those in the unsynthesised data."""

from collections.abc import Sequence
from functools import cache, partial
from statistics import fmean

import numpy as np

from sdcportal.engine.evidence.high_risk import Prevalences
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import TermComparison
from sdcportal.engine.progress import Progress, in_steps
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.groupings import grouping
from sdcportal.engine.utility.queries import QueryTables

MAX_ANSWERS = 20


class KeyPrevalences:
    def __init__(self, comparison: Comparison, key: str, progress: Progress) -> None:
        table = comparison.observed[0]
        self._key = key
        self._tables = QueryTables(
            comparison.observed, comparison.files, cache(partial(grouping, table, levels=MAX_ANSWERS))
        )
        self.answers = self._tables.groups(key)
        counts = np.bincount(self.answers.of(table[key]) + 1, minlength=len(self.answers.labels) + 1)[1:]
        self._given = [self.answers.labels[at] for at in np.argsort(-counts, kind="stable") if counts[at]]
        self._overall = self._terms(None, self._given, progress)
        self.observed = {answer: terms[0].observed for answer, terms in self._overall.items() if terms}
        """Each answer that has a usable interval."""

    def overall(self) -> Prevalences | None:
        return _summary(self._overall)

    def by(self, name: str, answers: int, progress: Progress) -> Prevalences | None:
        """That many of the commonest answers, within each group of another variable."""
        return _summary(self._terms(name, self._given[:answers], progress))

    def _terms(self, by: str | None, answers: Sequence[str], progress: Progress) -> dict[str, Sequence[TermComparison]]:
        terms: dict[str, Sequence[TermComparison]] = {}
        for answer, _ in in_steps(answers, progress):
            terms[answer] = self._tables.compare(Query(outcome=self._key, event=answer, by=by)).terms
        return terms


def _summary(by_answer: dict[str, Sequence[TermComparison]]) -> Prevalences | None:
    """A prevalence that the files have lost counts as zero."""
    terms = [term for terms in by_answer.values() for term in terms]
    if not terms:
        return None
    errors = [(term.released.estimate if term.released else 0) - term.observed.estimate for term in terms]
    return Prevalences(
        count=len(terms),
        overlap=fmean(term.overlap for term in terms),
        lowest_overlap=min(term.overlap for term in terms),
        mean_squared_error=fmean(error**2 for error in errors),
    )
