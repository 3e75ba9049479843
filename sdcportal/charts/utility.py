"""The utility evidence as a reviewer reads it: will it mislead?"""

from sdcportal.charts.bars import bars
from sdcportal.charts.blocks import Block, Chart, Grid, Notice, Section, Stat, Stats
from sdcportal.charts.curves import curve_blocks
from sdcportal.charts.forest import forest_plots, interval_text
from sdcportal.charts.style import count, number, overlap, p_value, with_se
from sdcportal.engine.core import percent
from sdcportal.engine.evidence import (
    AnalysisComparison,
    Change,
    GroupOutcome,
    GroupTable,
    TermComparison,
    UtilityEvidence,
)
from sdcportal.engine.plan import Policy

MAX_CHANGES = 30
MAX_PLOTTED = 3
_INTERCEPT = "(Intercept)"
_CHANGES: dict[Change | None, str] = {
    "sign": "changes sign",
    "lost": "is no longer significant",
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
        blocks.append(Notice("The synthesis was tuned to this analysis, so other analyses may agree less."))
    if not analysis.touched:
        blocks.append(Notice("None of its variables is synthesised."))
    # Curves take the place of a forest, in which a median time would share an axis with shares.
    blocks += forests(analysis) if analysis.terms and (analysis.ratio or not analysis.curves) else []
    blocks += curve_blocks(analysis.curves) if analysis.curves else []
    blocks += [_terms(analysis)] if analysis.terms else []
    blocks += [_group_tables(analysis.tables)] if analysis.tables else []
    changed = "; ".join(f"{term.term} {_CHANGES[term.change]}" for term in analysis.changes[:3])
    sentence = f"Mean interval overlap is {overlap(analysis.overlap)}, on {count(analysis.records or None)} records. "
    more = f"; and {len(analysis.changes) - 3} more" if len(analysis.changes) > 3 else ""
    sentence += f"Changed conclusions: {changed}{more}." if changed else "No conclusion changes."
    return Section(analysis.name, sentence if analysis.terms else "This analysis could not be compared.", blocks)


def _summary(evidence: UtilityEvidence) -> Section:
    terms = [term for analysis in (*evidence.declared, *evidence.undeclared) for term in analysis.terms]
    changed = [(analysis, term) for analysis in evidence.declared for term in analysis.changes]
    stats = [
        Stat(title, overlap(mean), f"mean overlap, {len(analyses)} tested")
        for title, mean, analyses in (
            ("Declared analyses", evidence.declared_overlap, evidence.declared),
            ("Undeclared analyses", evidence.undeclared_overlap, evidence.undeclared),
        )
        if analyses
    ]
    where = f"of {len(terms):,} estimates; {len(changed) or 'none'} in a declared analysis"
    stats.append(Stat("Changed conclusions", count(sum(bool(term.change) for term in terms)), where))
    if evidence.propensity:
        note = f"at 1 or less, a model cannot tell the files from the data (pMSE {number(evidence.propensity.pmse, 2)})"
        stats.append(Stat("pMSE ratio", f"{evidence.propensity.ratio:.2f}", note))
    blocks: list[Block] = [Stats(stats)]
    if changed:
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
    worst = sorted(changed, key=lambda entry: entry[1].overlap)[:MAX_CHANGES]
    rows = [
        [analysis.name, term.term, _CHANGES[term.change], interval_text(term.observed), interval_text(term.released)]
        for analysis, term in sorted(worst, key=lambda entry: entry[0].name)
    ]
    columns = ["Analysis", "Term", "Conclusion", "Confidential", "Released"]
    return Grid(columns, rows, frozenset(range(len(rows))), text_columns=3, grouped=True)


def forests(analysis: AnalysisComparison, title: str = "") -> list[Chart]:
    """Forest plots without the intercept, which has another scale and is seldom of interest."""
    effects = [
        term for term in analysis.terms if term.kind in ("effect", "figure") and not term.term.startswith(_INTERCEPT)
    ]
    terms = effects or list(analysis.terms)
    return forest_plots(
        [term.term for term in terms],
        {"Confidential": [term.observed for term in terms], "Released": [term.released for term in terms]},
        title,
        overlaps=[term.overlap for term in terms],
        zero_line=len(effects) < len(analysis.terms),
        ratio=analysis.ratio if effects else None,
    )


def _terms(analysis: AnalysisComparison) -> Grid:
    terms = (*analysis.terms, *analysis.auxiliary)
    rows = [
        [
            term.term,
            _CHANGES[term.change],
            *(with_se(side.estimate, side.se) if side else "–" for side in (term.observed, term.released)),
            "–" if term.bias_over_se is None else f"{term.bias_over_se:.2f}",
            overlap(term.overlap),
            percent(term.coverage_error),
        ]
        for term in terms
    ]
    columns = ["Term", "Conclusion", "Confidential (SE)", "Released (SE)", "Bias/SE", "Overlap", "Coverage error"]
    note = (
        "Bias/SE is the shift in standard errors. Coverage error is how often the released interval would miss, "
        "where 5% is perfect."
    )
    note += " Estimates are the logarithms of the ratios." if analysis.ratio else ""
    note += f" Not counted in the mean overlap: {', '.join(term.term for term in analysis.auxiliary)}." * bool(
        analysis.auxiliary
    )
    changed = frozenset(row for row, term in enumerate(terms) if term.change)
    return Grid(columns, rows, changed, text_columns=2, folded_as="Each estimate", note=note)


def _group_tables(tables: tuple[GroupTable, ...]) -> Grid:
    def outcome(side: GroupOutcome | None, binary: bool) -> str:
        if side is None:
            return "withheld"
        return f"{percent(side.estimate)} ({side.se * 100:.1f})" if binary else with_se(side.estimate, side.se)

    rows: list[list[str]] = []
    changed = set()
    for table in tables:
        for row in table.rows:
            sides = (row.observed, row.released)
            shares = (percent(side.share) if side else "withheld" for side in sides)
            rows.append([table.variable, row.label, *shares, *(outcome(s, table.binary) for s in sides)])
        changed |= {len(rows)} if table.change else set()
        test = "Test that the groups differ" + (f": {_CHANGES[table.change]}" if table.change else "")
        rows.append([table.variable, test, "", "", p_value(table.observed_p), p_value(table.released_p)])
    sides_of = ("confidential", "released")
    columns = ["Unadjusted, by", "Group", *(f"Share, {s}" for s in sides_of), *(f"Outcome (SE), {s}" for s in sides_of)]
    return Grid(
        columns,
        rows,
        frozenset(changed),
        text_columns=2,
        folded_as="The outcome in each group, unadjusted",
        grouped=True,
    )


def _battery(evidence: UtilityEvidence, policy: Policy) -> Section:
    analyses = sorted(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)
    block: Block = Notice("There are too few records for any automatic analysis.", "warning")
    if analyses:
        grid = Grid(
            ["Analysis", "Records", "Overlap", "Changed conclusions"],
            [
                [
                    each.name,
                    count(each.records or None),
                    overlap(each.overlap),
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
        "and the synthesis was not told of them. The policy's limit applies to their mean overlap, which is "
        f"{overlap(evidence.undeclared_overlap)}.",
        [block],
    )


def _subgroups(evidence: UtilityEvidence) -> Section:
    rows = [[group.description, count(group.records), overlap(group.overlap)] for group in evidence.subgroups]
    return Section(
        "Subgroups where inference is worst",
        "Synthesis can erase a pattern that holds in one group only. Simple regressions were repeated in each group, "
        "and these agreed least. If one matters, declare an analysis of it or synthesise within it.",
        [Grid(["Subgroup", "Records", "Overlap"], rows)],
        folded=True,
    )


def _battery_detail(evidence: UtilityEvidence) -> Section:
    changed = [(analysis, term) for analysis in evidence.undeclared for term in analysis.changes]
    worst = sorted(evidence.undeclared, key=lambda analysis: analysis.overlap or 0)[:MAX_PLOTTED]
    plots = [plot for analysis in worst for plot in forests(analysis, analysis.name)]
    return Section(
        "The worst undeclared analyses, and changed conclusions",
        "Those with the least overlap come first. An estimate near the 5% line can cross it with hardly any shift.",
        [*plots, _changes(changed) if changed else Notice("No conclusion changes.", "good")],
        folded=True,
    )
