"""The utility evidence as a reviewer reads it: will it mislead?"""

from sdcportal.charts.bars import bars
from sdcportal.charts.blocks import Block, Chart, Grid, Notice, Section, Stat, Stats
from sdcportal.charts.forest import forest_plot, interval_text
from sdcportal.charts.style import count, number, percent
from sdcportal.engine.evidence.utility import (
    AnalysisComparison,
    Change,
    GroupOutcome,
    GroupTable,
    TermComparison,
    UtilityEvidence,
)
from sdcportal.engine.plan.policy import Policy

MAX_CHANGES = 30
WORST_PLOTTED = 3
_INTERCEPT = "(Intercept)"
_CHANGES: dict[Change | None, str] = {
    "sign": "changes sign",
    "lost": "no longer significant",
    "gained": "becomes significant",
    None: "",
}


def utility_sections(evidence: UtilityEvidence, policy: Policy) -> list[Section]:
    return [
        _summary(evidence),
        *(analysis_section(analysis) for analysis in evidence.declared),
        _battery(evidence, policy),
        *([_subgroups(evidence)] if evidence.subgroups else []),
        *([_battery_detail(evidence)] if evidence.undeclared else []),
    ]


def analysis_section(analysis: AnalysisComparison) -> Section:
    """A declared analysis, or a reviewer's own."""
    blocks: list[Block] = [Notice(note, "warning") for note in analysis.notes]
    if analysis.calibrated:
        blocks.append(Notice("The synthesis was calibrated to this analysis, so it is no test of the files."))
    if not analysis.touched:
        blocks.append(Notice("None of its variables is synthesised."))
    if analysis.terms:
        blocks += [_forest(analysis), _terms(analysis.terms)]
    blocks += [_group_tables(analysis.tables)] if analysis.tables else []
    sentence = (
        f"Mean interval overlap is {_overlap(analysis.overlap)}, on {count(analysis.records or None)} records. "
        "Bias/SE is the shift in standard errors. Coverage error is how often the released interval would miss, "
        "where 5% is perfect. Changed conclusions are highlighted."
    )
    return Section(analysis.name, sentence if analysis.terms else "This analysis could not be compared.", blocks)


def _summary(evidence: UtilityEvidence) -> Section:
    terms = [term for analysis in (*evidence.declared, *evidence.undeclared) for term in analysis.terms]
    stats = [
        Stat(
            "Declared analyses", _overlap(evidence.declared_overlap), f"mean overlap, {len(evidence.declared)} tested"
        ),
        Stat(
            "Undeclared analyses",
            _overlap(evidence.undeclared_overlap),
            f"mean overlap, {len(evidence.undeclared)} tested",
        ),
        Stat("Changed conclusions", count(sum(bool(term.change) for term in terms)), f"of {len(terms):,} estimates"),
    ]
    if evidence.propensity:
        note = f"at 1 or less, a model cannot tell the files from the data (pMSE {number(evidence.propensity.pmse, 2)})"
        stats.append(Stat("pMSE ratio", f"{evidence.propensity.ratio:.2f}", note))
    blocks: list[Block] = [Stats(stats[not evidence.declared :])]
    if changed := [(analysis, term) for analysis in evidence.declared for term in analysis.changes]:
        blocks.append(_changes(changed))
    if evidence.sampled_records:
        blocks.append(Notice(f"The subgroup scan and pMSE use a sample of {evidence.sampled_records:,} records."))
    return Section(
        "Will it mislead?",
        "Each analysis is run on the confidential data and on the released files. Interval overlap is 1 when the two "
        "95% intervals are identical, 0 when they just touch, and negative when they are apart.",
        blocks,
    )


def _changes(changed: list[tuple[AnalysisComparison, TermComparison]]) -> Grid:
    rows = [
        [analysis.name, term.term, _CHANGES[term.change], interval_text(term.observed), interval_text(term.released)]
        for analysis, term in sorted(changed, key=lambda entry: entry[1].overlap)[:MAX_CHANGES]
    ]
    columns = ["Analysis", "Term", "Conclusion", "Confidential", "Released"]
    return Grid(columns, rows, frozenset(range(len(rows))), text_columns=3)


