"""What the later apps must hear of. Each is sent inside the transaction, with `study` locked, and with `user`."""

from django.dispatch import Signal

study_created = Signal()
policy_changed = Signal()
member_removed = Signal()
"""Also with `member`, the person who was removed."""
