"""Two Bernoulli hypotheses and the errors allowed in telling them apart."""

import math
from dataclasses import dataclass
from typing import Self

from workbench.core import InputError, checks

MAX_SAMPLES = 10_000_000
"""The largest `max_samples` of a test."""

MIN_RATE = 1e-9
MIN_ERROR = 1e-12
MIN_EPSILON, MAX_EPSILON = 1e-6, 1e4


class TooMuchWorkError(InputError):
    """An `InputError` for a request that is well formed, but beyond a limit on work.

    Attributes
    ----------
    args
        Holds the message, which names the limit and what to change.

    Notes
    -----
    Work is counted in arithmetic updates or simulated steps, not in time, so the same requests
    are refused on every machine.

    References
    ----------
    docs/sprt.md, "Limits".

    Examples
    --------
    >>> from workbench import sprt
    >>> try:
    ...     test = sprt.design(0.5, 0.501, epsilon=1, method="calibrated")
    ... except sprt.TooMuchWorkError:
    ...     print("refused")
    refused
    """


@dataclass(frozen=True)
class Problem:
    """A test's hypotheses and error targets, oriented so that p0 < p1.

    Attributes
    ----------
    p0, p1
        The rates of ones under H0 and H1, after any flip.
    alpha, beta
        The targets for the type I and type II errors.
    flipped
        Whether zeros and ones were swapped to make p0 < p1.

    Notes
    -----
    After n observations, the log-likelihood ratio is exactly `slope`·(ones − `centre`·n).

    References
    ----------
    docs/sprt.md, "The published tests".

    Examples
    --------
    >>> from workbench import sprt
    >>> problem = sprt.design(0.75, 0.25, method="wald").problem
    >>> problem.p0, problem.flipped, problem.centre
    (0.25, True, 0.5)
    """

    p0: float
    p1: float
    alpha: float
    beta: float
    flipped: bool

    @classmethod
    def checked(cls, p0: float, p1: float, alpha: float, beta: float) -> Self:
        """Check a caller's values, and orient them.

        Parameters
        ----------
        p0, p1
            The rates under H0 and H1, in either order, at least 1e-9 from 0, 1 and each other.
        alpha, beta
            The error targets, each at least 1e-12, with a sum below 1.

        Returns
        -------
        Problem
            The problem, flipped if p0 > p1.
        """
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
        """How far a zero lowers the log-likelihood ratio."""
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
        """Convert a rate between the caller's orientation and the problem's, in either direction.

        Parameters
        ----------
        p
            A rate of ones, from 0 to 1.

        Returns
        -------
        float
            1 − p if the problem is flipped, and otherwise p.
        """
        p = checks.number("p", p, at_least=0, at_most=1)
        return 1 - p if self.flipped else p


def checked_epsilon(epsilon: object) -> float:
    """Return a privacy budget that the private methods can work with."""
    return checks.number("epsilon", epsilon, at_least=MIN_EPSILON, at_most=MAX_EPSILON)
