"""When will a private sequential test stop, and how often is it wrong?"""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from workbench import sprt
from workbench.builtin_labs.sprt.settings import (
    CHOSEN,
    DESIGN_WORK,
    LABELS,
    LAW_WORK,
    PROBLEM,
    Performance,
    SequentialLab,
    affordable_trials,
    budget_setting,
    measure,
    performance,
)
from workbench.core import Kind, progress
from workbench.core import device as devices
from workbench.core.formatting import format_number
from workbench.labs import Preset, Summary, Value, part, settings, shared
from workbench.sprt.bounds import least_means
from workbench.sprt.methods import METHODS
from workbench.sprt.paths import sample_path
from workbench.sprt.problem import TooMuchWorkError

LOWER_BOUND = "Lower bound"
EPSILONS = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)

_MEASURED = (*CHOSEN, "seed")
_SIMULATED = (*_MEASURED, "trials", "device")
_MAX_STEPS = {"cpu": 1e8, "cuda": 1e10}
# A test that often runs into the cap has a low mean only because it gives up.
_MAX_UNDECIDED = 0.01
_GLANCE_WORK, _CURVE_WORK = 2e6, 1e8
_BINS, _PATHS, _PATH_POINTS, _LONGEST_PATH = 48, 5, 200, 500_000


