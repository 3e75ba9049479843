"""Accepting and turning down the suggested missing codes, rules, formulas and protections."""

from collections import defaultdict

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.codebooks.edits.entries import Content, check_entries, update_entries
from apps.codebooks.selectors import open_suggestions, plan_of, untaken_suggestions, version_in_use
from apps.codebooks.services import edit_plan
from apps.studies.models import Role, Study
from apps.studies.services import acting_as
from sdcportal.engine.errors import listed
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.suggest.suggestion import Suggestion


@transaction.atomic
def settle_suggestions(user: User, study: Study, shown: set[str], ticked: set[str]) -> tuple[int, int]:
    """Accept the ticked keys, and turn down the others that were shown. Returns how many there were of each."""
    study = acting_as(user, study, Role.STEWARD)
    version, plan = version_in_use(study), plan_of(study)
    accepted = [each for each in untaken_suggestions(version, plan) if each.key in ticked]
    unticked = shown - ticked
    refused = [each for each in open_suggestions(study, version, plan) if each.key in unticked]
    if accepted:
        _accept(user, study, accepted, plan)
    if refused:
        for each in refused:
            study.dismissals.create(variable=each.variable, kind=each.kind)
        record(study.id, user, "plan.suggestions", f"Turned down suggestions for {_names(refused)}.")
    return len(accepted), len(refused)


def _accept(user: User, study: Study, suggestions: list[Suggestion], plan: Plan) -> None:
    updates = _updates([each for each in suggestions if not each.rule], plan)
    rules = tuple(each.rule for each in suggestions if each.rule)

    def change(draft: Content) -> None:
        update_entries(draft, updates)
        draft["rules"] += rules

    plan = edit_plan(user, study, "plan.suggestions", f"Accepted suggestions for {_names(suggestions)}.", change)
    check_entries(study, plan, updates, rules)


def _updates(suggestions: list[Suggestion], plan: Plan) -> dict[str, Content]:
    """Suggested codes join those that the steward has set."""
    updates: dict[str, Content] = defaultdict(dict)
    for each in suggestions:
        entry, keys = plan.variables.get(each.variable, VariablePlan()), each.keys
        for key in keys.keys() & {"missing_codes", "skip_codes"}:
            new = (code for code in keys[key] if code not in entry.missing_codes + entry.skip_codes)
            keys[key] = [*getattr(entry, key), *new]
        updates[each.variable] |= keys
    return updates


def _names(suggestions: list[Suggestion]) -> str:
    return listed(dict.fromkeys(each.variable for each in suggestions))
