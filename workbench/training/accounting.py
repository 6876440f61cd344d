"""From noise to privacy, and back."""

import math
from collections.abc import Callable
from typing import Self

from workbench.core import InputError, Kind, checks, progress, roots
from workbench.core.checks import Seed
from workbench.core.device import namespace
from workbench.core.errors import shown
from workbench.core.standard_profiles import gaussian_log_delta
from workbench.training import pairings
from workbench.training.accountants import Accountant, Unamplified
from workbench.training.monte_carlo import MonteCarlo, Simulation
from workbench.training.profiles import BandedProfile, RunProfile
from workbench.training.samplers import Sampler
from workbench.training.strategy import MAX_STEPS, Strategy

_MAX_TRIES = 100


class NoiseMultiplier(float):
    """A calibrated σ. `kind` is that of the ε behind it, and `device` where that was computed."""

    kind: Kind
    device: str

    @classmethod
    def of(cls, noise: float, profile: RunProfile) -> Self:
        """Label a noise multiplier by its profile."""
        labelled = cls(noise)
        labelled.kind, labelled.device = profile.kind, profile.device
        return labelled


def account(
    strategy: Strategy,
    sampler: Sampler,
    *,
    noise_multiplier: float,
    steps: int,
    after: int | None = None,
    samples: int | None = None,
    seed: Seed = 0,
    device: str = "auto",
) -> RunProfile:
    """Return the privacy profile of a run, or of its first `after` steps.

    Check its `kind`: with correlated noise, `BallsInBins` and `BMinSep` give a Monte Carlo
    estimate from `samples` draws on `device`. `certify` turns that into a confidence bound.

    >>> from workbench.training import Gaussian, Poisson
    >>> profile = account(Gaussian(), Poisson(rate=0.01), noise_multiplier=1, steps=1000)
    >>> round(profile.epsilon(1e-5), 3), str(profile.kind)
    (1.828, 'upper bound')
    """
    noise = checks.number("noise_multiplier", noise_multiplier, at_least=0)
    return _accountant(strategy, sampler, steps, after, samples, seed, device).profile(noise)


def certify(
    strategy: Strategy,
    sampler: Sampler,
    *,
    noise_multiplier: float,
    steps: int,
    delta: float,
    failure_probability: float = 1e-6,
    samples: int | None = None,
    seed: Seed = None,
    device: str = "auto",
) -> RunProfile:
    """Return a profile whose ε at `delta` is too low with at most `failure_probability`.

    Fix every argument beforehand: each further try spends that probability again. A pairing that
    needs no sampling returns its proven profile.
    """
    noise = checks.number("noise_multiplier", noise_multiplier, at_least=0)
    delta = checks.number("delta", delta, at_least=1e-300, below=1)
    failure = checks.number("failure_probability", failure_probability, at_least=1e-300, below=1)
    accountant = _accountant(strategy, sampler, steps, None, samples, seed, device)
    if isinstance(accountant, MonteCarlo):
        return accountant.certify(noise, delta, failure)
    return accountant.profile(noise)


def calibrate(
    strategy: Strategy,
    sampler: Sampler,
    *,
    steps: int,
    epsilon: float,
    delta: float,
    samples: int | None = None,
    seed: Seed = 0,
    device: str = "auto",
) -> NoiseMultiplier:
    """Return the least noise multiplier, rounded up, at which `account` gives (ε, δ).

    It is a float whose `kind` says whether that ε is exact, a bound or an estimate.

    >>> from workbench.training import Gaussian, Poisson
    >>> round(calibrate(Gaussian(), Poisson(0.01), steps=1000, epsilon=2, delta=1e-5), 3)
    0.959
    """
    epsilon = checks.number("epsilon", epsilon, at_least=1e-9, at_most=1e9)
    delta = checks.number("delta", delta, at_least=1e-300, below=1)
    accountant = _accountant(strategy, sampler, steps, None, samples, seed, device)
    if (noiseless := accountant.profile(0.0)).epsilon(delta) <= epsilon:
        return NoiseMultiplier.of(0.0, noiseless)

    def overshoot(rough: bool) -> Callable[[float], float]:
        def at(log_noise: float) -> float:
            progress.report()
            reached = accountant.profile(math.exp(log_noise), rough).epsilon(delta)
            # Taking the sign from the difference keeps the logarithm's rounding out of it.
            return math.copysign(
                math.log(min(max(reached / epsilon, 1e-9), 1e9)), reached - epsilon
            )

        return at

    shift = 1 / roots.smallest_passing(
        lambda noise: float(gaussian_log_delta(epsilon, 1 / noise)) - math.log(delta), rtol=1e-11
    )
    start, slope = math.log(accountant.guess(shift)), -1.5
    start, slope = _descend(overshoot(rough=True), start, slope, 0.02)
    closed_form = not isinstance(accountant.profile(math.exp(start)), BandedProfile)
    precision = 1e-10 if closed_form else accountant.precision
    noise = math.exp(_descend(overshoot(rough=False), start, slope, precision)[0])
    return NoiseMultiplier.of(noise, accountant.profile(noise))


def _descend(
    overshoot: Callable[[float], float], at: float, slope: float, tolerance: float
) -> tuple[float, float]:
    """Return a point that was tried and did not overshoot, and the slope near it.

    Secant steps need about half the evaluations of `roots.smallest_passing`, and each is dear.
    """
    low, high, value = -math.inf, math.inf, overshoot(at)
    for attempt in range(_MAX_TRIES):
        low, high = (at, high) if value > 0 else (low, at)
        if -tolerance <= value <= 0 or high - low <= tolerance / 4:
            return high, slope
        reach = 1.0 + attempt
        target = at - max(min((value + tolerance / 2) / slope, reach), -reach)
        if math.isfinite(high - low) and (not low < target < high or attempt % 4 == 3 < attempt):
            target = (low + high) / 2
        if abs(target) > 200:
            break
        reached = overshoot(target)
        secant = (reached - value) / (target - at)
        at, value, slope = target, reached, secant if secant < 0 else slope / 4
    if math.isinf(high):
        raise InputError("no noise multiplier reaches this epsilon and delta; raise one of them")
    return high, slope


def _accountant(
    strategy: Strategy,
    sampler: Sampler,
    steps: int,
    after: int | None,
    samples: int | None,
    seed: Seed,
    device: str,
) -> Accountant:
    if not isinstance(strategy, Strategy):
        raise InputError(f"strategy must be one such as Gaussian(), got {shown(strategy)}")
    if not isinstance(sampler, Sampler):
        raise InputError(f"sampler must be one such as Poisson(rate=0.01), got {shown(sampler)}")
    steps = checks.integer("steps", steps, at_least=0, at_most=MAX_STEPS)
    after = steps if after is None else checks.integer("after", after, at_least=0, at_most=steps)
    if samples is not None:
        samples = checks.integer("samples", samples, at_least=256)
    simulation = Simulation(namespace(device), samples, checks.key(seed))
    if after == 0:
        return Unamplified(0.0, Kind.EXACT, sampler.neighbours)
    matrix = strategy.build(steps)
    pairings.check(strategy, sampler, matrix)
    return sampler.accountant(matrix.first(after), steps, simulation)
