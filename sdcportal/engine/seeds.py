"""A run's secret seed, and the independent streams of randomness that come from it."""

import hashlib
import secrets
from dataclasses import dataclass, field

import numpy as np

SEED_BITS = 128


@dataclass(frozen=True)
class Seed:
    value: int = field(repr=False)
    secret: bool = True
    """False for a seed that somebody chose, and that somebody else could therefore guess."""

    @classmethod
    def fresh(cls) -> "Seed":
        return cls(secrets.randbits(SEED_BITS))

    def generator(self, purpose: str, index: int = 0) -> np.random.Generator:
        """Each stream is a hash of the seed, so what one reveals says nothing about another."""
        digest = hashlib.sha256(f"{self.value}/{purpose}/{index}".encode()).digest()
        return np.random.default_rng(int.from_bytes(digest))
