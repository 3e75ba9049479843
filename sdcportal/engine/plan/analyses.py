"""`[[analyses]]`: the inferences that a release must keep."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from sdcportal.engine.core import Frozen, SettingError, registered_in
from sdcportal.engine.families.family import FamilyKey, ModelFamily
from sdcportal.engine.families.registry import FAMILIES
from sdcportal.engine.plan.conditions import Condition, parse
from sdcportal.engine.plan.variables import Answer, Names

Estimator = Literal["semiparametric", "weighted", "conditional", "probands", "naive"]
DEFAULT_SPLINE_DF, MAX_SPLINE_DF = 3, 10
MAX_TIMES = 20
MAX_RANDOM_SLOPES = 3
KEY_WORDS: dict[FamilyKey, str] = {
    "time": "time to the event",
    "entry": "time of entry",
    "strata": "strata",
    "at": "times at which to report survival",
    "exposure": "exposure",
    "quantile": "quantile",
    "random": "random effects",
}


def _checked_spline(spline: int | tuple[float, ...]) -> int | tuple[float, ...]:
    df = spline if isinstance(spline, int) else len(set(spline)) - 1
    if not 2 <= df <= MAX_SPLINE_DF:
        raise ValueError(f"A spline has 2 to {MAX_SPLINE_DF} degrees of freedom, or 3 to {MAX_SPLINE_DF + 1} knots.")
    return spline if isinstance(spline, int) else tuple(sorted(set(spline)))


def _with_default_df(splines: object) -> object:
    names = [splines] if isinstance(splines, str) else splines
    return dict.fromkeys(map(str, names), DEFAULT_SPLINE_DF) if isinstance(names, list | tuple) else splines


Splines = Annotated[
    dict[str, Annotated[int | tuple[FiniteFloat, ...], AfterValidator(_checked_spline)]],
    BeforeValidator(_with_default_df),
]
Times = Annotated[
    tuple[Annotated[FiniteFloat, Field(ge=0)], ...],
    BeforeValidator(lambda times: (times,) if isinstance(times, int | float) else times),
    AfterValidator(lambda times: tuple(sorted(set(times)))),
]


class Analysis(Frozen):
    name: str = Field(min_length=1, max_length=200)
    model: Annotated[str, registered_in(FAMILIES)]
    outcome: str
    table: str | None = None
    """The table whose rows are analysed, with the person's variables joined to them. Unset means the main one."""
    event: Answer | None = None
    predictors: tuple[str | tuple[str, ...], ...] = ()
    """A nested list is an interaction; a name listed twice in it is a square."""
    subset: Condition | None = None
    by: str | None = None
    estimator: Estimator | None = None
    """Unset means the best that the design allows."""
    time: str | None = None
    entry: str | None = None
    strata: Names = ()
    at: Times = Field((), max_length=MAX_TIMES)
    exposure: str | None = None
    quantile: float | None = Field(None, gt=0, lt=1)
    random: Names = ()
    """The predictors whose slopes vary between clusters. Any other name here is the column of the clusters."""
    cluster: str | None = None
    """Unset means the design's family or person."""
    log: Names = ()
    spline: Splines = {}
    """For each predictor, its degrees of freedom or its knots."""
    reference: dict[str, Answer] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.predictors and not self.is_regression:
            raise SettingError(
                f"A {self.model} has no predictors. Give it groups instead, or choose a regression.",
                in_plan='Use "by" for groups.',
            )
        if () in self.terms():
            raise ValueError("An interaction lists no variable.")
        if self.outcome in self.predictor_names() or self.outcome == self.by:
            raise ValueError(f'"{self.outcome}" is the outcome, so it cannot also be a predictor or the grouping.')
        if self.by in self.predictor_names():
            raise ValueError(f'"{self.by}" is the same throughout each group, so it cannot also be a predictor.')
        if self.estimator in ("conditional", "probands") and self.family.stratified_likelihood != "bernoulli":
            raise ValueError(f"The {self.estimator} estimator is for logistic models.")
        if self.estimator == "semiparametric" and not self.is_regression:
            raise ValueError(f'The semiparametric estimator is for regressions. For a {self.model}, use "weighted".')
        if self.estimator == "naive" and self.family.is_population_sum:
            raise ValueError("A total needs the weights, which the naive estimator ignores. Remove the estimator.")
        return self

    @model_validator(mode="after")
    def _has_its_familys_keys(self) -> Self:
        title = self.family.title
        for key in get_args(FamilyKey):
            if getattr(self, key) and key not in self.family.keys:
                raise SettingError(f"{title} takes no {KEY_WORDS[key]}.", in_plan=f'Remove "{key}".')
            if not getattr(self, key) and key in self.family.required_keys:
                raise SettingError(f"{title} needs the {KEY_WORDS[key]}.", in_plan=f'Set "{key}".')
        if self.event is not None and self.family.outcome == "levels":
            raise SettingError(f"{title} uses every answer of the outcome, so it has no event.", in_plan="Remove it.")
        own = [name for name in (self.outcome, self.time, self.entry, self.exposure, *self.strata) if name]
        if twice := next((name for name in own if own.count(name) > 1), None):
            raise ValueError(f'"{twice}" is used twice in this model. Use it only once.')
        for name in {self.time, *self.strata}.intersection(self.predictor_names()):
            raise ValueError(f'"{name}" is the time or a stratum, so it cannot also be a predictor.')
        if len(self._groupings()) > 1 or self.grouping == self.outcome:
            raise SettingError(
                "A model has one column of clusters, other than its outcome, and a slope can vary only for a predictor."
            )
        if len(self.random_slopes) > MAX_RANDOM_SLOPES:
            raise ValueError(f"At most {MAX_RANDOM_SLOPES} slopes can vary.")
        return self

    @model_validator(mode="after")
    def _codes_its_own_predictors(self) -> Self:
        referred = (name for name in self.reference if not (self.family.has_reference_outcome and name == self.outcome))
        for name in (*self.log, *self.spline, *referred):
            if name not in self.predictor_names():
                raise ValueError(
                    f'"{name}" is not a predictor, so it cannot have a logarithm, spline or reference level.'
                )
        for name in self.spline:
            if name in self.log or any(term.count(name) > 1 for term in self.terms()):
                raise ValueError(f'"{name}" has a spline, so it needs no logarithm or square.')
        return self

    @property
    def family(self) -> ModelFamily:
        family = FAMILIES[self.model]
        return family.for_event if family.for_event and self.event is not None and not self.exposure else family

    @property
    def is_regression(self) -> bool:
        return self.family.is_regression

    def terms(self) -> tuple[tuple[str, ...], ...]:
        return tuple((term,) if isinstance(term, str) else term for term in self.predictors)

    def predictor_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms() for name in term))

    @property
    def random_slopes(self) -> tuple[str, ...]:
        return tuple(name for name in self.random if name in self.predictor_names() and name != self.cluster)

    @property
    def grouping(self) -> str | None:
        """The column of the clusters, if the analysis names its own."""
        return next(iter(self._groupings()), None)

    def _groupings(self) -> set[str]:
        # "1" is how R writes the intercept, which always varies.
        return {name for name in (self.cluster, *self.random) if name} - {*self.random_slopes, "1"}

    def on_log_scale(self) -> tuple[str, ...]:
        """The variables that the model relates by their logarithms: a count, its exposure, and logged predictors."""
        counted = (self.outcome, self.exposure) if "exposure" in self.family.keys else ()
        return (*filter(None, counted), *self.log)

    def modelled(self) -> tuple[str, ...]:
        """The variables for which a record needs a value."""
        names = (self.outcome, *self.predictor_names(), self.time, self.entry, self.exposure, *self.strata)
        return tuple(dict.fromkeys(filter(None, names)))

    def mentions(self) -> tuple[str, ...]:
        """Without the clusters' column, which only says which rows belong together."""
        names = [*self.modelled()]
        names += [self.by] if self.by else []
        names += parse(self.subset).names if self.subset else ()
        return tuple(dict.fromkeys(names))
