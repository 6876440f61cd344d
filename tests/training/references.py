"""Slow, direct computations to check the fast ones against, and adaptors for the fast ones."""

import itertools
import math

import numpy as np
from scipy import special

from workbench.training import Simulation
from workbench.training.b_min_sep import LikelihoodRatio


def patterns(steps, separation, participations):
    """Yield every set of at most `participations` steps that are at least `separation` apart."""
    for count in range(min(participations, -(-steps // separation)) + 1):
        slack = steps - (count - 1) * (separation - 1) if count else 0
        for packed in itertools.combinations(range(slack), count):
            yield [step + i * (separation - 1) for i, step in enumerate(packed)]


def b_min_sep_patterns(steps, separation, join):
    """Return every b-min-sep pattern and its probability, by following the sampler's rule."""
    sets, probabilities = list(patterns(steps, separation, steps)), []
    for chosen in sets:
        total = 0.0
        for rest in range(separation):
            weight, eligible_at = join if rest else 1.0, rest
            for step in range(steps):
                if step < eligible_at:
                    weight *= step not in chosen
                elif step in chosen:
                    weight, eligible_at = weight * join, step + separation
                else:
                    weight *= 1 - join
            total += weight
        probabilities.append(total / (1 + (separation - 1) * join))
    return sets, np.array(probabilities)


def mixture_loss(matrix, sets, probabilities, noise, outputs):
    """Return ln(P/Q) at each row of `outputs`, for P a mixture over participation patterns."""
    means = np.array([matrix[:, chosen].sum(axis=1) for chosen in sets])
    logs = (outputs @ means.T - (means**2).sum(axis=1) / 2) / noise**2
    return special.logsumexp(logs, b=probabilities, axis=-1)


def sampled_delta(matrix, sets, probabilities, noise, epsilon, samples=400_000):
    """Return δ and its standard error, by plain sampling of whole outputs in both directions."""
    rng = np.random.default_rng(5)
    means = np.array([matrix[:, chosen].sum(axis=1) for chosen in sets])
    absent = noise * rng.standard_normal((samples, len(matrix)))
    present = absent + means[rng.choice(len(sets), samples, p=probabilities)]
    remove = mixture_loss(matrix, sets, probabilities, noise, present)
    add = -mixture_loss(matrix, sets, probabilities, noise, absent)
    shares = max((-np.expm1(np.minimum(epsilon - way, 0)) for way in (remove, add)), key=np.mean)
    return shares.mean(), shares.std() / math.sqrt(samples)


def b_min_sep_loss(strategy, sampler, noise, output, xp=np):
    """Return the accountant's own loss at one output."""
    steps, size = len(output), sampler.separation
    accountant = sampler.accountant(strategy.build(steps), steps, Simulation(xp))
    padded = xp.asarray(np.pad(output / noise, (0, 2 * size))[:, None])
    ratio = LikelihoodRatio(xp, size, sampler.chance)
    for start, block in accountant.blocks(noise):
        products = block.columns.T @ padded[start : start + 2 * size, :]
        ratio.absorb(accountant.step_ratios(products, block))
    return float(ratio.log[0])


def balls_in_bins_loss(strategy, sampler, noise, output, xp=np):
    """Return the accountant's own loss at one output."""
    steps, matrix = len(output), strategy.matrix(len(output))
    compact = strategy.build(steps)
    signals = np.array([matrix[:, i :: sampler.bins].sum(axis=1) for i in range(sampler.bins)])
    halved = compact.bin_products(sampler.bins).diagonal() / (2 * noise**2)
    accountant = sampler.accountant(compact, steps, Simulation(xp))
    return float(accountant.loss(xp.asarray([signals @ output / noise**2]), xp.asarray(halved))[0])
