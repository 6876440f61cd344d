"""ln δ(ε) and loss tails of a Gaussian pair, by inverting the loss's cumulant function K.

δ = (1/2πi) ∫ exp(K(s) − sε) / (s(s + 1)) ds, upward through any c > 0 at which K is finite;
without the factor s + 1 it is P(L > ε). Through the saddle point the integrand hardly
oscillates, so the relative error does not depend on how small δ is. Every singularity is real,
so above the axis the path is free to bend towards the fastest decay.

A block is `count` axes with variance ratio 1 + a = e^stretch and summed squared shift `shift`.
The path is measured in units of c, s = c(1 + z), which keeps every term within float range.
"""

import cmath
import math
from typing import TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from workbench.core.checks import Floats

Path: TypeAlias = NDArray[np.complex128]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
# The panel's far end fills the nodes up to a whole number of vector registers.
_LANES = 16
_NODES, _WEIGHTS = np.append((_NODES + 1) / 2, np.ones(_LANES - _NODES.size)), _WEIGHTS / 2
_LOG_WEIGHTS = np.log(_WEIGHTS)
_MAX_PANELS, _MAX_SHARED_PANELS = 400, 30
_MIN_SHARED_POINTS, _MAX_SHARED_POINTS = 4, 256
# A shared path may cost this factor in accuracy.
_MAX_CANCELLATION = 300
_MIN_C, _MAX_C = 1e-150, 1e140
# How far the series reaches with 10 terms, and with 40.
_SHORT_REACH, _REACH = 0.3, 0.8
_DIAGONAL = math.sqrt(0.5)

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = numba.njit(cache=True, error_model="numpy", fastmath={"contract"}, forceinline=True)


@_inlined
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@_inlined
def _inverse(z: complex) -> complex:
    scale: float = 1 / _square(z)
    return complex(z.real * scale, -z.imag * scale)


@_inlined
def _ten_terms(square: complex, last: float, before: float, top: int) -> tuple[float, float]:
    """Advance Goertzel's real recurrence for a polynomial at a complex point.

    Ten steps are few enough for the compiler to unroll.
    """
    trace, size = 2 * square.real, _square(square)
    for term in range(10):
        last, before = trace * last + (2 / (top - 2 * term) - size * before), last
    return last, before


@_inlined
def _series_gap(x: complex, far: bool) -> complex:
    """Return −ln(1 − x) − x = xy + 2(y³/3 + y⁵/5 + …), for y = x/(2 − x), to 16 digits."""
    y: complex = x * _inverse(2 - x)
    square = y * y
    last = before = 0.0
    if far:
        last, before = _ten_terms(square, last, before, 81)
        last, before = _ten_terms(square, last, before, 61)
        last, before = _ten_terms(square, last, before, 41)
    last, before = _ten_terms(square, last, before, 21)
    gap: complex = y * (x + (square * last - _square(square) * before))
    return gap


@_compiled
def _real_gap(x: float, log_rest: float) -> float:
    """Return −ln(1 − x) − x without cancellation, given ln(1 − x)."""
    return _series_gap(complex(x), False).real if abs(x) < _SHORT_REACH else -log_rest - x


@_inlined
def _add_block(rise: Floats, x: complex, half: float, q: complex, far: bool) -> None:
    """Add a block's curved part at every node. A series, unlike a logarithm, vectorises."""
    for node in range(_LANES):
        at = _NODES[node]
        part = complex(at * x.real, at * x.imag)
        gap, pull = _series_gap(part, far), q * _inverse(1 - part)
        rise[node] += half * gap.real + at * at * pull.real
        rise[_LANES + node] += half * gap.imag + at * at * pull.imag


