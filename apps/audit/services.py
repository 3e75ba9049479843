from uuid import UUID

from django.db import connection, transaction

from apps.accounts.models import User
from apps.audit.chain import head
from apps.audit.models import Event

_CHAIN_LOCK = int.from_bytes(b"audit")


@transaction.atomic
def record(study_id: UUID | None, actor: User | None, action: str, summary: str) -> Event:
    """Call this last in the act's transaction, since the chain stays locked until that ends.

    The summary is one sentence, and never holds a cell's value.
    """
    # SQLite has one writer at a time anyway.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_CHAIN_LOCK])
    email = actor.email if actor else ""
    event = Event(study_id=study_id, actor=email, action=action, summary=summary, previous_hash=head())
    event.hash = event.digest()
    event.save()
    return event
