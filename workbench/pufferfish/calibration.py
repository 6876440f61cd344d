"""One-call forms of `Secret`: choosing θ for secret pairs, and accounting for any θ."""

from collections.abc import Iterable

from workbench.core import PrivacyProfile
from workbench.pufferfish.distribution import DistributionLike
from workbench.pufferfish.noise import Noise
from workbench.pufferfish.secret import (
    Others,
    Secret,
    checked_epsilon,
    checked_method,
    checked_scale,
)


def calibrate(
    p: DistributionLike,
    q: DistributionLike,
    epsilon: float,
    method: str = "exact",
    others: Others = (),
) -> Noise:
    """Return Laplace noise that hides whether one user's value follows `p` or `q`.

    Parameters
    ----------
    p, q
        The target user's value under the two possibilities: each a `Distribution`, a fixed number
        or `ABSENT`.
    epsilon
        The largest allowed log ratio of the two output densities, from 1e-12 to 1e12.
    method
        One of `METHODS`. Only "exact" takes credit for the other users.
    others
        The other `Users` in the sum, whose values the observer does not know. Without them, the
        result holds whatever they add.

    Returns
    -------
    Noise
        The scale θ, whether it is the least possible, and the means to release a sum.

    Notes
    -----
    The densities of the two noisy sums stay within a factor e^ε everywhere, provided that the other
    users are independent of this one. Every θ has passed the exact check, and is rounded up.
    "exact", "one_sided" and "bernoulli" are ours, and the other methods are published.

    References
    ----------
    arXiv 2512.18632, for the model and the sensitivity, maximum, moment and Kantorovich rules.
    arXiv 2201.07388, for the relaxed rule.
    docs/pufferfish.md, "Why our methods hold", for ours.

    Examples
    --------
    >>> from workbench.pufferfish import Distribution
    >>> calibrate(5, 3, epsilon=0.5).scale
    4.0
    >>> p, q = Distribution.bernoulli(0.2), Distribution.bernoulli(0.9)
    >>> [round(calibrate(p, q, 0.5, rule).scale, 3) for rule in ("kantorovich", "relaxed", "exact")]
    [2.0, 1.803, 1.421]
    """
    return calibrate_pairs([(p, q)], epsilon, method, others)


def calibrate_pairs(
    pairs: Iterable[tuple[DistributionLike, DistributionLike]],
    epsilon: float,
    method: str = "exact",
    others: Others = (),
) -> Noise:
    """Return Laplace noise that hides every one of several secret pairs.

    Parameters
    ----------
    pairs
        Up to 20,000 pairs (p, q). Each side is a `Distribution`, a fixed number or `ABSENT`.
    epsilon
        The largest allowed log ratio of the two output densities, from 1e-12 to 1e12.
    method
        One of `METHODS`. Only "exact" takes credit for the other users.
    others
        The other `Users` in the sum, whose values the observer does not know. Without them, the
        result holds whatever they add.

    Returns
    -------
    Noise
        The noise that the hardest pair needs; `hardest` is that pair's position.

    Notes
    -----
    Each pair has the guarantee of `calibrate`, on the same assumptions. "exact", "one_sided" and
    "bernoulli" are ours, and the other methods are published.

    References
    ----------
    arXiv 2512.18632, for the model and the sensitivity, maximum, moment and Kantorovich rules.
    arXiv 2201.07388, for the relaxed rule.
    docs/pufferfish.md, "Why our methods hold", for ours.

    Examples
    --------
    >>> noise = calibrate_pairs([(1, 2), (1, 5), (2, 5)], epsilon=2)
    >>> noise.scale, noise.hardest
    (2.0, 1)
    """
    # Checked first, so that a mistake is reported before the plans are built.
    epsilon, method = checked_epsilon(epsilon), checked_method(method)
    return Secret(pairs, others).calibrate(epsilon, method)


def account(
    p: DistributionLike, q: DistributionLike, scale: float, others: Others = ()
) -> PrivacyProfile:
    """Return the privacy profile of the sum with Laplace noise of any scale.

    Parameters
    ----------
    p, q
        The target user's value under the two possibilities: each a `Distribution`, a fixed number
        or `ABSENT`.
    scale
        The Laplace scale θ: 0, or from 1e-150 to 1e150.
    others
        The other `Users` in the sum, whose values the observer does not know. Without them, the
        result holds whatever they add.

    Returns
    -------
    PrivacyProfile
        The (ε, δ) pairs that hold between `p` and `q`, in both orders.

    Notes
    -----
    The method is ours. The other users are independent of the target. The profile is exact and
    rounded up; if they are too many to add up, it is an upper bound and its `kind` says so.

    References
    ----------
    docs/pufferfish.md, "Why our methods hold".

    Examples
    --------
    >>> profile = account(1, 0, scale=1)
    >>> profile.epsilon(0), round(profile.delta(0.5), 10)
    (1.0, 0.2211992169)
    """
    scale = checked_scale(scale)
    return Secret([(p, q)], others).profile(scale)
