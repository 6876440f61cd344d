"""Products and solves with lower-triangular Toeplitz matrices, given their first columns."""

import numpy as np
from numba import njit

from workbench.core.checks import Floats

# Smaller values are set to 0, since products of them would be subnormal, and very slow.
_NEGLIGIBLE = 1e-140


def flushed(values: Floats) -> Floats:
    """Return the values with the negligible ones set to 0."""
    return np.where(np.abs(values) < _NEGLIGIBLE, 0.0, values)


def impulse(steps: int) -> Floats:
    """Return the first column of the identity."""
    return np.eye(1, steps).ravel()


def divide(values: Floats, column: Floats) -> Floats:
    """Return C⁻¹·values for the Toeplitz C with this first column."""
    quotient: Floats = _divide(np.ascontiguousarray(values), column[::-1].copy())
    return quotient


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _divide(values: Floats, backwards: Floats) -> Floats:
    lags = backwards.size - 1
    padded = np.zeros(lags + values.size)
    for t in range(values.size):
        recent = padded[t : t + lags]
        total = values[t]
        for j in range(lags):
            total -= backwards[j] * recent[j]
        total /= backwards[lags]
        padded[lags + t] = 0.0 if abs(total) < _NEGLIGIBLE else total
    return padded[lags:]


@njit(cache=True, nogil=True)
def divide_buffered(values: Floats, decays: Floats, scales: Floats) -> Floats:
    """Return C⁻¹·values for the BLT with these decays and scales."""
    buffers, quotient = np.zeros(decays.size), np.empty(values.size)
    for t in range(values.size):
        total = values[t]
        for i in range(decays.size):
            total -= scales[i] * buffers[i]
        for i in range(decays.size):
            updated = decays[i] * buffers[i] + total
            buffers[i] = 0.0 if abs(updated) < _NEGLIGIBLE else updated
        quotient[t] = total
    return quotient


def repeated(values: Floats, separation: int, times: int) -> Floats:
    """Return the sum of `times` copies of `values`, each delayed by `separation` more."""
    rows = np.pad(values, (0, -values.size % separation)).reshape(-1, separation)
    totals = np.cumsum(rows, axis=0)
    if times < len(totals):
        totals[times:] = totals[times:] - totals[:-times]
    return totals.ravel()[: values.size]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def scaled_errors(inverse: Floats, norms: Floats, momentum: float, decay: float) -> Floats:
    """Return the squared row norms of A·diag(norms)·C⁻¹, given the first column of C⁻¹."""
    steps, bands = norms.size, inverse.size
    backwards = inverse[::-1].copy()
    velocity, weight, errors = np.zeros(steps), np.zeros(steps), np.empty(steps)
    # Entry j of `velocity` and `weight` is draw j's coefficient in the optimiser's momentum and in
    # the model. Draws older than the band get no new input, so three sums of products replace them.
    old_velocity = old_cross = old_weight = 0.0
    for t in range(steps):
        first = max(0, t - bands + 1)
        if first:
            old_velocity += velocity[first - 1] ** 2
            old_cross += velocity[first - 1] * weight[first - 1]
            old_weight += weight[first - 1] ** 2
        old_velocity *= momentum**2
        old_cross *= momentum * decay
        old_weight = decay**2 * old_weight + 2 * old_cross + old_velocity
        old_cross += old_velocity
        inputs = backwards[bands - 1 - t + first :]
        speeds, weights = velocity[first : t + 1], weight[first : t + 1]
        total = old_weight
        for j in range(inputs.size):
            speeds[j] = momentum * speeds[j] + norms[t] * inputs[j]
            weights[j] = decay * weights[j] + speeds[j]
            total += weights[j] ** 2
        errors[t] = total
    return errors
