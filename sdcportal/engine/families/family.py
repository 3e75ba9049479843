"""What a model family tells the plan, the estimators and the pages, and the statsmodels fit of a GLM.

Pages import every family, so SciPy and statsmodels are imported only inside the functions that fit.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray, InputError, IntArray

MIN_ROWS_FOR_SAMPLED_START = 100_000
_SAMPLE_STEP, _MAX_START_VARIANCE = 17, 0.1
MAX_NEWTON_STEPS = 25

OutcomeCoding = Literal["event", "number", "either", "count", "levels"]
"""An event is coded 1 and any other answer 0. With "either", a category is an event and a number stays a number.
A "count" is an event only if it cannot be read as numbers. "levels" are numbered from 0."""
FamilyKey = Literal["time", "entry", "strata", "at", "exposure", "quantile", "random"]
"""The keys of an analysis that only some families take."""
TermKind = Literal["effect", "intercept", "threshold", "figure", "auxiliary"]
"""A figure describes, as a mean does. An auxiliary parameter, such as a variance, is reported apart from the terms."""
Scale = Literal["identity", "log", "logit", "cloglog", "atanh"]


@dataclass(frozen=True)
class FitInput:
    """The rows that a family fits. A column is None where the analysis has none."""

    x: FloatArray
    """Orthonormal columns. The first is all ones and the others are centred; without an intercept, all are centred."""
    y: FloatArray
    weights: FloatArray
    """Replicate weights can be zero."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The column behind each of "outcome", "time", "entry" and "exposure"."""
    levels: tuple[str, ...] = ()
    """What each value of `y` is called, where the outcome is coded as levels."""
    time: FloatArray | None = None
    entry: FloatArray | None = None
    competing: BoolArray | None = None
    """For a curve: the rows whose follow-up ended with another event, if the status has others."""
    exposure: FloatArray | None = None
    strata: IntArray | None = None
    """Positions in `strata_names`, alike in every file. Here and in levels, -1 is one that no fitted file holds."""
    strata_names: tuple[str, ...] = ()
    clusters: IntArray | None = None
    slopes: Mapping[str, FloatArray] = field(default_factory=dict)
    """The predictors whose slopes vary between the clusters."""
    at: tuple[float, ...] = ()
    quantile: float | None = None

    def take(self, rows: BoolArray | IntArray) -> "FitInput":
        columns: dict[str, Any] = {key: each[rows] for key, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **columns, slopes={name: values[rows] for name, values in self.slopes.items()})

    def refuse(self, key: str, rows: BoolArray, fault: str, remedy: str) -> None:
        """Such as: The exposure "years" is negative in 3 records."""
        if count := int(rows.sum()):
            raise InputError(f'The {key} "{self.names[key]}" {fault} in {count:,} record{"s" * (count > 1)}. {remedy}')


@dataclass(frozen=True)
class Parameter:
    """An estimate other than a coefficient of `x`."""

    name: str
    kind: TermKind = "figure"
    """A threshold is one that x β is subtracted from. It is moved to where the predictors are zero."""
    scale: Scale = "identity"
    """Where it is pooled and its interval is made. The fit gives it, and its variance, untransformed."""
    positive: bool = False
    support: int | None = None
    """The fewest records that it rests on, if not all."""


@dataclass(frozen=True)
class ModelFit:
    coefficients: FloatArray
    """Those of `x` for each of `equations` in turn, and then the `extras`. NaN for one that cannot be estimated."""
    covariance: FloatArray
    """The model's own, for independent records of weight 1."""
    influence: Callable[[FitInput], FloatArray]
    """For any rows, each one's weighted score at this estimate times the inverse information."""
    equations: tuple[str, ...] = ("",)
    """A label for each set of coefficients. A family that reports only a curve's figures has none."""
    extras: tuple[Parameter, ...] = ()
    unstable: tuple[FloatArray, ...] = ()
    """Directions in which the estimate is infinite, or has no usable standard error."""
    notes: tuple[str, ...] = ()
    support: int | None = None
    """The fewest records that the coefficients rest on, if not all: those with a count, or beyond a quantile."""

    def padded(self, fitted: BoolArray) -> "ModelFit":
        """With NaN for the parameters that were not `fitted`, as where a file lacks a level of the outcome."""
        if fitted.all():
            return self
        places = np.eye(len(fitted))[fitted]
        return replace(
            self,
            coefficients=np.where(fitted, self.coefficients @ places, np.nan),
            covariance=places.T @ self.covariance @ places,
            influence=lambda data: self.influence(data) @ places,
            unstable=tuple(direction @ places for direction in self.unstable),
        )


