"""Two routes to a run's privacy that share nothing with the accountants."""

import numpy as np
from scipy import fft, special

from workbench.core import checks, progress
from workbench.core.checks import Floats, Seed
from workbench.training.samplers import BallsInBins, MinSep, Sampler, TruncatedPoisson
from workbench.training.strategy import Strategy

_ORDERS = np.unique(np.geomspace(2, 512, 60).round())


def renyi_epsilon(noise: float, rate: float, count: int, deltas: Floats) -> Floats:
    """Return the Rényi accountant's upper bound for Poisson-sampled Gaussian steps.

    It uses whole orders (Mironov, Talwar and Zhang 2019) and the conversion of Balle et al. (2020).
    """
    orders, joins = _ORDERS[:, None], np.arange(_ORDERS[-1] + 1)
    rests = np.maximum(orders - joins, 0)
    logs = special.gammaln(orders + 1) - special.gammaln(joins + 1) - special.gammaln(rests + 1)
    logs += special.xlogy(joins, rate) + special.xlog1py(rests, -rate)
    logs = np.where(joins <= orders, logs + joins * (joins - 1) / (2 * noise**2), -np.inf)
    moments = count * special.logsumexp(logs, axis=1, keepdims=True)
    epsilons = (moments - np.log(deltas) - np.log(orders)) / (orders - 1) + np.log1p(-1 / orders)
    bounds: Floats = np.maximum(epsilons.min(axis=0), 0)
    return bounds


def attack_scores(
    strategy: Strategy, sampler: Sampler, *, noise: float, steps: int, canaries: int, seed: Seed
) -> tuple[Floats, Floats]:
    """Return a membership attack's scores without and with each of some planted examples.

    Each canary has a coordinate of its own. Batches and noise come from the code that trains.
    """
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
        progress.report()
        evidence = filtered(filtered(released * scales, spectrum), spectrum.conj())
        evidence *= scales / noise**2
        if isinstance(sampler, MinSep):  # the order is public
            return np.asarray((evidence * joined).sum(axis=1))
        if isinstance(sampler, BallsInBins) and sampler.bins < steps:
            padded = np.pad(evidence, ((0, 0), (0, -steps % sampler.bins)))
            by_bin = padded.reshape(canaries, -1, sampler.bins).sum(axis=1)
            halves = matrix.bin_products(sampler.bins).diagonal() / (2 * noise**2)
            return np.asarray(special.logsumexp(by_bin - halves, axis=1))
        odds = special.logit(np.clip(joined.mean(), 1e-9, 1 - 1e-9))
        halves = matrix.squared_column_norms() / (2 * noise**2)
        return np.asarray(np.logaddexp(0, evidence - halves + odds).sum(axis=1))

    return score(absent), score(absent + joined)
