"""The compiled loops: Laplace smoothing of a discrete law, and convolution in logs.

Masses in the tails of a large sum are far too small for a float, and adding their logs would
lose digits at each step. So smoothing holds a number as a pair (m, s), worth m·e^s, where s is
a multiple of 128.
"""

import math

import numba
import numpy as np

from workbench.core.checks import Floats, Ints

_BLOCK = 128.0
_LOW, _UP = math.exp(-_BLOCK), math.exp(_BLOCK)
_NEGLIGIBLE = -60.0  # in logs: even a million such terms stay below one rounding

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@compiled
def split(logs: Floats) -> Floats:
    """Return e^logs as rows (m, s)."""
    pairs = np.empty((logs.size, 2))
    last, m, s = -math.inf, 0.0, -math.inf
    for i in range(logs.size):
        if logs[i] != last:  # on a lattice every gap is the same
            last = logs[i]
            s = _BLOCK * np.trunc(last / _BLOCK)
            m = math.exp(last - s) if last > -math.inf else 0.0
        pairs[i, 0], pairs[i, 1] = m, s
    return pairs


@compiled
def _add(m: float, s: float, other_m: float, other_s: float) -> tuple[float, float]:
    if s == other_s or other_m == 0:
        return m + other_m, s
    if s > other_s:
        return m + other_m * math.exp(other_s - s), s
    return other_m + m * math.exp(s - other_s), other_s


@compiled
def carry(masses: Floats, decays: Floats, rightwards: bool, into: Floats) -> None:
    """Add to `into`, at each atom, the masses on one side of it, decayed over each gap crossed."""
    m, s = 0.0, -math.inf
    gaps = decays.shape[0]
    for step in range(gaps):
        gap = step if rightwards else gaps - 1 - step
        source, target = (gap, gap + 1) if rightwards else (gap + 1, gap)
        m, s = _add(m, s, masses[source, 0], masses[source, 1])
        m, s = m * decays[gap, 0], s + decays[gap, 1]
        if m < _LOW:
            m, s = m * _UP, s - _BLOCK
        into[target, 0], into[target, 1] = _add(into[target, 0], into[target, 1], m, s)


@compiled
def largest_log_ratio(above: Floats, below: Floats, stride: int) -> float:
    """Return the largest ln(above/below) over every `stride`-th row, and at least 0."""
    ratio, log_ratio = 1.0, 0.0
    for i in range(0, above.shape[0], stride):
        if above[i, 0] == 0:
            continue
        if below[i, 0] == 0:
            return math.inf
        quotient = above[i, 0] / below[i, 0]
        if above[i, 1] == below[i, 1]:
            ratio = max(ratio, quotient)
        else:
            log_ratio = max(log_ratio, math.log(quotient) + (above[i, 1] - below[i, 1]))
    return max(log_ratio, math.log(ratio))


@compiled
def log_convolve(places: Ints, logs: Floats, shifts: Ints, log_weights: Floats) -> Floats:
    """Return the log masses of a sum of two laws on 0, 1, 2, …"""
    peaks = np.full(places[-1] + shifts[-1] + 1, -math.inf)
    for i in range(places.size):
        for j in range(shifts.size):
            at = places[i] + shifts[j]
            peaks[at] = max(peaks[at], logs[i] + log_weights[j])
    sums = np.zeros(peaks.size)
    for i in range(places.size):
        for j in range(shifts.size):
            at = places[i] + shifts[j]
            below_peak = logs[i] + log_weights[j] - peaks[at]
            if below_peak > _NEGLIGIBLE:  # false for the NaN of an empty place
                sums[at] += math.exp(below_peak)
    for at in range(peaks.size):
        if sums[at] > 0:
            peaks[at] += math.log(sums[at])
    return peaks
