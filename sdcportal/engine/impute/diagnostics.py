"""The evidence on an imputation: why cells are blank, whether the chains converged, and what to look at first."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.special import fdtrc

from sdcportal.engine.core import (
    MIN_CELL,
    BoolArray,
    FloatArray,
    IntArray,
    Progress,
    in_steps,
    no_progress,
    part,
    percent,
    suppress_small,
)
from sdcportal.engine.evidence.imputation import (
    Convergence,
    ImputationEvidence,
    InstrumentMissingness,
    ModelUsed,
    ShareRange,
    Unfilled,
    VariableDiagnostics,
)
from sdcportal.engine.fitting.statistics import split_r_hat
from sdcportal.engine.impute.approaches import compare_approaches
from sdcportal.engine.impute.chain import ChainTrace
from sdcportal.engine.impute.setup import MOSTLY_BLANK, ImputationGroup, ImputationSetup, VariableModel, groups_of
from sdcportal.engine.impute.shifts import correlation_shifts, distribution, mean_shift
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import Records

_OFF_INSTRUMENT = "This question was not on the person's questionnaire."
_NO_VALUE_FITS = "No value is consistent with the record's other answers, given the rules, bounds and skip rules."

MAX_R_HAT = 1.1
# Short chains give a large R-hat by chance, and a study has hundreds of variables.
FALSE_ALARM_RATE = 0.001

HIGH_IMPUTED_SHARE = 0.3
LARGE_SHIFT = 0.1
HIGH_FMI = 0.5
LARGE_TOTAL_VARIATION = 0.25


def diagnose(
    records: Records,
    completed: Sequence[Records],
    traces: Sequence[ChainTrace],
    setup: ImputationSetup,
    plan: Plan,
    progress: Progress = no_progress,
    only: Collection[str] | None = None,
) -> ImputationEvidence:
    """`records` is the table before imputation, and `completed` has the same rows and coding.

    `only` names the variables to report on, where the others were joined to the table or sum up another.
    """
    models = defaultdict(list)
    for group, fitted in zip(groups_of(records, setup.within), setup.groups, strict=True):
        for model in fitted.models:
            models[model.name].append((group, model))
    own = set(records.columns if only is None else only)
    names = [name for name in sorted(own.intersection(records.codebook.released)) if np.isnan(records[name]).any()]
    variables, cells = [], 0
    for name, _ in in_steps(names, part(progress, 0, 0.4)):
        variable, imputed = _variable_diagnostics(records, completed, traces, name, models[name], setup)
        variables.append(variable)
        cells += 0 if records.variable(name).derived else imputed
    changed = {variable.name for variable in variables if variable.imputed != 0}
    correlations = correlation_shifts(records, completed, changed, part(progress, 0.4, 0.7)) if changed else None
    analyses = in_steps(plan.analyses, part(progress, 0.7, 1))
    return ImputationEvidence(
        records=len(records),
        imputations=len(completed),
        iterations=setup.iterations,
        cells_imputed=suppress_small(cells),
        notes=setup.notes,
        instruments=tuple(_by_instrument(records, own)),
        variables=tuple(sorted(variables, key=lambda variable: -variable.attention)),
        correlations=correlations,
        analyses=tuple(compare_approaches(records, completed, analysis) for analysis, _ in analyses),
    )


def _variable_diagnostics(
    records: Records,
    completed: Sequence[Records],
    traces: Sequence[ChainTrace],
    name: str,
    models: list[tuple[ImputationGroup, VariableModel]],
    setup: ImputationSetup,
) -> tuple[VariableDiagnostics, int]:
    """The variable's diagnostics, and how many of its cells were imputed."""
    blank = np.isnan(records[name])
    drawn = np.concatenate([table[name][blank & ~np.isnan(table[name])] for table in completed])
    imputed = math.ceil(len(drawn) / len(completed))
    modelled = np.zeros(len(records), dtype=bool)
    for group, _ in models:
        modelled[group.rows] = True
    people = min(imputed, records.people.count(blank))
    shift = mean_shift(records, completed, name) if people >= MIN_CELL else None
    # Imputed values are donors' values, so a trace is shown only where a mean may be.
    means = [trace.means[name] for trace in traces if name in trace.means and shift]
    r_hat, verdict = convergence(np.array(means)) if means else (None, "unmeasured")
    skipped, non_response, off_instrument = (
        records.people.suppress_small(rows) for rows in _blank_cells(records, name)
    )
    shares = shift and distribution(records.variable(name), records[name][~blank], drawn, records.people[~blank])
    diagnostics = VariableDiagnostics(
        name=name,
        skipped=skipped,
        non_response=non_response,
        off_instrument=off_instrument,
        imputed=suppress_small(people) and imputed,
        unfilled=unfilled(completed, name, modelled, setup),
        models=tuple(_models_used(records, completed, models)),
        shift=shift,
        distribution=shares,
        traces=() if np.isnan(means).any() else tuple(tuple(float(f"{mean:.5g}") for mean in row) for row in means),
        r_hat=r_hat,
        convergence=verdict,
    )
    # Each indicator is scaled so that 1 is a concern. Variables rank by their concerns, then by the others.
    indicators = sorted(_indicators(diagnostics, int((~blank).sum()), imputed), reverse=True)
    attention = sum(size if size >= 1 else size / 10 for size, _ in indicators)
    concerns = tuple(sentence for size, sentence in indicators if size >= 1)
    return diagnostics.model_copy(update={"attention": round(attention, 3), "concerns": concerns}), imputed


