"""Everything that can be refused, or should be said, before a run draws anything."""

from sdcportal.engine.inference.analyses import check_analyses
from sdcportal.engine.plan.mentions import entries_of, why_withheld
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.protect import check_protections, protect
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.identifiers import identifier_notes
from sdcportal.engine.synthesize.high_risk.mitigate import check_high_risk
from sdcportal.engine.synthesize.stage import check_synthesis
from sdcportal.engine.tables.table import Table


def preflight(records: Records, plan: Plan) -> tuple[str, ...]:
    """Notes for the steward. Raises InputError for a plan that cannot be followed."""
    notes = (*check_protections(records, plan), *check_synthesis(records, plan), *check_high_risk(records, plan))
    check_analyses(protect([records], records, plan)[0], plan)
    return (*notes, *identifier_notes(records, plan))


def withheld(table: Table, plan: Plan) -> dict[str, str]:
    types = {name: column.type for name, column in table.items()}
    return {name: reason for name in entries_of(plan, types) if (reason := why_withheld(name, plan, types))}
