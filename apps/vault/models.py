import uuid
from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone


def an_hour_ahead() -> datetime:
    return timezone.now() + timedelta(hours=1)


class StoredFile(models.Model):
    """An encrypted file. Point at it with `on_delete=PROTECT`; one that nothing points at is swept away."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    study_id = models.UUIDField(db_index=True)
    size = models.BigIntegerField()
    sealed_key = models.TextField(blank=True, help_text="Empty once the file has been erased.")
    kept_until = models.DateTimeField(default=an_hour_ahead, help_text="Not swept before this, even if unclaimed.")

    def __str__(self) -> str:
        return str(self.id)

    @property
    def path(self) -> str:
        return f"{self.study_id}/{self.id}"
