"""The risk evidence as a reviewer reads it: is it safe?"""

from collections.abc import Mapping
from math import exp

from sdcportal.charts.bars import bars
from sdcportal.charts.blocks import Block, Chart, Grid, Notice, Section
from sdcportal.charts.risk_detail import anonymity_section, attribution_section, family_sections, readings_section
from sdcportal.charts.style import count
from sdcportal.engine.core import exact_percent, percent
from sdcportal.engine.evidence import STRATEGY_WORDS, Floor, Measurement, RiskEvidence, floor_warning, source_words
from sdcportal.engine.plan import Policy
from sdcportal.engine.risk import Limit, risk_limits

MAX_GIVEAWAYS = 20
MAX_TELLING = 6


def risk_sections(evidence: RiskEvidence, policy: Policy) -> list[Section]:
    limits = (limit for limit in risk_limits().values() if limit.key in evidence.measurements)
    measured = [_measurement(limit, evidence.measurements[limit.key], policy) for limit in limits]
    if not evidence.intruders:
        notice = Notice("The files hold no variable that an intruder knows, so match risk was not measured.", "warning")
        return [Section("Risk before and after", "", [notice]), _giveaways(evidence, policy), *measured]
    return [
        _before_and_after(evidence, policy),
        *_models(evidence),
        _giveaways(evidence, policy),
        *measured,
        _exposed(evidence, policy),
        floor_section({intruder.name: intruder.floor for intruder in evidence.intruders}, policy),
        *family_sections(evidence),
        _strategies(evidence),
        attribution_section(evidence),
        anonymity_section(evidence),
        readings_section(evidence),
    ]


def floor_section(floors: Mapping[str, Floor], policy: Policy) -> Section:
    """This needs no run, so the steward's recipe page can show it too."""
    warnings = {name: floor_warning(floor, policy) for name, floor in floors.items()}
    grid = Grid(
        ["Intruder", "Kept keys", "Expected matches", "True matches"],
        [
            [name, _joined(floor.kept_keys) or "none", percent(floor.expected_rate, 2), percent(floor.true_rate, 2)]
            for name, floor in floors.items()
        ],
        highlighted=frozenset(row for row, warning in enumerate(warnings.values()) if warning),
        text_columns=2,
    )
    notices = [Notice(f"{name}: {warning}", "bad") for name, warning in warnings.items() if warning]
    return Section(
        "Risk from unchanged variables",
        "Variables that an intruder knows, and that are released unchanged, set a minimum risk. "
        "Replacing other variables cannot go below it.",
        [*notices, grid],
    )


def _before_and_after(evidence: RiskEvidence, policy: Policy) -> Section:
    judged, intruders = policy.judge_by == "match_risk", evidence.intruders
    names = [intruder.name for intruder in intruders]

    def chart(title: str, before: list[float], after: list[float], limit: float) -> Chart:
        series = {"Unprotected": before, "Released": after}
        rows = [[name, percent(a, 2), percent(b, 2)] for name, a, b in zip(names, before, after, strict=True)]
        plot = bars(names, series, "Share of people", limit if judged else None)
        return Chart(plot, Grid(["Intruder", *series], rows), title)

    expected = chart(
        "Expected matches: the intruder's pick is right",
        [intruder.unprotected.expected_rate for intruder in intruders],
        [intruder.most_expected.expected_rate for intruder in intruders],
        policy.max_expected_match_rate,
    )
    true = chart(
        "True matches: the right record is the only match",
        [intruder.unprotected.true_rate for intruder in intruders],
        [intruder.most_true.true_rate for intruder in intruders],
        policy.max_true_match_rate,
    )
    notices = []
    if not evidence.models_fitted:
        notices.append(
            Notice(
                "This run is from before the intruder fitted models, so its figures may be several times too low.",
                "warning",
            )
        )
    if not judged:
        notices.append(
            Notice("For information only: this policy judges the high-risk records by their weighted count.")
        )
    if evidence.earlier_files:
        notices.append(
            Notice(
                f"These figures count the {count(evidence.earlier_files)} files already published about the same "
                "people, and assume that an intruder can link them to these ones record by record. "
                f"At least {percent(evidence.traced)} of the people were traced to each."
            )
        )
    for proxy in list(dict.fromkeys(proxy for each in intruders for proxy in each.proxies))[:MAX_GIVEAWAYS]:
        notices.append(Notice(f'"{proxy.key}" can be read from {source_words(proxy)}, and the figures allow for it.'))
    rows = [[each.name, _joined(each.keys), STRATEGY_WORDS[each.most_expected.strategy]] for each in intruders]
    return Section(
        "Risk before and after",
        "Each intruder knows that a person is in the study, and knows some facts about them: the keys. "
        "The figure for the release is that of the most successful matching strategy.",
        [*notices, expected, true, Grid(["Intruder", "Knows", "Does best when it"], rows, text_columns=3)],
    )


