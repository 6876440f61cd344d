"""Designing a sequential test, and all that can be asked of one."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import InputError, checks
from workbench.core.checks import Floats, Seed
from workbench.core.formatting import format_number
from workbench.sprt import batches, bounds, calibration, exact, methods, simulation
from workbench.sprt.batch_design import MAX_BATCH
from workbench.sprt.law import Simulation, StoppingLaw
from workbench.sprt.methods import METHODS, Options
from workbench.sprt.monitor import Monitor, Outcome
from workbench.sprt.problem import MAX_SAMPLES, Problem, checked_epsilon
from workbench.sprt.rules import BatchRule

DEFAULT_MAX_SAMPLES = 1_000_000


def design(
    p0: float,
    p1: float,
    *,
    alpha: float = 0.05,
    beta: float = 0.05,
    epsilon: float | None = None,
    method: str = "batched",
    delta: float | None = None,
    max_samples: int | None = None,
    gamma: float | None = None,
    s: float = methods.DEFAULT_S,
    kappa: float = 1.0,
    split: float = methods.DEFAULT_SPLIT,
    batch_size: int | None = None,
) -> "SequentialTest":
    """Design a test of H0, that observations are ones at rate p0, against H1, rate p1.

    It wrongly accepts H1 with chance at most `alpha`, and H0 with at most `beta`. Every method
    but "wald" needs `epsilon`; the Gaussian ones use `delta` (1e-5). A run is undecided after
    `max_samples` (a million). `gamma`, `s` and `kappa` shape the published thresholds, `split`
    is the share of ε on the threshold noise of "calibrated", and `batch_size` fixes the batches
    of "batched".

    >>> test = design(0.3, 0.7, epsilon=1)
    >>> test.batch_size, round(test.stopping_law(0.3).mean, 1)
    (9, 16.3)
    """
    problem = Problem.checked(p0, p1, alpha, beta)
    method = checks.one_of("method", method, METHODS)
    if method != "wald":
        if epsilon is None or (isinstance(epsilon, float) and epsilon == math.inf):
            raise InputError(
                f"epsilon must be a finite number for the method {method!r}, got {epsilon}. "
                "The method 'wald' is the test without privacy"
            )
        epsilon = checked_epsilon(epsilon)
    else:
        if epsilon is not None:
            checks.number("epsilon", epsilon, above=0, infinite=True)
        epsilon = math.inf
    if method in methods.GAUSSIAN_METHODS:
        delta = 1e-5 if delta is None else checks.number("delta", delta, at_least=1e-30, below=1)
    else:
        checks.number("delta", 0 if delta is None else delta, at_least=0, below=1)
        delta = 0.0
    if max_samples is None:
        max_samples = DEFAULT_MAX_SAMPLES
    max_samples = checks.integer("max_samples", max_samples, at_least=1, at_most=MAX_SAMPLES)
    if batch_size is not None:
        largest = min(max_samples, MAX_BATCH)
        batch_size = checks.integer("batch_size", batch_size, at_least=1, at_most=largest)
    options = Options(
        epsilon=epsilon,
        delta=delta,
        max_samples=max_samples,
        gamma=None if gamma is None else checks.number("gamma", gamma, above=0, below=1),
        s=checks.number("s", s, above=1, at_most=100),
        kappa=checks.number("kappa", kappa, at_least=0, at_most=100),
        split=checks.number("split", split, at_least=0.25, at_most=0.75),
        batch_size=batch_size,
    )
    return SequentialTest(method, problem, options)


class SequentialTest:
    """A test that `design` has fixed, from public values alone.

    `profile` is the privacy of its decision and stopping time, and `warnings` lists what it
    does not promise.
    """

    def __init__(
        self,
        method: str,
        problem: Problem,
        options: Options,
        most_work: float = methods.MAX_DESIGN_WORK,
    ) -> None:
        self.method = method
        self.epsilon, self.delta = options.epsilon, options.delta
        self.max_samples = options.max_samples
        self.problem = problem
        self.rule = methods.rule_for(method, problem, options, most_work)
        self.profile = methods.profile_for(method, self.rule, options)
        self.warnings = tuple(self._warnings(options))

    @property
    def batch_size(self) -> int:
        """The observations between one check and the next."""
        return self.rule.size if isinstance(self.rule, BatchRule) else 1

    def thresholds(self, steps: ArrayLike) -> tuple[Floats, Floats]:
        """Return the levels for H0 and for H1 at these steps, in nats of evidence for H1."""
        at = checks.array("steps", steps, at_least=1)
        rule = self.rule
        if isinstance(rule, BatchRule):
            return np.full(at.shape, -rule.low * rule.unit), np.full(
                at.shape, rule.high * rule.unit
            )
        nats = methods.nats_per_count(self.method, self.problem)
        # The published subsampling has thresholds that depend on the kept count: show its mean.
        stretch = rule.keep_rate**-2 if rule.rescaled else 1.0
        low, high = (stretch * side.offset + side.correction(at) for side in (rule.low, rule.high))
        return -nats * low, nats * high

    def stopping_law(self, p: float, *, most_work: float = exact.MAX_WORK) -> StoppingLaw:
        """Return the exact law of the stopping time and decision, at a true rate p.

        It is refused if it would take more than about `most_work` arithmetic updates.
        """
        most_work = checks.number("most_work", most_work, above=0)
        rate = self.problem.oriented(p)
        if not METHODS[self.method].exact:
            flag = f" {methods.NOT_PRIVATE}" if self.method == "subsampled_published" else ""
            raise InputError(f"the method {self.method!r} has no exact law; use simulate.{flag}")
        tolerance, fineness = calibration.precision(self.problem)
        if isinstance(self.rule, BatchRule):
            return batches.batch_law(
                self.rule, rate, self.max_samples, tolerance=tolerance / 1000, most_work=most_work
            )
        return exact.interval_law(
            self.rule,
            rate,
            self.max_samples,
            tolerance=tolerance,
            fineness=fineness,
            most_work=most_work,
        )

    def simulate(
        self,
        p: float,
        trials: int = 100_000,
        *,
        seed: Seed = 0,
        device: str = "auto",
        threads: int | None = None,
    ) -> Simulation:
        """Estimate the same law from seeded trials. The thread count does not change the result."""
        return simulation.simulate(
            self.rule,
            self.problem.oriented(p),
            self.max_samples,
            trials=trials,
            seed=seed,
            device=device,
            threads=threads,
            warnings=self.warnings,
        )

    def mean_upper_bounds(self) -> tuple[float, float]:
        """Bound the mean samples under H0 and under H1, in closed form."""
        rule, problem = self.rule, self.problem
        if isinstance(rule, BatchRule):
            found = [bounds.batch_mean_bound(rule, p) for p in (problem.p0, problem.p1)]
        elif self.method.startswith("subsampled"):
            raise InputError(f"no upper bound on the mean is known for {self.method!r}")
        else:
            found = [bounds.interval_mean_bound(rule, p) for p in (problem.p0, problem.p1)]
        return min(found[0], self.max_samples), min(found[1], self.max_samples)

    def start(self, *, seed: Seed = None) -> Monitor:
        """Begin a real run, to be given observations as they arrive. A seeded run is not private.

        Each run spends the privacy budget anew on the observations that it sees.
        """
        if self.method == "subsampled_published":
            raise InputError(f"{methods.NOT_PRIVATE} For real data use 'subsampled' or 'batched'.")
        return Monitor(self.rule, self.max_samples, self.problem.flipped, seed)

    def run(self, observations: Iterable[float], *, seed: Seed = None) -> Outcome:
        """Run on real zeros and ones, with secure noise. If they end first, there is no decision.

        >>> design(0.3, 0.7, epsilon=1).run([1, 0, 1])
        Outcome(decision=None, samples=3, private=True)
        """
        return self.start(seed=seed).feed(observations)

    def _warnings(self, options: Options) -> Iterable[str]:
        used = METHODS[self.method].options
        if self.method == "wald":
            yield "Wald's test adds no noise, and is not private."
        if self.method == "subsampled_published":
            yield methods.NOT_PRIVATE
        if self.method == "gaussian_published":
            proved = format_number(self.profile.epsilon(self.delta), "up", digits=3)
            yield (
                f"In gaussian_published, ε = {self.epsilon:g} only sets the noise. What follows "
                f"is ε = {proved} at δ = {self.delta:g}, for up to {self.max_samples:,} samples."
            )
        if self.method == "privsprt":
            yield "PrivSPRT's threshold is tuned by simulation, so its errors are estimates."
        if "kappa" in used and options.kappa < 1:
            yield "With κ below 1 the errors are no longer guaranteed. Privacy is unchanged."
        least = max(bounds.least_means(self.problem, math.inf if self.delta else self.epsilon))
        if least > self.max_samples:
            yield (
                f"Many runs will be undecided: any test needs {format_number(least, 'down', 3)} "
                f"samples on average here, and max_samples is {self.max_samples:,}."
            )
        defaults = Options(options.epsilon, options.delta, options.max_samples)
        for name, value in vars(options).items():
            if name not in used and value != getattr(defaults, name):
                yield f"The method {self.method} does not use {name}."

    def __repr__(self) -> str:
        budget = "" if self.method == "wald" else f", ε = {self.epsilon:g}"
        return " ".join([f"<SequentialTest {self.method!r}{budget}.", *self.warnings]) + ">"
