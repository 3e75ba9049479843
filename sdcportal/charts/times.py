"""The Times tab: what became of the dates, whom an interval finds, and what the blur cost."""

import math

from sdcportal.charts.bars import bars
from sdcportal.charts.blocks import Block, Chart, Grid, Notice, Section, Stat, Stats
from sdcportal.charts.style import overlap
from sdcportal.engine.core import exact_percent, percent
from sdcportal.engine.evidence import ONE_INTERVAL, SEVERAL_INTERVALS, RiskEvidence, TimeEvidence
from sdcportal.engine.plan import Policy

_METHODS = {"days": "Days from the index", "shift": "Shifted", None: "None released"}


def time_sections(times: TimeEvidence, risk: RiskEvidence, policy: Policy) -> list[Section]:
    chooser = "chosen by the run" if times.chosen_by_the_run else "set by the steward"
    blur = Stat("Blur of each gap", exact_percent(times.blur), f"A standard deviation, {chooser}")
    sentence = "An exact interval can identify a person, so the gaps between each person’s times are blurred."
    if times.redrawn:
        blur = Stat("Gaps between times", "Redrawn", f"A typical gap moved by a factor of {math.exp(times.blur):.1f}")
        sentence = (
            "An exact interval can identify a person, and blur would not hide it among so few. So the gaps between "
            "each person’s times are redrawn, in a way that keeps survival curves and the main hazard ratios."
        )
    stats = [Stat("Dates", _METHODS[times.method], f"The index date is {times.index}" if times.index else ""), blur]
    return [Section("How times are released", sentence, [Stats(stats)]), *_found(risk, policy), *_cost(times)]


def _found(risk: RiskEvidence, policy: Policy) -> list[Section]:
    if (one := risk.measurements.get(ONE_INTERVAL)) is None:
        return []
    shares = dict(sorted(one.parts.items(), key=lambda each: -each[1]))
    plot = bars(list(shares), {"Released": list(shares.values())}, "People found", policy.max_expected_match_rate)
    grid = Grid(["Known to the day", "People found"], [[name, percent(share)] for name, share in shares.items()])
    blocks: list[Block] = [Chart(plot, grid)]
    if several := risk.measurements.get(SEVERAL_INTERVALS):
        blocks.append(Notice(several.finding))
    sentence = "The share of people found by an intruder who knows their quasi-identifiers and this one interval."
    return [Section("Whom one interval finds", sentence, blocks)]


def _cost(times: TimeEvidence) -> list[Section]:
    rows = [
        [
            each.variable,
            percent(each.changed, 0),
            percent(each.typical_change),
            f"{each.curve_gap:.3f}",
            "" if each.cox_overlap is None else overlap(each.cox_overlap),
        ]
        for each in times.costs
    ]
    grid = Grid(
        ["Time", "Values changed", "Typical change", "Largest gap between curves", "Cox overlap"],
        rows,
        note="The curves are survival curves for a time with a status, and distributions otherwise, while 20 people "
        "remain. Cox overlap compares the confidence intervals of a model of that time: 1 means the same.",
    )
    sentence = (
        "Each released time is compared with the real one, with nothing else changed. "
        "The Analyses tab includes this effect."
    )
    return [Section("What the blur cost", sentence, [grid])] if rows else []
