"""Keeping the values of the columns that the scan flags out of the evidence.

A name or a ZIP code identifies however many people share it. So what describes the files sees such a column as free
text, which is neither analysed nor tabulated.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sdcportal.engine.evidence.risk import RiskEvidence
from sdcportal.engine.evidence.scan import ScanEvidence
from sdcportal.engine.evidence.utility import AnalysisComparison
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.tables import MAIN, qualified
from sdcportal.engine.records.joins import with_children
from sdcportal.engine.records.records import Comparison, Records

_NOT_SHOWN = "Its estimates are not shown, because it uses a column that seems to hold identifiers."


@dataclass(frozen=True)
class Unquotable:
    names: frozenset[str]

    @classmethod
    def of(cls, scan: ScanEvidence | None) -> "Unquotable":
        return cls(frozenset(finding.variable for finding in scan.open_findings) if scan else frozenset())

    def hidden(self, comparison: Comparison) -> Comparison:
        observed, files = ([self.as_text(each) for each in side] for side in (comparison.observed, comparison.files))
        return replace(comparison, original=self.as_text(comparison.original), observed=observed, files=files)

    def as_text(self, records: Records, table: str = MAIN) -> Records:
        if not self.names:
            return records
        variables = records.codebook.variables
        flagged = (each for name, each in variables.items() if self.names & {qualified(table, name), each.summary_of})
        codebook = records.codebook.with_variables(*(each.model_copy(update={"type": "text"}) for each in flagged))
        children = {
            name: replace(each, records=self.as_text(each.records, name)) for name, each in records.children.items()
        }
        return with_children(replace(records, codebook=codebook), children)

    def in_analysis(self, analysis: Analysis) -> bool:
        tables = (MAIN, analysis.table or MAIN)
        return any(
            qualified(table, name) in self.names
            for name in (*analysis.mentions(), analysis.grouping)
            if name
            for table in tables
        )

    def without_their_analyses(self, plan: Plan) -> Plan:
        return plan.model_copy(update={"analyses": tuple(each for each in plan.analyses if not self.in_analysis(each))})

    def without_their_groups(self, risk: RiskEvidence) -> RiskEvidence:
        """Matching needs the keys as they are, so the groups that it names are taken out afterwards."""
        intruders = (
            each if self.names.isdisjoint(each.keys) else each.model_copy(update={"exposed": ()})
            for each in risk.intruders
        )
        return risk.model_copy(update={"intruders": tuple(intruders)})

    def declared(
        self, analyses: Sequence[Analysis], results: Iterable[AnalysisComparison]
    ) -> tuple[AnalysisComparison, ...]:
        """The results in the order of the analyses. One that uses such a column keeps only what the policy judges."""
        by_name = {each.name: each for each in results}
        for name in by_name.keys() & {each.name for each in analyses if self.in_analysis(each)}:
            full = by_name[name]
            by_name[name] = AnalysisComparison(
                name=name,
                overlap=full.overlap,
                records=full.records,
                touched=full.touched,
                calibrated=full.calibrated,
                notes=(_NOT_SHOWN,),
            )
        return tuple(by_name[each.name] for each in analyses if each.name in by_name)
