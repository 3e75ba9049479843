"""Why a limit on risk is exceeded, and what a steward can do about it."""

import math
from typing import Literal, get_args

from sdcportal.engine.core import listed
from sdcportal.engine.evidence.check import format_share
from sdcportal.engine.evidence.risk import (
    Floor,
    Giveaway,
    GiveawaySource,
    IntruderRisk,
    MatchRisk,
    Proxy,
    RiskEvidence,
    TellingColumn,
)
from sdcportal.engine.plan.policy import Policy

MatchKind = Literal["expected", "true"]
# A count of right picks is put down to luck if the best of as many blind searches reaches it this often.
MIN_LUCK = 0.05
_ONE_FILE = ("per_copy", "band", "nearest")
_THROUGH_PROXIES = ("proxies", "proxies_and_commonest")
_SOURCES = {
    "values": 'the kept column "{}"',
    "skips": 'the skip pattern of "{}"',
    "imputed": 'the imputation flags of "{}"',
    "weight": 'the weight "{}"',
    "earlier": '"{}" in an earlier release',
    "combination": '"{}" with other kept columns',
}


def floor_warning(floor: Floor, policy: Policy) -> str | None:
    """Why no synthesis can meet the policy for this intruder, if that is so."""
    over = _exceeded(floor, policy)
    if policy.judge_by != "match_risk" or not over or not floor.kept_keys:
        return None
    return _floor_sentence(floor, over[0], match_limit(policy, over[0]))


def revealing_columns(evidence: RiskEvidence, policy: Policy) -> list[str]:
    """The kept columns through which a limit is exceeded, and which a steward could replace or withhold."""
    sources = [each.sources[0] for each in evidence.giveaways if each.share > policy.max_revealed_share]
    columns = [source.column for source in sources if source.through != "earlier"]
    if policy.judge_by == "match_risk":
        columns += [proxy.column for each in evidence.intruders for proxy in _harmful_proxies(evidence, each, policy)]
    return [column for column in dict.fromkeys(columns) if column not in (*evidence.design, *evidence.row_patterns)]


def source_words(source: GiveawaySource | Proxy | TellingColumn) -> str:
    return _SOURCES[source.through].format(source.column)


def match_rate(risk: MatchRisk, measure: MatchKind) -> float:
    return risk.expected_rate if measure == "expected" else risk.true_rate


def match_limit(policy: Policy, measure: MatchKind) -> float:
    return policy.max_expected_match_rate if measure == "expected" else policy.max_true_match_rate


def exceeds(evidence: RiskEvidence, intruder: IntruderRisk, measure: MatchKind, policy: Policy) -> bool:
    """Whether a search is over the limit by more than luck. What the kept keys find is never luck, and 0 means none."""
    limit = match_limit(policy, measure)
    over = [attempt for attempt in intruder.attempts if not match_rate(attempt, measure) <= limit + 1e-12]
    if over and (limit == 0 or (intruder.floor.kept_keys and match_rate(intruder.floor, measure) > limit)):
        return True
    tries = len(intruder.attempts)
    return not all(
        attempt.searches and _luck(match_rate(attempt, measure), evidence.records, attempt.searches, tries) >= MIN_LUCK
        for attempt in over
    )


def _luck(rate: float, records: int, searches: int, tries: int) -> float:
    """The chance that blind guessing does as well in one of some tries. It finds one person a search, on average."""
    right = rate * records * searches
    if not (right <= 10 * searches and rate < 0.5):
        return 0.0
    counts = range(math.ceil(right - 1e-9))
    fewer = sum(math.exp(count * math.log(searches) - searches - math.lgamma(count + 1)) for count in counts)
    return 1 - fewer**tries


