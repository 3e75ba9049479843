"""Fitting a declared analysis to one file or to several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.arrays import BoolArray, FloatArray
from sdcportal.engine.errors import InputError, listed
from sdcportal.engine.fitting.exact import whitening
from sdcportal.engine.fitting.terms import Term, design_matrix
from sdcportal.engine.inference.combine import combine
from sdcportal.engine.inference.estimators import choose_estimator, solve
from sdcportal.engine.inference.fit import Fit, Sample
from sdcportal.engine.inference.groups import Group, groups_of, why_no_rows
from sdcportal.engine.inference.outcome import event_of, outcome_values
from sdcportal.engine.inference.results import AnalysisResult
from sdcportal.engine.inference.rule import CombiningRule
from sdcportal.engine.inference.stratified.strata import strata_of
from sdcportal.engine.inference.survey import survey_of
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.plan import Plan, require_known
from sdcportal.engine.records.records import Records


def analyze_files(files: Sequence[Records], analysis: Analysis, rule: CombiningRule) -> AnalysisResult:
    return combine(fit_files(files, analysis), rule)


def fit_analysis(records: Records, analysis: Analysis) -> Fit:
    return fit_files([records], analysis)[0]


def fit_files(files: Sequence[Records], analysis: Analysis) -> list[Fit]:
    """One fit to each file. All have the same terms, with the same reference levels."""
    place = f'the analysis "{analysis.name}"'
    require_known(((place, name) for name in analysis.mentions()), files[0].codebook.variables)
    try:
        groups = groups_of(files, analysis, choose_estimator(files[0], analysis))
        fitted, faults = [], []
        for group in groups:
            try:
                fitted.append(_fit_group(files, group))
            except InputError as error:
                faults.append((group.label(files[0]), error))
        if not fitted:
            raise faults[0][1]
    except InputError as error:
        raise InputError(f'The analysis "{analysis.name}" cannot be fitted. {error}') from None
    notes = [f"{label} is left out. {error}" for label, error in faults]
    if analysis.event is None and files[0].variable(analysis.outcome).categorical:
        event = event_of(files[0], analysis)
        notes += [f'The event is "{analysis.outcome}" being "{event}".'] if event else []
    return [_joined(parts, notes) for parts in zip(*fitted, strict=True)]


def check_analyses(records: Records, plan: Plan) -> None:
    """Refuse, before any work, a design that is faulty or an analysis that cannot be fitted."""
    if records.codebook.design.frame:
        survey_of(records)
    if records.codebook.design.sampling:
        strata_of(records)
    for analysis in plan.analyses:
        try:
            fit_analysis(records, analysis)
        except InputError as error:
            if plan.impute is None:
                raise
            # Too few complete records is no fault if imputation is going to complete them.
            try:
                fit_analysis(_roughly_filled(records, analysis), analysis)
            except InputError:
                raise error from None


def _roughly_filled(records: Records, analysis: Analysis) -> Records:
    rng, columns = np.random.default_rng(0), {}
    for name in filter(records.codebook.__contains__, analysis.mentions()):
        known = records[name][~np.isnan(records[name])]
        if len(known):
            columns[name] = np.where(records.missing(name), rng.choice(known, len(records)), records[name])
    return records.with_columns(columns)


def _fit_group(files: Sequence[Records], group: Group) -> list[Fit]:
    selections = [group.select(file) for file in files]
    if not any(len(rows) for _, rows, _ in selections):
        raise InputError(why_no_rows(files[0], group.analysis))
    terms = group.terms(files, [rows for _, rows, _ in selections])
    fits: list[Fit | None] = []
    faults, coded = [], set()
    for file, (domain, rows, zero_weights) in zip(files, selections, strict=True):
        try:
            y = outcome_values(file, group.analysis)[rows]
            _require_enough(group.analysis, y, len(terms))
            x = design_matrix(file, terms, rows)
            kept, basis = whitening(x)
            coded |= {term.predictor for term, is_kept in zip(terms, kept, strict=True) if is_kept}
            sample = Sample(group.analysis, file, domain, rows, (basis.T @ x.T).T, y)
            fits.append(replace(_solved(group, terms, basis, sample), zero_weights=zero_weights))
        except InputError as error:
            faults.append(error)
            fits.append(None)
    # A small group may be too thin in some files only. Anything else that fails in one file is an error.
    if faults and (group.level is None or len(faults) == len(files)):
        raise faults[0]
    redundant = [name for name in dict.fromkeys(term.predictor for term in terms) if name not in coded]
    if redundant:
        raise InputError(
            f"Among the records analysed, {listed(redundant)} is constant or follows exactly from the predictors "
            "before it. Remove it from the predictors."
        )
    return [fit or _blank(next(filter(None, fits))) for fit in fits]


def _require_enough(analysis: Analysis, y: FloatArray, terms: int) -> None:
    if len(y) <= terms:
        raise InputError("It has no more complete records than terms. Use fewer predictors or a wider subset.")
    if analysis.is_regression and y.min() == y.max():
        raise InputError(
            f'The outcome "{analysis.outcome}" is the same in all of its records. Check the event and the subset.'
        )


def _solved(group: Group, terms: Sequence[Term], basis: FloatArray, sample: Sample) -> Fit:
    """The estimator's solution, taken back from the orthonormal basis to the terms."""
    solution = solve(sample, group.estimator)
    back = _block_diagonal([basis, np.eye(len(solution.extras))])
    lengths = np.linalg.norm(back, axis=1)

    def moved_by(directions: tuple[FloatArray, ...]) -> BoolArray:
        moves = [np.abs(back @ way) > 1e-4 * lengths * np.linalg.norm(way) for way in directions]
        return np.any([np.zeros(len(back), dtype=bool), *moves], axis=0)

    names = _named(group, sample.records, [*(term.name for term in terms), *solution.extras])
    flat = moved_by(solution.flat)
    known = np.where(flat | (lengths == 0), np.nan, 1)
    if np.isnan(known).all():
        raise InputError("None of its terms is identified by this estimator and design.")
    notes = solution.notes
    if flat.any():
        notes += (f"Not identified by this estimator and design, so left out: {listed(np.array(names)[flat])}.",)

    def influence(records: Records) -> FloatArray:
        other, values = group.sample(records, terms, basis), np.zeros((len(records), len(back)))
        values[other.rows] = solution.influence(other) @ back.T * np.nan_to_num(known)
        return values

    return Fit(
        analysis=group.analysis,
        estimator=group.estimator,
        terms=names,
        predictors=_named(group, sample.records, [*(term.predictor for term in terms), *solution.extras]),
        estimate=back @ solution.estimate * known,
        covariance=back @ solution.covariance @ back.T * np.outer(known, known),
        df=np.full(len(back), float(solution.df)),
        student=solution.student,
        unstable=moved_by(solution.unstable),
        positive=(np.arange(len(back)) >= len(terms)) | (group.analysis.model == "prevalence"),
        rows=len(sample.rows) - solution.unused_rows,
        zero_weights=0,
        notes=notes,
        influence=influence,
    )


