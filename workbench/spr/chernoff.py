"""The largest Chernoff information, by branch and bound over the exponent t.

C_t = −ln Σ M₀^t·M₁^(1−t), maximised over channels, is one Rényi solve for each t.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

from workbench.core import progress
from workbench.core.checks import Ints
from workbench.spr.divergences import Chernoff, Power, log_moment
from workbench.spr.problem import Problem

RELATIVE_GAP = 1e-9
MAX_SOLVES = 400


class _Point(NamedTuple):
    t: float
    value: float


def maximise(problem: Problem, solve: Callable[[Power], Ints]) -> tuple[Ints, float]:
    """Return the best cuts found, and how far above their value the optimum can lie."""
    low, high = problem.log_ratio_range
    curvature = ((high - low) / 2) ** 2
    best_cuts = problem.split_at(0)
    best = Chernoff().value(problem.outputs(best_cuts))
    if problem.size <= 2:
        return best_cuts, 0.0
    tried = {best_cuts.tobytes()}
    ends = _Point(0, 0), _Point(1, 0)
    intervals = [(-_upper_bound(*ends, curvature), *ends)]
    for solves in range(MAX_SOLVES):
        if -intervals[0][0] <= best * (1 + RELATIVE_GAP):
            break
        _, left, right = heapq.heappop(intervals)
        t = (left.t + right.t) / 2
        with progress.step(solves, MAX_SOLVES):
            cuts = solve(Power(t))
        outputs = problem.outputs(cuts)
        if cuts.tobytes() not in tried:
            tried.add(cuts.tobytes())
            if (value := Chernoff().value(outputs)) > best:
                best_cuts, best = cuts, value
        middle = _Point(t, -log_moment(outputs, t))
        for half in (left, middle), (middle, right):
            heapq.heappush(intervals, (-_upper_bound(*half, curvature), *half))
    return best_cuts, max(0.0, -intervals[0][0] - best)


def _upper_bound(left: _Point, right: _Point, curvature: float) -> float:
    """Return an upper bound on C_t between two solved points."""
    # C_t + curvature·t²/2 is convex, so C_t lies under the chord plus a parabola.
    rise, parabola = right.value - left.value, curvature * (right.t - left.t) ** 2 / 2
    at = min(max(0.5 + rise / (2 * parabola), 0), 1) if parabola else float(rise > 0)
    bounds = [left.value + rise * at + parabola * at * (1 - at)]
    # Rényi divergence grows with its order, so C_t/t falls and C_t/(1 − t) rises.
    if left.t > 0:
        bounds.append(left.value * right.t / left.t)
    if right.t < 1:
        bounds.append(right.value * (1 - left.t) / (1 - right.t))
    return min(bounds)
