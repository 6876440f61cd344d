"""The contour evaluator against gx2, its growth with dimension, and leverage at a million rows."""

import functools
import tracemalloc
import warnings

import gx2
import mpmath
import numpy as np

from benchmarks.harness import heading, row, seconds
from workbench import ndis

POINTS = 200


def gaussians(dimension):
    """Return a general pair, and its variance ratios and shifts on independent axes."""
    random = np.random.default_rng(dimension)
    ratios = np.exp(random.normal(size=dimension) * 0.3 / dimension**0.5)
    shifts = random.normal(size=dimension) * 0.3 / dimension**0.5
    turn = np.linalg.qr(random.normal(size=(dimension, dimension)))[0]
    turn *= random.uniform(0.5, 2, dimension)
    pair = turn @ shifts, (turn * ratios) @ turn.T, np.zeros(dimension), turn @ turn.T
    return pair, ratios, shifts


def gx2_delta(ratios, shifts, epsilons):
    """The paper's form, P(L > ε) − e^ε·Q(L > ε), with gx2's default method."""
    excess, ones = ratios - 1, np.ones_like(ratios)
    offset = -(np.log(ratios) + shifts**2 / excess).sum() / 2
    centres = (shifts / excess) ** 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        first = gx2.cdf(epsilons, excess / 2, ones, ratios * centres, 0, offset, side="upper")
        second = gx2.cdf(epsilons, excess / ratios / 2, ones, centres, 0, offset, side="upper")
    return first - np.exp(epsilons) * second


@mpmath.workdps(30)
def reference_delta(ratios, shifts, epsilon):
    """Integrate the inversion formula in 30 digits, along a fixed straight ray."""
    blocks = [(mpmath.mpf(r), mpmath.mpf(m)) for r, m in zip(ratios, shifts, strict=True)]
    start, heading = 0.5 / (ratios.max() - 1), mpmath.mpc(0.5, 1)

    def integrand(t):
        s = start + t * heading
        exponent = -s * epsilon
        for ratio, shift in blocks:
            rest = 1 - s * (ratio - 1)
            exponent += (
                s * (s + 1) * shift**2 / rest - mpmath.log(rest) - s * mpmath.log(ratio)
            ) / 2
        return (mpmath.exp(exponent) / (s * (s + 1)) * heading).imag

    return float(mpmath.quad(integrand, [*np.linspace(0, 40, 21), mpmath.inf]) / mpmath.pi)


def against_gx2():
    given, ratios, shifts = gaussians(10)
    pair = ndis.GaussianPair(*given, device="cpu")
    epsilons = np.linspace(0, pair.profile.epsilon(1e-10), POINTS)
    # gx2 starts from the independent axes, so the reduction is timed apart, in `by_dimension`.
    alone = epsilons[::20, None]
    for manner, count, ours, theirs in (
        (
            "in one call",
            POINTS,
            lambda: pair.log_delta(epsilons, "forward"),
            lambda: gx2_delta(ratios, shifts, epsilons),
        ),
        (
            "a call for each point",
            len(alone),
            lambda: [pair.log_delta(one, "forward") for one in alone],
            lambda: [gx2_delta(ratios, shifts, one) for one in alone],
        ),
    ):
        fast, slow = seconds(ours, 101) / count, seconds(theirs) / count
        row(
            f"Per point of a {POINTS}-point curve at d = 10, {manner}, against gx2",
            f"{1e6 * fast:.1f} µs against {1e6 * slow:,.0f} µs: {slow / fast:.0f}×",
            "at least 200×",
            slow / fast >= 200,
        )
    for delta in (1e-5, 1e-10):
        epsilon = pair.profile.epsilon(delta)
        truth = reference_delta(ratios, shifts, epsilon)
        error = abs(pair.delta(epsilon, "forward") / truth - 1)
        peer = abs(gx2_delta(ratios, shifts, np.array([epsilon])).item() / truth - 1)
        row(
            f"Relative error at δ = {truth:.0e}, against 30-digit quadrature",
            f"ours {error:.0e}, gx2 {peer:.0e}",
            "nine digits",
            error < 1e-9,
        )


def by_dimension():
    for dimension in (1, 10, 100, 1000):
        build = functools.partial(ndis.GaussianPair, *gaussians(dimension)[0], device="cpu")
        pair = build()
        epsilons = np.linspace(0, pair.profile.epsilon(1e-10), POINTS)
        curve = seconds(functools.partial(pair.log_delta, epsilons), 3)
        row(
            f"d = {dimension:,}: reduction, then {POINTS} points in both directions",
            f"{1e3 * seconds(build, 3, warm=False):,.1f} ms + {1e3 * curve:,.1f} ms",
        )


def leverage():
    table = np.random.default_rng(0).normal(size=(1_000_000, 20))
    shares = {}
    for count in (250_000, 1_000_000):
        tracemalloc.start()
        ndis.leverage_scores(table[:count], device="cpu")
        shares[count] = tracemalloc.get_traced_memory()[1] / table[:count].nbytes
        tracemalloc.stop()
    row(
        "Leverage of 250,000 and 1,000,000 rows of 20: peak extra memory, as a share of the table",
        " and ".join(f"{share:.0%}" for share in shares.values()),
        "linear in the table",
        shares[1_000_000] <= 1.1 * shares[250_000],
    )
    ours = seconds(lambda: ndis.leverage_scores(table, device="cpu"), 3)
    plain = seconds(lambda: (np.linalg.qr(table)[0] ** 2).sum(axis=1), 1, warm=False)
    row(
        "The same million rows, against NumPy's QR",
        f"{ours:.2f} s against {plain:.2f} s: {plain / ours:.1f}×",
    )


def main():
    heading("Gaussian outputs")
    against_gx2()
    by_dimension()
    leverage()


if __name__ == "__main__":
    main()
