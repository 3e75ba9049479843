"""Everything that can be refused, settled or said about a recipe before a run draws anything."""

from sdcportal.engine.errors import listed
from sdcportal.engine.frozen import Frozen
from sdcportal.engine.inference.analyses import check_analyses
from sdcportal.engine.plan.congeniality import uncongenial
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.progress import Progress, unwatched
from sdcportal.engine.records.protect import check_protections, protect
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.foresight import also_replacing, foresee_giveaways
from sdcportal.engine.risk.identifiers import identifier_notes
from sdcportal.engine.synthesize.high_risk.mitigate import check_high_risk
from sdcportal.engine.synthesize.rare import rare_answer_notes, with_rare_answers_merged
from sdcportal.engine.synthesize.stage import check_synthesis


class Preflight(Frozen):
    notes: tuple[str, ...]
    """On how the data meets the plan."""
    also_replaced: dict[str, str]
    """Each column that `replace_giveaways` adds, with the variable that it would give away."""
    uncongenial: tuple[str, ...]

    @property
    def sentences(self) -> tuple[str, ...]:
        added = (
            f"Also synthesised, because {listed(dict.fromkeys(self.also_replaced.values()))} could be worked out "
            f"otherwise: {listed(self.also_replaced, at_most=30)}."
        )
        return (*self.notes, *([added] if self.also_replaced else []), *self.uncongenial)


def preflight(records: Records, plan: Plan, progress: Progress = unwatched) -> Preflight:
    """Raises InputError for a plan that cannot be followed."""
    notes = (*check_synthesis(records, plan), *check_high_risk(records, plan))
    wanted = plan.synthesize is not None and plan.synthesize.replace_giveaways
    also_replaced = foresee_giveaways(records, plan, progress) if wanted else {}
    plan = also_replacing(plan, records, also_replaced)
    if also_replaced:
        check_synthesis(records, plan)
    merged = with_rare_answers_merged(plan, records)
    notes = (*check_protections(records, merged), *notes, *rare_answer_notes(records, plan))
    check_analyses(protect([records], records, merged)[0], merged)
    return Preflight(
        notes=(*notes, *identifier_notes(records, plan)),
        also_replaced=also_replaced,
        uncongenial=tuple(f"{finding.sentence} {finding.action} to keep it." for finding in uncongenial(plan)),
    )
