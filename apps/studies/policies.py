from apps.accounts.models import User
from apps.studies.models import Membership, Role, Study
from apps.studies.selectors import role_of


def why_not_in_role(user: User, study: Study, *roles: str) -> str | None:
    if role_of(user, study) in roles:
        return None
    return f"Only this study's {' or '.join(f'{role}s' for role in roles)} can do that."


def why_cannot_create_study(user: User) -> str | None:
    return None if user.may_create_studies else "An administrator must first allow you to create studies."


def why_cannot_change_membership(user: User, membership: Membership) -> str | None:
    if membership.user == user:
        # This also keeps a study from losing its last coordinator.
        return "You cannot change your own role. Ask another coordinator."
    return why_not_in_role(user, membership.study, Role.COORDINATOR)
