from django.db import models
from django.utils import timezone


class Event(models.Model):
    study_id = models.UUIDField(null=True, db_index=True)
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=254, blank=True, help_text="An e-mail address, or empty for the portal itself.")
    action = models.CharField(max_length=50)
    summary = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.summary
