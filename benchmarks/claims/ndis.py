"""The NDIS paper's results, and its authors' corrections, beside what the workbench computes."""

import math

import numpy as np

import workbench
from benchmarks.claims import Claim
from workbench import ndis
from workbench.core import roots
from workbench.core.standard_profiles import gaussian_log_delta

PAPER = "Wei, Lu, Magdon-Ismail and Zikas"
CODE = "The NDIS authors' corrected code"
TARGET = {"epsilon": 1, "delta": 1e-5}
MODELS = {
    "logistic regression on Breast Cancer": (
        ndis.LogisticRegression(dimension=30, row_norm=1.5, ridge=3, max_rows=455),
        3.1002,
        4.1229,
    ),
    "a Gaussian process on Linnerud": (
        ndis.GaussianProcess(queries=[[0]], noise_variance=250, label_bound=0.5, max_rows=16),
        0.8213,
        3.9023,
    ),
}


def verdict(published: float, found: float, tolerance: float) -> str:
    return "Reproduced" if abs(found - published) <= tolerance else "Differs"


def with_the_easy_direction(model: ndis.LogisticRegression | ndis.GaussianProcess) -> float:
    """Return √τ by the split bound, with the easy direction's covariance bound for the hard one."""

    def excess(variance: float) -> float:
        sensitivity = model.sensitivity(variance, "paper")
        shrink, cutoff = math.expm1(-sensitivity.stretch), sensitivity.total_stretch / 2
        spent = np.linspace(0, min(cutoff, TARGET["epsilon"]), 4001)[:-1]
        precision = np.maximum(shrink / (2 * spent / sensitivity.rank - sensitivity.stretch), 1)
        order = (1 - precision) / shrink
        covariance = order * (cutoff - spent) - sensitivity.rank * np.log(precision) / 2
        left = TARGET["epsilon"] - spent
        total = np.logaddexp(gaussian_log_delta(left, sensitivity.shift), left + covariance)
        # From the cutoff on, the easy direction's covariance term is 0.
        free = gaussian_log_delta(max(TARGET["epsilon"] - cutoff, 0), sensitivity.shift)
        best = min(total.min(), free if cutoff <= TARGET["epsilon"] else math.inf)
        return float(best) - math.log(TARGET["delta"])

    return math.sqrt(roots.smallest_passing(excess, rtol=1e-7))


def calibrations() -> list[Claim]:
    found = []
    for name, (model, first, corrected) in MODELS.items():
        paper, tight = (
            math.sqrt(model.lift(**TARGET, method=method).variance) for method in ("paper", "tight")
        )
        easy = with_the_easy_direction(model)
        claim = f"Added standard deviation for {name}, at ε = 1 and δ = 1e-5"
        found += [
            Claim(
                PAPER,
                claim,
                str(first),
                f"{easy:.4f}, only by using the easy direction's bound in the hard one",
                f"{verdict(first, easy, 1e-4)}, but that argument is wrong, and the authors "
                "correct it",
            ),
            Claim(
                CODE,
                claim,
                str(corrected),
                f"{paper:.4f}; our envelope bound needs {tight:.4f}",
                verdict(corrected, paper, 1e-4),
            ),
        ]
    return found


def utilities() -> list[Claim]:
    found = []
    for preset, claim, published, mean, spread in (
        ("breast-cancer", "Test accuracy on Breast Cancer", "0.991", 0.698, 0.166),
        ("linnerud", "Absolute test error on Linnerud", "0.47", 2.28, 1.73),
    ):
        table = (
            workbench.run("ndis-lifting", preset=preset).table("calibrations").set_index("method")
        )
        ours, paper, plain = (table.loc[name] for name in ("Tight", "Paper", "Not private"))
        near = "Within" if abs(paper.score - mean) <= spread else "Outside"
        found.append(
            Claim(
                CODE,
                f"{claim}, at ε = 1",
                f"{mean} ± {spread}; {published} without privacy",
                f"{paper.score:.3f} ± {paper.score_deviation:.3f}; {plain.score:.3f} without "
                f"privacy; {ours.score:.3f} with our calibration",
                f"{near} one published standard deviation; the split and the scaling are our own",
            )
        )
    return found


def claims() -> list[Claim]:
    hard = ndis.GaussianPair(0, math.e, 0, 1).delta(1)
    bound = ndis.Sensitivity(shift=0, stretch=1, rank=1).profile("split").delta(1)
    tight, paper, sheffet, blocki = (
        ndis.projection_ridge(**TARGET, columns=100, row_norm=1, method=method)
        for method in ("tight", "paper", "sheffet", "blocki")
    )
    return [
        Claim(
            CODE,
            "δ(1) of N(0, e) against N(0, 1)",
            "0.10655957800718",
            f"{hard:.14f}",
            verdict(0.10655957800718, hard, 1e-13),
        ),
        Claim(
            CODE,
            "The covariance bound at ε = ρ = ν = d = 1",
            "0.90999029598905",
            f"{bound:.14f}",
            verdict(0.90999029598905, bound, 1e-13),
        ),
        Claim(
            PAPER,
            "Calibrating a projection by leverage needs less ridge than least-singular-value "
            "bounds",
            "Less than Sheffet's and Blocki's",
            f"{paper:.2f} against {sheffet:.1f} and {blocki:.0f}, at ε = 1, δ = 1e-5 and 100 "
            f"columns; {tight:.2f} suffices",
            "Reproduced" if paper < min(sheffet, blocki) else "Differs",
        ),
        *calibrations(),
        *utilities(),
    ]
