"""Two Bernoulli hypotheses and the errors allowed in telling them apart."""

import math
from dataclasses import dataclass
from typing import Self

from workbench.core import InputError, checks

MAX_SAMPLES = 10_000_000
MIN_RATE = 1e-9
MIN_ERROR = 1e-12
MIN_EPSILON, MAX_EPSILON = 1e-6, 1e4


class TooMuchWorkError(InputError):
    """The request is well formed, but beyond a stated limit of work."""


@dataclass(frozen=True)
class Problem:
    """The hypotheses with p0 < p1. `flipped` says that 0 and 1 were swapped to make it so."""

    p0: float
    p1: float
    alpha: float
    beta: float
    flipped: bool

    @classmethod
    def checked(cls, p0: float, p1: float, alpha: float, beta: float) -> Self:
        """Build the problem from a caller's values, in either order."""
        p0 = checks.number("p0", p0, at_least=MIN_RATE, at_most=1 - MIN_RATE)
        p1 = checks.number("p1", p1, at_least=MIN_RATE, at_most=1 - MIN_RATE)
        alpha = checks.number("alpha", alpha, at_least=MIN_ERROR, below=1)
        beta = checks.number("beta", beta, at_least=MIN_ERROR, below=1)
        if abs(p1 - p0) < MIN_RATE:
            raise InputError(f"p0 and p1 must differ by at least {MIN_RATE}, got {p0} and {p1}")
        if alpha + beta >= 1:
            raise InputError(
                f"alpha + beta must be below 1, or a coin toss would do; got {alpha} and {beta}"
            )
        if p0 > p1:
            return cls(1 - p0, 1 - p1, alpha, beta, flipped=True)
        return cls(p0, p1, alpha, beta, flipped=False)

    @property
    def rise(self) -> float:
        """How far a one raises the log-likelihood ratio."""
        return math.log1p((self.p1 - self.p0) / self.p0)

    @property
    def fall(self) -> float:
        """How far a zero lowers it."""
        return math.log1p((self.p1 - self.p0) / (1 - self.p1))

    @property
    def slope(self) -> float:
        """Δ: the log-likelihood ratio is Δ·(ones − c·n)."""
        return self.rise + self.fall

    @property
    def centre(self) -> float:
        """c: the rate of ones that favours neither hypothesis."""
        return self.fall / self.slope

    def oriented(self, p: float) -> float:
        """Return a caller's true rate as the rules see it."""
        p = checks.number("p", p, at_least=0, at_most=1)
        return 1 - p if self.flipped else p


def checked_epsilon(epsilon: object) -> float:
    """Return a privacy budget that the private methods can work with."""
    return checks.number("epsilon", epsilon, at_least=MIN_EPSILON, at_most=MAX_EPSILON)
