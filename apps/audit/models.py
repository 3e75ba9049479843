import hashlib
import json
from datetime import UTC

from django.db import models
from django.utils import timezone

FIRST_LINK = "0" * 64


class Event(models.Model):
    """One link of the audit chain. Triggers in the database refuse to change or delete it."""

    study_id = models.UUIDField(null=True, db_index=True)
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=254, blank=True, help_text="An e-mail address, or empty for the portal itself.")
    action = models.CharField(max_length=50)
    summary = models.TextField()
    previous_hash = models.CharField(max_length=64, unique=True)
    hash = models.CharField(max_length=64, unique=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.summary

    def content(self) -> list[str]:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return [at, str(self.study_id or ""), self.actor, self.action, self.summary, self.previous_hash]

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.content()).encode()).hexdigest()
