"""The risk stage. Nothing in it is random, so the evidence is a function of the files alone."""

from sdcportal.engine.evidence.risk import RiskEvidence, RiskiestRecords, RiskyRecord
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.progress import Progress, part, unwatched
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.risk.giveaways import giveaways
from sdcportal.engine.risk.intruder import RISKIEST_KEPT, measure_intruder
from sdcportal.engine.risk.keys import findable

ADDRESS_INTRUDER = "Knows an address"


def measure_risk(
    comparison: Comparison, plan: Plan, progress: Progress = unwatched
) -> tuple[RiskEvidence, RiskiestRecords]:
    """The riskiest records are for stewards only."""
    quasi = comparison.files[0].codebook.quasi
    tables = [comparison.files[0], *(file.records for file in comparison.earlier)]
    released = findable({name for table in tables for name in table.codebook.released}, plan)
    assumed = [(name, keys, True) for name, keys in plan.policy.intruder_keys(quasi).items()]
    assumed += [(ADDRESS_INTRUDER, plan.geography.attached, False)] if plan.geography else []
    assumed = [(name, released.given(keys), from_policy) for name, keys, from_policy in assumed if released.given(keys)]
    measured = [
        measure_intruder(
            comparison, *entry, part(progress, 0.7 * index / len(assumed), 0.7 * (index + 1) / len(assumed))
        )
        for index, entry in enumerate(assumed)
    ]
    recipe = plan.synthesize
    among_changed = recipe is not None and (recipe.high_risk is not None or recipe.method == "suppress")
    evidence = RiskEvidence(
        records=len(comparison.original),
        files=len(comparison.files),
        earlier_files=len(comparison.earlier),
        quasi=quasi,
        findable=released,
        synthesized=comparison.synthesized,
        intruders=tuple(risk for risk, _ in measured),
        giveaways=giveaways(comparison, among_changed, part(progress, 0.7, 1)),
        giveaways_among_changed=among_changed,
    )
    return evidence, _riskiest([record for _, records in measured for record in records])


def _riskiest(records: list[RiskyRecord]) -> RiskiestRecords:
    """Each record once, with the intruder who has the best chance of finding it."""
    worst: dict[int, RiskyRecord] = {}
    for record in sorted(records, key=lambda record: (-record.chance, record.sharing_keys)):
        worst.setdefault(record.row, record)
    return RiskiestRecords(records=tuple(worst.values())[:RISKIEST_KEPT])
