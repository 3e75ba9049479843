"""The imputation's evidence as pages: what was missing, what was filled, and what to look at first."""

from collections import Counter, defaultdict

from sdcportal.charts.bars import distribution_chart
from sdcportal.charts.blocks import Block, Gallery, Grid, Notice, Section, Stat, Stats
from sdcportal.charts.forest import forest_plots
from sdcportal.charts.imputation_figures import (
    correlation_chart,
    mean_shift_chart,
    missingness_chart,
    trace_chart,
)
from sdcportal.charts.style import count, number, p_value, with_se
from sdcportal.engine.core import listed, percent
from sdcportal.engine.evidence import (
    Approach,
    ApproachComparison,
    Convergence,
    ImputationEvidence,
    ShareRange,
    TermResult,
)
from sdcportal.engine.plan import ImputationModel

MAX_RANKED = 15
MAX_CHARTS = 6

MODEL_NAMES: dict[ImputationModel, str] = {
    "matching": "Predictive mean matching",
    "two_part": "Zero or not, then the amount",
    "linear": "Linear regression",
    "logit": "Logit",
    "ordinal": "Ordinal logit",
    "cart": "Tree (CART)",
}
_APPROACHES: dict[Approach, str] = {
    "complete_cases": "Complete cases",
    "indicators": "Missingness indicators",
    "weighting": "Non-response weighting",
    "imputation": "Multiple imputation",
}
_VERDICTS: dict[Convergence, str] = {
    "settled": "Settled",
    "within_chance": "Within chance",
    "unsettled": "Not settled",
    "unmeasured": "–",
}


def imputation_sections(evidence: ImputationEvidence) -> list[Section]:
    sections = [
        _summary(evidence),
        _attention(evidence),
        _convergence(evidence),
        _missingness(evidence),
        _distributions(evidence),
        _shifts(evidence),
        *map(_comparison, evidence.analyses),
        _every_variable(evidence),
        _models(evidence),
    ]
    return [section for section in sections if section.blocks]


def _summary(evidence: ImputationEvidence) -> Section:
    variables = evidence.variables
    has_rows = any(each.rows for each in variables)
    where = f"in the rows of {evidence.records:,} people" if has_rows else f"in a table of {evidence.records:,} records"
    stats = [
        Stat("Cells imputed", count(evidence.cells_imputed), where),
        Stat("Variables imputed", count(sum(bool(each.models) for each in variables)), "each by its own model"),
        Stat("Imputations", count(evidence.imputations), f"of {evidence.iterations} iterations each"),
        Stat(
            "Worth a look",
            count(sum(bool(each.concerns) for each in variables)),
            "variables that depend heavily on imputation",
        ),
    ]
    left = defaultdict(list)
    for variable in variables:
        for cells in variable.unfilled:
            left[cells.reason, cells.by_design].append(variable.name)
    empty = [
        Notice(f"Cells left empty in {listed(names, 5)}. {reason}", None if by_design else "warning")
        for (reason, by_design), names in sorted(left.items())
    ]
    return Section(
        "Imputation",
        "Each missing answer was drawn several times from a model of the other answers. No observed answer changed.",
        [Stats(stats), *(empty or [Notice("Every missing answer was filled.", "good")]), *map(Notice, evidence.notes)],
    )


def _attention(evidence: ImputationEvidence) -> Section:
    rows = [[each.name, " ".join(each.concerns), count(each.imputed)] for each in evidence.variables if each.concerns]
    more = (
        [Notice(f"{len(rows) - MAX_RANKED:,} more follow, in order, under Every variable.")]
        if rows[MAX_RANKED:]
        else []
    )
    return Section(
        "Variables to look at first",
        "These variables depend most on the imputation. That need not be a fault: "
        "people who do not answer often differ.",
        [Grid(["Variable", "Why", "Cells imputed"], rows[:MAX_RANKED], text_columns=2), *more] if rows else [],
    )


def _missingness(evidence: ImputationEvidence) -> Section:
    def cells(shares: ShareRange) -> list[str]:
        return [percent(shares.mean), f"{percent(shares.low, 0).removesuffix('%')}–{percent(shares.high, 0)}"]

    columns = ["Instrument", "Variables", "Records", "Skips, mean", "Skips, range"]
    rows = [
        [each.name, count(each.variables), count(each.records), *cells(each.skips), *cells(each.non_response)]
        for each in evidence.instruments
    ]
    blocks: list[Block] = [Grid([*columns, "No answer, mean", "No answer, range"], rows)] if rows else []
    if most := sorted((each for each in evidence.variables if each.non_response), key=lambda v: -(v.non_response or 0)):
        blocks.append(missingness_chart(most[:MAX_RANKED], evidence.records))
    return Section(
        "What was missing",
        "A skip is a question that was not asked, and stays empty. No answer means refused, not known or dropped out, "
        "on the question or on one in its skip rule. Means and ranges are over each instrument's variables.",
        blocks,
        folded=True,
    )


def _convergence(evidence: ImputationEvidence) -> Section:
    traced = [variable for variable in evidence.variables if variable.traces]
    unsettled = [variable.name for variable in traced if variable.convergence == "unsettled"]
    if unsettled:
        verdict = Notice(
            f"The chains have not converged for {len(unsettled):,} of {len(traced):,} variables: {listed(unsettled)}. "
            f"Run again with more iterations, such as {max(4 * evidence.iterations, 20)}.",
            "warning",
        )
    elif any(variable.r_hat for variable in traced):
        verdict = Notice("The chains agree as closely as chance allows, for every variable measured.", "good")
    else:
        verdict = Notice("Convergence was not measured. It takes at least 4 iterations.", "warning")
    worst = sorted(traced, key=lambda variable: (variable.convergence != "unsettled", -(variable.r_hat or 0)))
    charts = [trace_chart(variable, _VERDICTS[variable.convergence]) for variable in worst[:MAX_CHARTS]]
    return Section(
        "Have the chains settled?",
        "Each line follows one imputation's filled-in values. The lines should cross freely, with no trend. R-hat is "
        "near 1 when they do, though short chains reach 1.5 or 2 by chance. These are the highest.",
        [verdict, Gallery(charts)] if charts else [],
        folded=not unsettled,
    )


