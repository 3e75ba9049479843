"""A search's recipes, with risk against utility."""

from typing import Any

from sdcportal.charts.blocks import Chart, Grid, Notice, Section
from sdcportal.charts.labels import label
from sdcportal.charts.style import INK, MUTED, PALETTE, SHARE_TICKS, figure, overlap
from sdcportal.engine.core import percent
from sdcportal.engine.evidence import SearchResult, Trial
from sdcportal.engine.plan import Policy

_SCREENING = (
    "To save time, recipes first get a quick test of their utility. If one does no better than a recipe that has "
    "already passed, it is set aside and its risk is not measured."
)
_OUTLINE = {"line": {"color": "white", "width": 1}}


def search_sections(result: SearchResult, policy: Policy) -> list[Section]:
    conclusion = Notice(result.conclusion, "bad" if result.recommended is None else "good")
    sentence = (
        "Each point is a recipe. Lower means that people are harder to find, and further right that analyses come out "
        "closer to the real data’s. The dotted line, the frontier, joins the recipes that no other beats on both. A "
        "recipe inside both limits can still fail another check."
    )
    if any(trial.only_screened for trial in result.trials):
        sentence += " Recipes that were set aside after a quick test are not drawn."
    return [
        Section("Risk against utility", sentence, [conclusion, *([_chart(result, policy)] if result.frontier else [])])
    ]


def trials_grid(result: SearchResult) -> Grid:
    rows = [
        (
            f"{at + 1}. {trial.variation.title}",
            outcome(trial),
            percent(trial.risk, 2),
            overlap(trial.utility),
            overlap(trial.screened_utility),
        )
        for at, trial in enumerate(result.trials)
    ]
    recommended = frozenset() if result.recommended is None else frozenset([result.recommended])
    note = _SCREENING if any(trial.only_screened for trial in result.trials) else ""
    return Grid(("Recipe", "Result", "Risk", "Utility", "Quick test"), rows, recommended, text_columns=2, note=note)


def outcome(trial: Trial) -> str:
    if trial.only_screened:
        return "Set aside"
    if trial.unfinished or trial.passed:
        return trial.unfinished or "Passes"
    first, *others = trial.failed_checks
    return f"Fails “{first.title}”" + (f" and {len(others)} more" if others else "")


def _chart(result: SearchResult, policy: Policy) -> Chart:
    measured = [at for at, trial in enumerate(result.trials) if None not in (trial.risk, trial.utility)]
    best = [at for at in measured if at == result.recommended]

    def points(name: str, chosen: list[int], **style: Any) -> dict[str, Any]:
        trials = [result.trials[at] for at in chosen]
        return {
            "type": "scatter",
            "name": name,
            "mode": "markers+text",
            "x": [trial.utility for trial in trials],
            "y": [trial.risk for trial in trials],
            "text": [str(at + 1) for at in chosen],
            "textfont": {"color": "white", "size": 11},
            "hovertext": [label(trial.variation.title) for trial in trials],
            "hoverinfo": "text",
            "cliponaxis": False,
            **style,
        }

    passing = [at for at in measured if result.trials[at].passed]
    traces = [
        points("Frontier", result.frontier, mode="lines", line={"color": MUTED, "dash": "dot"}),
        points(
            "Passes", [at for at in passing if at not in best], marker={"size": 19, "color": PALETTE[0], **_OUTLINE}
        ),
        points(
            "Fails",
            [at for at in measured if at not in passing],
            marker={"size": 18, "color": PALETTE[1], "symbol": "square", **_OUTLINE},
        ),
        points("Recommended", best, marker={"size": 26, "color": PALETTE[2], "symbol": "star", **_OUTLINE}),
    ]
    by_weighted_n = policy.judge_by == "weighted_n"
    max_risk, min_utility = (
        policy.max_high_risk_share if by_weighted_n else policy.max_expected_match_rate,
        policy.min_undeclared_overlap,
    )
    limit = {"type": "line", "line": {"color": INK, "dash": "dash", "width": 2}}
    shapes = [
        limit
        | {
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": max_risk,
            "y1": max_risk,
            "name": "Policy limits",
            "showlegend": True,
        }
    ]
    shapes += [limit | {"yref": "paper", "y0": 0, "y1": 1, "x0": min_utility, "x1": min_utility}] if min_utility else []
    risk_title = "Records still at high risk, worst key" if by_weighted_n else "Expected matches, strongest intruder"
    top = 1.15 * max(max_risk, *(result.trials[at].risk or 0 for at in measured))
    layout = {
        "xaxis": {"title": {"text": "Utility: overlap in undeclared analyses"}},
        "yaxis": {"title": {"text": risk_title}, "tickformat": SHARE_TICKS, "range": [0, top]},
    }
    return Chart(figure([trace for trace in traces if trace["x"]], 440, shapes=shapes, **layout), trials_grid(result))
