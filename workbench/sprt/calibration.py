"""Constant thresholds, solved so that the errors sit just under their targets."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from workbench.core import progress, roots
from workbench.core.checks import Floats
from workbench.sprt import exact, simulation
from workbench.sprt.problem import Problem, TooMuchWorkError
from workbench.sprt.rules import Boundary, IntervalRule, Noise

# Errors land within _WINDOW of (1 − _MARGIN) times their targets, clear of quadrature error.
_MARGIN, _WINDOW = 1.2e-3, 8e-4
_MAX_NEWTON_STEPS, _MAX_ROUNDS = 10, 4
_LAWS_IN_A_SEARCH = 12
_EXPECTED_ERRORS, _MIN_TRIALS = 150, 1000
_STEP_COST = 5  # per step of the first guess, which is generous, in the exact law's units

Excess = Callable[[Floats], Floats]


def precision(problem: Problem) -> tuple[float, float]:
    """Return the tolerance and quadrature fineness that resolve errors of the size asked for."""
    least = min(problem.alpha, problem.beta)
    return min(1e-11, 1e-6 * least), max(1.0, -math.log10(least) / 3)


def calibrated_rule(problem: Problem, noise: Noise, most_work: float) -> IntervalRule:
    """Return the test whose exact errors, with no cap on samples, are just within target."""
    targets = np.array([problem.beta, problem.alpha])
    _, fineness = precision(problem)

    def rule_at(heights: Floats) -> IntervalRule:
        low, high = heights.tolist()
        return IntervalRule(problem.centre, Boundary(low), Boundary(high), noise)

    def excess(heights: Floats, rough: bool = False) -> Floats:
        """Return ln(error/target) for each threshold, counting what is neglected as error."""
        under_h1, under_h0 = (
            exact.interval_law(
                rule_at(heights),
                p,
                2**40,
                tolerance=(1e-2 if rough else 1e-4) * target,
                fineness=(0.5 if rough else 1.25) * fineness,
                most_work=most_work / _LAWS_IN_A_SEARCH / (3 if rough else 1),
            )
            for p, target in zip((problem.p1, problem.p0), targets, strict=True)
        )
        errors = [under_h1.accept_h0 + under_h1.undecided, under_h0.accept_h1 + under_h0.undecided]
        logs: Floats = np.log(np.maximum(errors, 1e-9 * targets) / targets) + _MARGIN
        return logs

    scale = max(noise.scales)
    drifts = np.array([problem.p1 - problem.centre, problem.centre - problem.p0])
    by_data = -np.log(targets) / problem.slope
    by_noise = scale * np.log1p(scale / (drifts * targets))
    heights = np.hypot(by_data, by_noise)
    slopes = -np.eye(2) / math.hypot(1 / problem.slope, 1.2 * scale)
    try:
        heights, slopes, _ = _broyden(lambda at: excess(at, rough=True), heights, slopes, 0.03)
        heights, _, solved = _broyden(excess, heights, slopes, _WINDOW)
        return rule_at(heights if solved else _widen_then_shrink(excess, heights))
    except TooMuchWorkError:
        raise TooMuchWorkError(
            "solving the thresholds of 'calibrated' is too much work for hypotheses this close, "
            "errors this small or epsilon this low. The method 'batched' reaches further"
        ) from None


def _broyden(
    excess: Excess, heights: Floats, slopes: Floats, window: float
) -> tuple[Floats, Floats, bool]:
    """Take quasi-Newton steps for as long as they help, and say whether they arrived."""
    value = excess(heights)
    for _ in range(_MAX_NEWTON_STEPS):
        if np.abs(value).max() <= window:
            break
        step = -np.linalg.lstsq(slopes, value)[0]
        step = np.clip(step, -heights / 2, heights / 2)
        reached = excess(heights + step)
        if np.abs(reached).max() > 2 * np.abs(value).max() or not step.any():
            break
        slopes = slopes + np.outer(reached - value - slopes @ step, step) / (step @ step)
        heights, value = heights + step, reached
    return heights, slopes, bool(np.abs(value).max() <= window)


def _widen_then_shrink(excess: Excess, heights: Floats) -> Floats:
    """Solve where little noise makes the errors step functions of the thresholds.

    Drawing one threshold in can only lower the other's error, so every round stays within target.
    """
    growth = 1.01
    while (over := excess(heights) > _WINDOW).any():
        heights, growth = np.where(over, heights * growth + 0.01, heights), min(growth**2, 1.3)
    for _ in range(_MAX_ROUNDS):
        before = heights
        for side in np.eye(2, dtype=np.bool_):
            heights = _shrunk(excess, heights, side)
        if np.allclose(heights, before, rtol=5e-3):
            break
    return heights


def _shrunk(excess: Excess, heights: Floats, side: np.typing.NDArray[np.bool_]) -> Floats:
    def over(height: float) -> float:
        # The floor ends the search where even a threshold at 0 keeps its error.
        if height < 1e-3 * min(start, 1):
            return 1.0
        return float(excess(np.where(side, height, heights)).max()) - _WINDOW

    start = float(heights[side][0])
    return np.where(side, roots.smallest_passing(over, start, rtol=1e-3), heights)


def tuned_by_simulation(problem: Problem, rule: IntervalRule, most_work: float) -> IntervalRule:
    """Return the rule with thresholds ±b, the least whose simulated errors are within target.

    Within target means by a one-sided 95% Clopper–Pearson limit. The seed is fixed.
    """
    trials = max(_MIN_TRIALS, math.ceil(_EXPECTED_ERRORS / min(problem.alpha, problem.beta)))
    _, scale = rule.noise.scales
    drift = min(problem.p1 - rule.centre, rule.centre - problem.p0)
    least = min(problem.alpha, problem.beta)
    start = math.hypot(
        -math.log(least) / problem.slope,
        scale * math.sqrt(2 * math.log1p(scale / (drift * least))),
    )
    if drift <= 0 or trials * (start / drift + 40) * _STEP_COST * _LAWS_IN_A_SEARCH > most_work:
        raise TooMuchWorkError(
            f"tuning 'privsprt' would take {trials:,} trials of about {start / drift:,.0f} steps, "
            "many times over, which is too much work. Raise epsilon, alpha or beta, or move p0 "
            "and p1 apart"
        )

    def rule_at(height: float) -> IntervalRule:
        return replace(rule, low=Boundary(height), high=Boundary(height))

    def excess(height: float) -> float:
        progress.report(None, "Tuning the thresholds")
        if height < 1e-3 * start:
            return 1.0
        under_h0, under_h1 = (
            simulation.simulate(rule_at(height), p, 2**30 - 1, trials=trials, seed=1)
            for p in (problem.p0, problem.p1)
        )
        wrong = np.rint(trials * np.array([under_h0.accept_h1, under_h1.accept_h0]))
        limits = special.betaincinv(wrong + 1, np.maximum(trials - wrong, 1e-9), 0.95)
        return float(np.log(limits / [problem.alpha, problem.beta]).max())

    return rule_at(roots.smallest_passing(excess, start, rtol=5e-3))
