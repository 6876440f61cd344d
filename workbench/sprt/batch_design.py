"""Choosing a batched test: its scores, its thresholds and its batch size."""

import math

import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.sprt import batches
from workbench.sprt.bounds import least_means
from workbench.sprt.problem import Problem, TooMuchWorkError
from workbench.sprt.rules import BatchRule

MAX_BATCH = 200_000
_COARSEST_UNIT = 1 / 32
# Limits on the lattice points between Wald's thresholds; the work grows as their square.
_WIDEST, _WIDEST_IN_SEARCH = 40_000, 2_500
_ROUNDING_MARGIN = 1 - 1e-7
_GROWTH, _REFINED, _ROUNDS = 1.2, 5, 7


def batched_rule(problem: Problem, epsilon: float, max_samples: int, size: int | None) -> BatchRule:
    """Return the test with batches of `size`, or of the size found to need the fewest samples."""
    if size is not None:
        rule, _ = _with_size(problem, epsilon, size, _WIDEST)
    else:
        largest = min(max_samples, MAX_BATCH)
        rule = (
            _best_size(problem, epsilon, largest)
            or _with_size(problem, epsilon, largest, _WIDEST)[0]
        )
    if rule is None:
        tried = f"batch_size {size:,}" if size else f"up to {min(max_samples, MAX_BATCH):,}"
        raise TooMuchWorkError(
            f"batches of {tried} say too little about p0 against p1 at epsilon {epsilon:g} for "
            "the thresholds to be solved. Allow larger batches and more samples, raise epsilon "
            "or move p0 and p1 apart"
        )
    return rule


def _best_size(problem: Problem, epsilon: float, largest: int) -> BatchRule | None:
    """Search a geometric grid of sizes, then around its best points: the mean is jagged."""
    found: dict[int, tuple[BatchRule | None, float]] = {}

    def attempt(size: int) -> float:
        if size not in found:
            progress.report(None, "Choosing the batch size")
            found[size] = _with_size(problem, epsilon, size, _WIDEST_IN_SEARCH)
        return found[size][1]

    size = int(np.clip(min(least_means(problem, epsilon)) / 40, 1, largest))
    best = attempt(size)
    while size < min(best, largest):  # no test uses less than one batch
        size = min(math.ceil(size * _GROWTH), largest)
        best = min(best, attempt(size))
    for _ in range(_ROUNDS if math.isfinite(best) else 0):
        sizes = sorted(found)
        for leader in sorted(sizes, key=attempt)[:_REFINED]:
            place = sizes.index(leader)
            for neighbour in sizes[max(place - 1, 0) : place + 2]:
                attempt((leader + neighbour) // 2)
    return found[min(found, key=attempt)][0]


def _with_size(
    problem: Problem, epsilon: float, size: int, widest: int
) -> tuple[BatchRule | None, float]:
    """Return the best test with this batch size and its mean samples, if one can be solved."""
    laws = np.array(
        [batches.with_noise(batches.binomial(size, p), epsilon) for p in (problem.p0, problem.p1)]
    )
    span = -math.log(problem.alpha * problem.beta) + 1
    # Where both chances have underflowed, only the side matters.
    sides = np.where(np.arange(size + 1) > problem.centre * size, span, -span)
    logs = np.log(np.maximum(laws, 1e-280))
    ratios = np.where(laws.max(axis=0) > 1e-200, logs[1] - logs[0], sides)
    ratios = np.clip(ratios, -span, span)
    unit = _lattice_unit(ratios, laws, span / widest)
    if unit is None:
        return None, math.inf
    scores = np.rint(ratios / unit).astype(np.int64)
    reach = math.ceil(1.25 * span / unit)
    jumps = np.array(
        [
            np.bincount(reach + sign * scores, law, 2 * reach + 1)
            for sign, law in zip((1, -1), laws, strict=True)
        ]
    )
    jumps[jumps < 1e-60] = 0  # their products would be subnormal, and slow
    low, high, mean = batches.narrowest_interval(
        jumps, problem.alpha * _ROUNDING_MARGIN, problem.beta * _ROUNDING_MARGIN
    )
    if not low:
        return None, math.inf
    return BatchRule(epsilon, scores, low, high, unit), mean * size


def _lattice_unit(ratios: Floats, laws: Floats, finest: float) -> float | None:
    """Return a unit so fine that rounding spoils neither the scores' drift nor their spread."""
    drifts, squares = laws @ ratios, laws @ ratios**2
    unit = _COARSEST_UNIT
    while unit >= finest:
        rounding = np.rint(ratios / unit) * unit - ratios
        if (np.abs(laws @ rounding) < 0.05 * np.abs(drifts)).all() and (
            laws @ rounding**2 < 0.01 * squares
        ).all():
            return unit
        unit /= 2**0.25
    return None
