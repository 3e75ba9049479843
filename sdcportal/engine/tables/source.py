"""What each format's reader hands over: finished columns, and text that has still to be understood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from sdcportal.engine.arrays import FloatArray
from sdcportal.engine.errors import InputError
from sdcportal.engine.tables.limits import MAX_NAME_LENGTH
from sdcportal.engine.tables.profile import Layout
from sdcportal.engine.tables.table import Column


@dataclass(frozen=True)
class Written:
    """A column of text."""

    cells: pa.ChunkedArray
    typed: bool = False
    """The file itself says that this is text, so its numerals are codes."""
    has_true_decimals: bool = False
    """Some cells were stored as numbers, and were spelled out with a decimal point."""
    label: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    missing_codes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    layout: Layout
    columns: dict[str, Column | Written]
    habits: frozenset[str] = frozenset()
    """What the format reveals of the writer's conventions; see `cells.Understood`."""


def number_column(values: FloatArray) -> Column:
    # A fraction, if there is one, mostly shows among the first values.
    has_fraction = any((np.floor(part) < part).any() for part in (values[:100], values))
    whole = not has_fraction and not np.isnan(values).all()
    return Column("integer" if whole else "number", values)


def column_names(header: Sequence[str], place: str = "The file") -> list[str]:
    """Names without stray spaces. A column without a name is called after its position."""
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, start=1):
        name = normalize("NFC", " ".join(cell.replace("\ufeff", "").split())) or f"column_{position}"
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"{place} gives column {position} a name of over {MAX_NAME_LENGTH} characters.")
        if name in positions:
            raise InputError(
                f'{place} has a duplicate column name: "{name}" is both column {positions[name]} and column '
                f"{position}. Give each column its own name."
            )
        positions[name] = position
    return list(positions)
