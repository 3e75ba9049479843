"""Where the rate limits and the used sign-in codes are kept: in the database, so that every process shares them.

Django's own database cache unpickles what it reads, and drops live entries when it fills.
"""

import time
from typing import Any

from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache

from apps.accounts.models import CacheEntry


class SharedCache(BaseCache):
    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)

    def get(self, key: str, default: Any = None, version: int | None = None) -> Any:
        entry = CacheEntry.objects.filter(key=key, expires__gt=time.time()).first()
        return entry.value if entry else default

    def set(self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> None:
        CacheEntry.objects.update_or_create(key=key, defaults=self._fields(value, timeout))

    def add(self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        CacheEntry.objects.filter(key=key, expires__lte=time.time()).delete()
        return CacheEntry.objects.get_or_create(key=key, defaults=self._fields(value, timeout))[1]

    def delete(self, key: str, version: int | None = None) -> bool:
        return CacheEntry.objects.filter(key=key).delete()[0] > 0

    def _fields(self, value: Any, timeout: Any) -> dict[str, Any]:
        return {"value": value, "expires": self.get_backend_timeout(timeout)}


def forget_expired() -> None:
    CacheEntry.objects.filter(expires__lte=time.time()).delete()
