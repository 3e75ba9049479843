from django.db.models import QuerySet

from apps.accounts.models import User
from apps.studies.models import Membership, Study


def memberships_of(user: User) -> QuerySet[Membership]:
    return user.memberships.select_related("study").order_by("study__name")


def role_of(user: User, study: Study) -> str | None:
    return study.memberships.filter(user=user).values_list("role", flat=True).first()


def members_with(study: Study, *roles: str) -> QuerySet[User]:
    return User.objects.filter(is_active=True, memberships__study=study, memberships__role__in=roles)
