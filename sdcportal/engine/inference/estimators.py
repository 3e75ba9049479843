"""Which estimator an analysis gets under the study's design, and its fit to one group of one file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray, listed
from sdcportal.engine.families.family import Parameter, TermKind
from sdcportal.engine.fitting.terms import INTERCEPT, Term, design_matrix, whitening
from sdcportal.engine.inference.coding import Coding
from sdcportal.engine.inference.fit import Fit, ModelData, Solution
from sdcportal.engine.inference.groups import AnalysisGroup, SelectedRows, event_of, outcome_values
from sdcportal.engine.inference.strata import Strata, strata_of
from sdcportal.engine.inference.stratified import family_studies
from sdcportal.engine.inference.stratified.layout import StrataLayout, find_layout
from sdcportal.engine.inference.stratified.random_intercept import Ascertainment, find_ascertainment
from sdcportal.engine.inference.stratified.semiparametric import semiparametric
from sdcportal.engine.inference.survey import labels_of
from sdcportal.engine.inference.variance.registry import solve_under_design
from sdcportal.engine.plan.analyses import Analysis, Estimator
from sdcportal.engine.records.person_index import PersonIndex
from sdcportal.engine.records.records import Records

_IGNORES_SAMPLING = (
    "Warning: the response-stratified sampling is ignored, so this describes the sample and not the population."
)


def choose_estimator(records: Records, analysis: Analysis) -> Estimator:
    """The declared one or else the best that the design allows."""
    design = records.codebook.design
    if analysis.family.why_no_design and analysis.estimator != "naive":
        if design.sampling or set(design.frame) - {design.family}:
            raise InputError(
                f"{analysis.family.title} cannot be fitted under a survey design. {analysis.family.why_no_design}",
                in_plan='To ignore the design, set estimator = "naive".',
            )
        return "naive"
    if analysis.estimator:
        return analysis.estimator
    if design.sampling is None:
        return "weighted" if design.frame else "naive"
    if _sampled_on(records, strata_of(records), analysis):
        return "semiparametric"
    return "weighted" if design.sampling.sizes or design.weight else "naive"


def _solve(sample: ModelData, estimator: Estimator) -> Solution:
    analysis = sample.analysis
    if analysis.family.is_population_sum:
        return _population_sum(sample)
    if estimator == "conditional":
        return _conditional(sample)
    if estimator == "probands":
        note = "The probands were sampled on the outcome, so the intercept is not the population's."
        return _with_note(solve_under_design(sample, estimator), note)
    if not sample.records.codebook.design.sampling:
        return solve_under_design(sample, estimator)
    solution = _stratified(sample, estimator)
    if estimator == "weighted" and analysis.estimator is None and analysis.is_regression:
        return _with_note(solution, str(_why_not_semiparametric(sample)))
    return _with_note(solution, _IGNORES_SAMPLING) if estimator == "naive" else solution


def _population_sum(sample: ModelData) -> Solution:
    design, outcome = sample.records.codebook.design, sample.analysis.outcome
    has_sizes = design.sampling and design.sampling.sizes
    if not has_sizes and design.weight is None:
        raise InputError(
            "A total needs to know how many people each record stands for. Name the weight in the survey design, "
            "or choose a mean or a prevalence.",
            in_plan="Set weight under [design].",
        )
    solution = solve_under_design(sample, "weighted")
    if has_sizes or not np.isnan(sample.records[outcome][sample.domain]).any():
        return solution
    return _with_note(solution, f'Warning: records that lack "{outcome}" add nothing to the total. Impute them.')


def _stratified(sample: ModelData, estimator: Estimator) -> Solution:
    strata, scheme = strata_of(sample.records), None
    if estimator == "semiparametric" or strata.sampling.family_strata:
        scheme = _sampled_on(sample.records, strata, sample.analysis)
    if estimator == "semiparametric":
        if scheme is None:
            raise _why_not_semiparametric(sample)
        if isinstance(scheme, Ascertainment):
            return family_studies.semiparametric(sample, strata, scheme)
        return semiparametric(sample, strata, scheme)
    if scheme and estimator == "naive":
        return family_studies.prospective(sample, strata, np.ones(len(strata.names)))
    if scheme and strata.sizes is not None:
        return family_studies.weighted(sample, strata)
    return solve_under_design(sample, estimator)


def _why_not_semiparametric(sample: ModelData) -> InputError:
    family = sample.analysis.family
    if family.stratified_likelihood is None:
        return InputError(f"{family.title} has no semiparametric estimator.")
    if sample.records.codebook.design.family and family.stratified_likelihood != "bernoulli":
        return InputError("For families, the semiparametric estimator has only a logistic model.")
    return InputError(
        f'The sampling strata do not follow from "{sample.analysis.outcome}", alone or crossed with a released '
        "category, so the semiparametric estimator does not apply. If the sample was drawn on it, check the stratum's "
        "column, and name the variables that define the strata in the survey design.",
        in_plan="Set design.sampling.defined_by.",
    )


def _sampled_on(records: Records, strata: Strata, analysis: Analysis) -> StrataLayout | Ascertainment | None:
    """How the strata follow from the analysis's outcome, if they do and there is a model for it."""
    likelihood = analysis.family.stratified_likelihood
    if strata.sampling.family_strata and likelihood == "bernoulli":
        return find_ascertainment(records, strata, analysis.outcome, outcome_values(records, analysis))
    if not strata.sampling.family_strata and likelihood:
        return find_layout(records, strata, analysis.outcome, outcome_values(records, analysis))
    return None


