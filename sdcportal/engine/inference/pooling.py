"""Combining an analysis's fits to the files of a release."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, fdtrc, logit, stdtr, stdtrit

from sdcportal.engine.core import FloatArray, listed
from sdcportal.engine.evidence.combining_rule import CombiningRule
from sdcportal.engine.evidence.results import AnalysisResult, JointTest, TermResult
from sdcportal.engine.families.family import Scale
from sdcportal.engine.inference.fit import Fit

MIN_LARGE_SAMPLE_DF = 30
"""With fewer complete-data degrees of freedom than this, no interval relies on a large-sample approximation."""


class _Link(NamedTuple):
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    """The derivative of `forward`."""


_LINKS: dict[Scale, _Link] = {
    "identity": _Link(np.positive, np.positive, np.ones_like),
    "log": _Link(np.log, np.exp, np.reciprocal),
    "logit": _Link(logit, expit, lambda p: 1 / (p * (1 - p))),
    "cloglog": _Link(lambda s: -np.log(-np.log(s)), lambda z: np.exp(-np.exp(-z)), lambda s: -1 / (s * np.log(s))),
    "atanh": _Link(np.arctanh, np.tanh, lambda r: 1 / (1 - r * r)),
}


@dataclass(frozen=True)
class Pooled:
    estimate: float
    variance: float
    df: float
    fmi: float | None = None


def combine(fits: Sequence[Fit], rule: CombiningRule) -> AnalysisResult:
    """`fits` come from one call of `fit_files`. A term is combined over the files that can estimate it."""
    first, shape = fits[0], (rule.imputations, rule.copies, -1)
    assert len(fits) == rule.files
    estimates = np.array([fit.estimate for fit in fits])
    known = ~np.isnan(estimates)
    q, u = estimates.reshape(shape), np.array([fit.se**2 for fit in fits]).reshape(shape)
    complete_df = np.min([fit.df for fit in fits], axis=0)
    unstable = np.any([fit.unstable for fit in fits], axis=0)
    terms = tuple(
        _term_result(fits, at, q[..., at], u[..., at], complete_df[at])
        for at in np.flatnonzero(known.any(axis=0)).tolist()
    )
    names, notes = np.array(first.terms), [note for fit in fits for note in fit.notes]
    partly, never = known.any(axis=0) & ~known.all(axis=0), ~known.any(axis=0)
    is_term = np.array([each.kind != "auxiliary" for each in first.parameters])
    partly, never = partly & is_term, never & is_term
    if partly.any():
        notes.append(f"Combined over only the files that have records for it: {listed(names[partly])}.")
    if never.any() and not any(note.startswith("Not identified") for note in notes):
        is_curve = first.analysis.time and not first.analysis.is_regression
        cause = "follow-up ends before it" if is_curve else "it is collinear with the other terms"
        notes.append(f"Left out, because {cause}: {listed(names[never])}.")
    tests = []
    for predictor in dict.fromkeys(first.predictors):
        at = np.flatnonzero((np.array(first.predictors) == predictor) & known.all(axis=0))
        if len(at) > 1 and not unstable[at].any() and first.parameters[at[0]].kind == "effect":
            within = np.mean([fit.covariance[np.ix_(at, at)] for fit in fits], axis=0)
            tests.append(joint_test(predictor, q[..., at], within, complete_df[at[0]], first.student))
    if comparisons := [fit.group_test for fit in fits if fit.group_test]:
        tests.append(_group_test(comparisons, shape))
    return AnalysisResult(
        name=first.analysis.name,
        estimator=first.estimator,
        rule=rule.name,
        rows=round(np.mean([fit.rows for fit in fits])),
        zero_weights=round(np.mean([fit.zero_weights for fit in fits])),
        terms=tuple(term for term in terms if term.kind != "auxiliary"),
        auxiliary=tuple(term for term in terms if term.kind == "auxiliary"),
        tests=tuple(filter(None, tests)),
        notes=tuple(dict.fromkeys(notes)),
    )


def _group_test(fits: Sequence[Fit], shape: tuple[int, int, int]) -> JointTest | None:
    """Over the groups that every file holds."""
    q, first = np.array([fit.estimate for fit in fits]), fits[0]
    if not len(at := np.flatnonzero(~np.isnan(q).any(axis=0))):
        return None
    within = np.mean([fit.covariance[np.ix_(at, at)] for fit in fits], axis=0)
    name = f"{first.predictors[0]} ({first.analysis.family.title})"
    return joint_test(name, q[:, at].reshape(shape), within, first.df[0], first.student)


def pool(q: FloatArray, u: FloatArray, complete_df: float, student: bool = False) -> Pooled:
    """Combine one term's estimates `q` and variances `u`, both imputations × copies, with NaN for no estimate.

    Imputations follow Rubin (1987) with Barnard and Rubin's (1999) degrees of freedom, copies of one table follow
    Reiter (2003), and copies nested in imputations follow Reiter (2004).
    """
    tables = [row[~np.isnan(row)] for row in q if not np.isnan(row).all()]
    m, r = len(tables), sum(map(len, tables)) / len(tables)
    means = np.array([table.mean() for table in tables])
    estimate, within = float(means.mean()), float(u[~np.isnan(q)].mean())
    max_df = complete_df if complete_df < MIN_LARGE_SAMPLE_DF else math.inf
    if m == 1 and r == 1:
        return Pooled(estimate, within, complete_df if student else max_df)
    if m == 1:
        added = float(tables[0].var(ddof=1)) / r
        return Pooled(estimate, within + added, min(_satterthwaite_df(within + added, (added, r - 1)), max_df))
    between = (1 + 1 / m) * float(means.var(ddof=1))
    adjustment = (complete_df + 1) / (complete_df + 3)
    if r == 1:
        share = between / (within + between) if between else 0.0
        observed_df = adjustment * complete_df * (1 - share)
        df = 1 / (share**2 / (m - 1) + 1 / observed_df) if observed_df > 0 else m - 1
        return Pooled(estimate, within + between, df, share + (1 - share) * 2 / (df + 3))
    between_copies = float(np.mean([table.var(ddof=1) for table in tables if len(table) > 1])) / r
    if within + between <= between_copies:
        between_copies = 0.0
    total = within + between - between_copies
    # Copies of imputed tables cannot have more degrees of freedom than Barnard and Rubin allow those tables.
    max_df *= adjustment if math.isfinite(max_df) else 1
    df = min(max(m - 1, _satterthwaite_df(total, (between, m - 1), (between_copies, m * (r - 1)))), max_df)
    return Pooled(estimate, total, df, max(0, 1 - within / total) if total else 0.0)


def joint_test(
    predictor: str, q: FloatArray, within: FloatArray, complete_df: float, student: bool
) -> JointTest | None:
    """The pooled Wald test D1 (Li, Raghunathan and Rubin 1991).

    `q` is imputations × copies × terms, and `within` the mean covariance. There is no test where the design has too
    few PSUs to give that full rank. Copies of one table add b/r in place of (1 + 1/m) b. Nested copies are tested by
    their imputations' means, which is conservative.
    """
    m, r, k = q.shape
    scale = np.sqrt(np.diag(within))
    if not scale.all() or np.linalg.matrix_rank(within / np.outer(scale, scale), tol=1e-9) < k:
        return None
    draws, inverse = q.mean(axis=1) if m > 1 else q[0], np.linalg.inv(within)
    increase, df = 0.0, complete_df if student or complete_df < MIN_LARGE_SAMPLE_DF else math.inf
    if len(draws) > 1:
        increase = ((1 + 1 / m) if m > 1 else 1 / r) * float(np.sum(np.cov(draws.T) * inverse)) / k
        df = _wald_df(k, len(draws), increase, complete_df)
    mean = draws.mean(axis=0)
    f = float(mean @ inverse @ mean) / (k * (1 + increase))
    p = chdtrc(k, k * f) if math.isinf(df) else fdtrc(k, df, f)
    return JointTest(predictor=predictor, f=f, df1=k, df2=None if math.isinf(df) else df, p=float(p))


def _wald_df(k: int, m: int, increase: float, complete_df: float) -> float:
    """Reiter's (2007) small-sample degrees of freedom or, where those do not exist, the capped large-sample ones."""
    t, v = k * (m - 1), complete_df * (complete_df + 1) / (complete_df + 3)
    increase = max(increase, 1e-12)
    if t <= 4:
        return min(t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2, v)
    a = increase * t / (t - 2)
    c1, c2 = v - 2 * (1 + a), v - 4 * (1 + a)
    if c2 <= 0:
        return min(4 + (t - 4) * (1 + 1 / a) ** 2, v)
    series = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
    series += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
    return 4 + 1 / (1 / c2 + a**2 / (t - 4) * series)


