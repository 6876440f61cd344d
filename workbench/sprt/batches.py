"""The Markov chain of a batched test: noisy counts, their scores, and the total's exit."""

import math
from collections.abc import Iterable

import numba
import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats, Ints
from workbench.sprt.law import StoppingLaw
from workbench.sprt.problem import TooMuchWorkError
from workbench.sprt.rules import BatchRule

MAX_WORK = 2e10
# Calling the kernel once costs as much as this many of its updates.
_BATCH_COST = 20_000
_TINY = 1e-290


def batch_law(
    rule: BatchRule, p: float, max_samples: int, *, tolerance: float, most_work: float = MAX_WORK
) -> StoppingLaw:
    """Return the law on Bernoulli observations of rate p."""
    jumps, chances = jump_law(rule, binomial(rule.size, p))
    width, drift = rule.low + rule.high, float(jumps @ chances)
    variance = float((jumps - drift) ** 2 @ chances)
    decay = (drift**2 + (math.pi * variance / width) ** 2) / (2 * variance + _TINY)
    horizon = width / max(abs(drift), variance / width, _TINY) - math.log(tolerance) / decay
    batches = max_samples // rule.size
    if min(horizon, batches) * (_BATCH_COST + width * jumps.size) > most_work:
        raise TooMuchWorkError(
            f"the exact law would follow {width:,} totals over about {min(horizon, batches):,.0f} "
            "batches, which is too much work. Simulate instead, or use larger batches"
        )
    return follow_total(rule, ((jumps, chances) for _ in range(batches)), max_samples, tolerance)


def follow_total(
    rule: BatchRule, batches: Iterable[tuple[Ints, Floats]], max_samples: int, tolerance: float
) -> StoppingLaw:
    """Return the law of the test, given the `jump_law` of each batch in turn."""
    mass = np.zeros(rule.low + rule.high - 1)
    mass[rule.low - 1] = left = 1.0
    stops = []
    for jumps, chances in batches:
        progress.report()
        mass, to_h0, to_h1, left = _add_batch(mass, jumps, chances)
        stops.append((to_h0, to_h1))
        if left <= tolerance:
            break
    stopped = np.array(stops).reshape(-1, 2)
    return StoppingLaw(
        times=rule.size * np.arange(1, len(stops) + 1),
        to_h0=stopped[:, 0],
        to_h1=stopped[:, 1],
        undecided=min(left, 1.0),
        neglected=left if len(stops) < max_samples // rule.size else 0.0,
        max_samples=max_samples,
    )


def jump_law(rule: BatchRule, counts: Floats) -> tuple[Ints, Floats]:
    """Return the scores that a batch can add and their chances, given the law of its count."""
    least = rule.scores.min()
    chances = np.bincount(rule.scores - least, with_noise(counts, rule.epsilon))
    possible = np.flatnonzero(chances)
    return possible + least, chances[possible].astype(np.float64)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def binomial(size: int, p: float) -> Floats:
    """Return the law of a batch's count, built outwards from its mode."""
    law = np.zeros(size + 1)
    mode = min(int((size + 1) * p), size)
    law[mode] = 1.0
    for k in range(mode, size):
        law[k + 1] = law[k] * (size - k) * p / ((k + 1) * (1 - p))
        if law[k + 1] < _TINY:
            break
    for k in range(mode, 0, -1):
        law[k - 1] = law[k] * k * (1 - p) / ((size - k + 1) * p)
        if law[k - 1] < _TINY:
            break
    scaled: Floats = law / law.sum()
    return scaled


@numba.njit(cache=True, nogil=True, error_model="numpy")
def with_noise(counts: Floats, epsilon: float) -> Floats:
    """Return the law of a count after two-sided geometric noise, clamped to its range."""
    ratio, size = math.exp(-epsilon), counts.size - 1
    noisy = np.empty(size + 1)
    from_below = from_above = 0.0
    for k in range(size + 1):
        from_below = counts[k] + (ratio * from_below if from_below > _TINY else 0.0)
        noisy[k] = from_below
    for k in range(size, -1, -1):
        from_above = ratio * from_above if from_above > _TINY else 0.0
        noisy[k] = (noisy[k] + from_above) * math.tanh(epsilon / 2)
        from_above += counts[k]
    noisy[0], noisy[size] = from_above / (1 + ratio), from_below / (1 + ratio)
    return noisy


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_batch(mass: Floats, jumps: Ints, chances: Floats) -> tuple[Floats, float, float, float]:
    width = mass.size
    moved = np.zeros(width)
    to_h0 = to_h1 = 0.0
    for index in range(jumps.size):
        jump, chance = min(max(jumps[index], -width), width), chances[index]
        start, end = max(-jump, 0), min(width - jump, width)
        to_h0 += chance * mass[:start].sum()
        to_h1 += chance * mass[end:].sum()
        source, target = mass[start:end], moved[start + jump : end + jump]
        for k in range(source.size):
            target[k] += chance * source[k]
    return moved, to_h0, to_h1, moved.sum()


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def narrowest_interval(jumps: Floats, alpha: float, beta: float) -> tuple[int, int, float]:
    """Return the least thresholds (low, high) that keep both errors, and the mean batches.

    `jumps[h, widest + d]` is the chance under hypothesis h that a batch moves the total d units
    towards the wrong decision. The thresholds are 0 if no interval up to `widest` will do.

    Number the totals from the wrong exit. The linear system for an interval is then the leading
    block of one Toeplitz system, so Levinson's recursion solves every width, and every starting
    point, for the price of the widest.
    """
    widest = jumps.shape[1] // 2
    # Row h: the first and last columns of the inverse, the chance of error, the mean batches.
    first, last = np.zeros((2, widest + 1)), np.zeros((2, widest + 1))
    error, mean = np.zeros((2, widest)), np.zeros((2, widest))
    beyond = np.zeros((2, widest + 1))
    for h in range(2):
        for w in range(widest - 1, -1, -1):
            beyond[h, w] = beyond[h, w + 1] + jumps[h, widest + w + 1]
        first[h, 0] = last[h, widest] = 1 / (1 - jumps[h, widest])
    for w in range(widest):
        for h in range(2):
            # `last` grows leftwards, so that it needs no shifting.
            forward, backward, errors, means = first[h], last[h, widest - w :], error[h], mean[h]
            towards, away = jumps[h, widest + 1 :], jumps[h, widest - w : widest]
            into_forward = into_backward = 0.0
            into_error, into_mean = beyond[h, w], 1.0
            for j in range(w):
                back = np.uint64(w - 1 - j)
                into_forward += towards[back] * forward[j]
                into_error += towards[back] * errors[j]
                into_mean += towards[back] * means[j]
                into_backward += away[back] * backward[j + 1]
            pivot = 1 / (1 - into_forward * into_backward)
            for j in range(w + 1):
                old = forward[j]
                forward[j] = (old + into_forward * backward[j]) * pivot
                backward[j] = (backward[j] + into_backward * old) * pivot
                errors[j] += into_error * backward[j]
                means[j] += into_mean * backward[j]
        for j in range(w + 1):
            if error[0, j] <= alpha:
                if error[1, w - j] <= beta:
                    return w - j + 1, j + 1, (mean[0, j] + mean[1, w - j]) / 2
                break
    return 0, 0, 1e300
