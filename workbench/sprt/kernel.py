"""Simulated trials on the CPU. kernel.cu does the same on a GPU, from the same random words.

Every word comes from Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011) at the counter
(position, purpose, trial, 0), so a trial's outcome depends on the seed and its number alone.
A step takes two words: one for the observation and one for the noise.
"""

import math
from typing import Any, NamedTuple, Self, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from workbench.core.checks import Floats, Ints
from workbench.sprt.rules import BatchRule, Rule

Bits: TypeAlias = NDArray[np.uint8]
Outcomes: TypeAlias = NDArray[np.int32]

_STEPS, _ANGLES, _THRESHOLDS = 0, 1, 2
# Words are drawn for many steps at once, which lets the compiler use vector instructions.
_BLOCKS = 32
_WORD = 2.0**32


class Plan(NamedTuple):
    """A rule as plain floats, in the order of `struct Plan` in kernel.cu."""

    max_samples: float
    p: float
    low: float
    high: float
    keep_rate: float = 1.0
    centre: float = 0.0
    threshold_scale: float = 0.0
    query_scale: float = 0.0
    growth: float = 0.0
    s: float = 0.0
    low_log_term: float = 0.0
    high_log_term: float = 0.0
    gaussian: float = 0.0
    paired: float = 0.0
    rescaled: float = 0.0


class Job(NamedTuple):
    """All that either kernel reads.

    `scores` is empty for an interval rule. `stream`, unless empty, replaces the random
    observations. `noise_bounds[b]` bounds |Y| when the top byte of its random word is b.
    """

    plan: Plan
    key0: int
    key1: int
    noise_bounds: Floats
    scores: Ints
    stream: Bits

    @classmethod
    def of(
        cls, rule: Rule, source: float | Bits, max_samples: int, rng: np.random.Generator
    ) -> Self:
        """Describe trials on Bernoulli observations of rate `source`, or on that fixed stream."""
        if isinstance(source, np.ndarray):
            p, stream, max_samples = 0.0, source, min(max_samples, source.size)
        else:
            p, stream = source, np.empty(0, np.uint8)
        if isinstance(rule, BatchRule):
            plan = Plan(max_samples, p, rule.low, rule.high, query_scale=1 / rule.epsilon)
            scores = rule.scores
        else:
            low, high, noise = rule.low, rule.high, rule.noise
            plan = Plan(
                max_samples,
                p,
                low.offset,
                high.offset,
                rule.keep_rate,
                rule.centre,
                *noise.scales,
                low.growth,
                low.s,
                low.log_term,
                high.log_term,
                noise.gaussian,
                noise.paired,
                rule.rescaled,
            )
            scores = np.empty(0, np.int64)
        # With these bounds a step far from both thresholds need not compute its noise at all.
        max_exponential = 1e-9 - np.log(np.maximum(np.arange(256) / 256, 1 / _WORD))
        noise_bounds = plan.query_scale * (
            np.sqrt(2 * max_exponential) if plan.gaussian else max_exponential
        )
        key0, key1 = rng.integers(2**32, size=2).tolist()
        return cls(Plan(*map(float, plan)), key0, key1, noise_bounds, scores, stream)

    def run(self, first: int, trials: int) -> Outcomes:
        """Return each trial's outcome: 2n for H0 at step n, 2n + 1 for H1, and 0 for undecided."""
        outcomes = np.empty(trials, np.int32)
        if self.scores.size:
            _batch_trials(
                self.plan, self.key0, self.key1, self.scores, self.stream, first, outcomes
            )
        else:
            _interval_trials(
                self.plan, self.key0, self.key1, self.noise_bounds, self.stream, first, outcomes
            )
        return outcomes


@numba.njit(cache=True, nogil=True)
def philox(c0: Any, c1: Any, c2: Any, c3: Any, k0: Any, k1: Any) -> tuple[Any, Any, Any, Any]:
    """Return the four 32-bit words at a counter, under a key."""
    mask, half = np.uint64(0xFFFFFFFF), np.uint64(32)
    x0, x1, x2, x3 = np.uint64(c0), np.uint64(c1), np.uint64(c2), np.uint64(c3)
    key0, key1 = np.uint64(k0), np.uint64(k1)
    for _ in range(10):
        first, second = np.uint64(0xD2511F53) * (x0 & mask), np.uint64(0xCD9E8D57) * (x2 & mask)
        x0, x1, x2, x3 = (second >> half) ^ x1 ^ key0, second, (first >> half) ^ x3 ^ key1, first
        key0, key1 = key0 + np.uint64(0x9E3779B9), key1 + np.uint64(0xBB67AE85)
    return np.int64(x0 & mask), np.int64(x1 & mask), np.int64(x2 & mask), np.int64(x3 & mask)


@numba.njit(cache=True, nogil=True)
def _refill(words: Ints, block: int, trial: int, key0: int, key1: int) -> None:
    for i in range(words.size // 4):
        four = philox(block + i, _STEPS, trial, 0, key0, key1)
        words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3] = four


