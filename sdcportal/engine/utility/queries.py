"""Answering a query on the observed tables and on the files, with each variable recoded into its groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sdcportal.engine.core import BoolArray, FloatArray
from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import AnalysisComparison, SurvivalCurves
from sdcportal.engine.families.cox import COX
from sdcportal.engine.families.registry import default_model
from sdcportal.engine.families.survival import SURVIVAL
from sdcportal.engine.fitting.transforms import default_knots
from sdcportal.engine.plan.analyses import DEFAULT_SPLINE_DF, Analysis, Estimator
from sdcportal.engine.plan.codebook import FollowUp, Variable
from sdcportal.engine.plan.design import Design
from sdcportal.engine.plan.variables import VariableType
from sdcportal.engine.records.follow_up import event_kinds
from sdcportal.engine.records.groupings import Grouping
from sdcportal.engine.records.records import Records
from sdcportal.engine.utility.coarsening import ExactValues, compare_with_exact
from sdcportal.engine.utility.curves import survival_curves


@dataclass(frozen=True)
class Recoded:
    values: FloatArray
    levels: tuple[str, ...] = ()
    follow_up: FollowUp | None = None


def grouped(groups: Grouping, values: FloatArray) -> Recoded:
    # NO_GROUP, which is -1, takes the last.
    return Recoded(np.array([*range(len(groups.labels)), np.nan]).take(groups.of(values)), groups.labels)


def recoded_table(table: Records, columns: Mapping[str, Recoded], inside: BoolArray) -> Records:
    """The records outside are marked as not asked, which keeps them in the design and out of the analysis."""
    variables, values, skips = [], dict(table.columns), dict(table.coded_skips)
    known = np.where(inside, 1, np.nan)
    for name, column in columns.items():
        alias = _alias(name, table.codebook.design)
        is_ordered = name in table.codebook and table.variable(name).type != "category"
        kind: VariableType = "number" if not column.levels else "ordinal" if is_ordered else "category"
        variables.append(Variable(name=alias, type=kind, levels=column.levels, follow_up=column.follow_up))
        values[alias], skips[alias] = column.values * known, ~inside | table.skipped(name)
    return Records(table.codebook.with_variables(*variables), values, skips, people=table.people)


def recoded_analysis(
    design: Design, outcome: str, binary: bool, predictors: tuple[tuple[str, ...], ...] = (), by: str | None = None
) -> Analysis:
    """An analysis of a `recoded_table`. A binary outcome is held as 0 and 1."""
    estimator: Estimator | None = None
    if design.sampling:
        # The efficient estimators hold only for the response on which the sample was drawn.
        estimator = "weighted" if design.sampling.sizes else "naive"
    return Analysis(
        name=outcome[:200] or "outcome",
        model=default_model("event" if binary else "number", is_regression=bool(predictors)),
        outcome=_alias(outcome, design),
        predictors=tuple(tuple(_alias(name, design) for name in term) for term in predictors),
        by=by and _alias(by, design),
        estimator=estimator,
    )


def _alias(name: str, design: Design) -> str:
    """The design still needs its own columns as they are."""
    needed = (*design.mentions(), *(design.sampling.defined_by if design.sampling else ()))
    return f"{name} (recoded)" if name in needed else name


@dataclass(frozen=True)
class QueryTables:
    observed: Sequence[Records]
    files: Sequence[Records]
    groups: Callable[[str], Grouping]
    exact: ExactValues = field(default_factory=dict)

    def is_numeric(self, name: str) -> bool:
        return not self.observed[0].variable(name).categorical

    def rows(self, query: Query, table: Records) -> BoolArray:
        """The records that a query uses."""
        return self._inside(query, table) & np.all([~np.isnan(table[name]) for name in query.modelled], axis=0)

    def columns(self, query: Query, table: Records) -> dict[str, Recoded]:
        """The modelled variables, as the query sees them."""
        numbers = {name for name in query.modelled if self.is_numeric(name) and name != query.by}
        numbers -= {query.outcome} if query.has_levels else set()
        columns = {
            name: Recoded(table[name]) if name in numbers else grouped(self.groups(name), table[name])
            for name in query.modelled
        }
        if query.time:
            return columns | self._follow_up_columns(query, query.time, table)
        if query.event is not None:
            outcome = grouped(self.groups(query.outcome), table[query.outcome])
            columns[query.outcome] = Recoded((outcome.values == outcome.levels.index(query.event)) + 0 * outcome.values)
        return columns

    def compare(self, query: Query, fast: bool = True) -> AnalysisComparison:
        """The battery and its like ask hundreds of queries, so by default they do not go through statsmodels."""
        result = compare_with_exact(*self._recoded(query), self.exact, fast)
        return result.model_copy(update={"name": query.description})

    def curves(self, query: Query) -> SurvivalCurves | None:
        return survival_curves(*self._recoded(query))

    def _recoded(self, query: Query) -> tuple[list[Records], list[Records], Analysis]:
        observed, files = ([self.recoded(query, table) for table in side] for side in (self.observed, self.files))
        return observed, files, self.analysis(query)

    def recoded(self, query: Query, table: Records) -> Records:
        return recoded_table(table, self.columns(query, table), self._inside(query, table))

    def analysis(self, query: Query) -> Analysis:
        """The query as an analysis of its `recoded` tables."""
        design = self.observed[0].codebook.design
        analysis = recoded_analysis(design, query.outcome, query.event is not None, query.predictors, query.by)
        if query.time:
            timed = {"model": (COX if query.predictors else SURVIVAL).name, "time": query.time, "event": "1"}
            analysis = analysis.model_copy(update=timed)
        alias = partial(_alias, design=design)
        keys = {
            "model": query.model or analysis.model,
            "exposure": query.exposure and alias(query.exposure),
            "quantile": query.quantile,
            "random": (alias(query.random),) if query.random else (),
            "log": tuple(map(alias, query.log)),
            "spline": {alias(name): self.knots(name) for name in query.spline},
            "reference": {alias(name): level for name, level in query.reference.items()},
        }
        return analysis.model_copy(update=keys)

    def with_time(self, query: Query) -> Query:
        """A censored time has no average, so as an outcome it stands for the time to its status's event."""
        follow_up = self.observed[0].codebook.follow_ups.get(query.outcome)
        if follow_up is None or query.time or query.event not in (None, *self.groups(follow_up.status).labels):
            return query
        if follow_up.status in query.mentions() or query.outcome in query.subgroup:
            # Left as its own status, it is refused.
            return query.model_copy(update={"time": query.outcome})
        return query.model_copy(update={"outcome": follow_up.status, "time": query.outcome})

    def knots(self, name: str) -> tuple[float, ...]:
        """Of the whole file, so that they say nothing of a subgroup."""
        table = self.observed[0]
        known = ~np.isnan(table[name])
        return default_knots(name, table[name][known], table.people[known], DEFAULT_SPLINE_DF)

    def _follow_up_columns(self, query: Query, time: str, table: Records) -> dict[str, Recoded]:
        """The status as 1 for the query's event, 2 for any that competes with it, and 0 for censored."""
        status = np.sign(event_kinds(table, self.observed[0].codebook.follow_ups[time]))
        if query.event is not None:
            groups = self.groups(query.outcome)
            status = np.where(groups.of(table[query.outcome]) == groups.labels.index(query.event), 1, 2 * status)
        follow_up = FollowUp(status=query.outcome, events=("1", "2") if (status == 2).any() else ("1",))
        return {query.outcome: Recoded(status), time: Recoded(table[time], follow_up=follow_up)}

    def _inside(self, query: Query, table: Records) -> BoolArray:
        inside = np.ones(len(table), dtype=bool)
        for name, labels in query.subgroup.items():
            groups = self.groups(name)
            # The last entry answers for the records that are in no group.
            inside &= np.array([*(label in labels for label in groups.labels), False])[groups.of(table[name])]
        return inside
