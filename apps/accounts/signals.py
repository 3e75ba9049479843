"""Sent inside the transaction, with `actor` (None for the command line), `action` and `summary`."""

from django.dispatch import Signal

account_changed = Signal()
account_closed = Signal()
"""With `actor` and the closed account, `user`, instead."""
