"""The other users, and the law of what they add to the sum.

Adding an independent user to the output is post-processing. So a figure computed with only some
of the others is a bound for all of them, which is how a crowd too large to add up is handled.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Self

import numpy as np

from workbench.core import InputError, progress
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.pufferfish import convolution, decimals, tilted
from workbench.pufferfish.convolution import MAX_ATOMS
from workbench.pufferfish.decimals import Whole
from workbench.pufferfish.distribution import Distribution, Users
from workbench.pufferfish.sums import Sums
from workbench.pufferfish.tilted import Group

MAX_GROUPS = 100_000
_CALL_COST = 3_000
_ALWAYS_DIRECT = 3e7  # worth paying for, since direct sums also resolve gaps in the support


class Crowd:
    """Groups of users whose values are whole numbers over `denominator`, plus a fixed `offset`.

    The offset moves both laws of the sum alike, so only pictures depend on it.
    """

    def __init__(self, groups: list[Group], denominator: int, offset: float) -> None:
        self.groups, self.denominator, self.offset = groups, denominator, offset
        self.users = sum(group.users for group in groups)
        self._step = math.gcd(*(decimals.divisor(group.ticks) for group in groups)) or 1
        self._law: tuple[Whole, Floats] | None = None
        self._half: Crowd | None = None
        self._span, self._atoms, direct, widest = 0, 1.0, 0.0, 0
        for ticks, _, users in groups:
            width = int(ticks[-1]) // self._step
            widest, self._span = max(widest, width), self._span + users * width
            before = self._atoms
            self._atoms = min(min(self._span + 1, 1e30), before * _multisets(ticks.size, users))
            last = convolution.cost(self._atoms * ticks.size, self._span)
            direct += users * (_CALL_COST + last * (1 + before / self._atoms) / 2)
        windowed = math.inf
        if self._span < MAX_ATOMS:
            windowed = tilted.cost(len(groups), self.users, self._span, widest)
        self._direct = direct <= max(windowed, _ALWAYS_DIRECT)
        self.cost = direct if self._direct else windowed
        if not self._direct:
            self._atoms = self._span + 1.0

    @classmethod
    def of(cls, others: Users | Iterable[Users] | None) -> Self:
        """Gather a caller's users, merging those that are alike."""
        counts: Counter[tuple[Distribution, Fraction]] = Counter()
        for listed, users in enumerate(_each(others), start=1):
            if listed > MAX_GROUPS:
                raise InputError(f"others may hold at most {MAX_GROUPS:,} groups; use count=")
            if users.count and users.presence:
                counts[users.distribution, decimals.exact("presence", users.presence)] += (
                    users.count
                )
        denominator = math.lcm(*(law._denominator for law, _ in counts))
        groups, offset = [], 0
        for (law, presence), count in counts.items():
            ticks, log_probs = _with_absence(law, presence)
            ticks = decimals.times(ticks, denominator // law._denominator)
            offset += count * int(ticks[0])
            if ticks.size > 1:
                groups.append(Group(_from_zero(ticks), log_probs, count))
        return cls(groups, denominator, offset / denominator)

    def thinnings(self) -> Iterator["Crowd"]:
        """Yield this crowd, then every second user of it, and so on down to one user."""
        crowd: Crowd = self
        while crowd.users:
            yield crowd
            crowd._half = crowd = crowd._half or crowd._halved()

    def load(self, target: Sums) -> tuple[float, float]:
        """Estimate the work of `added_to` once the crowd's own law is known, and its atoms."""
        _, stretch, shifts = self._shared_lattice(target)
        span = self._span * stretch + int(shifts[-1])
        products = self._atoms * shifts.size
        return 4 * convolution.cost(products, span), min(products, min(span + 1, 1e30))

    def added_to(self, target: Sums) -> Sums:
        """Return bounds on both laws of the whole sum."""
        unit, stretch, shifts = self._shared_lattice(target)
        ticks, bounds = self.law()
        ticks, logs = convolution.convolve(
            decimals.times(ticks, stretch), bounds[[0, 0, 1, 1]], shifts, target.logs[[0, 1, 0, 1]]
        )
        for row, sign in zip(logs, (1, 1, -1, -1), strict=True):
            row += sign * convolution.rounding_error(row, 1, shifts.size)
        origin = self.offset + target.atoms[0]
        return Sums(decimals.times(ticks, unit.numerator), unit.denominator, logs, origin)

    def law(self) -> tuple[Whole, Floats]:
        """Return the crowd's sums, in its own steps, and upper and lower bounds on their logs."""
        if self._law is None:
            groups = [
                group._replace(ticks=decimals.compact(group.ticks // self._step))
                for group in self.groups
            ]
            if self._direct:
                self._law = _one_by_one(groups, self.users)
            else:
                self._law = np.arange(self._span + 1), tilted.log_mass_bounds(groups)
        return self._law

    def _shared_lattice(self, target: Sums) -> tuple[Fraction, int, Whole]:
        """Return a unit, the crowd's step in it, and the target's values in it, from 0."""
        denominator = math.lcm(self.denominator, target.denominator)
        shifts = decimals.times(_from_zero(target.ticks), denominator // target.denominator)
        step = self._step * (denominator // self.denominator)
        unit = math.gcd(step, decimals.divisor(shifts))
        return Fraction(unit, denominator), step // unit, decimals.holding(shifts, unit) // unit

    def _halved(self) -> "Crowd":
        groups, seen = [], 0
        for group in self.groups:
            if kept := (seen + group.users) // 2 - seen // 2:
                groups.append(group._replace(users=kept))
            seen += group.users
        return Crowd(groups, self.denominator, self.offset * (seen // 2) / seen)


def _each(others: Users | Iterable[Users] | None) -> Iterator[Users]:
    if others is None:
        return
    for users in others if isinstance(others, Iterable) else [others]:
        if not isinstance(users, Users):
            raise InputError(f"others must be a list of Users, got {shown(users)}")
        yield users


def _with_absence(law: Distribution, presence: Fraction) -> tuple[Whole, Floats]:
    if presence == 1:
        return law._ticks, law._log_probs
    chances = decimals.compact([presence.numerator, presence.denominator - presence.numerator])
    _, (log_present, log_absent) = decimals.with_logs(chances, presence.denominator)
    ticks, log_probs = law._ticks, law._log_probs + log_present
    zero = int(np.searchsorted(ticks, 0))
    if zero < ticks.size and ticks[zero] == 0:
        log_probs[zero] = np.logaddexp(log_probs[zero], log_absent)
        return ticks, log_probs
    return np.insert(ticks, zero, 0), np.insert(log_probs, zero, log_absent)


def _from_zero(ticks: Whole) -> Whole:
    shifted: Whole = decimals.holding(ticks, int(ticks[-1]) - int(ticks[0])) - ticks[0]
    return shifted


def _multisets(values: int, users: int) -> float:
    """Return how many different sums so many users can reach at most, capped at 1e30."""
    if min(values - 1, users) > 100:
        return 1e30
    return float(min(math.comb(users + values - 1, min(values - 1, users)), 1e30))


def _one_by_one(groups: list[Group], users: int) -> tuple[Whole, Floats]:
    ticks, logs, done = np.zeros(1, dtype=np.int64), np.zeros((1, 1)), 0
    for group in groups:
        for _ in range(group.users):
            progress.report((done / users) ** 2, "Adding up the other users")
            ticks, logs = convolution.convolve(ticks, logs, group.ticks, group.log_probs[None])
            done += 1
    terms = sum(group.users * group.ticks.size for group in groups)
    error = convolution.rounding_error(logs[0], users, terms)
    return ticks, np.stack([logs[0] + error, logs[0] - error])
