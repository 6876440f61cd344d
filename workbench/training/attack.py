"""A membership attack on simulated training, which shares no accounting with the profiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

from workbench.core import InputError, checks, progress
from workbench.core.checks import Floats, Seed
from workbench.training import pairings
from workbench.training.sampler import Sampler
from workbench.training.samplers import BallsInBins, MinSep, TruncatedPoisson
from workbench.training.strategy import Strategy

MAX_STEPS = 10_000
MAX_ENTRIES = 10**7  # canaries times steps


@dataclass(frozen=True, eq=False)
class AttackScores:
    """The scores of a membership attack, as `simulate_attack` returns them. Higher means present.

    Attributes
    ----------
    absent
        Each canary's score when its gradients are zero.
    present
        Its score when it is trained on, with the same noise.

    Notes
    -----
    Error rates are estimates, with a standard error of up to 0.5/√canaries. The attack is ours.

    References
    ----------
    docs/training.md, "Independent checks".

    Examples
    --------
    >>> from workbench.training import Gaussian, MinSep
    >>> scores = simulate_attack(Gaussian(), MinSep(2, 1), noise_multiplier=1, steps=2, seed=0)
    >>> scores.absent.size, bool((scores.present > scores.absent).all())
    (1000, True)
    """

    absent: Floats
    present: Floats

    def error_rates(self, quantiles: ArrayLike) -> tuple[Floats, Floats]:
        """Return the errors of the tests that flag a score above a threshold.

        Parameters
        ----------
        quantiles
            A list of thresholds, as quantiles of the `absent` scores, from 0 to 1.

        Returns
        -------
        tuple of ndarray
            The false-positive rates, each about 1 − quantile, then the false-negative rates.
        """
        quantiles = checks.array("quantiles", quantiles, ndim=1, at_least=0, at_most=1)
        thresholds = np.quantile(self.absent, quantiles)
        passed, missed = (
            np.searchsorted(np.sort(scores), thresholds, side="right")
            for scores in (self.absent, self.present)
        )
        return (self.absent.size - passed) / self.absent.size, missed / self.present.size


def simulate_attack(
    strategy: Strategy,
    sampler: Sampler,
    *,
    noise_multiplier: float,
    steps: int,
    canaries: int = 1000,
    seed: Seed = None,
) -> AttackScores:
    """Plant examples in a simulated run, and look for them in what it releases.

    Each planted example, or canary, has a gradient of 1 in a coordinate of its own. The batches
    and the noise come from the code that real training uses.

    Parameters
    ----------
    strategy
        How the noise is correlated across steps.
    sampler
        How batches are drawn.
    noise_multiplier
        σ, from 10⁻⁶ to 10¹².
    steps
        The length of the run, up to 10,000.
    canaries
        How many examples to plant; canaries times steps may be up to 10⁷. `TruncatedPoisson`
        caps it at its dataset size.
    seed
        Makes the simulation repeatable.

    Returns
    -------
    AttackScores
        The scores without and with each canary.

    Notes
    -----
    The attack is ours, and compares neighbours that differ by zeroing one example's gradients.
    Errors below a profile's trade-off curve, by more than sampling error, refute that profile.
    Errors above it prove nothing.

    References
    ----------
    docs/training.md, "Independent checks".

    Examples
    --------
    >>> from workbench.training import Gaussian, Poisson, account
    >>> mechanism, run = (Gaussian(), Poisson(0.2)), {"noise_multiplier": 1, "steps": 10}
    >>> scores = simulate_attack(*mechanism, **run, canaries=10_000, seed=0)
    >>> false_positives, false_negatives = scores.error_rates([0.5, 0.9])
    >>> limit = account(*mechanism, **run).tradeoff(false_positives)
    >>> bool((false_negatives > limit - 0.02).all())
    True
    """
    pairings.check_types(strategy, sampler)
    noise = checks.number("noise_multiplier", noise_multiplier, at_least=1e-6, at_most=1e12)
    steps = checks.integer("steps", steps, at_least=1, at_most=MAX_STEPS)
    canaries = checks.integer("canaries", canaries, at_least=1)
    if canaries * steps > MAX_ENTRIES:
        raise InputError(
            f"canaries times steps must be at most {MAX_ENTRIES:,}, got {canaries:,} × {steps:,}"
        )
    source = checks.generator(seed)
    size = sampler.dataset_size if isinstance(sampler, TruncatedPoisson) else canaries
    canaries = min(canaries, size)
    joined, absent = np.zeros((canaries, steps)), np.empty((canaries, steps))
    stream = strategy.noise(
        canaries, steps=steps, noise_multiplier=noise, seed=source, device="cpu"
    )
    for step, batch in enumerate(sampler.batches(size, steps=steps, seed=source)):
        joined[batch[batch < canaries], step] = 1
        absent[:, step] = next(stream)

    matrix = strategy.build(steps)
    length = fft.next_fast_len(steps + matrix.bands, real=True)
    spectrum, scales = fft.rfft(matrix.column, length), matrix.scales()

    def filtered(rows: Floats, by: np.ndarray) -> Floats:
        result: Floats = fft.irfft(fft.rfft(rows, length) * by, length)[:, :steps]
        return result

    def score(released: Floats) -> Floats:
        """Return each row's log-likelihood ratio of present to absent, or a stand-in for it."""
        progress.report()
        # CᵀC·released/σ² is the output's product with each step's signal.
        statistics = filtered(filtered(released * scales, spectrum), spectrum.conj())
        statistics *= scales / noise**2
        if isinstance(sampler, MinSep):  # the order is public
            return np.asarray((statistics * joined).sum(axis=1))
        if isinstance(sampler, BallsInBins) and sampler.bins < steps:
            padded = np.pad(statistics, ((0, 0), (0, -steps % sampler.bins)))
            by_bin = padded.reshape(canaries, -1, sampler.bins).sum(axis=1)
            halves = matrix.bin_products(sampler.bins).diagonal() / (2 * noise**2)
            return np.asarray(special.logsumexp(by_bin - halves, axis=1))
        # Otherwise, treat the steps as if each were joined independently.
        log_odds = special.logit(np.clip(joined.mean(), 1e-9, 1 - 1e-9))
        halves = matrix.squared_column_norms() / (2 * noise**2)
        return np.asarray(np.logaddexp(0, statistics - halves + log_odds).sum(axis=1))

    return AttackScores(score(absent), score(absent + joined))
