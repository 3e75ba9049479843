"""What synthesis changed, for a reviewer."""

from sdcportal.charts.bars import bar_trace
from sdcportal.charts.blocks import Block, Chart, Figure, Grid, Notice, Section, Stat, Stats
from sdcportal.charts.latent_classes import mixture_sections
from sdcportal.charts.style import MUTED, PALETTE, SHARE_TICKS, count, figure, number, row_axis
from sdcportal.engine.core import listed, percent
from sdcportal.engine.evidence import Calibration, SynthesisEvidence, VariableChanges
from sdcportal.engine.plan import METHODS

MAX_BARS = 20
# A variable is pointed out when the constraints fix it for this share of the records.
PINNED_SHARE = 0.1


def synthesis_sections(evidence: SynthesisEvidence) -> list[Section]:
    sections = [_overview(evidence), _kept_values(evidence.variables)]
    if evidence.calibration:
        sections.append(_calibration(evidence.calibration))
    return [*sections, *mixture_sections(evidence.mixtures)]


def _overview(evidence: SynthesisEvidence) -> Section:
    method = METHODS[evidence.method]
    within = f" Fitted within subgroups of {listed(evidence.within)}." if evidence.within else ""
    recomputed = f"Computed again from them: {listed(evidence.recomputed)}." if evidence.recomputed else ""
    stats = [
        Stat("Method", method.label, method.description + within),
        Stat("Variables replaced", f"{len(evidence.variables):,}", recomputed or "All others are left as they were."),
        Stat(
            "Records left wholly true",
            count(evidence.unchanged),
            f"Of {evidence.records:,}, in an average file. Nothing in the files marks them.",
        ),
    ]
    return Section(
        "What was replaced",
        "Each value of these variables was replaced by one that fits the record's other answers, skips and rules.",
        [Stats(stats), *(Notice(note, "warning") for note in evidence.notes)],
    )


def _kept_values(variables: tuple[VariableChanges, ...]) -> Section:
    ranked = sorted(variables, key=lambda each: -(_share(each.kept_true, each) or 0))
    pinned = [each.name for each in ranked if (_share(each.no_choice, each) or 0) >= PINNED_SHARE]
    grid = Grid(
        ["Variable", "Answers", "Kept their true value", "Share", "If merely shuffled", "Had no other choice"],
        [
            [
                each.name,
                count(each.answers),
                count(each.kept_true),
                percent(_share(each.kept_true, each), 0),
                percent(each.by_chance, 0),
                count(each.no_choice),
            ]
            for each in ranked
        ],
        frozenset(row for row, each in enumerate(ranked) if each.name in pinned),
    )
    blocks: list[Block] = [Chart(_bars(ranked[:MAX_BARS]), grid)]
    if pinned:
        remedy = "Synthesise or withhold the kept variables that depend on it."
        blocks.append(Notice(f"Skips, rules or the design fix {listed(pinned)} for many records. {remedy}", "warning"))
    return Section(
        "Values that stayed true",
        "A synthetic value sometimes equals the real one by chance. A reader cannot tell which, "
        "unless the record's skips and rules allow no other value.",
        blocks,
    )


def _bars(variables: list[VariableChanges]) -> Figure:
    rows = list(range(len(variables)))
    forced = [_share(each.no_choice, each) or 0 for each in variables]
    drawn = [(_share(each.kept_true, each) or 0) - share for each, share in zip(variables, forced, strict=True)]
    traces: list[Figure] = [
        bar_trace("No other choice", forced, PALETTE[1]),
        bar_trace("Drew the true value", drawn, PALETTE[5]),
        {
            "type": "scatter",
            "mode": "markers",
            "name": "If merely shuffled",
            "x": [each.by_chance for each in variables],
            "y": rows,
            "marker": {"symbol": "diamond", "size": 10, "color": "white", "line": {"color": MUTED, "width": 2}},
        },
    ]
    return figure(
        traces,
        height=110 + 30 * len(rows),
        barmode="stack",
        legend={"traceorder": "normal"},
        xaxis={"range": [0, 1.02], "tickformat": SHARE_TICKS, "title": {"text": "Share of answers"}},
        yaxis=row_axis([each.name for each in variables]),
    )


def _calibration(calibration: Calibration) -> Section:
    analyses = listed(calibration.analyses) or "None that uses a replaced variable."
    stats = [
        Stat("Declared analyses matched", str(len(calibration.analyses)), analyses),
        Stat(
            "Sums matched",
            f"{calibration.moments:,}",
            "A smaller study gets fewer, so that they cannot reveal individuals.",
        ),
        Stat(
            "Typical gap",
            number(calibration.gap_after, 2),
            f"In standard errors, down from {number(calibration.gap_before, 2)}. It is left above zero on purpose.",
        ),
    ]
    return Section(
        "Calibration",
        "Several values were drawn for each record, and one was picked so that the file's totals and associations "
        "are close to the real ones. "
        "The matched analyses agree by design, so judge the files by the undeclared ones under Analyses.",
        [Stats(stats)],
    )


def _share(records: int | None, variable: VariableChanges) -> float | None:
    return records / variable.answers if records is not None and variable.answers else None
