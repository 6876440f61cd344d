"""The best partition, with or without a limit on its blocks."""

import math
from collections.abc import Iterator

import numpy as np

from workbench.core import InputError, progress
from workbench.core.checks import Ints
from workbench.spr.searches import Search

# Solving under a limit on the blocks stores a back pointer for each block and level.
MAX_BLOCKS_TIMES_LEVELS = 50_000_000


def best_partition(search: Search, max_outputs: int | None) -> Ints:
    """Return the optimal cuts."""
    cuts = _unlimited(search)
    if max_outputs is None or cuts.size - 1 <= max_outputs:
        return cuts
    return max(partitions_by_blocks(search, max_outputs), key=search.score)


def _unlimited(search: Search) -> Ints:
    """Dinkelbach's method: penalise each block by the utility so far, until that stops rising."""
    problem = search.problem
    cuts, utility = search.first_guess()
    while True:
        progress.report()
        trial = search.best_cuts(utility * math.exp(-problem.epsilon))
        if np.array_equal(trial, cuts) or not (reached := search.score(trial)) > utility:
            return cuts
        # Two blocks are final: a higher penalty only favours fewer, and one separates nothing.
        if trial.size == 3:
            return trial
        cuts, utility = trial, reached


def partitions_by_blocks(search: Search, max_blocks: int) -> Iterator[Ints]:
    """Yield a partition into 1, 2, … blocks. The best of the first s is optimal for at most s."""
    size = search.problem.size
    max_blocks = min(max_blocks, size)
    if max_blocks * size > MAX_BLOCKS_TIMES_LEVELS:
        raise InputError(
            f"max_outputs times the number of distinct ratios must be at most "
            f"{MAX_BLOCKS_TIMES_LEVELS:,}, got {max_blocks:,} × {size:,}"
        )
    totals = np.concatenate([[0.0], np.full(size, -np.inf)])
    layers = []
    for blocks in progress.steps(range(1, max_blocks + 1), "Adding outputs"):
        totals, previous = search.add_block(totals, blocks)
        layers.append(previous)
        cuts = [size]
        for layer in reversed(layers):
            cuts.append(int(layer[cuts[-1]]))
        yield np.array(cuts[::-1])