def _forest(analysis: AnalysisComparison, title: str = "") -> Chart:
    """An intercept is on a scale of its own, and would squeeze every other interval to a dot."""
    effects = [term for term in analysis.terms if not term.term.startswith(_INTERCEPT)]
    terms = effects or list(analysis.terms)
    return forest_plot(
        [term.term for term in terms],
        {"Confidential": [term.observed for term in terms], "Released": [term.released for term in terms]},
        title,
        overlaps=[term.overlap for term in terms],
    )


def _terms(terms: tuple[TermComparison, ...]) -> Grid:
    rows = [
        [
            term.term,
            _CHANGES[term.change],
            *(
                f"{number(side.estimate)} ({number(side.se, 2)})" if side else "–"
                for side in (term.observed, term.released)
            ),
            _overlap(term.bias_over_se),
            _overlap(term.overlap),
            percent(term.coverage_error),
        ]
        for term in terms
    ]
    columns = ["Term", "Conclusion", "Confidential (SE)", "Released (SE)", "Bias/SE", "Overlap", "Coverage error"]
    return Grid(columns, rows, frozenset(row for row, term in enumerate(terms) if term.change), 2, "Each estimate")


def _group_tables(tables: tuple[GroupTable, ...]) -> Grid:
    def outcome(side: GroupOutcome | None, binary: bool) -> str:
        if side is None:
            return "withheld"
        return (
            f"{side.estimate:.1%} ({side.se * 100:.1f})"
            if binary
            else f"{number(side.estimate)} ({number(side.se, 2)})"
        )

    rows: list[list[str]] = []
    changed = set()
    for table in tables:
        for index, row in enumerate(table.rows):
            sides = (row.observed, row.released)
            shares = (percent(side.share) if side else "withheld" for side in sides)
            rows.append(
                ["" if index else table.variable, row.label, *shares, *(outcome(s, table.binary) for s in sides)]
            )
        changed |= {len(rows)} if table.change else set()
        test = "Test that the groups differ" + (f": {_CHANGES[table.change]}" if table.change else "")
        rows.append(["", test, "", "", _p(table.observed_p), _p(table.released_p)])
    sides_of = ("confidential", "released")
    columns = ["Unadjusted, by", "Group", *(f"Share, {s}" for s in sides_of), *(f"Outcome (SE), {s}" for s in sides_of)]
    return Grid(columns, rows, frozenset(changed), 2, "The outcome in each group, unadjusted")


def _battery(evidence: UtilityEvidence, policy: Policy) -> Section:
    analyses = sorted(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)
    block: Block = Notice("The data are too few for any automatic analysis.", "warning")
    if analyses:
        grid = Grid(
            ["Analysis", "Records", "Overlap", "Changed conclusions"],
            [
                [
                    each.name,
                    count(each.records or None),
                    _overlap(each.overlap),
                    f"{len(each.changes)} of {len(each.terms)}",
                ]
                for each in analyses
            ],
        )
        series = {"Released": [analysis.overlap or 0 for analysis in analyses]}
        limit = policy.min_undeclared_overlap or None
        block = Chart(bars([each.name for each in analyses], series, "Interval overlap", limit, shares=False), grid)
    return Section(
        "Analyses that nobody declared",
        "Investigators will ask questions of their own. These regressions were chosen automatically from the data, "
        f"and the synthesis was not told of them. Their mean overlap is {_overlap(evidence.undeclared_overlap)}.",
        [block],
    )


def _subgroups(evidence: UtilityEvidence) -> Section:
    rows = [[group.description, count(group.records), _overlap(group.overlap)] for group in evidence.subgroups]
    return Section(
        "Subgroups where inference is worst",
        "Synthesis can erase a pattern that holds in one group only. Simple regressions were repeated in each group, "
        "and these agreed least. If one matters, declare an analysis of it or synthesise within it.",
        [Grid(["Subgroup", "Records", "Overlap"], rows)],
        folded=True,
    )


def _battery_detail(evidence: UtilityEvidence) -> Section:
    changed = [(analysis, term) for analysis in evidence.undeclared for term in analysis.changes]
    worst = sorted(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)[:WORST_PLOTTED]
    plots = [_forest(analysis, analysis.name) for analysis in worst if analysis.terms]
    return Section(
        "The worst undeclared analyses, and changed conclusions",
        "Those with the least overlap come first. An estimate near the 5% line can cross it with hardly any shift.",
        [*plots, _changes(changed) if changed else Notice("No conclusion changes.", "good")],
        folded=True,
    )


def _overlap(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _p(p: float | None) -> str:
    return "–" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