def _named(group: Group, records: Records, names: list[str]) -> tuple[str, ...]:
    analysis, label = group.analysis, group.label(records)
    if not analysis.is_regression:
        return (label or f"{analysis.model.capitalize()} of {analysis.outcome}",)
    return tuple(f"{name} | {label}" if label else name for name in names)


def _blank(like: Fit) -> Fit:
    return replace(
        like,
        estimate=like.estimate * np.nan,
        covariance=like.covariance * np.nan,
        rows=0,
        zero_weights=0,
        influence=lambda records: np.zeros((len(records), len(like.terms))),
    )


def _joined(parts: Sequence[Fit], notes: list[str]) -> Fit:
    return replace(
        parts[0],
        terms=tuple(term for part in parts for term in part.terms),
        predictors=tuple(predictor for part in parts for predictor in part.predictors),
        estimate=np.concatenate([part.estimate for part in parts]),
        covariance=_block_diagonal([part.covariance for part in parts]),
        df=np.concatenate([part.df for part in parts]),
        unstable=np.concatenate([part.unstable for part in parts]),
        positive=np.concatenate([part.positive for part in parts]),
        rows=sum(part.rows for part in parts),
        zero_weights=sum(part.zero_weights for part in parts),
        notes=tuple(dict.fromkeys([*notes, *(note for part in parts for note in part.notes)])),
        influence=lambda records: np.hstack([part.influence(records) for part in parts]),
    )


def _block_diagonal(blocks: list[FloatArray]) -> FloatArray:
    matrix, row, column = np.zeros(np.sum([block.shape for block in blocks], axis=0)), 0, 0
    for block in blocks:
        matrix[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return matrix
