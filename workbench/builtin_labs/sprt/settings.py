"""What the two sequential-test labs share: their settings, and measuring within a budget."""

import math
from dataclasses import dataclass
from typing import Any

from workbench.core import Kind, checks
from workbench.labs import Lab, common, settings, shared
from workbench.sprt import SequentialTest, Simulation, StoppingLaw, simulation
from workbench.sprt.batch_design import MAX_BATCH
from workbench.sprt.methods import DEFAULT_S, GAUSSIAN_METHODS, METHODS, Options
from workbench.sprt.problem import MAX_SAMPLES, Problem, TooMuchWorkError
from workbench.sprt.sequential import DEFAULT_MAX_SAMPLES

LABELS = {name: method.label for name, method in METHODS.items()}
PROBLEM = ("p0", "p1", "alpha", "beta", "delta", "max_samples")
CHOSEN = (*PROBLEM, "epsilon", "method", "gamma", "s", "kappa", "batch_size")

# Budgets are in units of work, not time, so that results never depend on the machine.
DESIGN_WORK, LAW_WORK = 8e9, 1.2e9
_STEP_COST = 12
_MIN_TRIALS, _MAX_TRIALS = 4, 10_000


def _using(option: str) -> settings.When:
    return {"method": tuple(name for name, method in METHODS.items() if option in method.options)}


def budget_setting() -> Any:
    """Declare ε, the main control of both labs."""
    return common.epsilon(
        "What the decision and its time may reveal about any one observation.",
        bounds=(0.001, 1000),
        slider=(0.05, 10),
    )


class SequentialLab(Lab):
    """The hypotheses, targets and options. A subclass leads with ε and the method."""

    epsilon: float
    method: str

    p0 = settings.number(
        0.3,
        bounds=(1e-6, 1 - 1e-6),
        slider=(0.01, 0.99),
        label="Rate under H₀",
        help="The chance that an observation is a one, if the null hypothesis holds.",
        group="Hypotheses",
    )
    p1 = settings.number(
        0.7,
        bounds=(1e-6, 1 - 1e-6),
        slider=(0.01, 0.99),
        label="Rate under H₁",
        help="The same chance under the alternative. It may be the smaller of the two.",
        group="Hypotheses",
    )
    alpha = settings.number(
        0.05,
        bounds=(1e-9, 0.49),
        slider=(0.001, 0.3),
        log=True,
        label="Type I error α",
        help="The greatest allowed chance of accepting H₁ when H₀ holds.",
        group="Error targets",
    )
    beta = settings.number(
        0.05,
        bounds=(1e-9, 0.49),
        slider=(0.001, 0.3),
        log=True,
        label="Type II error β",
        help="The greatest allowed chance of accepting H₀ when H₁ holds.",
        group="Error targets",
    )
    delta = common.delta(
        "Used by the methods with Gaussian noise. The others have δ = 0.",
        bounds=(1e-30, 0.1),
        advanced=True,
    )
    max_samples = settings.integer(
        DEFAULT_MAX_SAMPLES,
        bounds=(1, MAX_SAMPLES),
        slider=(10, 1_000_000),
        log=True,
        label="Most samples",
        advanced=True,
        help="A run that gets this far is undecided. The Gaussian guarantee depends on it.",
    )
    gamma = settings.number(
        None,
        bounds=(0.001, 0.999),
        blank="as published",
        label="Error share γ",
        advanced=True,
        help="The share of each error given to the data; the rest covers the noise.",
        when=_using("gamma"),
    )
    s = settings.number(
        DEFAULT_S,
        bounds=(1.001, 10),
        slider=(1.01, 2),
        label="Exponent s",
        advanced=True,
        help="Step n may spend a share of the noise's error proportional to 1/nˢ.",
        when=_using("s"),
    )
    kappa = settings.number(
        1,
        bounds=(0, 10),
        slider=(0, 1.5),
        label="Correction factor κ",
        advanced=True,
        help="Scales the room left for noise. Below 1, the errors are no longer guaranteed.",
        when=_using("kappa"),
    )
    batch_size = settings.integer(
        None,
        bounds=(1, MAX_BATCH),
        blank="the best found",
        label="Batch size",
        advanced=True,
        help="A size of 1 is randomized response, which needs no trusted collector.",
        when=_using("batch_size"),
    )
    seed = common.seed(at_most=2**32 - 1)
    device = settings.device()

    def problem(self) -> Problem:
        return Problem.checked(self.p0, self.p1, self.alpha, self.beta)

    def options(self, method: str, epsilon: float, **tuning: float | None) -> Options:
        return Options(
            epsilon=math.inf if method == "wald" else epsilon,
            delta=self.delta if method in GAUSSIAN_METHODS else 0.0,
            max_samples=self.max_samples,
            **tuning,  # type: ignore[arg-type]
        )

    def test_of(self, method: str, *, as_published: bool = False) -> SequentialTest:
        """Return a method's test. The options set apply to the method chosen, and no other."""
        tuned = METHODS[method].options if method == self.method and not as_published else ()
        tuning = {name: getattr(self, name) for name in tuned if name in CHOSEN}
        if tuning.get("batch_size") is not None:
            checks.integer("batch_size", self.batch_size, at_least=1, at_most=self.max_samples)
        return self._designed(method, self.problem(), self.options(method, self.epsilon, **tuning))

    @shared(reads=(), keep=len(METHODS) + 2)
    def _designed(self, method: str, problem: Problem, options: Options) -> SequentialTest:
        return SequentialTest(method, problem, options, DESIGN_WORK)


@dataclass(frozen=True)
class Performance:
    """A test with its laws under H0 and H1."""

    test: SequentialTest
    under_h0: StoppingLaw
    under_h1: StoppingLaw

    @property
    def samples(self) -> float:
        """The mean samples, averaged over the two hypotheses."""
        return (self.under_h0.mean + self.under_h1.mean) / 2

    @property
    def samples_se(self) -> float:
        """The standard error of `samples`."""
        laws = self.under_h0, self.under_h1
        return math.hypot(*(law.mean_se for law in laws if isinstance(law, Simulation))) / 2

    @property
    def undecided(self) -> float:
        """The greater chance of reaching the cap."""
        return max(law.undecided - law.neglected for law in (self.under_h0, self.under_h1))

    @property
    def kind(self) -> Kind:
        return (
            Kind.EXACT if self.under_h0.kind == self.under_h1.kind == Kind.EXACT else Kind.ESTIMATE
        )


def measure(test: SequentialTest, p: float, work: float, seed: int) -> StoppingLaw:
    """Return the exact law if there is one within the budget, and otherwise an estimate."""
    if METHODS[test.method].exact:
        try:
            return test.stopping_law(p, most_work=work)
        except TooMuchWorkError:
            pass
    trials = affordable_trials(test, p, _MAX_TRIALS, work / (4 * _STEP_COST))
    return test.simulate(p, trials, seed=seed, device="cpu")


def performance(
    test: SequentialTest, rates: tuple[float, float], work: float, seed: int
) -> Performance:
    """Measure a test under both hypotheses, with independent trials if it is simulated."""
    return Performance(test, *(measure(test, p, work, 2 * seed + h) for h, p in enumerate(rates)))


def affordable_trials(test: SequentialTest, p: float, wanted: int, steps: float) -> int:
    """Return as many of the trials wanted as fit into about this many steps."""
    cost = simulation.trial_cost(test.rule, test.problem.oriented(p), test.max_samples)
    return min(wanted, max(int(steps / cost), _MIN_TRIALS))
