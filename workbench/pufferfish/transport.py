"""The monotone transport plan between two laws, built in integer arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from workbench.core.checks import Floats, Ints
from workbench.pufferfish import decimals
from workbench.pufferfish.distribution import Distribution, Law, as_distribution, on_one_lattice


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """Move `masses[k]` from `sources[k]` to `targets[k]`, and the first law becomes the second."""

    sources: Floats
    targets: Floats
    masses: Floats
    distances: Floats
    _rows: Ints
    _columns: Ints
    _log_masses: Floats
    _largest_move: Fraction

    @property
    def largest_move(self) -> float:
        """Δ, the furthest that any mass travels. No plan has a shorter one."""
        return float(self._largest_move)

    def __repr__(self) -> str:
        return f"<TransportPlan: {self.masses.size:,} moves, the largest {self.largest_move:g}>"


def transport_plan(p: Law, q: Law) -> TransportPlan:
    """Pair the two laws quantile by quantile.

    >>> plan = transport_plan(Distribution([0, 1, 10], [1, 2, 7]), Distribution([1, 10], [3, 7]))
    >>> plan.sources.tolist(), plan.targets.tolist(), plan.masses.tolist(), plan.largest_move
    ([0.0, 1.0, 10.0], [1.0, 1.0, 10.0], [0.1, 0.2, 0.7], 1.0)
    """
    first, second = as_distribution("p", p), as_distribution("q", q)
    total = math.lcm(first._total, second._total)
    levels = np.concatenate([_cumulative(first, total), _cumulative(second, total)])
    # A stable sort merges the two sorted runs in linear time.
    order = np.argsort(levels, kind="stable")
    masses = np.diff(levels[order], prepend=0)
    moves = np.flatnonzero(masses)
    masses, ended = masses[moves], order[moves]
    # Each move exhausts one atom, and every earlier level exhausted one of either law.
    size = first.values.size
    rows = np.where(ended < size, ended, moves - (ended - size))
    columns = moves - rows
    sources, targets, denominator = on_one_lattice(first, second)
    distances = np.abs(sources[rows] - targets[columns])
    return TransportPlan(
        sources=first.values[rows],
        targets=second.values[columns],
        masses=decimals.over(masses, total),
        distances=decimals.over(distances, denominator),
        _rows=rows,
        _columns=columns,
        _log_masses=decimals.log_over(masses, total),
        _largest_move=Fraction(int(distances.max()), denominator),
    )


def _cumulative(law: Distribution, total: int) -> decimals.Whole:
    levels: decimals.Whole = np.cumsum(decimals.holding(law._weights, total))
    return decimals.times(levels, total // law._total)
