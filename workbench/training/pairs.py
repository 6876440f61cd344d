"""One step's pair of output laws, P with the example and Q without, put on a grid of losses.

Each cell's mass is split between its two knots so that both P and Q keep theirs (connect the dots,
Doroshenko et al. 2022). The true pair is a post-processing of the result, on any grid.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import special

from workbench.core.checks import Floats, Ints

# Far from 0, knots are spaced by this share of the loss, but by no more than `_WIDEST`.
_THINNING, _WIDEST = 2.0**-10, 2.0**-7


@dataclass(frozen=True)
class Masses:
    """One direction's law of the loss: log masses at `knots` times the step, and at infinity."""

    knots: Ints
    logs: Floats
    infinite: float


Directions: TypeAlias = tuple[Masses, Masses]  # remove, then add


class Pair(ABC):
    """A pair that dominates a mechanism. Grid steps are powers of two, so grids nest."""

    # The relative error in ε that is worth a finer grid.
    tolerance = 2e-5

    @property
    @abstractmethod
    def deviation(self) -> float:
        """Roughly the standard deviation of the loss. It only guides the choice of grid."""

    @abstractmethod
    def span(self, tail: float) -> float:
        """Return roughly the range of losses that leaves out `tail`."""

    @abstractmethod
    def on_grid(self, step: float, tail: float) -> Directions:
        """Return both directions, counting about `tail` of each as an infinite loss."""


@dataclass(frozen=True)
class SampledGaussian(Pair):
    """(1 − rate)·N(0, noise²) + rate·N(1, noise²) against N(0, noise²)."""

    noise: float
    rate: float = 1.0

    @property
    def deviation(self) -> float:
        precision = self.noise**-2
        small_losses = self.rate**2 * math.expm1(min(precision, 600))
        large_losses = self.rate * precision * (1 + (1 - self.rate) * precision / 4)
        return math.sqrt(min(small_losses, large_losses))

    def span(self, tail: float) -> float:
        return float(np.ptp(self._ends(tail)))

    def on_grid(self, step: float, tail: float) -> Directions:
        knots = _knots(self._ends(tail), step, thinned=self.rate < 1)
        outputs = self.noise * _unmix(self.rate, knots.astype(np.float64) * step) + 0.5 / self.noise
        absent, present = _log_cells(outputs), _log_cells(outputs - 1 / self.noise)
        with np.errstate(invalid="ignore"):
            ratios = _mix(self.rate, present - absent)
        return _connect(knots, step, _log_blend(self.rate, absent, present), absent, ratios)

    def _ends(self, tail: float) -> Floats:
        reach = -special.ndtri(tail / 2) / self.noise + 0.5 / self.noise**2
        return _mix(self.rate, np.array([-reach, reach]))


@dataclass(frozen=True)
class TruncatedGaussian(Pair):
    """Poisson sampling whose batch is full with chance `overflow` (Ganesh 2025).

    The example then displaces another with chance `swap_rate`, which doubles the sensitivity.
    """

    plain: SampledGaussian
    overflow: float
    swap_rate: float

    @property
    def deviation(self) -> float:
        swapped = SampledGaussian(self.plain.noise / 2, self.swap_rate).deviation
        return math.hypot(self.plain.deviation, math.sqrt(self.overflow) * swapped)

    def span(self, tail: float) -> float:
        return self.plain.span(tail) + 2 * self._swapped_reach(tail)

    def on_grid(self, step: float, tail: float) -> Directions:
        swapped = self._swapped(step, tail)
        remove, add = (
            _blend(self.overflow, plain, swapped) for plain in self.plain.on_grid(step, tail)
        )
        return remove, add

    def _swapped_reach(self, tail: float) -> float:
        noise = self.plain.noise / 2
        output = 1 / noise - special.ndtri(min(tail / self.overflow, 0.01) / 2)
        up, down = _mix(self.swap_rate, (np.array([output, -output]) - 0.5 / noise) / noise)
        return float(up - down)

    def _swapped(self, step: float, tail: float) -> Masses:
        noise, rate, reach = self.plain.noise / 2, self.swap_rate, self._swapped_reach(tail)
        knots = _knots(np.array([-reach, reach]), step, thinned=True)
        size = np.abs(knots) * step
        with np.errstate(divide="ignore", invalid="ignore"):
            log_sinh = size / 2 + np.log(-np.expm1(-size) / 2)
            inner = np.log1p(-rate) - math.log(rate) + 0.5 / noise**2 + log_sinh
            arcsinh = np.where(
                inner > 30, inner + math.log(2), np.arcsinh(np.exp(np.minimum(inner, 30)))
            )
            outputs = np.sign(knots) * noise * (size / 2 + arcsinh)
            middle, up, down = (_log_cells(outputs - mean / noise) for mean in (0, 1, -1))
            ratios = _mix(rate, up - middle) - _mix(rate, down - middle)
        first, second = _log_blend(rate, middle, up), _log_blend(rate, middle, down)
        return _connect(knots, step, first, second, ratios)[0]