class SprtLab(SequentialLab):
    """Stopping times, errors and savings of the private sequential tests."""

    key = "sprt"
    topic = "sprt"
    page = f"{__package__}.page"
    title = "Private sequential tests"
    question = "When will my private sequential test stop, and how often is it wrong?"
    # The paper's three instances.
    presets: ClassVar[Mapping[str, Preset]] = {
        "easy": Preset("Far apart: 0.3 and 0.7", {}),
        "close": Preset("Close: 0.45 and 0.55", {"p0": 0.45, "p1": 0.55}),
        "rare": Preset("Rare: 0.05 and 0.25", {"p0": 0.05, "p1": 0.25}),
    }

    epsilon = budget_setting()
    method = settings.choice(
        "laplace",
        LABELS,
        label="Method shown",
        help="The test drawn in detail. The answer compares every sound method in any case.",
    )
    trials = settings.integer(
        4_000,
        bounds=(10, 10**8),
        slider=(100, 1_000_000),
        log=True,
        label="Simulated trials",
        help="Runs under each hypothesis, as a check on the exact law.",
        advanced=True,
    )

    def summary(self) -> Summary:
        devices.resolve(self.device)
        shown, checked = self._performance(self.method), self._simulated()
        test, simulation = shown.test, checked.under_h0
        assert isinstance(simulation, sprt.Simulation)
        published = self._measured(self.test_of("laplace", as_published=True), LAW_WORK)
        best, skipped = self._best()
        least = sum(least_means(self.problem(), self.epsilon)) / 2
        name, (under_h0, under_h1) = LABELS[self.method], (shown.under_h0, shown.under_h1)
        proved = f"proved ε at δ = {format_number(test.delta, 'up')}" if test.delta else "proved ε"
        values = {
            **_contest(best, published),
            "least_samples": Value("Any ε-DP test needs", least, Kind.LOWER_BOUND, "down"),
            "fixed_samples": Value("Fixed size, no privacy", self._fixed_size(), Kind.EXACT),
            "samples": Value(f"{name}: mean", shown.samples, shown.kind),
            "simulated_samples": Value(f"{name}: simulated", checked.samples, Kind.ESTIMATE),
            "type_one_error": Value(f"{name}: type I", under_h0.accept_h1, under_h0.kind, "up"),
            "type_two_error": Value(f"{name}: type II", under_h1.accept_h0, under_h1.kind, "up"),
            "epsilon_proved": Value(f"{name}: {proved}", _proved(test), Kind.UPPER_BOUND, "up"),
            "device_used": Value("Ran on", simulation.device),
        }
        warnings = list(test.warnings)
        if shown.undecided > _MAX_UNDECIDED:
            warnings.append(
                f"Up to {shown.undecided:.0%} of the shown method's runs are undecided after "
                f"{self.max_samples:,} samples. Its mean counts them as using that many."
            )
        notes = [
            "Means are averaged over the two hypotheses. A sound method provably keeps ε and both "
            "error targets. Neighbouring streams differ in one observation.",
            *(
                f"{LABELS[name]} is left out: designing it is too much work here."
                for name in skipped
            ),
        ]
        if shown.kind == Kind.ESTIMATE and METHODS[self.method].exact:
            notes.append("The exact law is too much work here, so simulation stands in for it.")
        fewer = ", as runs are long" if simulation.trials < self.trials else ""
        notes.append(
            "The simulated mean has a standard error of "
            f"{format_number(checked.samples_se, 'up', digits=2)}, "
            f"from {simulation.trials:,} trials under each hypothesis{fewer}."
        )
        return Summary(self._answer(best, published, shown), values, warnings, notes)

    def _answer(self, best: Performance | None, published: Performance, shown: Performance) -> str:
        if best is None:
            return f"No sound method was found that decides by sample {self.max_samples:,}."
        name = LABELS[best.test.method]
        if best.test.method == "batched":
            name += f" (in batches of {best.test.batch_size:,})"
        answer = f"{name} is the best sound method: {_about(best)} samples on average"
        if best is not published:
            more = "at least " if published.undecided > _MAX_UNDECIDED else ""
            saving = format_number(published.samples / best.samples, "down", digits=3)
            answer += f", {more}{saving} times fewer than the published Laplace test's "
            answer += _about(published) + (" or more" if more else "")
        if shown not in (best, published):
            tuned = ", as set here," if self.method in ("laplace", best.test.method) else ""
            answer += f"; {LABELS[self.method]}{tuned} needs {_about(shown)}"
        return answer + "."

    def _best(self) -> tuple[Performance | None, list[str]]:
        """Return the sound method with the least mean, and those that could not be designed."""
        tests, skipped = [], []
        for name in sorted(METHODS, key=lambda name: name not in ("batched", "calibrated")):
            try:
                if METHODS[name].sound:
                    tests.append(self.test_of(name, as_published=True))
            except TooMuchWorkError:
                skipped.append(name)
        if METHODS[self.method].sound and not (self.uses("kappa") and self.kappa < 1):
            tests.append(self.test_of(self.method))
        best = None
        for test in tests:
            # A few trials settle most contests, and are far quicker than an exact law.
            if best and self._measured(test, _GLANCE_WORK).samples > 2 * best.samples:
                continue
            found = self._measured(test, LAW_WORK)
            if found.undecided <= _MAX_UNDECIDED and (not best or found.samples < best.samples):
                best = found
        return best, skipped

    def _fixed_size(self) -> int | None:
        try:
            return sprt.fixed_sample_size(self.p0, self.p1, alpha=self.alpha, beta=self.beta)
        except TooMuchWorkError:
            return None

    def _performance(self, method: str) -> Performance:
        return self._measured(self.test_of(method), LAW_WORK)

    @shared(reads=("p0", "p1", "seed"), keep=2 * len(METHODS))
    def _measured(self, test: sprt.SequentialTest, work: float) -> Performance:
        return performance(test, (self.p0, self.p1), work, self.seed)

    @shared(reads=_SIMULATED)
    def _simulated(self) -> Performance:
        test, rates = self.test_of(self.method), (self.p0, self.p1)
        steps = _MAX_STEPS[devices.resolve(self.device)]
        trials = min(affordable_trials(test, p, self.trials, steps) for p in rates)
        return Performance(
            test,
            *(
                test.simulate(p, trials, seed=2 * self.seed + h, device=self.device)
                for h, p in enumerate(rates)
            ),
        )

    @part("Stopping-time distributions", reads=_SIMULATED)
    def distribution(self) -> pd.DataFrame:
        shown, checked = self._performance(self.method), self._simulated()
        laws = [("H₀", checked.under_h0), ("H₁", checked.under_h1)]
        exact = (("H₀", shown.under_h0), ("H₁", shown.under_h1))
        laws += [(name, law) for name, law in exact if law.kind == Kind.EXACT]
        size = shown.test.batch_size
        start = (min(law.quantile(0.0005) for _, law in laws) - 1) // size * size
        end = max(law.quantile(0.998) for _, law in laws)
        width = size * math.ceil((end - start) / size / _BINS)
        edges = start + width * np.arange(math.ceil((end - start) / width) + 1)
        tables = [
            pd.DataFrame(
                {
                    "hypothesis": name,
                    "first_sample": edges[:-1] + size,
                    "last_sample": edges[1:],
                    "probability": np.histogram(
                        law.times, edges + 0.5, weights=law.to_h0 + law.to_h1
                    )[0],
                    "kind": str(law.kind),
                }
            )
            for name, law in laws
        ]
        return pd.concat(tables, ignore_index=True).assign(method=LABELS[self.method])

    @part("Simulated paths and thresholds", reads=_MEASURED)
    def paths(self) -> pd.DataFrame:
        test, rng = self.test_of(self.method), np.random.default_rng(self.seed)
        rows: list[tuple[str, int, float, float]] = []
        for name, p in (("H₀", self.p0), ("H₁", self.p1)):
            for run in range(_PATHS):
                path = sample_path(test, p, rng, _LONGEST_PATH)
                every = slice(None, None, -(path.steps.size // _PATH_POINTS + 1))
                points = zip(
                    path.steps[every][::-1].tolist(),
                    path.evidence[every][::-1].tolist(),
                    strict=True,
                )
                rows += [(name, run, *point) for point in [(0, 0.0), *points]]
                if path.decision:
                    rows += [(line, run, path.steps[-1], path.last) for line in (name, "stop")]
        steps = np.unique(np.geomspace(1, 1.05 * max(row[2] for row in rows) + 1, 60).round())
        for side, levels in enumerate(test.thresholds(steps)):
            rows += [("threshold", side, *point) for point in zip(steps, levels, strict=True)]
        table = pd.DataFrame(rows, columns=["line", "run", "samples", "evidence"])
        return table.assign(method=LABELS[self.method])

    @part("The methods compared", reads=_MEASURED, slow=True)
    def comparison(self) -> Iterator[pd.DataFrame]:
        rows = []
        for name in progress.steps(METHODS, "Comparing methods"):
            try:
                found = self._performance(name)
            except TooMuchWorkError:
                continue
            test, laws = found.test, (found.under_h0, found.under_h1)
            subsampled = name.startswith("subsampled")
            rows.append(
                {
                    "method": LABELS[name],
                    "origin": METHODS[name].origin,
                    "samples": found.samples,
                    "samples_h0": found.under_h0.mean,
                    "samples_h1": found.under_h1.mean,
                    "samples_95": max(law.quantile(0.95) for law in laws),
                    "type_one_error": found.under_h0.accept_h1,
                    "type_two_error": found.under_h1.accept_h0,
                    "undecided": found.undecided,
                    "kind": str(found.kind),
                    "samples_upper_bound": math.nan
                    if subsampled
                    else sum(test.mean_upper_bounds()) / 2,
                    "epsilon_upper_bound": _proved(test),
                    "delta": test.delta,
                }
            )
            yield pd.DataFrame(rows)

    @part("Mean samples against ε", reads=(*PROBLEM, "seed"), slow=True)
    def by_epsilon(self) -> Iterator[pd.DataFrame]:
        problem, rates = self.problem(), (self.p0, self.p1)
        rows = [
            (LOWER_BOUND, epsilon, sum(least_means(problem, epsilon)) / 2, str(Kind.LOWER_BOUND))
            for epsilon in np.geomspace(EPSILONS[0], EPSILONS[-1], 41).tolist()
        ]
        # PrivSPRT comes last, since tuning it takes the longest.
        for name in sorted(METHODS, key=lambda name: name == "privsprt"):
            for epsilon in reversed(EPSILONS):
                progress.report(None, f"Measuring {LABELS[name]}")
                try:
                    test = sprt.SequentialTest(
                        name, problem, self.options(name, epsilon), DESIGN_WORK
                    )
                except TooMuchWorkError:
                    break
                found = performance(test, rates, _CURVE_WORK, self.seed)
                if found.undecided > _MAX_UNDECIDED:
                    break
                rows.append((LABELS[name], epsilon, found.samples, str(found.kind)))
            yield pd.DataFrame(rows, columns=["method", "epsilon", "samples", "kind"])

    @part("Behaviour at other true rates", reads=_MEASURED, slow=True)
    def by_rate(self) -> Iterator[pd.DataFrame]:
        problem = self.problem()
        centre = 1 - problem.centre if problem.flipped else problem.centre
        # Points crowd the centre, where the decision turns and the mean peaks.
        shares = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.35, 1.75])
        rates = np.concatenate([centre + shares * (p - centre) for p in (self.p0, self.p1)])
        rows = []
        for name in dict.fromkeys(("wald", self.method)):
            test = self.test_of(name)
            for p in progress.steps(np.unique(rates.clip(0, 1)).tolist(), "Trying other rates"):
                law = measure(test, p, 2 * _CURVE_WORK, self.seed)
                rows.append(
                    (LABELS[name], p, law.accept_h1, law.mean, law.undecided, str(law.kind))
                )
            yield pd.DataFrame(
                rows, columns=["method", "p", "accept_h1", "samples", "undecided", "kind"]
            )


def _contest(best: Performance | None, published: Performance) -> dict[str, Value]:
    samples = saving = kind = saving_kind = None
    if best:
        samples, saving, kind = best.samples, published.samples / best.samples, best.kind
        saving_kind = Kind.LOWER_BOUND if published.undecided > _MAX_UNDECIDED else Kind.EXACT
        if Kind.ESTIMATE in (best.kind, published.kind):
            saving_kind = Kind.ESTIMATE
    return {
        "best_method": Value("Best sound method", best.test.method if best else None),
        "best_samples": Value("Best mean samples", samples, kind),
        "laplace_samples": Value("Published Laplace", published.samples, published.kind),
        "saving": Value("Saving factor", saving, saving_kind, "down"),
    }


def _proved(test: sprt.SequentialTest) -> float:
    return test.profile.epsilon(test.delta)


def _about(found: Performance) -> str:
    return ("about " if found.kind == Kind.ESTIMATE else "") + format_number(
        found.samples, digits=3
    )
