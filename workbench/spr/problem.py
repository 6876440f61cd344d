"""Two distributions sorted by likelihood ratio, and what randomizing their blocks gives."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks
from workbench.core.checks import Floats, Ints
from workbench.spr.kernels import farthest_log_ratio

MAX_SYMBOLS = 5_000_000
MAX_EPSILON = 10_000
# Normalising moves a ratio by a few units in the last place; closer ones than that are ties.
_TIE = 2e-15


@dataclass(frozen=True, eq=False)
class Outputs:
    """The two output laws of randomized response on blocks with masses `mass0` and `mass1`.

    An output has weight e^−ε + (1 − e^−ε)·mass, which overflows at no ε; divide by `total`.
    `excess` is mass0 − mass1 summed symbol by symbol, which keeps digits when the two are close.
    """

    mass0: Floats
    mass1: Floats
    excess: Floats
    epsilon: float

    @property
    def floor(self) -> float:
        return math.exp(-self.epsilon)

    @property
    def gain(self) -> float:
        return -math.expm1(-self.epsilon)

    @property
    def total(self) -> float:
        return self.gain + self.mass0.size * self.floor

    def weight(self, mass: Floats) -> Floats:
        return self.floor + self.gain * mass

    def log_weight(self, mass: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.logaddexp(-self.epsilon, np.log(self.gain * mass))

    @property
    def laws(self) -> tuple[Floats, Floats]:
        return self.weight(self.mass0) / self.total, self.weight(self.mass1) / self.total

    @cached_property
    def log_ratios(self) -> Floats:
        difference, second = self.gain * self.excess, self.weight(self.mass1)
        close = np.abs(difference) < second / 2
        ratios = np.log1p(np.divide(difference, second, out=np.zeros_like(second), where=close))
        far = ~close
        ratios[far] = self.log_weight(self.mass0[far]) - self.log_weight(self.mass1[far])
        return ratios


@dataclass(frozen=True, eq=False)
class Problem:
    """The caller's distributions, and their levels: symbols of equal ratio, in rising order.

    A partition is an array of cuts from 0 to `size`; block i is levels cuts[i]..cuts[i+1] − 1.
    """

    p0: Floats
    p1: Floats
    epsilon: float
    level_of_symbol: Ints
    mass0: Floats
    mass1: Floats
    excess: Floats
    log_ratios: Floats

    @classmethod
    def of(cls, p0: ArrayLike, p1: ArrayLike, epsilon: float) -> Self:
        """Check the inputs, and sort them."""
        epsilon = checks.number("epsilon", epsilon, at_least=0, at_most=MAX_EPSILON)
        first, second = distributions(p0, p1)
        ratios = log_ratios(first, second)
        order = np.argsort(ratios)
        ratios = ratios[order]
        with np.errstate(invalid="ignore"):  # equal infinities
            rises = np.diff(ratios) > _TIE * np.clip(np.abs(ratios[1:]), 1, 1e3)
        starts = np.flatnonzero(np.concatenate([[True], rises]))
        levels = np.empty(order.size, dtype=np.int64)
        levels[order] = np.concatenate([[0], np.cumsum(rises)])
        sorted0, sorted1 = first[order], second[order]
        mass0, mass1, excess = (
            mass if starts.size == mass.size else np.add.reduceat(mass, starts)
            for mass in (sorted0, sorted1, sorted0 - sorted1)
        )
        return cls(first, second, epsilon, levels, mass0, mass1, excess, ratios[starts])

    @property
    def size(self) -> int:
        return self.mass0.size

    def outputs(self, cuts: Ints) -> Outputs:
        """Sum each block afresh, since differences of running sums lose tiny masses."""
        starts = cuts[:-1]
        return Outputs(
            np.add.reduceat(self.mass0, starts),
            np.add.reduceat(self.mass1, starts),
            np.add.reduceat(self.excess, starts),
            self.epsilon,
        )

    def split_at(self, log_ratio: float) -> Ints:
        """Return the cuts that part the ratios below this one from the rest."""
        return np.array(sorted({0, int(self.log_ratios.searchsorted(log_ratio - _TIE)), self.size}))

    def labels(self, cuts: Ints) -> Ints:
        """Return each symbol's block."""
        return np.repeat(np.arange(cuts.size - 1), np.diff(cuts))[self.level_of_symbol]

    @cached_property
    def log_ratio_range(self) -> tuple[float, float]:
        """The least and greatest log ratio of any output: the lowest or the highest levels'."""
        middle = int(np.searchsorted(self.log_ratios, 0))
        masses = self.mass0, self.mass1, self.excess
        low = farthest_log_ratio(*(mass[:middle] for mass in masses), self.epsilon)
        high = farthest_log_ratio(*(mass[middle:][::-1].copy() for mass in masses), self.epsilon)
        return min(low, 0.0), max(high, 0.0)


def distributions(p0: ArrayLike, p1: ArrayLike) -> tuple[Floats, Floats]:
    """Return two lists of weights as probabilities on the same symbols."""
    for name, given in (("p0", p0), ("p1", p1)):
        if (size := operator.length_hint(given)) > MAX_SYMBOLS:
            raise InputError(f"{name} has {size:,} symbols; the limit is {MAX_SYMBOLS:,}")
    first, second = checks.weights("p0", p0), checks.weights("p1", p1)
    if first.size != second.size:
        raise InputError(f"p0 and p1 must be equally long, got {first.size} and {second.size}")
    # Weights in the same proportions can normalise to different last digits.
    return first, first if (np.abs(first - second) <= _TIE * first).all() else second


def log_ratios(first: Floats, second: Floats) -> Floats:
    """Return ln(first/second). A symbol that never occurs takes the largest ratio of the rest."""
    with np.errstate(all="ignore"):
        ratios: Floats = np.log(first / second)
        extreme = np.flatnonzero(np.abs(ratios) > 700)
        ratios[extreme] = np.log(first[extreme]) - np.log(second[extreme])
    absent = np.isnan(ratios)
    if absent.any():
        ratios[absent] = np.nanmax(ratios)
    return ratios
