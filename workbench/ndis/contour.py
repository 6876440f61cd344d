"""ln δ(ε) and loss tails of a Gaussian pair, by inverting the loss's cumulant function K.

δ = (1/2πi) ∫ exp(K(s) − sε) / (s(s + 1)) ds, upward through any c > 0 at which K is finite;
without the factor s + 1 it is P(L > ε). Through the saddle point the integrand hardly
oscillates, so the relative error does not depend on how small δ is. Every singularity is real,
so above the axis the path is free to bend towards the fastest decay.

A block is `count` axes with variance ratio 1 + a = e^stretch and summed squared shift `shift`.
The path is measured in units of c, s = c(1 + z), which keeps every term within float range.
With G(x) = −ln(1 − x) − x, the logarithm of the integrand then exceeds its value at c by

    slope·z + Σ [halves·G(zu) + qz²/(1 − zu)],

where, for each block, halves = count/2, u = ca/(1 − ca) and q = (1 + a)·shift·c²/(2(1 − ca)³).
The poles at s = 0 and s = −1 have the same form, as two more blocks with halves = 1 and q = 0.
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
# The 12 quadrature nodes are padded with the panel's end point to 16, which vectorises evenly.
_PADDED_NODES = 16
_NODES, _WEIGHTS = np.append((_NODES + 1) / 2, np.ones(_PADDED_NODES - _NODES.size)), _WEIGHTS / 2
_LOG_WEIGHTS = np.log(_WEIGHTS)
_MAX_PANELS, _MAX_SHARED_PANELS = 400, 30
_MIN_SHARED_POINTS, _MAX_SHARED_POINTS = 4, 256
# Several values of ε may share a path while cancellation costs less than this factor in accuracy.
_MAX_CANCELLATION = 300
_MIN_C, _MAX_C = 1e-150, 1e140
# The |x| up to which the series for G(x) keeps 16 digits with 10 terms, and with 40.
_SHORT_SERIES_RADIUS, _SERIES_RADIUS = 0.3, 0.8
_DIAGONAL = math.sqrt(0.5)

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = numba.njit(cache=True, error_model="numpy", fastmath={"contract"}, forceinline=True)


@_inlined
def _abs_squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@_inlined
def _inverse(z: complex) -> complex:
    scale: float = 1 / _abs_squared(z)
    return complex(z.real * scale, -z.imag * scale)


@_inlined
def _goertzel_steps(square: complex, last: float, before: float, top: int) -> tuple[float, float]:
    """Advance Goertzel's real recurrence for a polynomial at a complex point, by ten steps.

    The coefficients are 2/top, 2/(top − 2), and so on. Ten steps are few enough to be unrolled.
    """
    trace, size = 2 * square.real, _abs_squared(square)
    for term in range(10):
        last, before = trace * last + (2 / (top - 2 * term) - size * before), last
    return last, before


@_inlined
def _log_remainder(x: complex, far: bool) -> complex:
    """Return −ln(1 − x) − x = xy + 2(y³/3 + y⁵/5 + …), for y = x/(2 − x), to 16 digits.

    It sums 40 terms if x is `far` from 0, and otherwise 10.
    """
    y: complex = x * _inverse(2 - x)
    square = y * y
    last = before = 0.0
    if far:
        last, before = _goertzel_steps(square, last, before, 81)
        last, before = _goertzel_steps(square, last, before, 61)
        last, before = _goertzel_steps(square, last, before, 41)
    last, before = _goertzel_steps(square, last, before, 21)
    remainder: complex = y * (x + (square * last - _abs_squared(square) * before))
    return remainder


@_compiled
def _real_log_remainder(x: float, log_rest: float) -> float:
    """Return −ln(1 − x) − x without cancellation, given ln(1 − x)."""
    if abs(x) < _SHORT_SERIES_RADIUS:
        series: complex = _log_remainder(complex(x), False)
        return series.real
    return -log_rest - x


@_inlined
def _add_block(exponents: Floats, x: complex, half: float, q: complex, far: bool) -> None:
    """Add one block's half·G(tx) + qt²/(1 − tx) to the exponent at each node t of a panel.

    G comes from its series, which vectorises where a logarithm would not.
    """
    for node in range(_PADDED_NODES):
        at = _NODES[node]
        part = complex(at * x.real, at * x.imag)
        remainder, shift_term = _log_remainder(part, far), q * _inverse(1 - part)
        exponents[node] += half * remainder.real + at * at * shift_term.real
        exponents[_PADDED_NODES + node] += half * remainder.imag + at * at * shift_term.imag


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
    """Return the saddle point c for ε = `at`, with the integrand's logarithm and its slope there.

    Newton's method finds it, bisecting when a step leaves the bracket or shrinks too slowly.
    `mean` and `variance` are the loss's, for a first guess. `u` and `q` are filled in for this c.
    """
    blocks = stretch.size
    # c = σ(t)/cap for the logistic σ, so that 1 − ca is never formed by subtraction.
    cap = 1 / _MAX_C
    for i in range(blocks):
        cap = max(cap, a[i])
    low, high = math.log(cap * _MIN_C), 200.0
    radius = math.hypot(at - mean, 2 * math.sqrt(variance))
    guess = (at - mean + radius) / (2 * variance) if at > mean else 2 / (radius + mean - at)
    t = max(low, math.log(min(guess * cap, 1e3)))
    last_step = high - low
    while True:
        inside, outside = 1 / (1 + math.exp(-t)), 1 / (1 + math.exp(t))
        c = inside / cap
        u[blocks], u[blocks + 1] = -1.0, -c / (c + 1) if poles == 2 else 0.0
        value = -math.log1p(c) if poles == 2 else 0.0
        slope, curvature = u[blocks] + u[blocks + 1], u[blocks] ** 2 + u[blocks + 1] ** 2
        for i in range(blocks):
            w = outside + inside * ((cap - a[i]) / cap)
            mean_term = c * _real_log_remainder(-a[i], stretch[i])
            ratio = c / w
            u[i] = ratio * a[i]
            q[i] = math.exp(stretch[i]) * shift[i] * ratio * ratio / (2 * w)
            value += halves[i] * (_real_log_remainder(c * a[i], math.log(w)) + mean_term)
            value += shift[i] * ratio * (c + 1) / 2
            slope += halves[i] * (c * a[i] * u[i] + mean_term)
            slope += shift[i] * ratio * ((1 + c) / w + c) / 2
            curvature += halves[i] * u[i] * u[i] + 2 * q[i]
        value, slope = value - c * at, slope - c * at
        if abs(slope) < 1e-3 * math.sqrt(curvature) < math.inf:
            return c, value, slope
        if slope < 0:
            low = t
        else:
            high = t
        if high - low <= 1e-15 * max(1.0, abs(t)):
            # The bracket has collapsed, so a slope that is still large is only rounding error.
            return c, value, slope if abs(slope) <= math.sqrt(curvature) else 0.0
        step = -slope / (curvature * outside)
        if not (low < t + step < high and abs(step) <= last_step / 2):
            step = (low + high) / 2 - t
        t, last_step = t + step, abs(step)


@_compiled
def _integrate(
    pole: float, first_slope: float, drift: float, halves: Floats, u: Floats, q: Floats, path: Path
) -> tuple[float, float, int]:
    """Integrate upward from the saddle point, in straight panels that follow the steepest descent.

    Return Im ∫ relative to the integrand at the saddle (NaN on failure), a bound on the integral
    of its modulus, and the number of nodes. With a `drift` above 0, the path also suits slopes
    within `drift` of `first_slope`, and its terms are not summed but stored in `path`: z in one
    row, ln(term) in the other. `pole` is 1/c if there is a pole at s = −1, and otherwise 0.
    """
    local_u, local_q = np.empty(u.size, np.complex128), np.empty(u.size, np.complex128)
    exponents = np.empty(2 * _PADDED_NODES)  # the exponent at each node: real parts, then imaginary
    z, exponent, total, mass, height = 0j, 0j, 0.0, 0.0, 1.0
    for panel in range(_MAX_SHARED_PANELS if drift else _MAX_PANELS):
        # Expanding afresh at each panel keeps every series within its radius.
        slope, curvature, largest_u = complex(first_slope), 0.0, 0.0
        for i in range(u.size):
            v = _inverse(1 - z * u[i])
            local_u[i], local_q[i] = u[i] * v, q[i] * v * v * v
            slope += z * v * (halves[i] * u[i] * u[i] + q[i] * (1 + v))
            largest_u = max(largest_u, _abs_squared(local_u[i]))
            size = _abs_squared(v)
            curvature += halves[i] * _abs_squared(local_u[i]) + 2 * q[i] * size * math.sqrt(size)
        steepness = abs(slope)
        length = min(
            _SERIES_RADIUS / math.sqrt(largest_u),
            10 / (steepness + drift),
            2 / math.sqrt(curvature),
        )
        cosine = 0.0  # the first panel is vertical, and later ones lean by at most 45°
        if panel and steepness:
            cosine = min(max(-slope.real / steepness, -_DIAGONAL), _DIAGONAL)
        step = length * complex(cosine, math.sqrt(1 - cosine * cosine))
        for node in range(_PADDED_NODES):
            exponents[node] = exponent.real + _NODES[node] * (slope * step).real
            exponents[_PADDED_NODES + node] = exponent.imag + _NODES[node] * (slope * step).imag
        for i in range(u.size):
            x, shift_term = step * local_u[i], step * step * local_q[i]
            if _abs_squared(x) < _SHORT_SERIES_RADIUS**2:
                _add_block(exponents, x, halves[i], shift_term, False)
            else:
                _add_block(exponents, x, halves[i], shift_term, True)
        log_step = complex(math.log(length), math.acos(cosine))
        for node in range(_WEIGHTS.size):
            real, imaginary = exponents[node] + _LOG_WEIGHTS[node], exponents[_PADDED_NODES + node]
            term = complex(real, imaginary) + log_step
            if drift:
                place = panel * _WEIGHTS.size + node
                path[0, place], path[1, place] = z + _NODES[node] * step, term
            else:
                total += math.exp(term.real) * math.sin(term.imag)
        exponent, z = complex(exponents[_PADDED_NODES - 1], exponents[-1]), z + step
        before, height = height, math.exp(exponent.real + drift * abs(z.real))
        mass += length * max(before, height)
        scale = mass / _MAX_CANCELLATION if drift else total
        if height * abs(1 + z) * abs(1 + z + pole) < 1e-15 * scale * z.imag:
            return total, mass, (panel + 1) * _WEIGHTS.size
    return math.nan, math.nan, 0


@_compiled
def _integrate_stored_path(
    path: Path, nodes: int, first: float, stride: float, integrals: Floats
) -> None:
    """Integrate along a stored path with its slope lowered by first, first + stride, and so on."""
    # From one slope to the next, each node's term is multiplied by a constant. Real and imaginary
    # parts have separate arrays so that the products vectorise.
    parts = np.empty((4, nodes))
    real, imaginary, factor_real, factor_imaginary = parts[0], parts[1], parts[2], parts[3]
    for node in range(nodes):
        term = cmath.exp(path[1, node] - first * path[0, node])
        factor = cmath.exp(-stride * path[0, node])
        real[node], imaginary[node] = term.real, term.imag
        factor_real[node], factor_imaginary[node] = factor.real, factor.imag
    for j in range(integrals.size):
        integrals[j] = _total(imaginary)
        for node in range(nodes):
            x, y = real[node], imaginary[node]
            real[node] = x * factor_real[node] - y * factor_imaginary[node]
            imaginary[node] = x * factor_imaginary[node] + y * factor_real[node]


@numba.njit(cache=True, fastmath={"reassoc"})
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@_compiled
def _evenly_spaced(points: Floats, start: int, width: float) -> int:
    """Return how many points from `start` on rise in equal steps within `width`, or 1 if few do."""
    size, max_size = 1, min(points.size - start, _MAX_SHARED_POINTS)
    while size < max_size and 0 < points[start + size] - points[start] <= width:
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
        mean += halves[i] * _real_log_remainder(-a[i], stretch[i]) + shift[i] / 2
        variance += halves[i] * a[i] * a[i] + (1 + a[i]) * shift[i]
    for i in range(a.size, a.size + 2):  # the poles act as two more blocks
        halves[i], q[i] = 1.0, 0.0
    path = np.empty((2, _MAX_SHARED_PANELS * _WEIGHTS.size), np.complex128)
    result = np.empty(points.size)
    start, width_factor = 0, 1.0
    while start < points.size:
        width = width_factor * (2.5 * math.sqrt(variance) + 1.2 * max(points[start] - mean, 0.0))
        size = _evenly_spaced(points, start, width)
        half_width = (points[start + size - 1] - points[start]) / 2
        middle, logs = points[start] + half_width, result[start : start + size]
        c, value, slope = _saddle(stretch, a, halves, shift, middle, poles, mean, variance, u, q)
        pole = 1 / c if poles == 2 else 0.0
        if size > 1:
            _, mass, nodes = _integrate(pole, slope, c * half_width, halves, u, q, path)
            stride = 2 * c * half_width / (size - 1)
            _integrate_stored_path(path, nodes, -c * half_width, stride, logs)
            safe = value > -1e4
            for j in range(size):
                safe &= logs[j] * _MAX_CANCELLATION > mass
                logs[j] = value + c * half_width - j * stride + math.log(logs[j] / math.pi)
            if not safe:
                width_factor /= 2
                continue
        elif value < -1e18:  # the integral's logarithm would be lost in rounding
            logs[0] = max(value, -1e308)
        else:
            integral, _, _ = _integrate(pole, slope, 0.0, halves, u, q, path)
            logs[0] = value + math.log(integral / math.pi)
        start, width_factor = start + size, min(1.0, 1.2 * width_factor)
    return result
