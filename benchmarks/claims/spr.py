"""Ghazi, Nasser, Calmon and Issa (2026), as a summary of the paper states them."""

import math

import numpy as np

from benchmarks.claims import Claim
from workbench import spr

SOURCE = "Ghazi, Nasser, Calmon and Issa 2026"
EPSILONS = np.linspace(0.5, 10, 20)


def claims() -> list[Claim]:
    small, large = (spr.random_distributions(k, seed=0) for k in (6, 100))
    against_linear = max(
        abs(spr.optimal_mechanism(*small, at).utility - spr.linear_program(*small, at))
        for at in EPSILONS
    )
    gains = [
        spr.optimal_mechanism(*large, at).utility
        / max(
            design(*large, at).utility for design in (spr.binary_mechanism, spr.randomized_response)
        )
        for at in EPSILONS
    ]
    closed_form = math.tanh(1) * np.abs(large[0] - large[1]).sum() / 2
    searched = spr.optimal_mechanism(*large, 2, "tv", method="cubic").utility
    agree = against_linear < 1e-9
    return [
        Claim(
            SOURCE,
            "Sorting, partitioning and randomizing is optimal among all ε-LDP channels",
            "Theorem",
            f"{'Within' if agree else 'Not within'} 1e-9 of the 2^k linear program "
            "at 20 values of ε (k = 6, KL)",
            "Reproduced" if agree else "Differs",
        ),
        Claim(
            SOURCE,
            "The optimum improves on the binary mechanism and randomized response",
            "Shown at k = 100",
            f"Up to {max(gains):.2f} times the better one's KL, "
            f"at ε = {EPSILONS[np.argmax(gains)]:g}",
            "Reproduced, on our own random distributions" if max(gains) > 1 else "Differs",
        ),
        Claim(
            SOURCE,
            "The best total variation is tanh(ε/2)·TV(P₀, P₁)",
            f"{closed_form:.9f} at ε = 2, k = 100",
            f"{searched:.9f} by the dynamic program",
            "Reproduced" if math.isclose(closed_form, searched) else "Differs",
        ),
    ]
