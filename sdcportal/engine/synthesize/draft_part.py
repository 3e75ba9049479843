"""A view of some rows of the sampler's draft, so that a variable's turn costs no more as others are drawn before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sdcportal.engine.core import BoolArray, FloatArray, IntArray
from sdcportal.engine.records.records import DraftRows


@dataclass(frozen=True)
class _TakenColumns(Mapping[str, FloatArray]):
    """Each column is copied when it is first asked for, unless `own` has it."""

    source: Mapping[str, FloatArray]
    positions: IntArray
    own: Mapping[str, FloatArray]
    _copies: dict[str, FloatArray] = field(default_factory=dict)

    def __getitem__(self, name: str) -> FloatArray:
        if name in self.own:
            return self.own[name]
        if name not in self._copies:
            self._copies[name] = self.source[name].take(self.positions)
        return self._copies[name]

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.source

    def __iter__(self) -> Iterator[str]:
        return iter({**self.source, **self.own})

    def __len__(self) -> int:
        return len({**self.source, **self.own})


@dataclass(frozen=True, kw_only=True)
class DraftPart(DraftRows):
    """Nobody may write to the arrays of `whole`, as what is computed from them is kept."""

    drawn: _TakenColumns
    all_rows: IntArray

    @classmethod
    def of(cls, whole: DraftRows, positions: IntArray) -> "DraftPart":
        drawn = _TakenColumns(whole.drawn, positions, {})
        return cls(whole.records, whole.rows[positions], drawn=drawn, all_rows=whole.rows)

    @property
    def whole(self) -> DraftRows:
        return DraftRows(self.records, self.all_rows, self.drawn.source)

    def take(self, positions: IntArray | BoolArray) -> "DraftPart":
        own = {name: values[positions] for name, values in self.drawn.own.items()}
        drawn = _TakenColumns(self.drawn.source, self.drawn.positions[positions], own)
        return replace(self, rows=self.rows[positions], drawn=drawn)

    def with_drawn(self, columns: Mapping[str, FloatArray]) -> "DraftPart":
        return replace(self, drawn=replace(self.drawn, own={**self.drawn.own, **columns}))
