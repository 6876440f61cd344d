"""Slow references that share no code with the package."""

import json
from pathlib import Path

import mpmath
import numpy as np

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]


def cases(kind):
    return {case["id"]: case for case in CASES if case["kind"] == kind}


def close(found, expected):
    """The tolerance on ln δ that the reference cases set."""
    if expected == -np.inf:
        return found == expected
    return abs(found - expected) <= 1e-9 * max(1, abs(expected) / 1000)


@mpmath.workdps(80)
def scalar_log_delta(mean, variance, epsilon):
    """N(mean, variance) against N(0, 1): the loss exceeds ε between or outside two roots."""
    mean, variance, epsilon = map(mpmath.mpf, (mean, variance, epsilon))
    a, b = (1 - 1 / variance) / 2, mean / variance
    c = -(mean**2) / (2 * variance) - mpmath.log(variance) / 2 - epsilon
    if b * b <= 4 * a * c:
        return -np.inf if a < 0 else float(mpmath.log(1 - mpmath.exp(epsilon)))
    low, high = sorted((-b + sign * mpmath.sqrt(b * b - 4 * a * c)) / (2 * a) for sign in (1, -1))

    def mass(centre, scale):
        left, right = (low - centre) / scale, (high - centre) / scale
        if a > 0:
            return mpmath.ncdf(left) + mpmath.ncdf(-right)
        if left > 0:
            return mpmath.ncdf(-left) - mpmath.ncdf(-right)
        return mpmath.ncdf(right) - mpmath.ncdf(left)

    return float(mpmath.log(mass(mean, mpmath.sqrt(variance)) - mpmath.exp(epsilon) * mass(0, 1)))


@mpmath.workdps(60)
def isotropic_log_delta(variance, count, epsilon):
    """N(0, variance·I) against N(0, I), for a variance above 1, by incomplete gammas."""
    variance, half = mpmath.mpf(variance), mpmath.mpf(count) / 2
    edge = (epsilon + half * mpmath.log(variance)) / (variance - 1)

    def tail(x):
        return mpmath.gammainc(half, x, regularized=True)

    return float(mpmath.log(tail(edge) - mpmath.exp(epsilon) * tail(edge * variance)))


def random_covariance(random, size):
    factor = random.normal(size=(size, size + 3))
    return factor @ factor.T / (size + 3) + 0.2 * np.eye(size)


def random_gaussians(random, size, gap=0.3):
    cov = random_covariance(random, size)
    change = np.eye(size) + gap * random.normal(size=(size, size)) / size**0.5
    return gap * random.normal(size=size), change @ cov @ change.T, np.zeros(size), cov
