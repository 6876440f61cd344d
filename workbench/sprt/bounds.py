"""How few samples any test can use, and how many a given test can."""

import math

import numpy as np
from scipy import special

from workbench.core import checks, roots
from workbench.core.checks import Floats
from workbench.sprt import batches
from workbench.sprt.problem import Problem, TooMuchWorkError
from workbench.sprt.rules import BatchRule, IntervalRule, Noise

MAX_FIXED = 10**8


def mean_lower_bounds(
    p0: float, p1: float, *, alpha: float = 0.05, beta: float = 0.05, epsilon: float = math.inf
) -> tuple[float, float]:
    """Return the least mean samples of any ε-DP test with these errors, under H0 and under H1.

    >>> [round(bound, 1) for bound in mean_lower_bounds(0.3, 0.7, epsilon=0.1)]
    [66.2, 66.2]
    """
    epsilon = checks.number("epsilon", epsilon, above=0, infinite=True)
    return least_means(Problem.checked(p0, p1, alpha, beta), epsilon)


def least_means(problem: Problem, epsilon: float) -> tuple[float, float]:
    """Return `mean_lower_bounds` for a checked problem."""
    p0, p1, alpha, beta = problem.p0, problem.p1, problem.alpha, problem.beta
    private = max(epsilon * (p1 - p0), 1e-300)
    return (
        _divergence(alpha, 1 - beta) / min(_divergence(p0, p1), private),
        _divergence(beta, 1 - alpha) / min(_divergence(p1, p0), private),
    )


def _divergence(p: float, q: float) -> float:
    """Return KL(p‖q) between coins, as two non-negative terms that do not cancel."""

    def term(weight: float, change: float) -> float:
        x = change / weight
        return weight * (x * x / 2 - x**3 / 3 if abs(x) < 1e-5 else x - math.log1p(x))

    return max(term(p, q - p) + term(1 - p, p - q), 1e-300)


def fixed_sample_size(p0: float, p1: float, *, alpha: float = 0.05, beta: float = 0.05) -> int:
    """Return the least n at which a threshold on the count, with no privacy, keeps both errors.

    >>> fixed_sample_size(0.3, 0.7)
    17
    """
    problem = Problem.checked(p0, p1, alpha, beta)

    def misses(n: int) -> tuple[float, float]:
        """Return the type II error of the best test without, and with, a coin toss."""

        def at_least(k: int) -> float:
            return float(special.betainc(k, n - k + 1, problem.p0)) if 0 < k <= n else float(k <= 0)

        def below(k: int) -> float:
            return float(special.betaincc(k, n - k + 1, problem.p1)) if 0 < k <= n else float(k > 0)

        start = int(n * problem.p0 + deviations[0] * math.sqrt(n))
        cut = roots.smallest_passing_integer(lambda k: at_least(k) <= problem.alpha, start, n + 1)
        cut = cut or n + 1
        toss = (problem.alpha - at_least(cut)) / (at_least(cut - 1) - at_least(cut))
        return below(cut), below(cut) - toss * (below(cut) - below(cut - 1))

    deviations = [
        -special.ndtri(error) * math.sqrt(p * (1 - p))
        for p, error in ((problem.p0, problem.alpha), (problem.p1, problem.beta))
    ]
    guess = int((sum(deviations) / (problem.p1 - problem.p0)) ** 2)
    # With a toss the error falls steadily in n; without one it is a sawtooth just above.
    n = roots.smallest_passing_integer(lambda n: misses(n)[1] <= problem.beta, guess, MAX_FIXED)
    if n is None:
        raise TooMuchWorkError(f"a fixed-sample test needs more than {MAX_FIXED:.0e} samples")
    while (cut_short := misses(n)[0]) > problem.beta:
        n += _least_growth(n, cut_short, problem)
    return n


def _least_growth(n: int, missed: float, problem: Problem) -> int:
    """Return by how much n must grow before the type II error can have fallen to its target."""
    # A further sample leaves the count, and so a miss, as it was with chance at least 1 − p1.
    return max(1, int(math.log(problem.beta / missed) / math.log1p(-problem.p1)))


def interval_mean_bound(rule: IntervalRule, p: float) -> float:
    """Bound the mean stopping time at a rate p that drifts towards a threshold.

    A run still going at step n has the sum or the noise half a gap from where it should be.
    """
    drift = abs(p - rule.centre)
    boundary = rule.high if p > rule.centre else rule.low
    end = 64.0
    while True:
        pace = drift - float(boundary.at(end)) / end  # from here on, the gap is at least pace·n
        rates = np.array([pace**2 / 2, _noise_decay(rule.noise, pace, end)])
        if pace > 0 and rates.min() * end > 40:
            break
        end *= 2
    tail = float((np.exp(-rates * end) / -np.expm1(-rates)).sum())
    # P(τ > n) never rises, so each stretch of steps is bounded by its first.
    steps = np.unique(np.rint(np.geomspace(1, end, 20_000)))
    gaps = np.maximum(steps * drift - boundary.at(steps), 0)
    going = np.minimum(np.exp(-(gaps**2) / (2 * steps)) + _noise_above(rule.noise, gaps / 2), 1)
    return 1 + float(going[:-1] @ np.diff(steps)) + tail


def _noise_above(noise: Noise, levels: Floats) -> Floats:
    """Return P(Y + Z > level), for levels of at least 0."""
    small, large = sorted(noise.scales)
    if large == 0:
        return np.zeros_like(levels)
    if noise.gaussian:
        normal: Floats = special.ndtr(-levels / math.hypot(small, large))
        return normal
    # The usual difference of two exponentials, in a form that survives equal scales.
    apart = special.exprel(-levels * (1 / small - 1 / large))
    above: Floats = np.exp(-levels / large) * (
        1 + levels * small * apart / (large * (small + large))
    )
    return above / 2


def _noise_decay(noise: Noise, pace: float, start: float) -> float:
    """Return a rate with P(Y + Z > pace·n/2) ≤ exp(−rate·n) for all n from `start` on."""
    small, large = noise.scales
    if large == 0:
        return math.inf
    if noise.gaussian:
        return start * pace**2 / (8 * (small**2 + large**2))
    return pace / (2 * (small + large))


def batch_mean_bound(rule: BatchRule, p: float) -> float:
    """Bound the mean samples by Wald's identity, with Lorden's bound on the overshoot."""
    jumps, chances = batches.jump_law(rule, batches.binomial(rule.size, p))
    drift = float(jumps @ chances)
    onwards = np.maximum(jumps * math.copysign(1, drift), 0)
    overshoot = float(onwards**2 @ chances) / abs(drift)
    return rule.size * ((rule.high if drift > 0 else rule.low) + overshoot) / abs(drift)
