"""Sums and products that hold within rounding: a BMI and its sources, or an age and the years of birth and death."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from sdcportal.engine.core import FloatArray
from sdcportal.engine.fitting.linear_relations import (
    MAX_FACTORS,
    MAX_TERMS,
    linear_relations,
    relations_with_missing_values,
)
from sdcportal.engine.plan.codebook import Relation
from sdcportal.engine.records.derived import rounding_step
from sdcportal.engine.records.learnt_checks import formula_of
from sdcportal.engine.records.records import Records, content_order, systematic_sample

MAX_ERROR_SHARE = 0.02
MIN_INFORMATIVE_ROWS = 10
MAX_WIDTH_IN_SD = 0.5
MIN_RESULT_SPREAD = 0.5
_EXACT = 1e-3
_TRIMMED = 0.005
_SAMPLE_ROWS = 3000


def find_relations(records: Records) -> list[Relation]:
    """One form of each relation. Columns with a formula in the plan need none."""
    codebook = records.codebook
    names = [name for name in sorted(codebook.answers) if not (codebook[name].categorical or codebook[name].derived)]
    if len(names) < 2:
        return []
    rows = systematic_sample(content_order(records), _SAMPLE_ROWS) if len(records) > _SAMPLE_ROWS else slice(None)
    numbers = {name: records[name][rows] for name in names}
    # A constant explains nothing, and the squares of extreme numbers overflow.
    numbers = {name: x for name, x in numbers.items() if 1e-30 < np.fmax.reduce(x) - np.fmin.reduce(x) < 1e30}
    steps = {name: rounding_step(codebook[name], x) for name, x in numbers.items()}
    logarithms = {name: np.log(x) for name, x in numbers.items() if np.nanmin(records[name]) > 0}
    found: dict[frozenset[str], Relation] = {}
    for columns, is_product in ((numbers, False), (logarithms, True)):
        rounding = {name: steps[name] / (float(np.nanmedian(numbers[name])) if is_product else 1) for name in columns}
        fits = dict(linear_relations(columns, MAX_FACTORS if is_product else MAX_TERMS, rounding))
        for name, weights in (*fits.items(), *relations_with_missing_values(columns, columns.keys() - fits, rounding)):
            members = frozenset((name, *weights))
            if not any(known <= members for known in found):
                forms = _forms({**weights, name: -1.0}, is_product, records)
                verified = (_verified(records, *form, is_product, steps) for form in forms)
                if relation := next(filter(None, verified), None):
                    found[members] = relation
    return [relation for members, relation in found.items() if not any(other < members for other in found)]


def _forms(terms: dict[str, float], is_product: bool, records: Records) -> list[tuple[str, dict[str, float]]]:
    """The relation solved for each variable, the likeliest result first. A result is blank wherever a source is."""
    incomplete = np.any([np.isnan(records[name]) for name in terms], axis=0)

    spreads = {
        name: abs(terms[name]) * np.nanstd(np.log(records[name]) if is_product else records[name]) for name in terms
    }

    def rank(form: tuple[str, dict[str, float]]) -> tuple[bool, bool, bool, bool, float, str]:
        name, weights = form[0], np.array(list(form[1].values()))
        unlikely = bool(np.mean(incomplete & ~np.isnan(records[name])) > MAX_ERROR_SHARE * incomplete.mean())
        if is_product:
            whole = bool(np.allclose(weights, weights.round(), atol=0.05))
            # The errors of the others' models would swamp a result that varies far less than they do.
            narrow = bool(spreads[name] < MIN_RESULT_SPREAD * max(spreads.values()))
            return unlikely, narrow, not whole, bool(weights.min() > 0), -float(np.abs(weights).sum().round()), name
        # Of an age and two years, the age spreads most and is the one that was worked out.
        return unlikely, False, False, False, -float(spreads[name]), name

    rising = sorted(terms, key=lambda name: (round(spreads[name] / max(spreads.values()), 6), name))
    forms = [(name, {other: -terms[other] / terms[name] for other in rising if other != name}) for name in terms]
    return sorted(forms, key=rank)[:3]


def _verified(
    records: Records, name: str, weights: dict[str, float], is_product: bool, steps: Mapping[str, float]
) -> Relation | None:
    """The coefficients with the smallest residuals, if rounding explains those in all but a few entry errors."""
    complete = ~np.any([np.isnan(records[each]) for each in (name, *weights)], axis=0)
    columns, target = {each: records[each][complete] for each in weights}, records[name][complete]
    informative = len(target) - np.unique(target, return_counts=True)[1].max(initial=0)
    if informative < MIN_INFORMATIVE_ROWS:
        return None
    best, spread = None, float(target.std())
    for relation in _roundings(name, weights, is_product, columns, target):
        derivatives = {
            each: abs(w) * (target / columns[each] if is_product else 1) for each, w in relation.weights.items()
        }
        rounding = steps[name] + sum(derivative * steps[each] for each, derivative in derivatives.items())
        sizes = {abs(weight) for weight in relation.weights.values()}
        if is_product or len(sizes) == 1:
            # Files often round part of a column more coarsely than the rest.
            allowed = max(float(np.quantile(rounding, 0.99)), 0.02 * spread * (len(weights) > 1))
        else:
            # With enough free coefficients, a regression comes within everyone's rounding by chance.
            allowed = rounding if len(weights) <= MAX_FACTORS else steps[name]
        residuals = target - formula_of(relation, columns)
        residuals = np.sort(residuals[np.abs(residuals - np.median(residuals)) <= allowed])
        if len(target) - len(residuals) > MAX_ERROR_SHARE * informative:
            continue
        low, high = residuals[int(_TRIMMED * len(residuals))], residuals[-1 - int(_TRIMMED * len(residuals))]
        if high - low > 0.75 * (residuals[-1] - residuals[0]):
            # The trimmed residuals were rounding error too, not entry errors.
            low, high = residuals[0], residuals[-1]
        # The target can always be rounded into a band as wide as its last place. An exact relation stays exact.
        is_exact = records.variable(name).decimals is not None and high - low < _EXACT * steps[name]
        half = max(high - low, steps[name] * (2 * _EXACT if is_exact else 1)) * (1 + 1e-6) / 2
        narrower = best is None or 2 * half < 0.9 * (best.high - best.low)
        if narrower and high - low <= min(1.5 * allowed, MAX_WIDTH_IN_SD * spread):
            middle = float(low + high) / 2
            best = relation.model_copy(update={"low": middle - float(half), "high": middle + float(half)})
    return best


def _roundings(
    name: str, weights: dict[str, float], is_product: bool, columns: Mapping[str, FloatArray], target: FloatArray
) -> Iterator[Relation]:
    """The fitted coefficients at several roundings, coarsest first. Their residual bands are not yet set."""
    if is_product:
        powers = {source: round(2 * power) / 2 for source, power in weights.items()}
        if all(powers.values()):
            product = Relation(target=name, weights=powers, factor=1, low=0, high=0)
            factor = np.median(target / formula_of(product, columns))
            yield from (product.model_copy(update={"factor": float(f"{factor:.{digits}g}")}) for digits in (1, 3, 12))
        return
    divisor = Fraction(min(map(abs, weights.values()))).limit_denominator(max(12, len(weights))).denominator
    roundings = [{source: round(weight * divisor) / divisor for source, weight in weights.items()}]
    roundings += [{source: float(f"{w:.{digits}g}") for source, w in weights.items()} for digits in (2, 3, 12)]
    yield from (Relation(target=name, weights=each, low=0, high=0) for each in roundings if all(each.values()))