def _conditional(sample: ModelData) -> Solution:
    # It needs numba, which is slow to import.
    from sdcportal.engine.inference.stratified.conditional import conditional

    records, design = sample.records, sample.records.codebook.design
    if design.family:
        return conditional(sample, partial(labels_of, name=design.family, what="family id"))
    layout = _sampled_on(records, strata_of(records), sample.analysis) if design.sampling else None
    if not isinstance(layout, StrataLayout):
        raise InputError(
            "The conditional estimator needs families or matched sets. Name their id in the survey design.",
            in_plan="Set design.family.",
        )
    return conditional(sample, layout.classify)


def _with_note(solution: Solution, note: str) -> Solution:
    return replace(solution, notes=(*solution.notes, note))


def fit_group(records: Records, group: AnalysisGroup, selected: SelectedRows, coding: Coding) -> tuple[Fit, BoolArray]:
    """The fit, and which terms add to those before them. Estimators work in an orthonormal basis of those."""
    analysis, rows, terms = group.analysis, selected.rows, coding.terms
    _require_fittable(records, analysis, rows, len(terms))
    x = design_matrix(records, terms, rows)
    kept, basis = whitening(x)
    sample = group.sample(records, selected, coding, (basis.T @ x.T).T)
    solution = _solve(sample, group.estimator)
    to_terms = _to_terms(basis, solution, analysis.family.has_intercept)
    parameters, predictors = _parameters(sample, solution, terms, x)
    names = _term_names(group, records, [each.name for each in parameters])
    flat, notes = _affected_terms(solution.flat, to_terms), solution.notes
    lacking = (to_terms != 0) @ np.isnan(solution.estimate)
    known = np.where(flat | lacking | ~to_terms.any(axis=1), np.nan, 1)
    if np.isnan(known).all():
        raise InputError("None of its terms is identified by this estimator and design.")
    if flat.any():
        notes += (f"Not identified by this estimator and design, so left out: {listed(np.array(names)[flat])}.",)

    def influence(other: Records) -> FloatArray:
        its, values = group.select(other), np.zeros((len(other), len(to_terms)))
        other_sample = group.sample(other, its, coding, design_matrix(other, terms, its.rows) @ basis)
        values[its.rows] = solution.influence(other_sample) @ to_terms.T * np.nan_to_num(known)
        return values

    covariance = np.where(np.isnan(np.outer(solution.estimate, solution.estimate)), 0, solution.covariance)
    fit = Fit(
        analysis=analysis,
        estimator=group.estimator,
        terms=names,
        predictors=_term_names(group, records, predictors),
        estimate=to_terms @ np.nan_to_num(solution.estimate) * known,
        covariance=to_terms @ covariance @ to_terms.T * np.outer(known, known),
        df=np.full(len(to_terms), float(solution.df)),
        student=solution.student,
        unstable=_affected_terms(solution.unstable, to_terms),
        parameters=parameters,
        support=np.array([each.support for each in parameters]),
        rows=len(rows) - solution.unused_rows,
        zero_weights=selected.zero_weights,
        assumption_p=solution.assumption_p,
        notes=notes,
        influence=influence,
    )
    return fit, kept