Fitter = Callable[[FitInput], ModelFit]
"""It may raise InputError."""


def sampled_start(fitter: Fitter, data: FitInput, otherwise: FloatArray) -> FloatArray:
    """Where Newton's method should start. On a long file, the estimate from a sample spares it half of its steps."""
    if len(data.y) < MIN_ROWS_FOR_SAMPLED_START:
        return otherwise
    sample = data.take(np.arange(0, len(data.y), _SAMPLE_STEP))
    if not sample.weights.any() or np.ptp(sample.y[sample.weights > 0]) == 0:
        return otherwise
    try:
        fit = fitter(sample)
    except (InputError, np.linalg.LinAlgError):
        return otherwise
    is_sound = fit.coefficients.shape == otherwise.shape and np.isfinite(fit.coefficients).all() and not fit.unstable
    # Along a direction that the sample says little of, its estimate can be wild.
    is_sound = is_sound and np.diag(fit.covariance).max() * sample.weights.mean() < _MAX_START_VARIANCE
    return fit.coefficients if is_sound else otherwise


@dataclass(frozen=True)
class Ratio:
    """For a family whose coefficients are the logarithms of its effects."""

    label: str
    scale: str


@dataclass(frozen=True, kw_only=True)
class ModelFamily:
    name: str
    """The value of `model` in a plan."""
    title: str
    question: str
    """What it answers, for the form in which an analysis is declared."""
    outcome: OutcomeCoding
    is_regression: bool
    """Otherwise it takes no predictors, and gives one figure for each group."""
    fit: Fitter
    fast_fit: Fitter | None = None
    """The same fit for the inner loops, where a benchmark shows that `fit` is too slow."""
    is_common: bool = False
    """The form for an analysis offers it first, and folds the others away."""
    keys: tuple[FamilyKey, ...] = ()
    """The further keys that it takes. Forms and checks follow from these."""
    required_keys: tuple[FamilyKey, ...] = ()
    for_event: "ModelFamily | None" = None
    """The family that takes its place where an analysis names an event and no exposure."""
    has_intercept: bool = True
    models_clusters: bool = False
    """Its own variance allows for the clusters, so it needs no sandwich."""
    why_no_design: str | None = None
    """Set if it cannot be fitted under weights, strata or PSUs: a sentence that says what to use instead."""
    student: bool = False
    """Whether model-based intervals use t however many degrees of freedom there are."""
    upper_limit: float = math.inf
    is_population_sum: bool = False
    """It then grows with the weights, and cannot be estimated without them."""
    stratified_likelihood: Literal["bernoulli", "normal"] | None = None
    """Which likelihood of a response-stratified sample applies. Without one, such a sample is weighted."""
    ratio: Ratio | None = None

    @property
    def has_reference_outcome(self) -> bool:
        """Whether it compares each level of the outcome with one of them. Otherwise levels are taken in order."""
        return self.outcome == "levels" and self.has_intercept

    def fitter(self, fast: bool) -> Fitter:
        return self.fast_fit if fast and self.fast_fit else self.fit


def glm_fit(
    coefficients: FloatArray, inverse_information: FloatArray, inverse_link: Callable[[FloatArray], FloatArray]
) -> ModelFit:
    """The fit of a generalised linear model with its canonical link, under which a row's score is x w (y − μ)."""

    def influence(data: FitInput) -> FloatArray:
        residuals = data.y - inverse_link(data.x @ coefficients)
        return (data.x * (data.weights * residuals)[:, None]) @ inverse_information

    return ModelFit(coefficients, inverse_information, influence)


def statsmodels_glm(
    family: Any,
    x: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    start: FloatArray,
    exposure: FloatArray | None = None,
) -> ModelFit | None:
    """statsmodels' fit under one of its families, or None if it does not converge."""
    from statsmodels.genmod.generalized_linear_model import GLM

    mean_weight = weights.mean()
    model = GLM(y, x, family, exposure=exposure, var_weights=weights / mean_weight, hasconst=True)
    # Newton's method takes a third of the time of the default IRLS, and a fifth of the memory.
    options = {"method": "newton", "optim_hessian": "eim", "cov_type": "eim", "warn_convergence": False}
    try:
        with np.errstate(all="ignore"):
            result = model.fit(start, maxiter=MAX_NEWTON_STEPS, tol=1e-7, scale=1.0, **options)
    except np.linalg.LinAlgError:
        return None
    if not (result.mle_retvals["converged"] and np.isfinite(result.params).all()):
        return None
    return glm_fit(result.params, result.normalized_cov_params / mean_weight, family.link.inverse)
