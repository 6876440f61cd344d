"""The optimal mechanism and the baselines."""

import math

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import checks
from workbench.core.checks import Floats, Ints
from workbench.spr import chernoff, divergences, published, solver
from workbench.spr.divergences import Chernoff, Custom, Divergence, HockeyStick, Lr, Power, Renyi
from workbench.spr.mechanism import Mechanism
from workbench.spr.problem import Outputs, Problem
from workbench.spr.searches import search_for

_SOLVERS = {"fast": solver.best_partition, "cubic": published.cubic_program}


def optimal_mechanism(
    p0: ArrayLike,
    p1: ArrayLike,
    epsilon: float,
    divergence: str | Divergence = "kl",
    max_outputs: int | None = None,
    *,
    method: str = "fast",
) -> Mechanism:
    """Return the ε-LDP channel whose outputs best separate two distributions, given as weights.

    `divergence` is "kl", "reverse_kl", "tv", "hellinger", "chi2", "chernoff", or a `Renyi`,
    `HockeyStick`, `Lr` or `Custom`. `method="cubic"` runs the paper's program in place of ours.
    Both distributions are public: estimating them spends privacy that ε does not count.

    >>> best = optimal_mechanism([6, 3, 1], [1, 3, 6], epsilon=2)
    >>> [block.tolist() for block in best.blocks], round(best.utility, 4)
    ([[2], [1], [0]], 0.368)
    """
    measure = divergences.resolve(divergence)
    checks.one_of("method", method, _SOLVERS)
    if max_outputs is not None:
        max_outputs = checks.integer("max_outputs", max_outputs, at_least=1)
    problem = Problem.of(p0, p1, epsilon)
    return _mechanism(problem, measure, *_optimise(problem, measure, max_outputs, method))


def binary_mechanism(
    p0: ArrayLike, p1: ArrayLike, epsilon: float, divergence: str | Divergence = "kl"
) -> Mechanism:
    """Return randomized response on one bit: is the symbol at least as likely under `p0`?"""
    measure, problem = divergences.resolve(divergence), Problem.of(p0, p1, epsilon)
    return _mechanism(problem, measure, problem.split_at(0), 0.0)


def randomized_response(
    p0: ArrayLike, p1: ArrayLike, epsilon: float, divergence: str | Divergence = "kl"
) -> Mechanism:
    """Return randomized response on the symbol itself, with an output for each of the k."""
    measure, problem = divergences.resolve(divergence), Problem.of(p0, p1, epsilon)
    outputs = Outputs(problem.p0, problem.p1, problem.p0 - problem.p1, problem.epsilon)
    return Mechanism(np.arange(problem.p0.size), outputs, measure.value(outputs), 0.0)


def utility_by_outputs(
    p0: ArrayLike, p1: ArrayLike, epsilon: float, divergence: str | Divergence = "kl", *, most: int
) -> Floats:
    """Return the best utility with at most 1, 2, …, `most` outputs.

    >>> utility_by_outputs([6, 3, 1], [1, 3, 6], epsilon=4, most=4).round(3).tolist()
    [0.0, 0.668, 0.782, 0.782]
    """
    measure = divergences.resolve(divergence)
    most = checks.integer("most", most, at_least=1, at_most=10_000)
    problem = Problem.of(p0, p1, epsilon)
    free, _ = _optimise(problem, measure, None, "fast")
    binding = min(most, free.size - 2)
    if isinstance(measure, Power | Renyi | Custom):
        search = search_for(problem, _f_divergence(measure))
        partitions = list(solver.partitions_by_blocks(search, binding))
    else:
        partitions = [_optimise(problem, measure, s, "fast")[0] for s in range(1, binding + 1)]
    utilities = np.full(most, _utility(problem, measure, free))
    utilities[:binding] = [_utility(problem, measure, cuts) for cuts in partitions]
    return np.maximum.accumulate(utilities)


def _optimise(
    problem: Problem, measure: Divergence, max_outputs: int | None, method: str
) -> tuple[Ints, float]:
    """Return the best cuts, and the most by which their utility can fall short."""

    def solve(f_divergence: Power | Custom | HockeyStick) -> Ints:
        return _SOLVERS[method](search_for(problem, f_divergence), max_outputs)

    one_block = np.array([0, problem.size])
    if problem.size == 1 or problem.epsilon == 0 or max_outputs == 1:
        return one_block, 0.0
    if isinstance(measure, Chernoff):
        return chernoff.maximise(problem, solve)
    if isinstance(measure, Lr):
        measure = HockeyStick(1)
    if isinstance(measure, HockeyStick) and method == "fast":
        cuts = problem.split_at(math.log(measure.gamma))
        return (cuts if _utility(problem, measure, cuts) > 0 else one_block), 0.0
    return solve(_f_divergence(measure)), 0.0


def _f_divergence(measure: Power | Renyi | Custom | HockeyStick) -> Power | Custom | HockeyStick:
    return Power(measure.order) if isinstance(measure, Renyi) else measure


def _utility(problem: Problem, measure: Divergence, cuts: Ints) -> float:
    return measure.value(problem.outputs(cuts)) if cuts.size > 2 else 0.0


def _mechanism(problem: Problem, measure: Divergence, cuts: Ints, gap: float) -> Mechanism:
    utility = _utility(problem, measure, cuts)
    return Mechanism(problem.labels(cuts), problem.outputs(cuts), utility, gap)