@_compiled
def _saddle(
    stretch: Floats,
    a: Floats,
    halves: Floats,
    shift: Floats,
    at: float,
    poles: int,
    mean: float,
    variance: float,
    u: Floats,
    q: Floats,
) -> tuple[float, float, float]:
    """Return the saddle c, and the exponent and its slope there; fill `u` and `q` for the walk."""
    blocks = stretch.size
    # c = σ(t)/cap for the logistic σ, so that 1 − ca is never formed by subtraction.
    cap = 1 / _MAX_C
    for i in range(blocks):
        cap = max(cap, a[i])
    low, high = math.log(cap * _MIN_C), 200.0
    reach = math.hypot(at - mean, 2 * math.sqrt(variance))
    guess = (at - mean + reach) / (2 * variance) if at > mean else 2 / (reach + mean - at)
    t = max(low, math.log(min(guess * cap, 1e3)))
    last_step = high - low
    while True:
        inside, outside = 1 / (1 + math.exp(-t)), 1 / (1 + math.exp(t))
        c = inside / cap
        u[blocks], u[blocks + 1] = -1.0, -c / (c + 1) if poles == 2 else 0.0
        value = -math.log1p(c) if poles == 2 else 0.0
        slope, curve = u[blocks] + u[blocks + 1], u[blocks] ** 2 + u[blocks + 1] ** 2
        for i in range(blocks):
            w = outside + inside * ((cap - a[i]) / cap)
            drift = c * _real_gap(-a[i], stretch[i])
            ratio = c / w
            u[i] = ratio * a[i]
            q[i] = math.exp(stretch[i]) * shift[i] * ratio * ratio / (2 * w)
            value += halves[i] * (_real_gap(c * a[i], math.log(w)) + drift)
            value += shift[i] * ratio * (c + 1) / 2
            slope += halves[i] * (c * a[i] * u[i] + drift)
            slope += shift[i] * ratio * ((1 + c) / w + c) / 2
            curve += halves[i] * u[i] * u[i] + 2 * q[i]
        value, slope = value - c * at, slope - c * at
        if abs(slope) < 1e-3 * math.sqrt(curve) < math.inf:
            return c, value, slope
        if slope < 0:
            low = t
        else:
            high = t
        if high - low <= 1e-15 * max(1.0, abs(t)):
            # What is left of the slope is rounding, if it exceeds the saddle's own width.
            return c, value, slope if abs(slope) <= math.sqrt(curve) else 0.0
        step = -slope / (curve * outside)
        if not (low < t + step < high and abs(step) <= last_step / 2):
            step = (low + high) / 2 - t
        t, last_step = t + step, abs(step)


@_compiled
def _walk(
    pole: float, first_slope: float, drift: float, halves: Floats, u: Floats, q: Floats, path: Path
) -> tuple[float, float, int]:
    """Integrate from the saddle, along a path that also suits slopes within `drift` of this one.

    Return Im ∫ relative to the saddle's value (NaN on failure), a bound on the size of what it
    sums, and how many nodes were stored in `path`: z in one row, ln(term) in the other.
    """
    local_u, local_q = np.empty(u.size, np.complex128), np.empty(u.size, np.complex128)
    rise = np.empty(2 * _LANES)  # the exponent at each node: real parts, then imaginary
    z, exponent, total, mass, height = 0j, 0j, 0.0, 0.0, 1.0
    for panel in range(_MAX_SHARED_PANELS if drift else _MAX_PANELS):
        # Expanding afresh at each panel keeps every series within its radius.
        slope, curve, nearest = complex(first_slope), 0.0, 0.0
        for i in range(u.size):
            v = _inverse(1 - z * u[i])
            local_u[i], local_q[i] = u[i] * v, q[i] * v * v * v
            slope += z * v * (halves[i] * u[i] * u[i] + q[i] * (1 + v))
            nearest = max(nearest, _square(local_u[i]))
            curve += halves[i] * _square(local_u[i]) + 2 * q[i] * _square(v) * math.sqrt(_square(v))
        steepness = abs(slope)
        length = min(_REACH / math.sqrt(nearest), 10 / (steepness + drift), 2 / math.sqrt(curve))
        across = 0.0
        if panel and steepness:
            across = min(max(-slope.real / steepness, -_DIAGONAL), _DIAGONAL)
        step = length * complex(across, math.sqrt(1 - across * across))
        for node in range(_LANES):
            rise[node] = exponent.real + _NODES[node] * (slope * step).real
            rise[_LANES + node] = exponent.imag + _NODES[node] * (slope * step).imag
        for i in range(u.size):
            x, pull = step * local_u[i], step * step * local_q[i]
            if _square(x) < _SHORT_REACH**2:
                _add_block(rise, x, halves[i], pull, False)
            else:
                _add_block(rise, x, halves[i], pull, True)
        log_step = complex(math.log(length), math.acos(across))
        for node in range(_WEIGHTS.size):
            term = complex(rise[node] + _LOG_WEIGHTS[node], rise[_LANES + node]) + log_step
            if drift:
                place = panel * _WEIGHTS.size + node
                path[0, place], path[1, place] = z + _NODES[node] * step, term
            else:
                total += math.exp(term.real) * math.sin(term.imag)
        exponent, z = complex(rise[_LANES - 1], rise[-1]), z + step
        before, height = height, math.exp(exponent.real + drift * abs(z.real))
        mass += length * max(before, height)
        scale = mass / _MAX_CANCELLATION if drift else total
        if height * abs(1 + z) * abs(1 + z + pole) < 1e-15 * scale * z.imag:
            return total, mass, (panel + 1) * _WEIGHTS.size
    return math.nan, math.nan, 0