@numba.njit(cache=True, nogil=True)
def _exponential(word: int) -> float:
    """Return a standard exponential from a word's top 31 bits. The last bit is for the sign."""
    return -math.log(((word >> 1) + 0.5) / (_WORD / 2))


@numba.njit(cache=True, nogil=True)
def _noise(plan: Plan, word: int, angle_word: int) -> tuple[float, float]:
    """Return noise of scale 1 for the low and the high side: Laplace, or Gaussian by Box–Muller."""
    if not plan.gaussian:
        signed = -_exponential(word) if word & 1 else _exponential(word)
        return signed, signed
    radius, angle = math.sqrt(2 * _exponential(word)), (angle_word + 0.5) * (2 * math.pi / _WORD)
    first = radius * math.cos(angle)
    return first, radius * math.sin(angle) if plan.paired else first


@numba.njit(cache=True, nogil=True)
def _corrections(plan: Plan, step: int) -> tuple[float, float]:
    """Return `Boundary.correction` for the low and the high threshold."""
    step_term = plan.s * math.log(step) if plan.growth else 0.0
    low, high = step_term + plan.low_log_term, step_term + plan.high_log_term
    if plan.gaussian:
        low, high = math.sqrt(low), math.sqrt(high)
    return plan.growth * low, plan.growth * high


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _interval_trials(
    plan: Plan,
    key0: int,
    key1: int,
    noise_bounds: Floats,
    stream: Bits,
    first: int,
    outcomes: Outcomes,
) -> None:
    words = np.empty(4 * _BLOCKS, np.int64)
    # One word decides both whether an observation is kept and whether it is a one.
    kept_below = int(plan.keep_rate * _WORD + 0.5)
    one_below = int(plan.keep_rate * plan.p * _WORD + 0.5)
    for index in range(outcomes.size):
        trial = first + index
        word, angle_word, _, _ = philox(0, _THRESHOLDS, trial, 0, key0, key1)
        low_z, high_z = _noise(plan, word, angle_word)
        low_z, high_z = plan.threshold_scale * low_z, plan.threshold_scale * high_z
        # A margin is a threshold's correction plus its noise. Corrections only grow, so a stale
        # margin is safe for ruling out a stop, and is refreshed only when it fails to.
        low_margin, high_margin = low_z, high_z
        ones = kept = outcome = 0
        for done in range(int(plan.max_samples)):
            place = np.uint64(2 * done & (4 * _BLOCKS - 1))
            if place == 0:
                _refill(words, done // 2, trial, key0, key1)
            draw, word = words[place], words[place + np.uint64(1)]
            kept += draw < kept_below
            if stream.size:
                one_below = kept_below if stream[done] else 0
            ones += draw < one_below
            total = ones - plan.centre * kept
            low_gap, high_gap = plan.low + total, plan.high - total
            if plan.rescaled:
                if kept == 0:
                    continue
                weight = (done + 1) / (plan.keep_rate * kept)
                low_gap, high_gap = weight * low_gap, weight * high_gap
            bound = noise_bounds[np.uint64(word >> 24)]
            if bound < low_gap + low_margin and bound < high_gap + high_margin:
                continue
            low_margin, high_margin = _corrections(plan, done + 1)
            low_margin, high_margin = low_margin + low_z, high_margin + high_z
            if plan.gaussian:
                angle_word = philox(done, _ANGLES, trial, 0, key0, key1)[0]
            low_y, high_y = _noise(plan, word, angle_word)
            if plan.query_scale * low_y <= -(low_gap + low_margin):
                outcome = 2 * (done + 1)
                break
            if plan.query_scale * high_y >= high_gap + high_margin:
                outcome = 2 * (done + 1) + 1
                break
        outcomes[index] = outcome


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _batch_trials(
    plan: Plan, key0: int, key1: int, scores: Ints, stream: Bits, first: int, outcomes: Outcomes
) -> None:
    words = np.empty(4 * _BLOCKS, np.int64)
    size, one_below = scores.size - 1, int(plan.p * _WORD + 0.5)
    # Two-sided geometric noise has P(|noise| ≥ k) = 2r^k/(1 + r), where r = e^−ε. So its size is
    # the floor of (E + shift)/ε, for a standard exponential E.
    shift = math.log(2 / (1 + math.exp(-1 / plan.query_scale)))
    for index in range(outcomes.size):
        ones = filled = total = outcome = 0
        for done in range(int(plan.max_samples)):
            place = np.uint64(2 * done & (4 * _BLOCKS - 1))
            if place == 0:
                _refill(words, done // 2, first + index, key0, key1)
            ones += stream[done] != 0 if stream.size else words[place] < one_below
            filled += 1
            if filled < size:
                continue
            word = words[place + np.uint64(1)]
            noise = int((_exponential(word) + shift) * plan.query_scale)
            total += scores[min(max(ones - noise if word & 1 else ones + noise, 0), size)]
            ones = filled = 0
            if total <= -plan.low or total >= plan.high:
                outcome = 2 * (done + 1) + (total > 0)
                break
        outcomes[index] = outcome
