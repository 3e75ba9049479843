"""The figures on the imputation's pages."""

from collections.abc import Sequence
from typing import Any

from sdcportal.charts.blocks import Chart, Grid
from sdcportal.charts.style import MUTED, OBSERVED, PALETTE, RELEASED, figure, label, number, percent
from sdcportal.engine.evidence.imputation import CorrelationShift, Distribution, MeanShift, VariableDiagnostics

_SMALL = 250


def missingness_chart(variables: Sequence[VariableDiagnostics], records: int) -> Chart:
    kinds = {
        "No answer": (RELEASED, [each.non_response for each in variables]),
        "Not on the instrument": (PALETTE[5], [each.off_instrument for each in variables]),
        "Skipped": (MUTED, [each.skipped for each in variables]),
    }
    shares = {kind: [cells and cells / records for cells in counts] for kind, (_, counts) in kinds.items()}
    shares = {kind: each for kind, each in shares.items() if any(each)}
    traces = [_bars(each, kinds[kind][0]) | {"name": kind} for kind, each in shares.items()]
    names = [variable.name for variable in variables]
    axis = {"title": {"text": "Share of all records"}, "tickformat": ".0%", "hoverformat": ".1%"}
    return Chart(
        figure(traces, **_rows(names), xaxis=axis, barmode="stack", showlegend=True, legend={"traceorder": "normal"}),
        Grid(
            ["Variable", *shares],
            [[name, *map(percent, row)] for name, *row in zip(names, *shares.values(), strict=True)],
        ),
        "The variables with most non-response",
    )


def trace_chart(variable: VariableDiagnostics, verdict: str) -> Chart:
    iterations = list(range(1, len(variable.traces[0]) + 1))
    chains = {f"Chain {chain}": list(means) for chain, means in enumerate(variable.traces[: len(PALETTE)], 1)}
    traces = [{"type": "scatter", "mode": "lines", "name": name, "x": iterations, "y": y} for name, y in chains.items()]
    return Chart(
        figure(
            traces,
            _SMALL,
            showlegend=False,
            margin={"t": 8},
            xaxis={"title": {"text": "Iteration"}, "dtick": max(len(iterations) // 5, 1)},
            yaxis={"title": {"text": label(variable.shift.of if variable.shift else "", 24)}},
        ),
        Grid(
            ["Iteration", *chains],
            [[str(at), *map(number, row)] for at, *row in zip(iterations, *chains.values(), strict=True)],
        ),
        f"{variable.name}: R-hat {number(variable.r_hat)}, {verdict.lower()}" if variable.r_hat else variable.name,
    )


def distribution_chart(name: str, shares: Distribution) -> Chart:
    traces = [
        _bars(shares.observed, OBSERVED) | {"name": "Observed"},
        _bars(shares.imputed, RELEASED) | {"name": "Imputed"},
    ]
    rows = zip(shares.labels, map(percent, shares.observed), map(percent, shares.imputed), strict=True)
    return Chart(
        figure(traces, **_rows(shares.labels) | {"height": 340}, xaxis={"tickformat": ".0%", "hoverformat": ".1%"}),
        Grid(["Value", "Observed", "Imputed"], list(rows)),
        name,
    )


def mean_shift_chart(shifts: Sequence[tuple[str, MeanShift]]) -> Chart:
    reach = max(0.1, *(abs(shift.in_sd) for _, shift in shifts)) * 1.05
    rows = [
        [name, each.of, number(each.observed, 4), number(each.completed, 4), f"{each.in_sd:+.3f}", percent(each.fmi, 0)]
        for name, each in shifts
    ]
    return Chart(
        figure(
            [_bars([round(shift.in_sd, 4) for _, shift in shifts], RELEASED) | {"name": ""}],
            **_rows([name for name, _ in shifts]),
            xaxis={"title": {"text": "Shift in the mean, in standard deviations"}, "range": [-reach, reach]},
        ),
        Grid(
            ["Variable", "Measure", "Observed", "Completed", "Shift in SD", "Missing information"], rows, text_columns=2
        ),
        "Means",
    )


def correlation_chart(pairs: Sequence[CorrelationShift]) -> Chart:
    names = [f"{pair.first} with {pair.second}" for pair in pairs]
    dots = {"type": "scatter", "mode": "markers", "y": list(range(len(pairs)))}
    traces = [
        dots
        | {"name": name, "x": [round(x, 3) for x in values], "marker": {"color": color, "size": 9, "symbol": shape}}
        for name, values, color, shape in (
            ("Records that answered both", [pair.observed for pair in pairs], OBSERVED, "circle"),
            ("Completed table", [pair.completed for pair in pairs], RELEASED, "diamond"),
        )
    ]
    rows = [[name, f"{pair.observed:.3f}", f"{pair.completed:.3f}"] for name, pair in zip(names, pairs, strict=True)]
    return Chart(
        figure(traces, **_rows(names), xaxis={"title": {"text": "Correlation"}}),
        Grid(["Pair", "Answered both", "Completed"], rows),
        "Correlations",
    )


def _bars(values: Sequence[float | None], color: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "x": list(values),
        "y": list(range(len(values))),
        "marker": {"color": color},
    }


def _rows(names: Sequence[str]) -> dict[str, Any]:
    """The layout of a chart with a row for each name. Rows are numbered, because shortened names may coincide."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name, 48) for name in names]}
    return {"height": 100 + 28 * len(names), "yaxis": ticks | {"range": [len(names) - 0.5, -0.5], "zeroline": False}}
