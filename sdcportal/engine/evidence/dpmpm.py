"""How the sampler of a latent class model behaved."""

from sdcportal.engine.frozen import Frozen


class MixtureTrace(Frozen):
    occupied: tuple[int, ...]
    """The classes that hold any record, at evenly spaced iterations."""
    iterations: int
    warm_up: int
    """The iterations before those that values are drawn from."""
    first_classes: int
    classes: int
    """The most classes allowed, which is raised from `first_classes` whenever the records fill them all."""
    filled: bool
    """Whether the records filled them all, even at the highest limit."""
    settled: bool
    """Whether the occupied classes and the likelihood had stopped drifting."""

    @property
    def converged(self) -> bool:
        return self.settled and not self.filled

    @property
    def verdict(self) -> str:
        raised = f", raised from {self.first_classes}" if self.classes > self.first_classes else ""
        if self.filled:
            return (
                f"The records fill all {self.classes} latent classes allowed{raised}, so patterns may be blurred. "
                "Check the utility, or synthesise fewer variables."
            )
        if not self.settled:
            return (
                f"The latent classes were still drifting after {self.iterations:,} iterations. "
                "Check the utility, or choose another method."
            )
        return f"The sampler converged, on about {self.occupied[-1]} latent classes of {self.classes} allowed{raised}."
