"""One secret pair among its other users: the exact ε at any θ, and the least θ for any ε."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from workbench.core import progress, roots
from workbench.pufferfish import decimals
from workbench.pufferfish.convolution import MAX_ATOMS
from workbench.pufferfish.crowd import Crowd
from workbench.pufferfish.distribution import Distribution, on_one_lattice
from workbench.pufferfish.rules import Rules
from workbench.pufferfish.sums import Bracket, Sums

# Work allowed for each ever larger part of the crowd, in the units of `convolution.cost`.
BUDGETS = (1e5, 3e6, 4e8)
# A figure is called exact when bounds on it agree this closely. The safe one is reported.
EXACT_WITHIN = 1e-6
_RTOL = 1e-12
_BOUNDS_MEET = 2e-9
_ABOVE_TAIL_ROOT = 1e-8


class SecretPair:
    """The target's value follows `p` or `q`. The `sharers` are the pairs that split the budgets.

    The tails of the output do not depend on the others, so they bound ε from below. Any part of
    the crowd bounds it from above, and a few users often make the two meet.
    """

    def __init__(
        self,
        p: Distribution,
        q: Distribution,
        crowd: Crowd,
        sharers: int = 1,
        budgets: tuple[float, ...] = BUDGETS,
    ) -> None:
        self.rules = Rules(p, q)
        self.alone = _side_by_side(p, q)
        self._move = self.rules.plan._largest_move
        self._crowd, self._sharers, self._budgets = crowd, sharers, budgets
        self._stages: list[Crowd] | None = None
        self._sums: dict[Crowd, Sums] = {}

    def brackets(self, scale: float) -> Iterator[Bracket]:
        """Yield ever tighter bounds on ε, at ever greater cost."""
        if self._move == 0:
            yield Bracket(0.0, 0.0)
            return
        low, high = self.alone.epsilon(scale)
        if scale > 0 and high * scale > self.rules.plan.largest_move * (1 - 1e-9):
            high = min(high, decimals.round_up(self._move / Fraction(scale)))
        if self._crowd.users:
            low = self.alone.epsilon(scale, ends_only=True).low
        yield Bracket(low, high)
        for stage in self.stages():
            if high <= low * (1 + _BOUNDS_MEET):
                return
            progress.report()
            found = self._with(stage).epsilon(scale)
            high = min(high, found.high)
            yield Bracket(low := max(low, found.low) if stage is self._crowd else low, high)

    def passes(self, scale: float, epsilon: float) -> bool:
        """Say whether this scale is shown to be enough."""
        for low, high in self.brackets(scale):
            if high <= epsilon or low > epsilon:
                return high <= epsilon
        return False

    def is_least(self, scale: float, epsilon: float) -> bool:
        """Say whether any appreciably smaller scale is shown not to be enough."""
        smaller = scale * (1 - EXACT_WITHIN)
        return scale == 0 or any(low > epsilon for low, _ in self.brackets(smaller))

    def least_alone(self, epsilon: float, floor: float = 0.0) -> float:
        """Return the least θ that is enough whoever the others are, or `floor` if larger."""
        # Looking just below the floor keeps a nearly tight rule from beating the search.
        if self.alone.epsilon(floor * (1 - 2 * _RTOL)).high <= epsilon:
            return floor
        ceiling = self.rules.scale("kantorovich", epsilon)
        return max(floor, _least(lambda scale: self.alone.epsilon(scale).high, epsilon, ceiling))

    def least(self, epsilon: float, floor: float = 0.0) -> float:
        """Return the least θ that is enough among these others, or `floor` if larger."""
        if not self._crowd.users:
            return self.least_alone(epsilon, floor)
        if self.passes(floor, epsilon):
            return floor
        ceiling = self.least_alone(epsilon)
        tails = _least(lambda at: self.alone.epsilon(at, ends_only=True).high, epsilon, ceiling)
        likely = min(tails * (1 + _ABOVE_TAIL_ROOT), ceiling)
        if likely == ceiling or (likely > floor and self.passes(likely, epsilon)):
            return max(floor, likely)
        found = _least(lambda at: list(self.brackets(at))[-1].high, epsilon, ceiling, rtol=1e-9)
        return max(floor, found)

    def stages(self) -> list[Crowd]:
        """Return the largest part of the crowd that fits each budget, smallest first."""
        if self._stages is None:
            stages: list[Crowd] = []
            budgets = list(self._budgets)
            for crowd in self._crowd.thinnings():
                work, atoms = crowd.load(self.alone)
                if atoms * max(1, self._sharers / 2) > MAX_ATOMS:
                    continue
                needed = crowd.cost + work * self._sharers
                if needed <= budgets[-1]:
                    stages.insert(0, crowd)
                    if not (budgets := [budget for budget in budgets if budget < needed]):
                        break
            self._stages = stages
        return self._stages

    def fullest(self) -> tuple[Sums, int]:
        """Return the laws of the sum with as many others as can be added up, and how many."""
        stages = self.stages()
        return (self._with(stages[-1]), stages[-1].users) if stages else (self.alone, 0)

    def _with(self, stage: Crowd) -> Sums:
        if stage not in self._sums:
            self._sums[stage] = stage.added_to(self.alone)
        return self._sums[stage]


def _least(
    loss: Callable[[float], float], epsilon: float, ceiling: float, rtol: float = _RTOL
) -> float:
    """Return the least θ with `loss` at most ε, given that `ceiling` is known to be enough."""
    if ceiling == 0 or (at_ceiling := loss(ceiling)) >= epsilon:
        return ceiling

    def excess(scale: float) -> float:
        # ε is close to proportional to 1/θ, so this is close to a straight line.
        return 1 - epsilon / max(at_ceiling if scale == ceiling else loss(scale), 1e-300)

    return roots.smallest_passing(excess, ceiling, rtol=rtol)


def _side_by_side(p: Distribution, q: Distribution) -> Sums:
    first, second, denominator = on_one_lattice(p, q)
    merged = np.concatenate([first, second])
    order = np.argsort(merged, kind="stable")
    merged = merged[order]
    fresh = np.concatenate([[True], merged[1:] != merged[:-1]])
    places = np.empty(order.size, dtype=np.int64)
    places[order] = np.cumsum(fresh) - 1
    logs = np.full((2, np.count_nonzero(fresh)), -math.inf)
    logs[0, places[: first.size]] = p._log_probs
    logs[1, places[first.size :]] = q._log_probs
    return Sums(merged[fresh], denominator, logs)
