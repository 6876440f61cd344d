"""When a test stops, as public data. Laws, simulations, audits and real runs all read these."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.checks import Floats, Ints


@dataclass(frozen=True)
class Noise:
    """The scales of Z, drawn once, and Y, drawn at each step. Fractions keep ε exact.

    With `paired`, each side has a Z and a Y of its own: two AboveThreshold runs.
    """

    threshold_scale: Fraction = Fraction(0)
    query_scale: Fraction = Fraction(0)
    gaussian: bool = False
    paired: bool = False

    @classmethod
    def laplace(cls, epsilon: float, split: float = 0.5, *, paired: bool = False) -> Self:
        """Return the noise that spends `split` of ε on Z and the rest on Y, at sensitivity 1."""
        budget = Fraction(epsilon) / (2 if paired else 1)
        share = Fraction(split)
        return cls(1 / (share * budget), 2 / ((1 - share) * budget), paired=paired)

    @classmethod
    def normal(cls, deviation: float, *, paired: bool = False) -> Self:
        """Return Gaussian noise with this deviation on Z, and twice as much on Y."""
        return cls(Fraction(deviation), 2 * Fraction(deviation), gaussian=True, paired=paired)

    @property
    def scales(self) -> tuple[float, float]:
        """The scales of Z and Y as floats."""
        return float(self.threshold_scale), float(self.query_scale)


@dataclass(frozen=True)
class Boundary:
    """A threshold's distance from 0 at step n: offset + growth·(s·ln n + log_term)^power."""

    offset: float
    growth: float = 0.0
    log_term: float = 0.0
    s: float = 0.0
    power: float = 1.0

    def correction(self, steps: ArrayLike) -> Floats:
        """Return the part that makes room for the noise. It never falls as n grows."""
        room: Floats = self.growth * (self.s * np.log(steps) + self.log_term) ** self.power
        return room

    def at(self, steps: ArrayLike) -> Floats:
        """Return the whole distance."""
        return self.offset + self.correction(steps)


@dataclass(frozen=True)
class IntervalRule:
    """Stop when ones − centre·n, with noise, leaves (−low, high); low wins a tie.

    Only observations kept at `keep_rate` count. `rescaled` is the published subsampling, which
    multiplies the sum and the offsets by n/(keep_rate·kept) and is not private.
    """

    centre: float
    low: Boundary
    high: Boundary
    noise: Noise
    keep_rate: float = 1.0
    rescaled: bool = False


@dataclass(frozen=True, eq=False)
class BatchRule:
    """Add up `scores[noisy count]` over batches, and stop when the total leaves (−low, high).

    Scores are whole multiples of `unit`, in nats.
    """

    epsilon: float
    scores: Ints
    low: int
    high: int
    unit: float

    @property
    def size(self) -> int:
        """The observations in a batch."""
        return self.scores.size - 1


Rule: TypeAlias = IntervalRule | BatchRule
