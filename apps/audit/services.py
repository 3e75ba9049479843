from uuid import UUID

from apps.accounts.models import User
from apps.audit.models import Event


def record(study_id: UUID | None, actor: User | None, action: str, summary: str) -> Event:
    """Call this inside the transaction of the act. The summary is one sentence, and never holds a cell's value."""
    return Event.objects.create(study_id=study_id, actor=actor.email if actor else "", action=action, summary=summary)
