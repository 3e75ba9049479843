"""Sent inside the transaction, with `release` in its new state, and with `user` (None for the command line)."""

from django.dispatch import Signal

release_moved = Signal()
