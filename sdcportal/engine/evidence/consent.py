"""Who was left out for lack of consent, as counts."""

from sdcportal.engine.core import Frozen, format_count, listed


class ConsentEvidence(Frozen):
    """Counts of people. None is a count too small to show."""

    column: str
    refused: int | None
    unanswered: int | None
    other_groups: int | None
    statement: str
    other_columns: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        counts = {
            "refused or withdrew": self.refused,
            "gave no answer": self.unanswered,
            "consented in a group that this release does not cover": self.other_groups,
        }
        left_out = "; ".join(f"{format_count(count)} who {why}" for why, count in counts.items() if count != 0)
        who = f"Removed before any processing: {left_out}." if left_out else "Everyone may be shared."
        return f"Consent is in {listed([self.column, *self.other_columns])}. {who} {self.statement}".rstrip()