@dataclass(frozen=True, eq=False)
class Atoms(Pair):
    """A loss with finitely many values: (losses, masses) for remove and for add."""

    directions: tuple[tuple[Floats, Floats], ...]
    infinite: tuple[float, float]
    tolerance = 2e-4

    @property
    def deviation(self) -> float:
        losses, masses = self.directions[0]
        # Understated, since an atom is rounded by a whole step and so needs a finer grid.
        return max(math.sqrt(masses @ (losses - masses @ losses) ** 2) / 32, 1e-9)

    def span(self, tail: float) -> float:
        return max(float(np.ptp(losses)) for losses, _ in self.directions)

    def on_grid(self, step: float, tail: float) -> Directions:
        def split(losses: Floats, masses: Floats, infinite: float) -> Masses:
            below = np.floor(losses / step)
            upper = np.clip(np.expm1(below * step - losses) / math.expm1(-step), 0, 1)
            knots, index = np.unique(np.r_[below, below + 1], return_inverse=True)
            binned = np.bincount(index, np.r_[1 - upper, upper] * np.tile(masses, 2))
            return Masses(knots.astype(np.int64), np.log(np.maximum(binned, 1e-300)), infinite)

        remove, add = (split(*way, self.infinite[i]) for i, way in enumerate(self.directions))
        return remove, add


def both_ways(knots: Ints, step: float, log_p: Floats, p_only: float, q_only: float) -> Directions:
    """Return both directions of a pair, given P's masses on the knots."""
    return Masses(knots, log_p, p_only), Masses(-knots, log_p - knots * step, q_only)


def _knots(ends: Floats, step: float, thinned: bool) -> Ints:
    """Return multiples of the step that cover the ends. Sampling makes large losses rare."""
    first, last = math.floor(ends[0] / step), math.floor(ends[1] / step) + 1
    dense, stride = round(1 / _THINNING), min(round(_WIDEST / step), last - first)
    if not thinned or stride < 2:
        return np.arange(first, last + 1)
    growing = np.round(dense * np.exp(np.arange(0, math.log(stride), _THINNING)))
    rest = np.arange(dense * stride, max(last, -first), stride)
    sizes = np.concatenate([np.arange(dense), growing.astype(np.int64), rest])
    signed = np.concatenate([-sizes[:0:-1], sizes])
    return np.concatenate([[first], signed[(first < signed) & (signed < last)], [last]])


def _connect(knots: Ints, step: float, log_p: Floats, log_q: Floats, ratios: Floats) -> Directions:
    """Split cells between knots. The first and last cells are the tails, and reveal everything."""
    widths = np.diff(knots) * step
    # An empty cell has no ratio. Rounding can also carry one just outside its cell.
    rise = np.fmin(np.maximum(ratios[1:-1] - knots[:-1] * step, 0), widths)
    scaled = log_p[1:-1] - np.log(-np.expm1(-widths))
    with np.errstate(divide="ignore"):
        upper = scaled + np.log(-np.expm1(-rise))
        lower = scaled - rise + np.log(-np.expm1(rise - widths))
    logs = np.logaddexp(np.append(lower, -np.inf), np.append(-np.inf, upper))
    p_only, q_only = (math.exp(cells[0]) + math.exp(cells[-1]) for cells in (log_p, log_q))
    return both_ways(knots, step, logs, p_only, q_only)


def _log_cells(edges: Floats) -> Floats:
    """Return the log of the standard normal's mass below, between and above rising edges."""
    edges = np.concatenate([[-np.inf], edges, [np.inf]])
    tails = special.log_ndtr(-np.abs(edges))
    larger = np.maximum(tails[:-1], tails[1:])
    with np.errstate(divide="ignore", invalid="ignore"):
        cells: Floats = larger + np.log(-np.expm1(-np.abs(np.diff(tails))))
    cells[np.isneginf(larger)] = -np.inf
    middle = np.searchsorted(edges, 0) - 1
    halves = special.erf(np.abs(edges[middle : middle + 2]) / math.sqrt(2))
    cells[middle] = math.log(halves.sum() / 2)
    return cells


def _mix(rate: float, logs: Floats) -> Floats:
    """Return ln(1 − rate + rate·e^logs), keeping the digits of a result near 0."""
    if rate == 1:
        return logs
    capped = np.minimum(logs, 600)
    mixed: Floats = np.log1p(rate * np.expm1(capped)) + (logs - capped)
    return mixed


def _unmix(rate: float, losses: Floats) -> Floats:
    """Invert `_mix`, giving −∞ below its range."""
    if rate == 1:
        return losses
    capped = np.minimum(losses, 500)
    with np.errstate(divide="ignore"):
        logs: Floats = np.log1p(np.maximum(np.expm1(capped) / rate, -1)) + (losses - capped)
    return logs


def _log_blend(weight: float, first: Floats, second: Floats) -> Floats:
    if weight == 1:
        return second
    return np.logaddexp(math.log1p(-weight) + first, math.log(weight) + second)


def _blend(weight: float, first: Masses, second: Masses) -> Masses:
    if weight == 1:
        return second
    logs = np.append(first.logs + math.log1p(-weight), second.logs + math.log(weight))
    infinite = (1 - weight) * first.infinite + weight * second.infinite
    return Masses(np.append(first.knots, second.knots), logs, infinite)
