"""The rule for counts that people other than stewards may see."""

MIN_CELL = 5


def shown(count: int) -> int | None:
    """None for a count so small that it points at individuals."""
    return None if 0 < count < MIN_CELL else count
