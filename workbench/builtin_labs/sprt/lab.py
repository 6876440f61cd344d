"""When will a private sequential test stop, and how often is it wrong?"""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from workbench import sprt
from workbench.builtin_labs.sprt.settings import (
    CHOSEN,
    LABELS,
    PROBLEM,
    SequentialLab,
    budget_setting,
)
from workbench.core import Kind, progress
from workbench.core import device as devices
from workbench.core.formatting import format_number
from workbench.labs import Preset, Summary, Value, part, settings, shared
from workbench.sprt import METHODS, Performance, TooMuchWorkError

LOWER_BOUND = "Lower bound"
EPSILONS = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)

_MEASURED = (*CHOSEN, "seed")
_SIMULATED = (*_MEASURED, "trials", "device")
# Limits on simulated observations, and on the arithmetic updates for one distribution: in the
# summary and tables, and at each of the many points of a curve.
_MAX_STEPS = {"cpu": 1e8, "cuda": 1e10}
_MAX_WORK, _MAX_CURVE_WORK = 1.2e9, 1e8
_BINS, _PATHS, _PATH_POINTS, _MAX_PATH_SAMPLES = 48, 5, 200, 500_000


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
        help="Runs under each hypothesis, as a check on the exact distribution.",
        advanced=True,
    )

    def summary(self) -> Summary:
        devices.resolve(self.device)
        shown, simulated = self._performance(self.method), self._simulated()
        test, simulation = shown.test, simulated.under_h0
        assert isinstance(simulation, sprt.Simulation)
        published = self._measured(self.test_of("laplace", untuned=True), _MAX_WORK)
        best, skipped = self._best()
        lower_bound = self._lower_bound(self.epsilon)
        name, (under_h0, under_h1) = LABELS[self.method], (shown.under_h0, shown.under_h1)
        proved = f"proved ε at δ = {format_number(test.delta, 'up')}" if test.delta else "proved ε"
        values = {
            **_comparison_values(best, published),
            "least_samples": Value("Any ε-DP test needs", lower_bound, Kind.LOWER_BOUND, "down"),
            "fixed_samples": Value("Fixed size, no privacy", self._fixed_size(), Kind.EXACT),
            "samples": Value(f"{name}: mean", shown.samples, shown.kind),
            "simulated_samples": Value(f"{name}: simulated", simulated.samples, Kind.ESTIMATE),
            "type_one_error": Value(f"{name}: type I", under_h0.accept_h1, under_h0.kind, "up"),
            "type_two_error": Value(f"{name}: type II", under_h1.accept_h0, under_h1.kind, "up"),
            "epsilon_proved": Value(
                f"{name}: {proved}", _proved_epsilon(test), Kind.UPPER_BOUND, "up"
            ),
            "device_used": Value("Ran on", simulation.device),
        }
        warnings = list(test.warnings)
        if shown.often_undecided:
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
            notes.append("The exact distribution is too much work here, so it is simulated.")
        fewer = ", as runs are long" if simulation.trials < self.trials else ""
        notes.append(
            "The simulated mean has a standard error of "
            f"{format_number(simulated.samples_se, 'up', digits=2)}, "
            f"from {simulation.trials:,} trials under each hypothesis{fewer}."
        )
        return Summary(self._answer(best, published, shown), values, warnings, notes)

    def _answer(self, best: Performance | None, published: Performance, shown: Performance) -> str:
        if best is None:
            return f"No sound method was found that decides by sample {self.max_samples:,}."
        name = LABELS[best.test.method]
        if best.test.method == "batched":
            name += f" (in batches of {best.test.batch_size:,})"
        answer = f"{name} is the best sound method: {_samples_text(best)} samples on average"
        if best is not published:
            more = "at least " if published.often_undecided else ""
            saving = format_number(published.samples / best.samples, "down", digits=3)
            answer += f", {more}{saving} times fewer than the published Laplace test's "
            answer += _samples_text(published) + (" or more" if more else "")
        if shown not in (best, published):
            tuned = ", as set here," if self.method in ("laplace", best.test.method) else ""
            answer += f"; {LABELS[self.method]}{tuned} needs {_samples_text(shown)}"
        return answer + "."

    def _best(self) -> tuple[Performance | None, list[str]]:
        """Return the sound method with the lowest mean, and those that could not be designed."""
        tests, skipped = [], []
        # The likely winners come first, which lets the search drop the others quickly.
        for name in sorted(METHODS, key=lambda name: name not in ("batched", "calibrated")):
            try:
                if METHODS[name].sound:
                    tests.append(self.test_of(name, untuned=True))
            except TooMuchWorkError:
                skipped.append(name)
        if METHODS[self.method].sound and not (self.uses("kappa") and self.kappa < 1):
            tests.append(self.test_of(self.method))
        return sprt.most_efficient(tests, max_work=_MAX_WORK, measure=self._measured), skipped

    def _lower_bound(self, epsilon: float) -> float:
        bounds = sprt.mean_lower_bounds(
            self.p0, self.p1, alpha=self.alpha, beta=self.beta, epsilon=epsilon
        )
        return sum(bounds) / 2

    def _fixed_size(self) -> int | None:
        try:
            return sprt.fixed_sample_size(self.p0, self.p1, alpha=self.alpha, beta=self.beta)
        except TooMuchWorkError:
            return None

    def _performance(self, method: str) -> Performance:
        return self._measured(self.test_of(method), _MAX_WORK)

    @shared(reads=("seed",), keep=2 * len(METHODS))
    def _measured(self, test: sprt.SequentialTest, max_work: float) -> Performance:
        return sprt.performance(test, max_work=max_work, seed=self.seed)

    @shared(reads=_SIMULATED)
    def _simulated(self) -> Performance:
        return sprt.simulate_performance(
            self.test_of(self.method),
            self.trials,
            max_steps=_MAX_STEPS[devices.resolve(self.device)],
            seed=self.seed,
            device=self.device,
        )

    @part("Stopping-time distributions", reads=_SIMULATED)
    def distribution(self) -> pd.DataFrame:
        shown, simulated = self._performance(self.method), self._simulated()
        series = [("H₀", simulated.under_h0), ("H₁", simulated.under_h1)]
        exact = (("H₀", shown.under_h0), ("H₁", shown.under_h1))
        series += [(name, stopping) for name, stopping in exact if stopping.kind == Kind.EXACT]
        # Each bin holds equally many batches, since a test stops only at the end of one.
        size = shown.test.batch_size
        start = (min(stopping.quantile(0.0005) for _, stopping in series) - 1) // size * size
        end = max(stopping.quantile(0.998) for _, stopping in series)
        width = size * math.ceil((end - start) / size / _BINS)
        edges = start + width * np.arange(math.ceil((end - start) / width) + 1)
        tables = [
            pd.DataFrame(
                {
                    "hypothesis": name,
                    "first_sample": edges[:-1] + size,
                    "last_sample": edges[1:],
                    "probability": np.histogram(
                        stopping.times, edges + 0.5, weights=stopping.to_h0 + stopping.to_h1
                    )[0],
                    "kind": str(stopping.kind),
                }
            )
            for name, stopping in series
        ]
        return pd.concat(tables, ignore_index=True).assign(method=LABELS[self.method])

    @part("Simulated paths and thresholds", reads=_MEASURED)
    def paths(self) -> pd.DataFrame:
        test, rng = self.test_of(self.method), np.random.default_rng(self.seed)
        rows: list[tuple[str, int, float, float]] = []
        for name, p in (("H₀", self.p0), ("H₁", self.p1)):
            for run in range(_PATHS):
                path = sprt.sample_path(test, p, max_samples=_MAX_PATH_SAMPLES, seed=rng)
                # Thin the path backwards from its end, so that the last step is always drawn.
                every = slice(None, None, -(path.steps.size // _PATH_POINTS + 1))
                points = zip(
                    path.steps[every][::-1].tolist(),
                    path.evidence[every][::-1].tolist(),
                    strict=True,
                )
                rows += [(name, run, *point) for point in [(0, 0.0), *points]]
                if path.decision:
                    rows += [
                        (line, run, path.steps[-1], path.final_evidence) for line in (name, "stop")
                    ]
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
            test, both = found.test, (found.under_h0, found.under_h1)
            upper_bound = (
                math.nan if METHODS[name].subsampled else sum(test.mean_upper_bounds()) / 2
            )
            rows.append(
                {
                    "method": LABELS[name],
                    "origin": METHODS[name].origin,
                    "samples": found.samples,
                    "samples_h0": found.under_h0.mean,
                    "samples_h1": found.under_h1.mean,
                    "samples_95": max(each.quantile(0.95) for each in both),
                    "type_one_error": found.under_h0.accept_h1,
                    "type_two_error": found.under_h1.accept_h0,
                    "undecided": found.undecided,
                    "kind": str(found.kind),
                    "samples_upper_bound": upper_bound,
                    "epsilon_upper_bound": _proved_epsilon(test),
                    "delta": test.delta,
                }
            )
            yield pd.DataFrame(rows)

    @part("Mean samples against ε", reads=(*PROBLEM, "seed"), slow=True)
    def by_epsilon(self) -> Iterator[pd.DataFrame]:
        rows = [
            (LOWER_BOUND, epsilon, self._lower_bound(epsilon), str(Kind.LOWER_BOUND))
            for epsilon in np.geomspace(EPSILONS[0], EPSILONS[-1], 41).tolist()
        ]
        # PrivSPRT comes last, since tuning it takes the longest.
        for name in sorted(METHODS, key=lambda name: name == "privsprt"):
            for epsilon in reversed(EPSILONS):
                progress.report(None, f"Measuring {LABELS[name]}")
                try:
                    test = sprt.design(**self.design_arguments(name, epsilon))
                except TooMuchWorkError:
                    break
                found = sprt.performance(test, max_work=_MAX_CURVE_WORK, seed=self.seed)
                if found.often_undecided:
                    break
                rows.append((LABELS[name], epsilon, found.samples, str(found.kind)))
            yield pd.DataFrame(rows, columns=["method", "epsilon", "samples", "kind"])

    @part("Behaviour at other true rates", reads=_MEASURED, slow=True)
    def by_rate(self) -> Iterator[pd.DataFrame]:
        centre = self.test_of("wald").zero_drift_rate
        # The grid is densest at the centre, where the decision changes and the mean peaks.
        shares = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.35, 1.75])
        rates = np.concatenate([centre + shares * (p - centre) for p in (self.p0, self.p1)])
        rows = []
        for name in dict.fromkeys(("wald", self.method)):
            test = self.test_of(name)
            for p in progress.steps(np.unique(rates.clip(0, 1)).tolist(), "Trying other rates"):
                found = sprt.evaluate(test, p, max_work=2 * _MAX_CURVE_WORK, seed=self.seed)
                rows.append(
                    (LABELS[name], p, found.accept_h1, found.mean, found.undecided, str(found.kind))
                )
            yield pd.DataFrame(
                rows, columns=["method", "p", "accept_h1", "samples", "undecided", "kind"]
            )


def _comparison_values(best: Performance | None, published: Performance) -> dict[str, Value]:
    samples = saving = kind = saving_kind = None
    if best:
        samples, saving, kind = best.samples, published.samples / best.samples, best.kind
        saving_kind = Kind.LOWER_BOUND if published.often_undecided else Kind.EXACT
        if Kind.ESTIMATE in (best.kind, published.kind):
            saving_kind = Kind.ESTIMATE
    return {
        "best_method": Value("Best sound method", best.test.method if best else None),
        "best_samples": Value("Best mean samples", samples, kind),
        "laplace_samples": Value("Published Laplace", published.samples, published.kind),
        "saving": Value("Saving factor", saving, saving_kind, "down"),
    }


def _proved_epsilon(test: sprt.SequentialTest) -> float:
    return test.profile.epsilon(test.delta)


def _samples_text(found: Performance) -> str:
    return ("about " if found.kind == Kind.ESTIMATE else "") + format_number(
        found.samples, digits=3
    )
