"""A candidate beside the confidential records that it came from: the input of every measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

from sdcportal.engine.arrays import IntArray
from sdcportal.engine.records.records import Records


@dataclass(frozen=True)
class EarlierFile:
    """A file that has already been published about the same people."""

    records: Records
    rows: IntArray
    """For each row of the candidate, that person's row in this file, or -1."""
    synthesized: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """Row i is the same person in every table, and all hold the released variables only."""

    original: Records
    """As uploaded: with its missing cells, and before any coarsening."""
    observed: Sequence[Records]
    """Each completed table, coarsened as the files are, but unsynthesised and with the true design."""
    files: Sequence[Records]
    """Exactly what is shipped. The copies of each completed table follow one another."""
    synthesized: tuple[str, ...]
    """The variables whose values were replaced, and those derived from them."""
    earlier: Sequence[EarlierFile] = ()

    @property
    def copies(self) -> int:
        return len(self.files) // len(self.observed)

    def pairs(self) -> list[tuple[Records, Records]]:
        """Each file with the completed table that it was drawn from."""
        return [(self.observed[index // self.copies], file) for index, file in enumerate(self.files)]
