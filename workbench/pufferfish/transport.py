"""The monotone transport plan between two laws, built in integer arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from workbench.core.checks import Floats, Ints
from workbench.pufferfish import decimals, kernels
from workbench.pufferfish.distribution import Law, as_distribution, on_one_lattice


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

    >>> from workbench.pufferfish import Distribution
    >>> plan = transport_plan(Distribution([0, 1, 10], [1, 2, 7]), Distribution([1, 10], [3, 7]))
    >>> plan.sources.tolist(), plan.targets.tolist(), plan.masses.tolist(), plan.largest_move
    ([0.0, 1.0, 10.0], [1.0, 1.0, 10.0], [0.1, 0.2, 0.7], 1.0)
    """
    first, second = as_distribution("p", p), as_distribution("q", q)
    total = math.lcm(first._total, second._total)
    weights = [
        decimals.holding(law._weights, total) * (total // law._total) for law in (first, second)
    ]
    dtype = np.result_type(*weights)
    rows, columns = np.empty((2, first.values.size + second.values.size), dtype=np.int64)
    masses = np.empty(rows.size, dtype=dtype)
    pair_up = kernels.pair_up if dtype == np.int64 else kernels.pair_up.py_func
    moves = pair_up(*weights, rows, columns, masses)
    rows, columns, masses = rows[:moves], columns[:moves], masses[:moves]
    sources, targets, denominator = on_one_lattice(first, second)
    distances = np.abs(sources[rows] - targets[columns])
    shares, log_shares = decimals.with_logs(masses, total)
    return TransportPlan(
        sources=first.values[rows],
        targets=second.values[columns],
        masses=shares,
        distances=decimals.over(distances, denominator),
        _rows=rows,
        _columns=columns,
        _log_masses=log_shares,
        _largest_move=Fraction(int(distances.max()), denominator),
    )
