"""Suggested derived columns: candidate formulas, checked against every record."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from sdcportal.engine.errors import InputError
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.records.codebook import Codebook
from sdcportal.engine.records.consistency import derive
from sdcportal.engine.records.derived import differing, fit_formula
from sdcportal.engine.records.records import Records
from sdcportal.engine.suggest.arithmetic import arithmetic_formulas
from sdcportal.engine.suggest.groupings import grouping_formulas
from sdcportal.engine.suggest.suggestion import Suggestion

TOLERANCE = 0.02
LEAST_COVERAGE = 0.95


def suggest_derived(records: Records, names: list[str]) -> Iterator[Suggestion]:
    """At most one formula for a column, and one form of a relation: not both a + b and total - b."""
    explained: set[str] = set()
    relations: set[frozenset[str]] = set()
    for name, formula in chain(arithmetic_formulas(records, names), grouping_formulas(records, names)):
        if name in explained:
            continue
        try:
            relation = frozenset((name, *parse(formula).names))
            suggestion = None if relation in relations else _checked(records, name, formula)
        except InputError:
            continue
        if suggestion:
            explained.add(name)
            relations.add(relation)
            yield suggestion


def _checked(records: Records, name: str, formula: str) -> Suggestion | None:
    variables = {source: records.variable(source) for source in parse(formula).names}
    variables[name] = records.variable(name).model_copy(update={"derived": formula})
    alone = Records(Codebook(variables=variables), {column: records[column] for column in variables})
    fitted = fit_formula(alone, name, is_date=False)
    recorded, computed = fitted[name], derive(fitted, name)
    compared = int((~np.isnan(recorded + computed)).sum())
    wrong = int(differing(fitted.variable(name), recorded, computed).sum())
    _, counts = np.unique(recorded[~np.isnan(recorded + computed)], return_counts=True)
    # A rare flag is "explained" by any formula that never raises it.
    informative = compared - counts.max(initial=0)
    if compared < LEAST_COVERAGE * (~np.isnan(recorded)).sum() or informative < 10 or wrong > TOLERANCE * informative:
        return None
    reason = f"This formula gives the file's value in {compared - wrong:,} of {compared:,} records."
    if without_sources := int((~np.isnan(recorded)).sum()) - compared:
        reason += f" In {without_sources:,} more a source is empty, so the formula cannot be checked."
    return Suggestion(
        variable=name, kind="derived", change=VariablePlan(derived=formula), reason=reason, violations=wrong
    )