def _models_used(
    records: Records, completed: Sequence[Records], models: list[tuple[ImputationGroup, VariableModel]]
) -> Iterator[ModelUsed]:
    """A follow-up's model goes unused if every imputed gate skips it."""
    for group, model in models:
        blank = group.rows[np.isnan(records[model.name][group.rows])]
        if any(not table.skipped(model.name)[blank].all() for table in completed):
            predictors = (*map(" × ".join, model.predictors), *(f"{n} (where answered)" for n in model.follow_ups))
            yield ModelUsed(group=group.label, model=model.model, predictors=predictors)


def _blank_cells(records: Records, name: str) -> tuple[BoolArray, BoolArray, BoolArray]:
    """The skips, the non-response, and the cells that an instrument lacked."""
    off = records.off_instrument(name) & np.isnan(records[name])
    return records.skipped(name) & ~off, records.missing(name) & ~off, off


def _by_instrument(records: Records, own: set[str]) -> Iterator[InstrumentMissingness]:
    instrument = records.codebook.design.instrument
    forms = records.variable(instrument).levels if instrument else ("All records",)
    form = np.nan_to_num(records[instrument], nan=len(forms)).astype(int) if instrument else np.zeros(len(records), int)
    names = [name for name in sorted(own.intersection(records.codebook.answers)) if name != instrument]

    def counted(rows: BoolArray) -> IntArray:
        return np.bincount(form[rows], minlength=len(forms) + 1)

    sizes = counted(np.ones(len(records), dtype=bool))
    counts = np.array([[counted(rows) for rows in _blank_cells(records, name)[:2]] for name in names])
    for index, level in enumerate(forms):
        held = np.array([level not in records.variable(name).not_on for name in names], dtype=bool)
        if records.people.count(form == index) >= MIN_CELL and held.any():
            skips, non_response = (
                ShareRange(mean=round(shares.mean(), 4), low=round(shares.min(), 2), high=round(shares.max(), 2))
                for shares in counts[held, :, index].T / sizes[index]
            )
            yield InstrumentMissingness(
                name=records.variable(instrument).answer(index) if instrument else level,
                variables=int(held.sum()),
                records=int(sizes[index]),
                skips=skips,
                non_response=non_response,
            )