def _models(evidence: RiskEvidence) -> list[Section]:
    blocks: list[Block] = []
    surest = [
        [
            each.name,
            percent(max(attempt.expected_rate for attempt in each.attempts if attempt.fits_models)),
            f"{percent(picks.right, 0)} of its surest {percent(picks.share, 0)}",
        ]
        for each in evidence.intruders
        if (picks := each.surest)
    ]
    if surest:
        note = "An intruder can tell good matches from poor ones, and may act only on the best."
        blocks.append(Grid(["Intruder", "Correct matches", "Correct among its most confident"], surest, note=note))
    telling = [
        [each.name, source_words(column), column.key, f"{exp(column.gain):,.2f} times"]
        for each in evidence.intruders
        for column in each.telling[:MAX_TELLING]
    ]
    if telling:
        note = (
            "Each column multiplies the intruder's odds of picking the right record by about this much, so replacing "
            "or coarsening "
            "the first few lowers the risk most."
        )
        columns = ["Intruder", "Learns most from", "Mainly about", "Odds raised"]
        blocks.append(Grid(columns, telling, text_columns=3, grouped=True, note=note))
    sentence = "An intruder can fit models to the files that predict each key from the rest of a record."
    return [Section("What an intruder's models learn", sentence, blocks)] if blocks else []


def _giveaways(evidence: RiskEvidence, policy: Policy) -> Section:
    found = [giveaway for giveaway in evidence.giveaways if giveaway.sources][:MAX_GIVEAWAYS]
    whom = "Changed records" if evidence.giveaways_among_changed else "Records"
    by_models = (
        ". A prediction model counts too, if it makes under a quarter of the errors of guessing"
        * evidence.models_fitted
    )
    block: Block
    if found:
        block = Grid(
            ["Synthesised variable", "Revealed by", "How", f"{whom} revealed"],
            [
                [
                    each.variable,
                    "; ".join(map(source_words, each.sources[:3])),
                    "by a model" if each.by_models else "for certain",
                    percent(each.share),
                ]
                for each in found
            ],
            highlighted=frozenset(row for row, each in enumerate(found) if each.share > policy.max_revealed_share),
            text_columns=3,
        )
    elif evidence.synthesized:
        block = Notice(
            "No unchanged column, weight or skip pattern reveals the real value of a replaced variable.", "good"
        )
    else:
        block = Notice("Nothing is synthesised, so every released value is the true one.")
    return Section(
        "Giveaways",
        "An unchanged column can reveal a value that was replaced. "
        "A record is revealed when its true value can be worked out from the kept "
        f"columns with 99% certainty{by_models}. "
        f"The limit is {exact_percent(policy.max_revealed_share)} for each variable.",
        [block],
    )


def _measurement(limit: Limit, found: Measurement, policy: Policy) -> Section:
    shares = found.parts or {"Overall": found.share}
    plot = bars(list(shares), {"Released": list(shares.values())}, limit.label, limit.of(policy))
    grid = Grid(["Measured for", limit.label], [[name, percent(share)] for name, share in shares.items()])
    sentence = f"{limit.meaning} The limit is {exact_percent(limit.of(policy))}."
    return Section(limit.label, sentence, [Notice(found.finding), Chart(plot, grid)])


def _exposed(evidence: RiskEvidence, policy: Policy) -> Section:
    intruder = max(evidence.intruders, key=lambda each: each.most_expected.expected_rate)
    groups = intruder.exposed
    block: Block = Notice("No group that is large enough to name is at more risk than the average.", "good")
    if groups:
        grid = Grid(
            ["Group", "Records", "Expected matches"],
            [[group.description, count(group.records), percent(group.expected_rate)] for group in groups],
        )
        series = {"Released": [group.expected_rate for group in groups]}
        limit = policy.max_expected_match_rate if policy.judge_by == "match_risk" else None
        block = Chart(bars([group.description for group in groups], series, "Expected matches", limit), grid)
    return Section(
        "Who remains most exposed",
        f'A low average can hide a small group at high risk. The strongest intruder, "{intruder.name}", is right about '
        f"{percent(intruder.most_expected.expected_rate)} of people overall. "
        "The policy's limit applies to that average.",
        [block],
    )


def _strategies(evidence: RiskEvidence) -> Section:
    attempts = [(intruder, attempt) for intruder in evidence.intruders for attempt in intruder.attempts]
    rows = [
        [
            intruder.name,
            STRATEGY_WORDS[attempt.strategy] + (", with the earlier releases" if attempt.with_earlier else ""),
            percent(attempt.expected_rate, 2),
            percent(attempt.true_rate, 2),
        ]
        for intruder, attempt in attempts
    ]
    strongest = frozenset(row for row, (intruder, attempt) in enumerate(attempts) if attempt is intruder.most_expected)
    return Section(
        "Every search that was tried",
        "An intruder can compare the files and accept near matches. The most successful strategy is marked.",
        [
            Grid(
                ["Intruder", "Search", "Expected matches", "True matches"],
                rows,
                strongest,
                text_columns=2,
                grouped=True,
            )
        ],
        folded=True,
    )


def _joined(names: tuple[str, ...], at_most: int = 20) -> str:
    return ", ".join(names[:at_most]) + (f" and {len(names) - at_most} more" if len(names) > at_most else "")