def match_remedy(evidence: RiskEvidence, intruder: IntruderRisk, measure: MatchKind, policy: Policy) -> str:
    floor, limit = intruder.floor, match_limit(policy, measure)
    if not intruder.from_policy:
        above = f" above {policy.target_cluster_records:,}" if evidence.quasi and policy.target_cluster_records else ""
        larger = f"the coordinator to raise the records in a cluster{above}."
        if kept := [key for key in floor.kept_keys if key in evidence.quasi]:
            return f"Replace or coarsen {listed(kept)}, which the files leave unchanged, or ask {larger}"
        if max(intruder.attempts, key=lambda attempt: match_rate(attempt, measure)).with_earlier:
            return (
                "Larger clusters cannot undo those that are already published. Replace more columns, "
                "or ask the coordinator for an exception."
            )
        return f"The clusters of tracts are too small. Ask {larger}"
    over = [attempt for attempt in intruder.attempts if not match_rate(attempt, measure) <= limit]
    if all(attempt.with_earlier for attempt in over):
        return "These files pass alone, but not beside those already published. Release fewer copies, or coarsen keys."
    if floor.kept_keys and match_rate(floor, measure) > limit:
        if set(intruder.keys) & set(evidence.synthesized):
            return _floor_sentence(floor, measure, limit)
        return (
            "None of the variables that this intruder knows is replaced. "
            f'Replace or coarsen them, starting with "{floor.finest_key}".'
        )
    if proxies := _harmful_proxies(evidence, intruder, policy):
        others = f", and {len(proxies) - 1} more of the keys from other columns" if len(proxies) > 1 else ""
        cause = f'"{proxies[0].key}" can be read from {source_words(proxies[0])}{others}'
        return f"{cause}. {_withholding_remedy(evidence, [(proxy.key, proxy.column) for proxy in proxies])}"
    telling = [each.column for each in intruder.telling if _is_replaceable(evidence, each)][:3]
    if telling and any(attempt.fits_models for attempt in over):
        them = "it" if len(telling) == 1 else "them"
        return (
            f"The unchanged variables that help the intruder most are {listed(telling)}. "
            f"Synthesise, coarsen or withhold {them}."
        )
    if evidence.files > 1 and not any(attempt.strategy in _ONE_FILE for attempt in over):
        return (
            "The files reveal more together than each does alone. "
            "Release fewer copies, or coarsen the quasi-identifiers."
        )
    return (
        "Too many synthetic values equal the real ones. "
        "Coarsen the quasi-identifiers, replace more of them or try another method."
    )


def giveaway_remedy(evidence: RiskEvidence, giveaways: list[Giveaway], high_risk: bool) -> str:
    pairs = [
        (each.summary_of or each.variable, each.sources[0].column)
        for each in giveaways
        if each.sources[0].through != "earlier"
    ]
    if not pairs:
        return (
            "What is published cannot be taken back, so treat these variables as known: "
            "leave them unchanged and protect the others."
        )
    remedy = _withholding_remedy(evidence, pairs, high_risk)
    # Some columns can be neither spared nor synthesised, such as the diagnosis that a row of events stands for.
    if not high_risk and not any(column in (*evidence.design, *evidence.row_patterns) for _, column in pairs):
        remedy += f" Failing that, release {listed(dict(pairs))} unchanged, if the other checks then pass."
    return remedy


def _exceeded(risk: MatchRisk, policy: Policy) -> list[MatchKind]:
    return [measure for measure in get_args(MatchKind) if match_rate(risk, measure) > match_limit(policy, measure)]


def _is_replaceable(evidence: RiskEvidence, telling: TellingColumn) -> bool:
    fixed = (*evidence.design, *evidence.row_patterns, *evidence.synthesized, *evidence.attached)
    return telling.through != "earlier" and telling.column not in fixed


def _harmful_proxies(evidence: RiskEvidence, intruder: IntruderRisk, policy: Policy) -> list[Proxy]:
    """The kept columns through which this intruder exceeds a limit."""
    if not any(_exceeded(each, policy) for each in intruder.attempts if each.strategy in _THROUGH_PROXIES):
        return []
    return [proxy for proxy in intruder.proxies if proxy.column not in (*evidence.synthesized, *intruder.keys)]


def _floor_sentence(floor: Floor, measure: MatchKind, limit: float) -> str:
    return (
        f"The unchanged variables ({listed(floor.kept_keys)}) alone give "
        f"{format_share(match_rate(floor, measure), limit)} "
        f'{measure} matches, which no method can lower. Coarsen or synthesise them, starting with "{floor.finest_key}".'
    )


def _withholding_remedy(evidence: RiskEvidence, pairs: list[tuple[str, str]], high_risk: bool = False) -> str:
    """Each pair is a variable and the column that tells it. The design can be neither withheld nor synthesised."""
    drawn = () if evidence.giveaways_among_changed else evidence.synthesized
    blanks = dict.fromkeys(column for _, column in pairs if column in drawn)
    free = dict.fromkeys(
        column for _, column in pairs if column not in (*evidence.design, *evidence.row_patterns, *blanks)
    )
    fixed = {name: column for name, column in pairs if column in evidence.design}
    them = "it" if len(free) == 1 else "them"
    # On the high-risk route no further column can be replaced, and a further key changes in other records.
    otherwise = f"coarsen {them}" if high_risk else f"synthesise {them} too"
    remedies = [f"Withhold {listed(free)}, or {otherwise}."] if free else []
    if blanks:
        remedies.append(
            f"Synthesis leaves the empty cells of {listed(blanks)} where they were. "
            "Give each its skip rule, impute its missing answers, or withhold it."
        )
    if by_rows := dict.fromkeys(name for name, column in pairs if column in evidence.row_patterns):
        remedies.append(
            f"The number and times of a person’s rows cannot be replaced. Withhold {listed(by_rows)}, "
            f"or release {listed(by_rows)} unchanged."
        )
    if fixed:
        remedies.append(
            f"Withhold {listed(fixed)}, or release {listed(fixed)} unchanged, or take "
            f"{listed(dict.fromkeys(fixed.values()))} out of the design and the release."
        )
    return " ".join(remedies)