def _require_fittable(records: Records, analysis: Analysis, rows: IntArray, terms: int) -> None:
    if len(rows) <= terms:
        raise InputError("It has no more complete records than terms. Use fewer predictors or a wider subset.")
    y = outcome_values(records, analysis)[rows]
    # Where there is a time, everyone may have had the event.
    if analysis.is_regression and y.min() == y.max() and not analysis.time:
        raise InputError(
            f'The outcome "{analysis.outcome}" is the same in all {len(y):,} of its records. '
            "Check the event and the subset."
        )
    for name in analysis.log:
        if count := int(np.sum(records[name][rows] <= 0)):
            raise InputError(
                f'"{name}" is zero or negative in {count:,} of its records, so it has no logarithm. '
                "Use a spline, or leave those records out."
            )


def _to_terms(basis: FloatArray, solution: Solution, has_intercept: bool) -> FloatArray:
    """Takes the parameters from the orthonormal basis to the terms."""
    block = basis if has_intercept else basis[1:, 1:]
    to_terms = block_diag(*[block] * len(solution.equations), np.eye(len(solution.extras)))
    for row, extra in zip(to_terms[::-1], solution.extras[::-1], strict=False):
        if extra.kind == "threshold":
            row[: block.shape[1]] = -basis[0, 1:]
    return to_terms


def _parameters(
    sample: ModelData, solution: Solution, terms: Sequence[Term], x: FloatArray
) -> tuple[tuple[Parameter, ...], list[str]]:
    """Each estimate with its support, and the predictor that it helps to code."""
    analysis, people = sample.analysis, sample.records.people[sample.rows]
    binary = event_of(sample.records, analysis) is not None
    support, parameters, predictors = _support(terms, x, people), [], []
    everyone, levels = people.count(np.ones(len(sample.rows), bool)), sample.data.levels
    counts = people.bincount(sample.y, len(levels)) if binary or levels else np.empty(0, dtype=int)
    for equation in solution.equations:
        # An estimate rests on the outcomes that it sets against each other. A time to an event needs only the events.
        sides = counts[1 if analysis.time else 0 :]
        if levels:
            sides = counts[[0, levels.index(equation)]] if equation else np.sort(counts)[-2:]
        fewest = min([*sides[sides > 0].tolist(), solution.support or everyone])
        counted = zip(terms, np.minimum(support, fewest).tolist(), strict=True)
        for term, count in list(counted)[not analysis.family.has_intercept :]:
            name = f"{term.name} | {equation}" if equation else term.name
            kind: TermKind = "effect" if term.factors else "intercept" if analysis.is_regression else "figure"
            parameters.append(Parameter(name, kind, positive=binary and kind == "figure", support=count))
            predictors.append(term.predictor)
    parameters += [
        replace(each, support=everyone if each.support is None else min(each.support, everyone))
        for each in solution.extras
    ]
    return tuple(parameters), predictors + [each.name for each in solution.extras]


def _affected_terms(directions: tuple[FloatArray, ...], to_terms: FloatArray) -> BoolArray:
    """The terms whose estimates change along any of the directions."""
    affected, lengths = np.zeros(len(to_terms), dtype=bool), np.linalg.norm(to_terms, axis=1)
    for direction in directions:
        affected |= np.abs(to_terms @ direction) > 1e-4 * lengths * np.linalg.norm(direction)
    return affected


def _support(terms: Sequence[Term], x: FloatArray, people: PersonIndex) -> IntArray:
    """For each term, the fewest people in its own level or in the reference that it is compared with."""
    nonzero = x.T != 0
    support = np.array([people.count(rows) for rows in nonzero])
    predictors = np.array([term.predictor for term in terms])
    for predictor in set(predictors[1:]):
        at = np.flatnonzero(predictors == predictor)
        reference = people.count(~nonzero[at].any(axis=0))
        if reference and all(np.array_equal(x[:, column], nonzero[column]) for column in at):
            support[[0, *at]] = np.minimum(support[[0, *at]], reference)
    return support


def _term_names(group: AnalysisGroup, records: Records, names: list[str]) -> tuple[str, ...]:
    analysis, label = group.analysis, group.label(records)
    if not analysis.is_regression and names == [INTERCEPT.name]:
        return (label or f"{analysis.family.title} of {analysis.outcome}",)
    return tuple(f"{name} | {label}" if label else name for name in names)
