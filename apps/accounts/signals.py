"""Sent inside the transaction, with `actor` (None for the command line), `action` and `summary`, for the audit trail."""

from django.dispatch import Signal

account_changed = Signal()
