"""The distribution of a long sum by exponentially tilted FFTs, with bounds far into the tails.

A plain FFT knows masses only to about 1e-16 of the largest, and ε is decided in the tails.
Weighting each mass by e^(λk) commutes with convolution and moves the bulk to any place we like.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.pufferfish.decimals import MACHINE_EPSILON, Integers

# A frequency whose log modulus falls below this is dropped, and counted in the error bound.
_LOG_NEGLIGIBLE = -80.0


class Group(NamedTuple):
    """Independent users with the same distribution, on increasing whole numbers from 0."""

    support: Integers
    log_probs: Floats
    users: int


@dataclass(frozen=True)
class _Tilt:
    """Each group's masses times e^(slope·k), renormalised, and the moments of their sum."""

    slope: float
    probs: list[Floats]
    log_norm: float
    mean: float
    std: float


def cost(groups: int, users: int, span: int, widest: int) -> float:
    """Estimate the work of `log_mass_bounds`, in the units of `convolution.cost`."""
    windows = 3 * math.sqrt(users) + 20
    return (groups + 1) * (40 * span + windows * (2 * min(32 * widest, span) + 15_000))


def log_mass_bounds(groups: Sequence[Group]) -> Floats:
    """Return upper and lower bounds, as two rows, on the log mass of each possible sum."""
    max_sum = sum(group.users * int(group.support[-1]) for group in groups)
    bounds = np.stack([np.zeros(max_sum + 1), np.full(max_sum + 1, -np.inf)])
    centre, done = _tilt(groups, 0.0), 0.0
    for tilt in (
        centre,
        *_tilts_towards(groups, centre, 0),
        *_tilts_towards(groups, centre, max_sum),
    ):
        progress.report(min(1.0, done / max_sum), "Adding up the other users")
        done += 2 * tilt.std
        start, upper, lower = _window(groups, tilt, max_sum)
        known = bounds[:, start : start + upper.size]
        np.minimum(known[0], upper, out=known[0])
        np.maximum(known[1], lower, out=known[1])
    return bounds


def _tilt(groups: Sequence[Group], slope: float) -> _Tilt:
    tilted_probs, log_norms, mean, variance = [], [], 0.0, 0.0
    for support, log_probs, users in groups:
        logs = log_probs + slope * support
        peak = logs.max()
        probs = np.exp(logs - peak)
        total = probs.sum()
        probs /= total
        own_mean = float(probs @ support)
        tilted_probs.append(probs)
        log_norms.append(users * (peak + math.log(total)))
        mean += users * own_mean
        variance += users * float(probs @ (support - own_mean) ** 2)
    return _Tilt(slope, tilted_probs, math.fsum(log_norms), mean, math.sqrt(variance))


def _tilts_towards(groups: Sequence[Group], tilt: _Tilt, end: int) -> Iterator[_Tilt]:
    """Yield tilts whose means step to one end of the support, about 2 standard deviations apart."""
    while abs(end - tilt.mean) > 0.25:
        progress.report()
        stride = max(2.5 * tilt.std, 0.5)
        step = math.copysign(2 / max(tilt.std, 1e-3), end - tilt.mean)
        while abs((further := _tilt(groups, tilt.slope + step)).mean - tilt.mean) > stride:
            step /= 2
        yield (tilt := further)


def _window(groups: Sequence[Group], tilt: _Tilt, max_sum: int) -> tuple[int, Floats, Floats]:
    """Return where a window starts, and the upper and lower log masses in it."""
    widest = max(int(group.support[-1]) for group in groups)
    length = fft.next_fast_len(min(int(24 * tilt.std) + 32 * widest, max_sum) + 1, real=True)
    masses, error = _circular_masses(groups, tilt, length)
    reach = math.ceil(4 * tilt.std) + 8 * widest
    places = np.arange(max(0, int(tilt.mean) - reach), min(max_sum, int(tilt.mean) + reach) + 1)
    if length <= max_sum:
        # Bernstein's inequality bounds the mass that wraps round into the window.
        beyond = length - reach - 1
        error += 2 * math.exp(-(beyond**2) / (2 * tilt.std**2 + 2 * widest * beyond / 3))
    masses = masses[places % length]
    untilt = tilt.log_norm - tilt.slope * places
    depth = sum(users * (4 - log_probs.min()) for _, log_probs, users in groups)
    rounding = 4 * MACHINE_EPSILON * (depth + abs(tilt.slope) * max_sum)
    with np.errstate(divide="ignore"):
        lower = np.log(np.maximum(masses - error, 0))
    upper = np.log(np.maximum(masses, 0) + error)
    return int(places[0]), upper + untilt + rounding, lower + untilt - rounding


def _circular_masses(groups: Sequence[Group], tilt: _Tilt, length: int) -> tuple[Floats, float]:
    """Return the tilted masses of the sum modulo `length`, and a bound on the error of each."""
    fft_error = (
        2 * MACHINE_EPSILON * math.log2(2 * length)
    )  # an FFT's error at one frequency, for mass 1
    frequencies = np.arange(length // 2 + 1)
    log_moduli_upper, logs = np.zeros(frequencies.size), np.zeros(frequencies.size, dtype=complex)
    for (support, _, users), probs in zip(groups, tilt.probs, strict=True):
        dense = np.zeros(length)
        dense[support] = probs
        spectrum = fft.rfft(dense)[frequencies]
        log_moduli_upper += users * np.log(np.abs(spectrum) + fft_error)
        kept = np.flatnonzero(log_moduli_upper > _LOG_NEGLIGIBLE)
        spectrum = np.where(spectrum[kept] == 0, 1e-300, spectrum[kept])
        frequencies, log_moduli_upper = frequencies[kept], log_moduli_upper[kept]
        logs = logs[kept] + users * np.log(spectrum)
    product = np.zeros(length // 2 + 1, dtype=complex)
    product[frequencies] = np.exp(logs)
    moduli_upper = np.exp(log_moduli_upper)
    phase_error = 4 * MACHINE_EPSILON * (len(groups) + 1) * sum(group.users for group in groups)
    errors = moduli_upper * (-np.expm1(logs.real - log_moduli_upper) + phase_error + fft_error)
    return fft.irfft(product, length), 2 * float(errors.sum()) / length + 2 * math.exp(
        _LOG_NEGLIGIBLE
    )
