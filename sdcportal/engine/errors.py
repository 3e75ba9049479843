"""The one kind of error that a user is meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the cause and the place, but never a cell's value."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing."""
    by_folded_name = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded_name, n=1)
    return f' Did you mean "{by_folded_name[matches[0]]}"?' if matches else ""


def listed(names: Iterable[str], at_most: int = 8) -> str:
    """Names as a phrase: "A", "B" and 3 more."""
    quoted = [f'"{name}"' for name in names]
    if len(quoted) > at_most:
        quoted[at_most:] = [f"{len(quoted) - at_most} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
