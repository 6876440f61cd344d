"""The law of one user's value, and groups of other users."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.pufferfish import decimals
from workbench.pufferfish.decimals import Real, Whole

Numbers: TypeAlias = ArrayLike | Sequence[Real]

MAX_VALUES = 1_000_000
MAX_USERS = 10**12
_LARGEST = 1e100
_MAX_PLACES = 120


class Distribution:
    """A law on finitely many numbers. `probs` may be counts, or any non-negative weights.

    Floats are read as the decimals they print as, so give thirds as counts or fractions.
    Repeated values merge. Zero masses go; tiny ones stay, since they can decide the noise.

    >>> Distribution([2.5, 0, 2.5, 7], [1, 2, 1, 0])
    Distribution([0.0, 2.5], [0.5, 0.5])
    """

    def __init__(self, values: Numbers, probs: Numbers) -> None:
        for name, given in (("values", values), ("probs", probs)):
            if (size := checks.array(name, given, ndim=1).size) > MAX_VALUES:  # type: ignore[arg-type]
                raise InputError(f"{name} has {size:,} entries; the limit is {MAX_VALUES:,}")
        ticks, denominator = decimals.multiples(
            "values", values, at_least=-_LARGEST, at_most=_LARGEST
        )
        weights, _ = decimals.multiples("probs", probs, at_least=0)
        if ticks.size != weights.size:
            raise InputError(
                f"values and probs must be equally long, got {ticks.size} and {weights.size}"
            )
        if not (weights > 0).any():
            raise InputError(f"probs must hold at least one positive weight, got {shown(probs)}")
        ticks, weights = _merged(ticks, weights)
        common = math.gcd(decimals.divisor(ticks), denominator)
        if denominator // common > 10**_MAX_PLACES:
            raise InputError(f"values may have at most {_MAX_PLACES} decimal places")

        # The values are exactly _ticks/_denominator, and their masses _weights/_total.
        self._ticks = decimals.holding(ticks, common) // common
        self._denominator = denominator // common
        self._weights = weights // decimals.divisor(weights)
        self._total = int(self._weights.sum())
        self._probs, self._log_probs = decimals.with_logs(self._weights, self._total)
        self._values = decimals.over(self._ticks, self._denominator)
        self._values.flags.writeable = self._probs.flags.writeable = False

    @classmethod
    def point(cls, value: Real) -> Self:
        """Return the law of a fixed value."""
        return cls([decimals.exact("value", value)], [1])

    @classmethod
    def bernoulli(cls, probability: Real) -> Self:
        """Return the law that is 1 with this probability and otherwise 0."""
        chance = decimals.exact("probability", probability, at_least=0, at_most=1)
        return cls([0, 1], [1 - chance, chance])

    @classmethod
    def from_samples(cls, samples: ArrayLike) -> Self:
        """Return the empirical law of a column of numbers."""
        if checks.array("samples", samples, ndim=1).size == 0:
            raise InputError("samples must hold at least one number, got none")
        return cls(*np.unique(np.asarray(samples), return_counts=True))

    @property
    def values(self) -> Floats:
        """The possible values, in increasing order."""
        return self._values

    @property
    def probs(self) -> Floats:
        """The probability of each value."""
        return self._probs

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Distribution)
            and self._denominator == other._denominator
            and np.array_equal(self._ticks, other._ticks)
            and np.array_equal(self._weights, other._weights)
        )

    def __hash__(self) -> int:
        return hash((self._denominator, self._total, int(self._ticks[-1]), int(self._weights[0])))

    def __repr__(self) -> str:
        return f"Distribution({shown(self._values.tolist())}, {shown(self._probs.tolist())})"


def _merged(ticks: Whole, weights: Whole) -> tuple[Whole, Whole]:
    weights = decimals.holding(weights, decimals.magnitude(weights) * weights.size)
    possible = weights > 0
    ticks, weights = ticks[possible], weights[possible]
    if (ticks[1:] > ticks[:-1]).all():
        return ticks, weights
    order = np.argsort(ticks)
    ticks = ticks[order]
    starts = np.flatnonzero(np.concatenate([[True], ticks[1:] != ticks[:-1]]))
    return ticks[starts], np.add.reduceat(weights[order], starts)


ABSENT = Distribution.point(0)
"""A user who takes no part, and so adds 0 to the sum."""

Law: TypeAlias = Distribution | Real


def as_distribution(name: str, law: object) -> Distribution:
    """Return a law as given, or that of a fixed value."""
    if isinstance(law, Distribution):
        return law
    try:
        value = decimals.exact(name, law)
    except InputError:
        raise InputError(
            f"{name} must be a Distribution, a finite number or ABSENT, got {shown(law)}"
        ) from None
    return Distribution.point(value)


def on_one_lattice(p: Distribution, q: Distribution) -> tuple[Whole, Whole, int]:
    """Return the values of both laws as whole numbers over a shared denominator."""
    shared = math.lcm(p._denominator, q._denominator)
    first, second = (decimals.times(law._ticks, shared // law._denominator) for law in (p, q))
    return first, second, shared


def extremes(law: Distribution) -> tuple[Fraction, Fraction]:
    """Return the least and the greatest value exactly."""
    least, greatest = (Fraction(int(tick), law._denominator) for tick in law._ticks[[0, -1]])
    return least, greatest


@dataclass(frozen=True)
class Users:
    """`count` independent users. Each adds a value with probability `presence`, otherwise 0."""

    distribution: Distribution
    presence: Real = 1.0
    count: int = 1

    def __post_init__(self) -> None:
        decimals.exact("presence", self.presence, at_least=0, at_most=1)
        count = checks.integer("count", self.count, at_least=0, at_most=MAX_USERS)
        object.__setattr__(self, "distribution", as_distribution("distribution", self.distribution))
        object.__setattr__(self, "count", count)
