"""The pair for an example that picks one of several steps (Feldman and Shenfeld 2026).

Under Q, the ratio P/Q is the mean of independent lognormals. δ is a convex function of it in
both directions, so rounding that keeps the mean gives an upper bound.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import special

from workbench.core import progress
from workbench.core.checks import Floats, Ints
from workbench.training.pairs import Directions, Pair, SampledGaussian, both_ways

# Joining two laws costs the product of their sizes.
_MAX_KNOTS = 6000


@dataclass(frozen=True)
class _Mean:
    """The law of ln(mean of `count` ratios), on the multiples of `step` from `start`."""

    count: int
    step: float
    start: int
    masses: Floats  # columns P and Q; at an extreme loss only one of them fits in a float
    p_only: float
    q_only: float


@dataclass(frozen=True)
class Allocation(Pair):
    """The even mixture of N(eᵢ, noise²·I) over `choices` steps, against N(0, noise²·I)."""

    noise: float
    choices: int
    tolerance = 8e-4

    @property
    def deviation(self) -> float:
        return self._deviation(self.choices)

    def span(self, tail: float) -> float:
        return self._span(self.choices, tail)

    def on_grid(self, step: float, tail: float) -> Directions:
        digits = f"{self.choices:b}"[1:]
        tail /= 4 * len(digits) + 4
        mean = single = self._single(self._step(1, step, tail), tail / self.choices)
        for digit in digits:
            for other in (mean, single)[: 1 + int(digit)]:
                progress.report()
                count = mean.count + other.count
                finer = min(self._step(count, step, tail), mean.step)
                mean = _trim(_join(mean, other, finer), tail, tail * count / self.choices)
        knots = (mean.start + np.arange(len(mean.masses))) * round(mean.step / step)
        with np.errstate(divide="ignore"):
            log_p, log_q = np.log(mean.masses.T)
        logs = np.where(knots > 0, log_p, log_q + knots * step)
        return both_ways(knots, step, logs, mean.p_only, mean.q_only)

    def _deviation(self, count: int) -> float:
        precision = self.noise**-2
        capped = min(precision, 600)
        return math.sqrt(math.log1p(math.expm1(capped) / count) + (precision - capped))

    def _span(self, count: int, tail: float) -> float:
        depth = -float(special.ndtri(tail))
        outlier = depth / self.noise + 0.5 / self.noise**2
        deviation = self._deviation(count)
        bulk = depth * deviation + deviation**2 / 2
        return bulk + max(bulk, outlier - math.log(count))

    def _step(self, count: int, final: float, tail: float) -> float:
        """Return the grid for a partial mean: as coarse, for its spread, as the final one is."""
        wanted = final * self._deviation(count) / self.deviation
        affordable = 2 * self._span(count, tail) / _MAX_KNOTS
        return max(final, 2.0 ** math.floor(math.log2(max(wanted, affordable))))

    def _single(self, step: float, tail: float) -> _Mean:
        remove, add = SampledGaussian(self.noise).on_grid(step, tail)
        masses = np.exp(np.column_stack([remove.logs, add.logs]))
        return _Mean(1, step, int(remove.knots[0]), masses, remove.infinite, add.infinite)


def _join(first: _Mean, second: _Mean, step: float) -> _Mean:
    count = first.count + second.count
    weight = first.count / count
    ours, theirs = (
        (each.start + np.arange(len(each.masses))) * round(each.step / step)
        for each in (first, second)
    )
    # How far the joint mean lies above the first depends only on the gap between the two.
    gaps = np.arange(theirs[0] - ours[-1], theirs[-1] - ours[0] + 1) * step
    size = np.abs(gaps)
    rises = np.maximum(gaps, 0) + np.log1p(np.where(gaps > 0, weight, 1 - weight) * np.expm1(-size))
    jumps = np.floor(rises / step)
    rest = np.clip(rises - jumps * step, 0, step)
    p_up, q_down = np.expm1(-rest) / math.expm1(-step), np.expm1(rest - step) / math.expm1(-step)
    shares = np.column_stack([q_down * np.exp(-rest), q_down, p_up, p_up * np.exp(rest - step)])
    start = int(min(ours[0], theirs[0])) - 1
    masses = np.zeros((max(ours[-1], theirs[-1]) - start + 3, 2))
    _spread(
        masses,
        ours - start,
        first.masses,
        theirs - theirs[0] + ours[-1] - start,
        second.masses,
        weight,
        jumps.astype(np.int64),
        shares,
        first is second,
    )
    # An output is counted as revealing everything when any of its steps was trimmed.
    p_only = weight * (first.p_only + second.q_only) + (1 - weight) * (second.p_only + first.q_only)
    return _Mean(count, step, start, masses, p_only, first.q_only + second.q_only)


@njit(cache=True, nogil=True)
def _spread(
    out: Floats,
    ours: Ints,
    first: Floats,
    theirs: Ints,
    second: Floats,
    weight: float,
    jumps: Ints,
    shares: Floats,
    symmetric: bool,
) -> None:
    for j in range(theirs.size):
        from_p, from_q = (1 - weight) * second[j, 0], second[j, 1]
        for i in range(j if symmetric else 0, ours.size):
            copies = 2.0 if symmetric and i > j else 1.0
            p = copies * (weight * from_q * first[i, 0] + from_p * first[i, 1])
            q = copies * from_q * first[i, 1]
            # Unsigned indices spare Numba's test for negative ones.
            gap = np.uint64(theirs[j] - ours[i])
            below = np.uint64(ours[i] + jumps[gap])
            above = below + np.uint64(1)
            out[below, 0] += p * shares[gap, 0]
            out[below, 1] += q * shares[gap, 1]
            out[above, 0] += p * shares[gap, 2]
            out[above, 1] += q * shares[gap, 3]


def _trim(mean: _Mean, p_tail: float, q_tail: float) -> _Mean:
    def spare(masses: Floats) -> int:
        return int((np.cumsum(masses, axis=0) <= (p_tail, q_tail)).all(axis=1).sum())

    low, high = spare(mean.masses), len(mean.masses) - spare(mean.masses[::-1])
    p_cut, q_cut = mean.masses[:low].sum(axis=0) + mean.masses[high:].sum(axis=0)
    return _Mean(
        mean.count,
        mean.step,
        mean.start + low,
        mean.masses[low:high],
        mean.p_only + p_cut,
        mean.q_only + q_cut,
    )
