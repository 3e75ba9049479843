"""What a check of the records against the codebook found. It holds cell values, so it is for stewards only."""

from sdcportal.engine.frozen import Frozen


class Breach(Frozen):
    sentence: str
    variables: tuple[str, ...]
    count: int
    examples: dict[int, tuple[str, ...]]
    """The first few records, by their number from 1, with their value of each variable."""


class Findings(Frozen):
    fault: str = ""
    """What would stop a run."""
    checked: int = 0
    breaches: tuple[Breach, ...] = ()
    notes: tuple[str, ...] = ()
