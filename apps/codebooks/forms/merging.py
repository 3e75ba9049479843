"""Forms that remember what they showed, so that only what the steward changed is saved."""

import json
from collections.abc import Callable
from typing import Any

from django import forms

from apps.codebooks.edits.details import ConflictError
from apps.codebooks.edits.entries import Content
from apps.pages.refusals import shown_on


class MergingForm(forms.Form):
    seen = forms.JSONField(widget=forms.HiddenInput)

    def wanted(self) -> Content:
        raise NotImplementedError

    def clean_seen(self) -> Content:
        if not isinstance(seen := self.cleaned_data["seen"], dict):
            raise forms.ValidationError("Reload the page and try again.")
        return seen

    def saved_by(self, save: Callable[[Content, Content], None]) -> bool:
        """After a conflict the form comes back as it was typed, and sending it again overrules the other steward."""
        if not self.is_valid():
            return False
        with shown_on(self):
            try:
                save(self.cleaned_data["seen"], self.wanted())
                return True
            except ConflictError as conflict:
                self.data = self.data.copy()  # type: ignore[attr-defined]
                self.data["seen"] = json.dumps(self.cleaned_data["seen"] | conflict.theirs)
                theirs = "; ".join(f"“{self._title(key)}” to {_plain(value)}" for key, value in conflict.theirs.items())
                advice = "Nothing was saved. Save again to use yours, or reload the page to keep theirs."
                self.add_error(None, f"While you were editing, another steward set {theirs}. {advice}")
        return False

    def _title(self, key: str) -> str:
        return str((key in self.fields and self.fields[key].label) or key.replace("_", " ").capitalize())


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_plain(item)}" for key, item in value.items() if item) or "nothing"
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "nothing"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "nothing" if value in (None, "") else str(value).removesuffix(".0")
