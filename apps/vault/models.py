import uuid

from django.db import models


class StoredFile(models.Model):
    """An encrypted file. Point at it with `on_delete=PROTECT`; one that nothing points at is swept away."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    study_id = models.UUIDField(db_index=True)
    size = models.BigIntegerField()
    sealed_key = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return str(self.id)

    @property
    def path(self) -> str:
        return f"{self.study_id}/{self.id}"