def unfilled(
    completed: Sequence[Records], name: str, modelled: BoolArray, setup: ImputationSetup
) -> tuple[Unfilled, ...]:
    """Every missing cell has one reason. The counts are the largest in any one table."""
    counts: Counter[str] = Counter()
    people: Counter[str] = Counter()
    for table in completed:
        left = table.missing(name)
        for reason, rows in _unfilled_reasons(table, name, modelled, setup) if left.any() else ():
            counts[reason] = max(counts[reason], int((left & rows).sum()))
            people[reason] = max(people[reason], table.people.count(left & rows))
            left = left & ~rows
    return tuple(
        Unfilled(
            reason=reason,
            cells=suppress_small(people[reason]) and cells,
            by_design=reason.startswith((_OFF_INSTRUMENT, MOSTLY_BLANK)),
        )
        for reason, cells in counts.items()
        if cells
    )


def _unfilled_reasons(
    table: Records, name: str, modelled: BoolArray, setup: ImputationSetup
) -> Iterator[tuple[str, BoolArray]]:
    variable, everywhere = table.variable(name), np.ones(len(table), dtype=bool)
    if not setup.keep_blocks:
        for other in (name, *table.codebook.ancestors(name)):
            yield _OFF_INSTRUMENT, table.off_instrument(other) & np.isnan(table[other])
    if variable.derived:
        yield "Its formula gives no value, or one of its sources has none.", everywhere
    if reason := setup.unimputed.get(name):
        yield f"{reason} Such a variable is not imputed.", everywhere
    if not modelled.any():
        yield "It has no observed values.", everywhere
    yield "It has no observed values in the record's group.", ~modelled
    yield (
        "It is unknown whether it was asked, because a variable in its skip rule is empty.",
        ~table.where(variable.asked_when),
    )
    yield _NO_VALUE_FITS, everywhere


def convergence(traces: FloatArray) -> tuple[float | None, Convergence]:
    """Split R-hat and its verdict, on the later half of chains × iterations but at least four iterations."""
    length, halves = max(traces.shape[1] // 4, 2), 2 * len(traces)
    if traces.shape[1] < 2 * length or np.isnan(traces).any():
        return None, "unmeasured"
    r_hat = split_r_hat(traces[:, -2 * length :])
    if r_hat <= MAX_R_HAT:
        return r_hat, "settled"
    if np.isinf(r_hat):
        return None, "unsettled"
    # The F test of the variance between the halves against that within them.
    p_value = fdtrc(halves - 1, halves * (length - 1), length * r_hat**2 - (length - 1))
    return r_hat, "within_chance" if p_value > FALSE_ALARM_RATE else "unsettled"


def _indicators(variable: VariableDiagnostics, observed: int, imputed: int) -> Iterator[tuple[float, str]]:
    if not all(cells.by_design for cells in variable.unfilled):
        yield 3, "Some cells stay empty."
    if variable.convergence == "unsettled":
        yield 2, "Its chains have not settled."
    if imputed:
        share = imputed / (imputed + observed)
        yield share / HIGH_IMPUTED_SHARE, f"{percent(share, 0)} of its answers are imputed."
    if shift := variable.shift:
        yield abs(shift.in_sd) / LARGE_SHIFT, f"Its mean moves by {shift.in_sd:+.2f} standard deviations."
        if shift.fmi is not None:
            yield shift.fmi / HIGH_FMI, f"{percent(shift.fmi, 0)} of the information about its mean is missing."
    if shares := variable.distribution:
        seen, drawn = np.array(shares.observed), np.array(shares.imputed)
        # The total variation distance, less what a sample this small would show by chance.
        distance = (np.abs(seen - drawn).sum() - np.sqrt(seen * (1 - seen) / min(imputed, observed)).sum()) / 2
        yield max(float(distance), 0) / LARGE_TOTAL_VARIATION, "Its imputed values are unlike the observed ones."
