"""`[design]`: how the sample was drawn."""

from pydantic import PositiveInt

from sdcportal.engine.frozen import Frozen


class Sampling(Frozen):
    stratum: str
    sizes: dict[str, PositiveInt] = {}


class Design(Frozen):
    weight: str | None = None
    strata: str | None = None
    psu: str | None = None
    instrument: str | None = None
    sampling: Sampling | None = None

    def mentions(self) -> tuple[str, ...]:
        """The columns that describe the design. They need no role."""
        names = (self.weight, self.strata, self.psu, self.instrument, self.sampling and self.sampling.stratum)
        return tuple(dict.fromkeys(name for name in names if name))
