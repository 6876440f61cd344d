"""The other users, and the distribution of what they add to the sum.

Adding an independent user to the output is post-processing. So an ε or δ computed with only some
of the others is an upper bound with all of them, which covers a crowd too large to add up.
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
from workbench.pufferfish import convolution, decimals, tilted_fft
from workbench.pufferfish.convolution import MAX_ATOMS
from workbench.pufferfish.decimals import Integers
from workbench.pufferfish.densities import SumDistributions
from workbench.pufferfish.distribution import Distribution, Users
from workbench.pufferfish.tilted_fft import Group

MAX_GROUPS = 100_000
_COST_PER_CONVOLUTION = 3_000
# Up to this cost, convolve directly even if the FFT is cheaper: only direct convolution shows
# that an impossible sum has mass exactly 0.
_ALWAYS_DIRECT = 3e7


class Crowd:
    """Groups of users whose values are whole numbers over `denominator`, plus a fixed `offset`.

    The offset shifts the sum equally under P and Q, so ε and δ do not depend on it.
    """

    def __init__(self, groups: list[Group], denominator: int, offset: float) -> None:
        self.groups, self.denominator, self.offset = groups, denominator, offset
        self.users = sum(group.users for group in groups)
        self._step = math.gcd(*(decimals.gcd(group.support) for group in groups)) or 1
        self._log_masses: tuple[Integers, Floats] | None = None
        self._half: Crowd | None = None
        # Estimate the cost of direct convolution and of tilted FFTs, and choose between them.
        self._span, self._atoms, direct, widest = 0, 1.0, 0.0, 0
        for support, _, users in groups:
            width = int(support[-1]) // self._step
            widest, self._span = max(widest, width), self._span + users * width
            before = self._atoms
            self._atoms = min(
                min(self._span + 1, 1e30), before * _max_distinct_sums(support.size, users)
            )
            last = convolution.cost(self._atoms * support.size, self._span)
            direct += users * (_COST_PER_CONVOLUTION + last * (1 + before / self._atoms) / 2)
        windowed = math.inf
        if self._span < MAX_ATOMS:
            windowed = tilted_fft.cost(len(groups), self.users, self._span, widest)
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
        denominator = math.lcm(*(distribution._denominator for distribution, _ in counts))
        groups, offset = [], 0
        for (distribution, presence), count in counts.items():
            support, log_probs = _with_absence(distribution, presence)
            support = decimals.multiply(support, denominator // distribution._denominator)
            offset += count * int(support[0])
            if support.size > 1:
                groups.append(Group(_from_zero(support), log_probs, count))
        return cls(groups, denominator, offset / denominator)

    def halvings(self) -> Iterator["Crowd"]:
        """Yield this crowd, then every second user of it, and so on down to one user."""
        crowd: Crowd = self
        while crowd.users:
            yield crowd
            crowd._half = crowd = crowd._half or crowd._halved()

    def cost_with(self, target: SumDistributions) -> tuple[float, float]:
        """Estimate the work of `added_to` after `log_masses`, and the atoms of its result."""
        _, stretch, shifts = self._shared_lattice(target)
        span = self._span * stretch + int(shifts[-1])
        products = self._atoms * shifts.size
        return 4 * convolution.cost(products, span), min(products, min(span + 1, 1e30))

    def added_to(self, target: SumDistributions) -> SumDistributions:
        """Return bounds on both distributions of the whole sum."""
        unit, stretch, shifts = self._shared_lattice(target)
        support, bounds = self.log_masses()
        support, logs = convolution.convolve(
            decimals.multiply(support, stretch),
            bounds[[0, 0, 1, 1]],
            shifts,
            target.logs[[0, 1, 0, 1]],
        )
        for row, sign in zip(logs, (1, 1, -1, -1), strict=True):
            row += sign * convolution.rounding_error(row, 1, shifts.size)
        origin = self.offset + target.atoms[0]
        return SumDistributions(
            decimals.multiply(support, unit.numerator), unit.denominator, logs, origin
        )

    def log_masses(self) -> tuple[Integers, Floats]:
        """Return the possible sums over their gcd, and upper and lower bounds on the log masses."""
        if self._log_masses is None:
            groups = [
                group._replace(support=decimals.compact(group.support // self._step))
                for group in self.groups
            ]
            if self._direct:
                self._log_masses = _convolve_directly(groups, self.users)
            else:
                self._log_masses = np.arange(self._span + 1), tilted_fft.log_mass_bounds(groups)
        return self._log_masses

    def _shared_lattice(self, target: SumDistributions) -> tuple[Fraction, int, Integers]:
        """Return a unit, the crowd's step in it, and the target's values in it, from 0."""
        denominator = math.lcm(self.denominator, target.denominator)
        shifts = decimals.multiply(_from_zero(target.numerators), denominator // target.denominator)
        step = self._step * (denominator // self.denominator)
        unit = math.gcd(step, decimals.gcd(shifts))
        return Fraction(unit, denominator), step // unit, decimals.widen(shifts, unit) // unit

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


def _with_absence(distribution: Distribution, presence: Fraction) -> tuple[Integers, Floats]:
    """Return the support and log masses of a user who adds 0 when absent."""
    if presence == 1:
        return distribution._numerators, distribution._log_probs
    chances = decimals.compact([presence.numerator, presence.denominator - presence.numerator])
    _, (log_present, log_absent) = decimals.divide_with_logs(chances, presence.denominator)
    support, log_probs = distribution._numerators, distribution._log_probs + log_present
    zero = int(np.searchsorted(support, 0))
    if zero < support.size and support[zero] == 0:
        log_probs[zero] = np.logaddexp(log_probs[zero], log_absent)
        return support, log_probs
    return np.insert(support, zero, 0), np.insert(log_probs, zero, log_absent)


def _from_zero(support: Integers) -> Integers:
    shifted: Integers = decimals.widen(support, int(support[-1]) - int(support[0])) - support[0]
    return shifted


def _max_distinct_sums(values: int, users: int) -> float:
    """Return the number of multisets of `users` draws from `values` values, capped at 1e30."""
    if min(values - 1, users) > 100:
        return 1e30
    return float(min(math.comb(users + values - 1, min(values - 1, users)), 1e30))


def _convolve_directly(groups: list[Group], users: int) -> tuple[Integers, Floats]:
    support, logs, done = np.zeros(1, dtype=np.int64), np.zeros((1, 1)), 0
    for group in groups:
        for _ in range(group.users):
            progress.report((done / users) ** 2, "Adding up the other users")
            support, logs = convolution.convolve(
                support, logs, group.support, group.log_probs[None]
            )
            done += 1
    terms = sum(group.users * group.support.size for group in groups)
    error = convolution.rounding_error(logs[0], users, terms)
    return support, np.stack([logs[0] + error, logs[0] - error])
