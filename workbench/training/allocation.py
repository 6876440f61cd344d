"""The dominating pair for random allocation to one of several steps (Feldman and Shenfeld 2026).

Under Q, the ratio P/Q is the mean of independent lognormals, one for each step. δ is the mean of a
convex function of that ratio in both directions, so rounding that keeps its mean gives an upper
bound.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import special

from workbench.core import progress
from workbench.core.checks import Floats, Ints
from workbench.pld import PLD, DominatingPair, SubsampledGaussianPair
from workbench.pld.discretisation import both_directions

# Combining two distributions takes time in proportion to the product of their sizes.
_MAX_POINTS = 6000


@dataclass(frozen=True)
class _PartialMean:
    """The distribution of ln(mean of `count` ratios), on the multiples of `step` from `start`.

    `p_only` and `q_only` are the masses that were cut, and count as an infinite loss.
    """

    count: int
    step: float
    start: int
    masses: Floats  # columns P and Q; at an extreme loss only one of them fits in a float
    p_only: float
    q_only: float


@dataclass(frozen=True)
class RandomAllocationPair(DominatingPair):
    """The even mixture of N(eᵢ, noise²·I) over `choices` steps, against N(0, noise²·I)."""

    noise: float
    choices: int
    tolerance = 8e-4

    @property
    def deviation(self) -> float:
        return self._standard_deviation(self.choices)

    def span(self, tail: float) -> float:
        return self._span(self.choices, tail)

    def _on_grid(self, step: float, tail: float) -> tuple[PLD, PLD]:
        # Each binary digit of `choices` doubles the number of ratios, and a 1 then adds another.
        digits = f"{self.choices:b}"[1:]
        tail /= 4 * len(digits) + 4
        mean = single = self._single(self._step(1, step, tail), tail / self.choices)
        for digit in digits:
            for other in (mean, single)[: 1 + int(digit)]:
                progress.report()
                count = mean.count + other.count
                finer = min(self._step(count, step, tail), mean.step)
                mean = _trim(_combine(mean, other, finer), tail, tail * count / self.choices)
        grid = (mean.start + np.arange(len(mean.masses))) * round(mean.step / step)
        with np.errstate(divide="ignore"):
            log_p, log_q = np.log(mean.masses.T)
        log_masses = np.where(grid > 0, log_p, log_q + grid * step)
        return both_directions(grid, step, log_masses, mean.p_only, mean.q_only)

    def _standard_deviation(self, count: int) -> float:
        precision = self.noise**-2
        capped = min(precision, 600)
        return math.sqrt(math.log1p(math.expm1(capped) / count) + (precision - capped))

    def _span(self, count: int, tail: float) -> float:
        depth = -float(special.ndtri(tail))
        outlier = depth / self.noise + 0.5 / self.noise**2
        standard_deviation = self._standard_deviation(count)
        bulk = depth * standard_deviation + standard_deviation**2 / 2
        return bulk + max(bulk, outlier - math.log(count))

    def _step(self, count: int, final: float, tail: float) -> float:
        """Return the grid step for a mean of `count` ratios: `final`, scaled by its spread."""
        wanted = final * self._standard_deviation(count) / self.deviation
        affordable = 2 * self._span(count, tail) / _MAX_POINTS
        return max(final, 2.0 ** math.floor(math.log2(max(wanted, affordable))))

    def _single(self, step: float, tail: float) -> _PartialMean:
        remove, add = SubsampledGaussianPair(self.noise).on_grid(step, tail)
        masses = np.exp(np.column_stack([remove.log_masses, add.log_masses]))
        return _PartialMean(1, step, int(remove.grid[0]), masses, remove.infinite, add.infinite)


def _combine(first: _PartialMean, second: _PartialMean, step: float) -> _PartialMean:
    """Return the distribution of the mean of both groups of ratios, on a grid of this step."""
    count = first.count + second.count
    weight = first.count / count
    first_grid, second_grid = (
        (each.start + np.arange(len(each.masses))) * round(each.step / step)
        for each in (first, second)
    )
    # How far the joint mean lies above the first depends only on the gap between the two.
    gaps = np.arange(second_grid[0] - first_grid[-1], second_grid[-1] - first_grid[0] + 1) * step
    size = np.abs(gaps)
    rises = np.maximum(gaps, 0) + np.log1p(np.where(gaps > 0, weight, 1 - weight) * np.expm1(-size))
    jumps = np.floor(rises / step)
    rest = np.clip(rises - jumps * step, 0, step)
    # Each result is split between the grid points below and above it, keeping both P and Q.
    p_up, q_down = np.expm1(-rest) / math.expm1(-step), np.expm1(rest - step) / math.expm1(-step)
    shares = np.column_stack([q_down * np.exp(-rest), q_down, p_up, p_up * np.exp(rest - step)])
    start = int(min(first_grid[0], second_grid[0])) - 1
    masses = np.zeros((max(first_grid[-1], second_grid[-1]) - start + 3, 2))
    _add_pairs(
        masses,
        first_grid - start,
        first.masses,
        second_grid - second_grid[0] + first_grid[-1] - start,
        second.masses,
        weight,
        jumps.astype(np.int64),
        shares,
        first is second,
    )
    # An output counts as an infinite loss if either of its parts was cut.
    p_only = weight * (first.p_only + second.q_only) + (1 - weight) * (second.p_only + first.q_only)
    return _PartialMean(count, step, start, masses, p_only, first.q_only + second.q_only)


@njit(cache=True, nogil=True)
def _add_pairs(
    out: Floats,
    first_grid: Ints,
    first: Floats,
    second_grid: Ints,
    second: Floats,
    weight: float,
    jumps: Ints,
    shares: Floats,
    symmetric: bool,
) -> None:
    """Add to `out` the masses of every pair of points, one from each distribution.

    The gap between the two indexes `jumps`, the whole steps from the first point to their mean, and
    `shares`, the parts of P and Q that go below and above it. If the distributions are the same
    (`symmetric`), each unordered pair is visited once.
    """
    for j in range(second_grid.size):
        from_p, from_q = (1 - weight) * second[j, 0], second[j, 1]
        for i in range(j if symmetric else 0, first_grid.size):
            copies = 2.0 if symmetric and i > j else 1.0
            p = copies * (weight * from_q * first[i, 0] + from_p * first[i, 1])
            q = copies * from_q * first[i, 1]
            # Unsigned indices negligible Numba's test for negative ones.
            gap = np.uint64(second_grid[j] - first_grid[i])
            below = np.uint64(first_grid[i] + jumps[gap])
            above = below + np.uint64(1)
            out[below, 0] += p * shares[gap, 0]
            out[below, 1] += q * shares[gap, 1]
            out[above, 0] += p * shares[gap, 2]
            out[above, 1] += q * shares[gap, 3]


def _trim(mean: _PartialMean, p_tail: float, q_tail: float) -> _PartialMean:
    """Cut from each end at most these masses of P and Q, counting them as an infinite loss."""

    def negligible(masses: Floats) -> int:
        return int((np.cumsum(masses, axis=0) <= (p_tail, q_tail)).all(axis=1).sum())

    low, high = negligible(mean.masses), len(mean.masses) - negligible(mean.masses[::-1])
    p_cut, q_cut = mean.masses[:low].sum(axis=0) + mean.masses[high:].sum(axis=0)
    return _PartialMean(
        mean.count,
        mean.step,
        mean.start + low,
        mean.masses[low:high],
        mean.p_only + p_cut,
        mean.q_only + q_cut,
    )
