"""When a test stops and what it decides: exactly, or as counted in a simulation."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core import Kind, checks
from workbench.core.checks import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class StoppingLaw:
    """The chances `to_h0` and `to_h1` of stopping at each of `times` with that decision.

    `undecided` is the rest: runs that reach `max_samples`, and the `neglected` mass that the
    computation left out as negligible. Means and quantiles count a run that reaches
    `max_samples` as having used that many.
    """

    kind: ClassVar[Kind] = Kind.EXACT

    times: Ints
    to_h0: Floats
    to_h1: Floats
    undecided: float
    neglected: float
    max_samples: int

    @property
    def accept_h0(self) -> float:
        """The chance of deciding for H0."""
        return min(float(self.to_h0.sum()), 1.0)

    @property
    def accept_h1(self) -> float:
        """The chance of deciding for H1."""
        return min(float(self.to_h1.sum()), 1.0)

    @property
    def pmf(self) -> Floats:
        """`pmf[n]` is the chance of deciding after exactly n observations."""
        dense = np.zeros(self.times.max(initial=0) + 1)
        dense[self.times] = self.to_h0 + self.to_h1
        return dense

    @property
    def mean(self) -> float:
        """The mean number of observations used."""
        used, chances = self._used()
        return float(used @ chances)

    @property
    def deviation(self) -> float:
        """The standard deviation of the observations used."""
        used, chances = self._used()
        return math.sqrt((used - self.mean) ** 2 @ chances)

    def quantile(self, q: float) -> int:
        """Return the least n such that at most n observations are used with chance at least q."""
        q = checks.number("q", q, at_least=0, at_most=1)
        used, chances = self._used()
        possible = chances > 0
        place = np.searchsorted(np.cumsum(chances[possible]), q - 1e-12)
        return int(used[possible][min(place, possible.sum() - 1)])

    def _used(self) -> tuple[Ints, Floats]:
        chances = np.append(self.to_h0 + self.to_h1, max(self.undecided - self.neglected, 0))
        return np.append(self.times, self.max_samples), chances / chances.sum()

    def __repr__(self) -> str:
        return (
            f"<StoppingLaw, exact: mean {self.mean:.6g}, accept_h1 {self.accept_h1:.4g}, "
            f"undecided {self.undecided:.2g}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(StoppingLaw):
    """The same figures from seeded trials, with standard errors and the `device` that ran."""

    kind: ClassVar[Kind] = Kind.ESTIMATE

    trials: int
    device: str
    warnings: tuple[str, ...]

    @property
    def mean_se(self) -> float:
        """The standard error of `mean`."""
        return self.deviation / math.sqrt(self.trials - 1) if self.trials > 1 else math.inf

    @property
    def accept_h0_se(self) -> float:
        """The standard error of `accept_h0`."""
        return self._share_se(self.accept_h0)

    @property
    def accept_h1_se(self) -> float:
        """The standard error of `accept_h1`. It is 0, and too small, if no trial differed."""
        return self._share_se(self.accept_h1)

    @property
    def undecided_se(self) -> float:
        """The standard error of `undecided`."""
        return self._share_se(self.undecided)

    def _share_se(self, share: float) -> float:
        return math.sqrt(share * (1 - share) / self.trials)

    def __repr__(self) -> str:
        return (
            f"<Simulation of {self.trials:,} trials on {self.device}: "
            f"mean {self.mean:.6g} ± {self.mean_se:.2g}, "
            f"accept_h1 {self.accept_h1:.4g} ± {self.accept_h1_se:.2g}, "
            f"undecided {self.undecided:.2g}{''.join(f'. {text}' for text in self.warnings)}>"
        )
