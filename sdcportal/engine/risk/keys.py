"""An intruder's keys: what they know of each person, beside what the files show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sdcportal.engine.arrays import FloatArray, IntArray
from sdcportal.engine.evidence.risk import Findable
from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.codebook import Codebook
from sdcportal.engine.records.comparison import Comparison
from sdcportal.engine.records.groupings import Grouping, grouping
from sdcportal.engine.risk.key_cells import shared_cells

MATCHING_BANDS = 10


@dataclass(frozen=True)
class Key:
    name: str
    truths: Sequence[FloatArray]
    """For each file, the values that it was drawn from. An imputed value stands in for a true one."""
    released: Sequence[FloatArray]
    replaced: bool = False
    bands: Grouping | None = None
    """Set for a replaced number, which an intruder would not match exactly."""


def quasi_identifiers(codebook: Codebook, plan: Plan) -> tuple[str, ...]:
    """The released ones, then the withheld."""
    declared = (name for name, entry in plan.variables.items() if entry.role == "quasi")
    return tuple(dict.fromkeys([*codebook.quasi, *declared]))


def findable(released: Collection[str], plan: Plan, with_proxies: Collection[str] = ()) -> Findable:
    def roots(name: str) -> tuple[str, ...]:
        formula = plan.variables[name].derived if name in plan.variables else None
        sources = parse(formula).names if formula else ()
        return tuple(root for source in sources for root in (source not in released and roots(source)) or (source,))

    stand_ins = {name: roots(name) for name in sorted(released) if not set(roots(name)) <= set(released)}
    return Findable(variables=tuple(sorted({*released, *with_proxies})), stand_ins=stand_ins)


def key_of(comparison: Comparison, name: str) -> Key:
    released = [file[name] for file in comparison.files]
    first = comparison.observed[0]
    if name in comparison.synthesized:
        bands = None if first.variable(name).categorical else grouping(first, name, bands=MATCHING_BANDS)
        return Key(name, [observed[name] for observed, _ in comparison.pairs()], released, True, bands)
    # Taking a kept key's truth from the file assumes that the intruder sees through random labels and rounded weights.
    return Key(name, released, released)


def known_key(name: str, values: FloatArray, files: int) -> Key:
    """Something that the intruder knows of each person and can read off every file."""
    return Key(name, [values] * files, [values] * files)


def cells_in_file(keys: Sequence[Key], file: int, rows: int) -> IntArray:
    """The true cells and the released ones."""
    return shared_cells(((key.truths[file], key.released[file]) for key in keys), 2, rows)
