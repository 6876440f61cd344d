"""Choosing θ for a set of secret pairs, and accounting for any θ."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeAlias

from workbench.core import InputError, Kind, PrivacyProfile, checks, progress
from workbench.core.errors import shown
from workbench.pufferfish import rules
from workbench.pufferfish.crowd import Crowd
from workbench.pufferfish.decimals import ROUNDING
from workbench.pufferfish.distribution import Distribution, Law, Users, as_distribution
from workbench.pufferfish.noise import Noise
from workbench.pufferfish.pair import BUDGETS, SecretPair
from workbench.pufferfish.profile import SumProfile

Others: TypeAlias = Users | Iterable[Users] | None

METHODS = (
    "sensitivity",
    "maximum",
    "kantorovich",
    "bernoulli",
    "moment",
    "relaxed",
    "one_sided",
    "exact",
)
MAX_PAIRS = 20_000
MAX_VALUES_IN_PAIRS = 4_000_000


def calibrate(p: Law, q: Law, epsilon: float, method: str = "exact", others: Others = ()) -> Noise:
    """Return Laplace noise that hides whether one user's value follows `p` or `q`.

    Each is a `Distribution`, a fixed number or `ABSENT`. The densities of the two noisy sums stay
    within a factor e^ε everywhere, provided that the other users are independent of this one.
    Only "exact" takes credit for `others`; without them θ holds whatever they add.

    >>> calibrate(5, 3, epsilon=0.5).scale
    4.0
    >>> p, q = Distribution.bernoulli(0.2), Distribution.bernoulli(0.9)
    >>> [round(calibrate(p, q, 0.5, rule).scale, 3) for rule in ("kantorovich", "relaxed", "exact")]
    [2.0, 1.803, 1.421]
    """
    return calibrate_pairs([(p, q)], epsilon, method, others)


def calibrate_pairs(
    pairs: Iterable[tuple[Law, Law]], epsilon: float, method: str = "exact", others: Others = ()
) -> Noise:
    """Return Laplace noise that hides every one of several secret pairs.

    >>> noise = calibrate_pairs(itertools.combinations([1, 2, 5], 2), epsilon=2)
    >>> noise.scale, noise.hardest
    (2.0, 1)
    """
    epsilon = checks.number("epsilon", epsilon, at_least=1e-12, at_most=1e12)
    method = checks.one_of("method", method, METHODS)
    return Secret(pairs, Crowd.of(others)).calibrate(epsilon, method)


def account(p: Law, q: Law, scale: float, others: Others = ()) -> PrivacyProfile:
    """Return the privacy profile of the sum with Laplace noise of any scale, 0 included.

    >>> profile = account(1, 0, scale=1)
    >>> profile.epsilon(0), round(profile.delta(0.5), 10)
    (1.0, 0.2211992169)
    """
    scale = checked_scale("scale", scale)
    return Secret([(p, q)], Crowd.of(others)).profile(scale)


def checked_scale(name: str, value: object) -> float:
    """Return a caller's θ, if distances over it stay within the range of a float."""
    scale = checks.number(name, value, at_least=0)
    if 0 < scale < 1e-150 or scale > 1e150:
        raise InputError(f"{name} must be 0 or from 1e-150 to 1e150, got {scale}")
    return scale


class Secret:
    """Secret pairs among one crowd. It keeps their plans and sums for use at many ε."""

    def __init__(
        self, pairs: Iterable[tuple[Law, Law]], crowd: Crowd, budgets: tuple[float, ...] = BUDGETS
    ) -> None:
        laws = _checked(pairs)
        self.crowd = crowd
        self.pairs = [
            SecretPair(p, q, crowd, len(laws), budgets)
            for p, q in progress.steps(laws, "Pairing the laws")
        ]
        denominators = (pair.alone.denominator for pair in self.pairs)
        # Every value that the model allows is a multiple of this.
        self.unit = Fraction(1, math.lcm(crowd.denominator, *denominators))

    def applies(self, method: str) -> bool:
        """Say whether a method covers every pair."""
        return all(pair.rules.applies(method) for pair in self.pairs)

    def calibrate(self, epsilon: float, method: str) -> Noise:
        """Return a method's noise. Every θ has passed the exact check."""
        if not self.applies(method):
            raise InputError(
                f"method {method!r} needs {rules.NEEDS[method]}; 'exact', 'one_sided', 'relaxed', "
                "'kantorovich' and 'sensitivity' take any pair"
            )
        scale, hardest = 0.0, 0
        for position, pair in enumerate(self.pairs):
            progress.report()
            if method == "exact":
                needed = pair.least(epsilon, scale)
            else:
                # Where a rule is tight, rounding can leave its root just short.
                needed = pair.least_alone(epsilon, pair.rules.scale(method, epsilon, scale))
            if needed > scale:
                scale, hardest = needed, position
        # Rounding also makes the check not quite monotone in θ.
        nudge = 4 * ROUNDING
        while not all(pair.passes(scale, epsilon) for pair in self.pairs):
            scale, nudge = scale * (1 + nudge), 2 * nudge
        least = method == "exact" and self.pairs[hardest].is_least(scale, epsilon)
        return Noise(
            scale, epsilon, method, Kind.EXACT if least else Kind.UPPER_BOUND, hardest, self
        )

    def profile(self, scale: float) -> PrivacyProfile:
        """Return the profile at any θ."""
        return SumProfile(self.pairs, self.crowd.users, scale)


def _checked(pairs: Iterable[tuple[Law, Law]]) -> list[tuple[Distribution, Distribution]]:
    try:
        given = [(p, q) for p, q in itertools.islice(pairs, MAX_PAIRS + 1)]
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"pairs must be a list of (p, q), got {shown(pairs)}") from None
    if not 0 < len(given) <= MAX_PAIRS:
        found = "more" if given else "none"
        raise InputError(f"pairs must hold from 1 to {MAX_PAIRS:,} pairs, got {found}")
    laws = [(as_distribution("p", p), as_distribution("q", q)) for p, q in given]
    if (size := sum(p.values.size + q.values.size for p, q in laws)) > MAX_VALUES_IN_PAIRS:
        raise InputError(
            f"pairs hold {size:,} values between them; the limit is {MAX_VALUES_IN_PAIRS:,}"
        )
    return laws
