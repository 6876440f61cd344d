"""The law of a long sum by tilted FFT windows, with bounds that hold far into the tails.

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
from workbench.pufferfish.decimals import ROUNDING, Whole

_FAINT = -80.0  # in logs: frequencies that count towards the error and nothing else


class Group(NamedTuple):
    """Independent users with the same law, on increasing whole numbers from 0."""

    ticks: Whole
    log_probs: Floats
    users: int


@dataclass(frozen=True)
class _Tilt:
    slope: float
    probs: list[Floats]
    log_norm: float
    mean: float
    deviation: float


def cost(groups: int, users: int, span: int, widest: int) -> float:
    """Estimate the work of `log_mass_bounds`, in the units of `convolution.cost`."""
    windows = 3 * math.sqrt(users) + 20
    return (groups + 1) * (40 * span + windows * (2 * min(32 * widest, span) + 15_000))


def log_mass_bounds(groups: Sequence[Group]) -> Floats:
    """Return upper and lower bounds, as two rows, on the log mass of each possible sum."""
    top = sum(group.users * int(group.ticks[-1]) for group in groups)
    bounds = np.stack([np.zeros(top + 1), np.full(top + 1, -np.inf)])
    centre, done = _tilt(groups, 0.0), 0.0
    for tilt in (centre, *_outwards(groups, centre, 0), *_outwards(groups, centre, top)):
        progress.report(min(1.0, done / top), "Adding up the other users")
        done += 2 * tilt.deviation
        start, upper, lower = _window(groups, tilt, top)
        known = bounds[:, start : start + upper.size]
        np.minimum(known[0], upper, out=known[0])
        np.maximum(known[1], lower, out=known[1])
    return bounds


def _tilt(groups: Sequence[Group], slope: float) -> _Tilt:
    laws, log_norms, mean, variance = [], [], 0.0, 0.0
    for ticks, log_probs, users in groups:
        logs = log_probs + slope * ticks
        peak = logs.max()
        probs = np.exp(logs - peak)
        total = probs.sum()
        probs /= total
        own_mean = float(probs @ ticks)
        laws.append(probs)
        log_norms.append(users * (peak + math.log(total)))
        mean += users * own_mean
        variance += users * float(probs @ (ticks - own_mean) ** 2)
    return _Tilt(slope, laws, math.fsum(log_norms), mean, math.sqrt(variance))


def _outwards(groups: Sequence[Group], tilt: _Tilt, end: int) -> Iterator[_Tilt]:
    """Yield tilts whose means walk to one end of the support, about two deviations apart."""
    while abs(end - tilt.mean) > 0.25:
        progress.report()
        stride = max(2.5 * tilt.deviation, 0.5)
        step = math.copysign(2 / max(tilt.deviation, 1e-3), end - tilt.mean)
        while abs((further := _tilt(groups, tilt.slope + step)).mean - tilt.mean) > stride:
            step /= 2
        yield (tilt := further)


def _window(groups: Sequence[Group], tilt: _Tilt, top: int) -> tuple[int, Floats, Floats]:
    """Return where a window starts, and the upper and lower log masses in it."""
    widest = max(int(group.ticks[-1]) for group in groups)
    length = fft.next_fast_len(min(int(24 * tilt.deviation) + 32 * widest, top) + 1, real=True)
    masses, error = _circular_masses(groups, tilt, length)
    reach = math.ceil(4 * tilt.deviation) + 8 * widest
    places = np.arange(max(0, int(tilt.mean) - reach), min(top, int(tilt.mean) + reach) + 1)
    if length <= top:
        # Bernstein's inequality bounds the mass that wraps round into the window.
        beyond = length - reach - 1
        error += 2 * math.exp(-(beyond**2) / (2 * tilt.deviation**2 + 2 * widest * beyond / 3))
    masses = masses[places % length]
    untilt = tilt.log_norm - tilt.slope * places
    depth = sum(users * (4 - log_probs.min()) for _, log_probs, users in groups)
    drift = 4 * ROUNDING * (depth + abs(tilt.slope) * top)
    with np.errstate(divide="ignore"):
        lower = np.log(np.maximum(masses - error, 0))
    upper = np.log(np.maximum(masses, 0) + error)
    return int(places[0]), upper + untilt + drift, lower + untilt - drift


def _circular_masses(groups: Sequence[Group], tilt: _Tilt, length: int) -> tuple[Floats, float]:
    """Return the tilted law of the sum modulo `length`, and a bound on each mass's error."""
    blur = 2 * ROUNDING * math.log2(2 * length)  # an FFT's error at one frequency, for mass 1
    live = np.arange(length // 2 + 1)
    log_ceilings, logs = np.zeros(live.size), np.zeros(live.size, dtype=complex)
    for (ticks, _, users), probs in zip(groups, tilt.probs, strict=True):
        dense = np.zeros(length)
        dense[ticks] = probs
        spectrum = fft.rfft(dense)[live]
        log_ceilings += users * np.log(np.abs(spectrum) + blur)
        kept = np.flatnonzero(log_ceilings > _FAINT)
        spectrum = np.where(spectrum[kept] == 0, 1e-300, spectrum[kept])
        live, log_ceilings = live[kept], log_ceilings[kept]
        logs = logs[kept] + users * np.log(spectrum)
    product = np.zeros(length // 2 + 1, dtype=complex)
    product[live] = np.exp(logs)
    ceilings = np.exp(log_ceilings)
    phase_error = 4 * ROUNDING * (len(groups) + 1) * sum(group.users for group in groups)
    errors = ceilings * (-np.expm1(logs.real - log_ceilings) + phase_error + blur)
    return fft.irfft(product, length), 2 * float(errors.sum()) / length + 2 * math.exp(_FAINT)
