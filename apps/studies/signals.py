"""What the later apps must hear of. Each is sent inside the transaction, with `study` locked, and with `user`."""

from django.dispatch import Signal

policy_changed = Signal()
