"""The kept columns that would give replaced values away, foreseen from the records before any run."""

from collections.abc import Collection
from dataclasses import replace

from sdcportal.engine.evidence.risk import Giveaway
from sdcportal.engine.progress import unwatched
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.content_order import content_order, evenly
from sdcportal.engine.records.records import Records
from sdcportal.engine.risk.giveaways import giveaways

MOST_RECORDS = 10_000
MOST_ROUNDS = 8
# Near certainty, the share swings with the sample and the other columns, so a lead is followed well below the limit.
FOLLOWED_DOWN_TO = 1 / 3


def foresee_telltales(records: Records, synthesized: Collection[str], limit: float) -> dict[str, str]:
    """Each column, with the variable that it reveals for more than `limit` of the records.

    A run measures the imputed files, and can still find more.
    """
    records = records.take(evenly(content_order(records), MOST_RECORDS))
    # The design is left out, because the run masks it.
    answers = set(records.codebook.answers)
    kept = answers - set(synthesized)
    leads = _over_limit(records, answers - kept, kept, limit * FOLLOWED_DOWN_TO)
    return {column: lead.variable for lead in leads for column in _follow(records, lead, kept, limit)}


def _follow(records: Records, lead: Giveaway, kept: set[str], limit: float) -> list[str]:
    """A giveaway names the plainest column, and others hide behind it. So take each out, and try the rest again."""

    def without(columns: Collection[str]) -> list[Giveaway]:
        return _over_limit(records, {lead.variable}, kept - set(columns), limit * FOLLOWED_DOWN_TO)

    shares: dict[str, float] = {}
    over = [lead]
    while over and len(shares) < MOST_ROUNDS:
        shares[over[0].sources[0].column] = over[0].share
        over = without(shares)
    if over or max(shares.values()) <= limit:
        return [column for column, share in shares.items() if share > limit]
    # A combination is named after one of its columns, which may be harmless once the others are out.
    for column in list(shares):
        if not without(shares.keys() - {column}):
            del shares[column]
    return list(shares)


def _over_limit(records: Records, replaced: set[str], kept: set[str], limit: float) -> list[Giveaway]:
    others = set(records.codebook.released) - replaced - kept
    withheld = (records.variable(name).model_copy(update={"released": False}) for name in others)
    file = replace(records, codebook=records.codebook.with_variables(*withheld))
    measured = giveaways(Comparison(records, [records], [file], tuple(replaced)), False, unwatched)
    return [each for each in measured if each.share > limit]
