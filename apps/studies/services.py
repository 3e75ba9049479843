from typing import Any

from django.db import transaction

from apps.accounts.models import User
from apps.audit.services import record
from apps.pages.refusals import RefusedError, refuse_if
from apps.studies import policies
from apps.studies.models import Membership, Role, Study
from apps.studies.signals import policy_changed
from sdcportal.engine.plan.files import validated
from sdcportal.engine.plan.policy import Policy


def locked(study: Study) -> Study:
    """The study as it is now, held until the transaction ends. Take this lock before any other."""
    return Study.objects.select_for_update(no_key=True).get(id=study.id)


def acting_as(user: User, study: Study, *roles: str) -> Study:
    """The locked study, for a user who has one of the roles."""
    study = locked(study)
    refuse_if(policies.why_not_in_role(user, study, *roles))
    return study


@transaction.atomic
def create_study(user: User, name: str, description: str = "") -> Study:
    refuse_if(policies.why_cannot_create_study(user))
    study = Study.objects.create(name=name, description=description, policy_json=Policy().model_dump_json())
    study.memberships.create(user=user, role=Role.COORDINATOR)
    record(study.id, user, "study.created", f"Created the study “{name}”.")
    return study


@transaction.atomic
def add_member(user: User, study: Study, email: str, role: str) -> Membership:
    study = acting_as(user, study, Role.COORDINATOR)
    member = User.objects.filter(email__iexact=email).first()
    if member is None:
        raise RefusedError("Nobody has an account with that address.")
    if study.memberships.filter(user=member).exists():
        raise RefusedError(f"{member} is already a member. Each person has one role, which you can change in the list.")
    record(study.id, user, "member.added", f"Added {member.email} as {role}.")
    return study.memberships.create(user=member, role=role)


@transaction.atomic
def change_role(user: User, membership: Membership, role: str) -> None:
    study = locked(membership.study)
    refuse_if(policies.why_cannot_change_membership(user, membership))
    study.memberships.filter(id=membership.id).update(role=role)
    record(study.id, user, "member.changed", f"Changed {membership.user.email} from {membership.role} to {role}.")


@transaction.atomic
def remove_member(user: User, membership: Membership) -> None:
    study = locked(membership.study)
    refuse_if(policies.why_cannot_change_membership(user, membership))
    membership.delete()
    record(study.id, user, "member.removed", f"Removed {membership.user.email}, who was {membership.role}.")


@transaction.atomic
def change_policy(user: User, study: Study, changes: dict[str, Any]) -> Study:
    study = acting_as(user, study, Role.COORDINATOR)
    before = study.policy.model_dump(mode="json")
    policy = validated(Policy, before | changes)
    after = policy.model_dump(mode="json")
    differences = [f"{key} from {before[key]} to {after[key]}" for key in after if before[key] != after[key]]
    if differences:
        study.policy_json = policy.model_dump_json()
        study.save(update_fields=["policy_json"])
        record(study.id, user, "policy.changed", f"Changed the policy: {'; '.join(differences)}.")
        policy_changed.send(Study, study=study, user=user)
    return study