def _distributions(evidence: ImputationEvidence) -> Section:
    shown = [(each.name, each.distribution) for each in evidence.variables if each.distribution][:MAX_CHARTS]
    charts = [
        distribution_chart(name, shares.labels, {"Observed": shares.observed, "Imputed": shares.imputed})
        for name, shares in shown
    ]
    return Section(
        "Observed and imputed values",
        "For the variables that need most attention. The two may differ, but the imputed values should be believable.",
        [Gallery(charts)] if charts else [],
        folded=True,
    )


def _shifts(evidence: ImputationEvidence) -> Section:
    shifts = sorted(((v.name, v.shift) for v in evidence.variables if v.shift), key=lambda pair: -abs(pair[1].in_sd))
    blocks: list[Block] = [mean_shift_chart(shifts[:MAX_RANKED])] if shifts else []
    if found := evidence.correlations:
        summary = (
            f"Over {found.pairs:,} pairs of variables, a correlation moves by {found.mean_absolute:.3f} on average."
        )
        blocks += [Notice(summary), correlation_chart(found.largest)]
    return Section(
        "Shifts in means and correlations",
        "The largest changes from the answers given to the completed table, without survey weights. "
        "A mean that moves by under 0.1 standard deviations seldom matters.",
        blocks,
        folded=True,
    )


def _comparison(analysis: ApproachComparison) -> Section:
    fitted = {_APPROACHES[each.approach]: each for each in analysis.approaches if each.terms}
    found = {name: {term.term: term for term in each.terms} for name, each in fitted.items()}
    names = list(dict.fromkeys(term for terms in reversed(found.values()) for term in terms))
    intercepts = [name for name in names if name.startswith("(Intercept)")]
    pooled = found.get(_APPROACHES["imputation"], {})
    rows = [
        [
            name,
            *(_estimate(each.get(name), with_p=bool(intercepts)) for each in found.values()),
            percent(pooled[name].fmi if name in pooled else None, 0),
        ]
        for name in names
    ]
    rows.append(["Records used", *(count(each.rows) for each in fitted.values()), ""])
    blocks: list[Block] = [Grid(["Term", *fitted, "Missing information"], rows)] if fitted else []
    # Beside the slopes, an intercept would take up the whole scale.
    plotted = [name for name in names if name not in intercepts]
    series = {approach: [terms.get(name) for name in plotted] for approach, terms in found.items()}
    blocks += forest_plots(plotted, series, zero_line=bool(intercepts))
    blocks += [Notice(f"{_APPROACHES[each.approach]}: {each.why_not}") for each in analysis.approaches if each.why_not]
    return Section(
        f"Four ways to handle missing answers: {analysis.name}",
        "Estimates, with standard errors in brackets. Where they agree, the result does not hinge on the imputation. "
        "Missing information is the share of the uncertainty that is due to missing answers.",
        blocks,
        folded=True,
    )


def _estimate(term: TermResult | None, with_p: bool) -> str:
    if term is None:
        return "–"
    return with_se(term.estimate, term.se) + (f"\n{p_value(term.p)}" if with_p else "")


def _every_variable(evidence: ImputationEvidence) -> Section:
    columns = ["Variable", "Chains", "Left empty", "Skips", "No answer", "Not on instrument", "Imputed"]
    rows = [
        [
            each.name,
            _VERDICTS[each.convergence],
            " ".join(f"{count(cells.cells)}: {cells.reason}" for cells in each.unfilled if not cells.by_design),
            *map(count, (each.skipped, each.non_response, each.off_instrument, each.imputed)),
            number(each.r_hat),
            f"{each.shift.in_sd:+.3f}" if each.shift else "–",
            percent(each.shift.fmi if each.shift else None, 0),
        ]
        for each in evidence.variables
    ]
    concerning = frozenset(row for row, variable in enumerate(evidence.variables) if variable.concerns)
    return Section(
        "Every variable",
        "Each variable with a blank cell, the most in need of attention first.",
        [Grid([*columns, "R-hat", "Shift in SD", "Missing information"], rows, concerning, 3)] if rows else [],
        folded=True,
    )


def _models(evidence: ImputationEvidence) -> Section:
    used = [(each.name, model) for each in sorted(evidence.variables, key=lambda v: v.name) for model in each.models]
    uses = Counter(predictor for _, model in used for predictor in model.predictors)
    own = Counter(name for name, model in used if name not in model.predictors)
    everywhere = sorted(name for name in uses if uses[name] + own[name] == len(used) and len(used) > 3)
    rows = [
        [
            f"{name} ({model.group})" if model.group else name,
            MODEL_NAMES[model.model],
            ", ".join(predictor for predictor in model.predictors if predictor not in everywhere),
        ]
        for name, model in used
    ]
    columns = ["Variable", "Model", "Further predictors" if everywhere else "Predictors"]
    note = f"In every model but their own: {', '.join(everywhere)}." if everywhere else ""
    return Section(
        "Models and predictors",
        "What each variable was imputed from. Imputed values carry no direct link to a variable that is not listed.",
        [Grid(columns, rows, text_columns=3, note=note)] if rows else [],
        folded=True,
    )
