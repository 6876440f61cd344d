"""The monotone transport plan between two distributions, built in integer arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from workbench.core.checks import Floats, Ints
from workbench.pufferfish import decimals, kernels
from workbench.pufferfish.distribution import DistributionLike, as_distribution, on_one_lattice


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """The moves that turn one distribution into another, quantile by quantile.

    Attributes
    ----------
    sources, targets
        The value that each move starts from under p, and ends at under q.
    masses
        The probability that each move carries.
    distances
        The length of each move.

    Notes
    -----
    The plan of the published Kantorovich rule. It is built in integers, so no move comes from
    rounding.

    References
    ----------
    arXiv 2512.18632.

    Examples
    --------
    >>> transport_plan(5, 3)
    <TransportPlan: 1 moves, the largest 2>
    """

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


def transport_plan(p: DistributionLike, q: DistributionLike) -> TransportPlan:
    """Pair two distributions quantile by quantile.

    Parameters
    ----------
    p, q
        The target user's value under the two possibilities: each a `Distribution`, a fixed number
        or `ABSENT`.

    Returns
    -------
    TransportPlan
        The monotone plan, in increasing order of value.

    Notes
    -----
    Exact. Its largest move Δ is the ∞-Wasserstein distance, and the published Kantorovich rule
    takes θ = Δ/ε. Taking Δ from the monotone plan is our reading of that rule.

    References
    ----------
    arXiv 2512.18632.

    Examples
    --------
    >>> from workbench.pufferfish import Distribution
    >>> plan = transport_plan(Distribution([0, 1, 10], [1, 2, 7]), Distribution([1, 10], [3, 7]))
    >>> plan.sources.tolist(), plan.targets.tolist(), plan.masses.tolist(), plan.largest_move
    ([0.0, 1.0, 10.0], [1.0, 1.0, 10.0], [0.1, 0.2, 0.7], 1.0)
    """
    first, second = as_distribution("p", p), as_distribution("q", q)
    total = math.lcm(first._total, second._total)
    weights = [
        decimals.widen(side._weights, total) * (total // side._total) for side in (first, second)
    ]
    dtype = np.result_type(*weights)
    rows, columns = np.empty((2, first.values.size + second.values.size), dtype=np.int64)
    masses = np.empty(rows.size, dtype=dtype)
    match_in_order = kernels.match_in_order if dtype == np.int64 else kernels.match_in_order.py_func
    moves = match_in_order(*weights, rows, columns, masses)
    rows, columns, masses = rows[:moves], columns[:moves], masses[:moves]
    sources, targets, denominator = on_one_lattice(first, second)
    distances = np.abs(sources[rows] - targets[columns])
    shares, log_shares = decimals.divide_with_logs(masses, total)
    return TransportPlan(
        sources=first.values[rows],
        targets=second.values[columns],
        masses=shares,
        distances=decimals.divide(distances, denominator),
        _rows=rows,
        _columns=columns,
        _log_masses=log_shares,
        _largest_move=Fraction(int(distances.max()), denominator),
    )