@_compiled
def _slide(path: Path, nodes: int, first: float, stride: float, integrals: Floats) -> None:
    """Integrate along a stored path with its slope lowered by first, first + stride, and so on."""
    # Each node's term is a geometric sequence; its parts are kept apart so that they vectorise.
    parts = np.empty((4, nodes))
    real, imaginary, turn_real, turn_imaginary = parts[0], parts[1], parts[2], parts[3]
    for node in range(nodes):
        term = cmath.exp(path[1, node] - first * path[0, node])
        turn = cmath.exp(-stride * path[0, node])
        real[node], imaginary[node] = term.real, term.imag
        turn_real[node], turn_imaginary[node] = turn.real, turn.imag
    for j in range(integrals.size):
        integrals[j] = _total(imaginary)
        for node in range(nodes):
            x, y = real[node], imaginary[node]
            real[node] = x * turn_real[node] - y * turn_imaginary[node]
            imaginary[node] = x * turn_imaginary[node] + y * turn_real[node]


@numba.njit(cache=True, fastmath={"reassoc"})
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@_compiled
def _even_run(points: Floats, start: int, width: float) -> int:
    """Return how many points from `start` on rise evenly within `width`, or 1 if few do."""
    size, most = 1, min(points.size - start, _MAX_SHARED_POINTS)
    while size < most and 0 < points[start + size] - points[start] <= width:
        size += 1
    if size < _MIN_SHARED_POINTS:
        return 1
    first, last = points[start], points[start + size - 1]
    for j in range(size):
        gap = points[start + j] - first - j * (last - first) / (size - 1)
        if abs(gap) > 1e-15 * max(abs(first), abs(last)):
            return 1
    return size


@_compiled
def log_integrals(
    stretch: Floats, count: Floats, shift: Floats, points: Floats, poles: int
) -> Floats:
    """Return ln δ (two poles) or ln P(L > x) (one) at points below the largest possible loss.

    Evenly spaced points share a path while their integrals hardly cancel along it.
    """
    a = np.empty(stretch.size)
    halves, u, q = np.empty(a.size + 2), np.empty(a.size + 2), np.empty(a.size + 2)
    mean = variance = 0.0
    for i in range(a.size):
        a[i], halves[i] = math.expm1(stretch[i]), count[i] / 2
        mean += halves[i] * _real_gap(-a[i], stretch[i]) + shift[i] / 2
        variance += halves[i] * a[i] * a[i] + (1 + a[i]) * shift[i]
    for i in range(a.size, a.size + 2):  # the poles act as two more blocks
        halves[i], q[i] = 1.0, 0.0
    path = np.empty((2, _MAX_SHARED_PANELS * _WEIGHTS.size), np.complex128)
    result = np.empty(points.size)
    start, trust = 0, 1.0
    while start < points.size:
        width = trust * (2.5 * math.sqrt(variance) + 1.2 * max(points[start] - mean, 0.0))
        size = _even_run(points, start, width)
        reach = (points[start + size - 1] - points[start]) / 2
        middle, logs = points[start] + reach, result[start : start + size]
        c, value, slope = _saddle(stretch, a, halves, shift, middle, poles, mean, variance, u, q)
        pole = 1 / c if poles == 2 else 0.0
        if size > 1:
            _, mass, nodes = _walk(pole, slope, c * reach, halves, u, q, path)
            stride = 2 * c * reach / (size - 1)
            _slide(path, nodes, -c * reach, stride, logs)
            safe = value > -1e4
            for j in range(size):
                safe &= logs[j] * _MAX_CANCELLATION > mass
                logs[j] = value + c * reach - j * stride + math.log(logs[j] / math.pi)
            if not safe:
                trust /= 2
                continue
        elif value < -1e18:  # the integral's logarithm would be lost in rounding
            logs[0] = max(value, -1e308)
        else:
            logs[0] = value + math.log(_walk(pole, slope, 0.0, halves, u, q, path)[0] / math.pi)
        start, trust = start + size, min(1.0, 1.2 * trust)
    return result
