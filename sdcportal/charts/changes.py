"""Two runs side by side: for a resubmission, and for a steward who compares recipes."""

from collections.abc import Mapping

from sdcportal.charts.blocks import Block, Grid, Notice, Section
from sdcportal.charts.recipe import ROLE_NAMES
from sdcportal.engine.evidence.evidence import Evidence, judge
from sdcportal.engine.plan.policy import Policy


def change_sections(before: Evidence, after: Evidence, policy: Policy, names: tuple[str, str]) -> list[Section]:
    def facts(evidence: Evidence) -> dict[str, str]:
        return {"Records": f"{evidence.records:,}", **evidence.recipe}

    def treatments(evidence: Evidence) -> dict[str, str]:
        return {each.variable: f"{ROLE_NAMES[each.role]}. {each.treatment}" for each in evidence.treatments}

    return [
        Section(
            "The checks",
            "Both are judged by the same policy. A highlighted check passes in one and not in the other.",
            [_checks(before, after, policy, names)],
        ),
        Section("Differences in the recipe", "", [_differences("Setting", facts(before), facts(after), names)]),
        Section(
            "Differences in the variables", "", [_differences("Variable", treatments(before), treatments(after), names)]
        ),
    ]


def _checks(before: Evidence, after: Evidence, policy: Policy, names: tuple[str, str]) -> Grid:
    sides = [{check.key: check for check in judge(evidence, policy)} for evidence in (before, after)]
    rows, highlighted = [], set()
    for at, (key, check) in enumerate((sides[0] | sides[1]).items()):
        found = [side.get(key) for side in sides]
        rows.append((check.title, check.limit, *(f"{each.figure}\n{each.status}" if each else "–" for each in found)))
        if len({each.passed for each in found if each}) > 1:
            highlighted.add(at)
    return Grid(("Check", "Limit", *names), rows, frozenset(highlighted), text_columns=2)


def _differences(kind: str, before: Mapping[str, str], after: Mapping[str, str], names: tuple[str, str]) -> Block:
    rows = [(key, before.get(key, "–"), after.get(key, "–")) for key in {**before, **after}]
    changed = [row for row in rows if row[1] != row[2]]
    return Grid((kind, *names), changed, text_columns=3) if changed else Notice("There is no difference.")
