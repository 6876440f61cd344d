"""The paper's two forms of δ, for teaching and as checks that share nothing with the contour."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from workbench.core import Kind, progress
from workbench.ndis.loss import Loss

MAX_DRAWS = 10**10
_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True)
class Estimate:
    """A δ and its `error`: the standard error of a simulation, or a quadrature's own estimate."""

    delta: float
    error: float
    device: str
    kind: Kind = Kind.ESTIMATE


def hinge_mean(
    loss: Loss, epsilon: float, *, samples: int, tilted: bool, seed: int, xp: Any
) -> tuple[float, float]:
    """Return the mean of (1 − e^(ε − L))₊ over simulated losses, and its standard error.

    Tilting draws from the law reweighted by e^(sL), under which large losses are common.
    """
    if not loss.stretch.size or epsilon >= loss.largest:
        return 0.0, 0.0
    tilt = _best_tilt(loss, epsilon) if tilted else 0.0
    excess = np.expm1(loss.stretch)
    rest = 1 - tilt * excess
    pull = np.sqrt(np.exp(loss.stretch) * loss.squared_shift)
    offset = float((loss.squared_shift - loss.count * loss.stretch).sum()) / 2 - epsilon
    centre, width = xp.asarray(tilt * pull / rest), xp.asarray(1 / np.sqrt(rest))
    linear, quadratic = xp.asarray(pull), xp.asarray(excess / 2)
    # A block's shift lies along one of its axes; the others add up to one chi-square.
    many = (loss.count > 1) & (excess != 0)
    shapes, scales = xp.asarray((loss.count[many] - 1) / 2), xp.asarray((excess / rest)[many])
    random = xp.random.default_rng(seed)
    chunk = max(1, _CHUNK_VALUES // excess.size)
    total = squares = 0.0
    for start in progress.steps(range(0, samples, chunk), "Simulating losses"):
        size = min(chunk, samples - start)
        z = random.standard_normal((size, excess.size)) * width + centre
        over = (z * z) @ quadratic + z @ linear + offset
        if many.any():
            over = over + random.standard_gamma(shapes, (size, shapes.shape[0])) @ scales
        over = xp.maximum(over, xp.zeros_like(over))
        hinge = -xp.expm1(-over) * xp.exp(-tilt * over)
        total += float(xp.sum(hinge))
        squares += float(xp.sum(hinge * hinge))
    mean = total / samples
    error = math.sqrt(max(squares / samples - mean * mean, 0) / (samples - 1))
    weight = math.exp(min(loss.cumulant(tilt) - tilt * epsilon, 0))
    return weight * mean, weight * error


def _best_tilt(loss: Loss, epsilon: float) -> float:
    if epsilon <= loss.mean:
        return 0.0
    # Past 1e12 the cumulant is mostly rounding. Any tilt leaves the estimate unbiased.
    most = 1 / max(float(np.expm1(loss.stretch).max()), 1e-12)

    def chernoff(t: float) -> float:
        tilt = most * special.expit(t)
        return float(loss.cumulant(tilt) - tilt * epsilon)

    best = optimize.minimize_scalar(chernoff, bounds=(-60, 25), method="bounded")
    return float(most * special.expit(best.x)) if best.fun < 0 else 0.0


def two_cdfs(loss: Loss, epsilon: float) -> tuple[float, float]:
    """Return P(L > ε) − e^ε·Q(L > ε) from two generalized chi-square CDFs, and its error.

    Each CDF has an absolute error, which e^ε magnifies: a small δ drowns, and may be negative.
    """
    if not loss.stretch.size:
        return 0.0, 0.0
    first, first_error = _imhof_tail(loss, epsilon)
    mirrored, second_error = _imhof_tail(loss.reverse, -epsilon)
    factor = math.exp(min(epsilon, 700))
    return first - factor * (1 - mirrored), first_error + factor * second_error


def _imhof_tail(loss: Loss, point: float) -> tuple[float, float]:
    """Return P(L > x) = ½ + (1/π)∫ Im E[e^(it(L − x))] dt/t, and the quadrature's error."""
    from scipy import integrate  # slow to import

    unit = loss.deviation

    def wave(t: float, frequency: float = 0.0) -> Any:
        return np.exp(loss.cumulant(1j * t / unit) - 1j * t * (point / unit - frequency)) / t

    def quad(function: Any, low: float, high: float, **weight: Any) -> Any:
        progress.report()
        options = {"epsabs": 1e-12, "epsrel": 1e-12, "limit": 100, "full_output": 1}
        return np.array(integrate.quad(function, low, high, **options, **weight)[:2])

    def frequency_at(t: float) -> float:
        turn = loss.cumulant(2j * t / unit) - loss.cumulant(1j * t / unit)
        return float(point / unit - turn.imag / t)

    knee = end = 12.0
    total = quad(lambda t: wave(t).imag, 0, knee)
    # In few dimensions the rest fades slowly: smooth at first, then a wave for a Fourier rule.
    while abs(wave(end)) * end > 1e-15 and abs(frequency_at(end)) * end < 10:
        end *= 2
    total += quad(lambda y: wave(math.exp(y)).imag * math.exp(y), math.log(knee), math.log(end))
    if abs(wave(end)) * end > 1e-15:
        rate = frequency_at(end)
        for weight, turn in (("cos", 1), ("sin", -1j)):

            def amplitude(t: float, turn: complex = turn) -> Any:
                return (turn * wave(t * end, rate)).imag * end

            total += quad(amplitude, 1, math.inf, weight=weight, wvar=rate * end)
    return 0.5 + float(total[0]) / math.pi, float(total[1]) / math.pi + 1e-16
