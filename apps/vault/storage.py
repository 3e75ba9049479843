import os
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage


class DurableStorage(FileSystemStorage):
    """A file is on the disk before the database points at it, so that a power cut cannot leave a hollow result."""

    def save(self, *args: Any, **kwargs: Any) -> str:
        name = super().save(*args, **kwargs)
        with Path(self.path(name)).open("r+b") as file:
            os.fsync(file)
        return name