def _satterthwaite_df(total: float, *parts: tuple[float, float]) -> float:
    """Satterthwaite's degrees of freedom for a variance with estimated parts, each given with its own."""
    spread = sum((part / total) ** 2 / df for part, df in parts if part)
    return 1 / spread if spread > 1e-12 else math.inf


def _term_result(fits: Sequence[Fit], at: int, q: FloatArray, u: FloatArray, complete_df: float) -> TermResult:
    """Pooled on the parameter's scale, unless some file's estimate lies at an end of it."""
    fit, parameter = fits[0], fits[0].parameters[at]
    link = _LINKS[parameter.scale]
    with np.errstate(all="ignore"):
        if not np.isfinite(link.forward(q[~np.isnan(q)])).all():
            link = _LINKS["identity"]
        pooled = pool(link.forward(q), u * link.slope(q) ** 2, complete_df, fit.student)
        margin = math.sqrt(pooled.variance) * float(stdtrit(pooled.df, 0.975))
        estimate, low, high = link.inverse(pooled.estimate + np.array([0, -margin, margin])).tolist()
        se = math.sqrt(pooled.variance) / float(link.slope(np.float64(estimate)))
    return TermResult(
        term=fit.terms[at],
        kind=parameter.kind,
        estimate=estimate,
        se=se,
        low=max(low, 0) if parameter.positive else low,
        high=min(high, fit.analysis.family.upper_limit),
        df=None if math.isinf(pooled.df) else pooled.df,
        p=float(2 * stdtr(pooled.df, -abs(estimate) / se)) if se else float(estimate == 0),
        support=min(int(each.support[at]) for each in fits if not np.isnan(each.estimate[at])),
        fmi=pooled.fmi,
        unstable=any(each.unstable[at] for each in fits) or se <= 1e-12 * abs(estimate),
    )
