"""How private is this training run?"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import ClassVar

import numpy as np
import pandas as pd

from workbench import training
from workbench.builtin_labs.training_account.settings import (
    MECHANISM,
    PRIVACY,
    STRATEGY,
    RunSettings,
)
from workbench.core import InputError, Kind, progress
from workbench.core.errors import counted
from workbench.core.formatting import format_number
from workbench.labs import Preset, Summary, Value, part, shared
from workbench.training import Accountant, EstimatedProfile, RunProfile, Simulation

THIS_RUN, RENYI = "This run", "Rényi accountant"
CHOSEN, INDEPENDENT = "This strategy", "Independent noise"
MAX_ATTACK_STEPS = 5_000
_MAX_ATTACK_DRAWS = 2 * 10**7
_MATRIX_STEPS, _PATH_STEPS, _PATH_POINTS = 60, 2_000, 400


class TrainingAccountLab(RunSettings):
    """The privacy of one strategy with one sampler, beside a looser bound and a real attack."""

    key = "training-account"
    topic = "training"
    page = f"{__package__}.page"
    title = "Account a run"
    question = "How private is my training run, with this noise and these batches?"
    presets: ClassVar[Mapping[str, Preset]] = {
        "band-mf": Preset("BandMF with cyclic Poisson", {}),
        "dp-sgd": Preset("DP-SGD with Poisson", {"strategy": "gaussian", "noise_multiplier": 1}),
        "truncated": Preset(
            "DP-SGD with capped batches",
            {"strategy": "gaussian", "sampler": "truncated_poisson", "noise_multiplier": 1},
        ),
        "lambda-cgd": Preset(
            "λCGD with balls-in-bins",
            {
                "strategy": "lambda_cgd",
                "normalized": True,
                "sampler": "balls_in_bins",
                "noise_multiplier": 1,
                "steps": 500,
            },
        ),
        "blt": Preset("BLT in a fixed order", {"strategy": "blt", "noise_multiplier": 12}),
    }

    def _account(self, after: int | None = None) -> RunProfile:
        return training.account(
            self.chosen_strategy(),
            self.chosen_sampler(),
            noise_multiplier=self.noise_multiplier,
            steps=self.steps,
            after=after,
            samples=self.estimate_samples(),
            seed=self.seed,
            device=self.device,
        )

    @shared(reads=PRIVACY)
    def run_profile(self) -> RunProfile:
        return self._account()

    @shared(reads=STRATEGY)
    def _rmse_and_fixed_order(self) -> tuple[float, Accountant]:
        """Return the RMSE at σ = 1 and the fixed-order accountant: neither depends on σ."""
        strategy = self.chosen_strategy()
        matrix = strategy.build(self.steps)
        rmse = strategy.rmse(self.steps)
        return rmse, self.fixed_order().accountant(matrix, self.steps, Simulation())

    def summary(self) -> Summary:
        strategy, sampler = self.chosen_strategy(), self.chosen_sampler()
        profile = self.run_profile()
        rmse, accountant = self._rmse_and_fixed_order()
        if rmse > 1e100:
            raise InputError(
                "coefficients give a C whose inverse overflows, so the noise would too; "
                "let the first one outweigh the rest"
            )
        in_order = accountant.profile(self.noise_multiplier)
        epsilon, unamplified = profile.epsilon(self.delta), in_order.epsilon(self.delta)
        error = None
        if isinstance(profile, EstimatedProfile):
            error = profile.standard_error(self.delta)
        value, spread = format_number(epsilon, "up"), format_number(error or 0.0, "up", 1)
        claim = {
            Kind.EXACT: f"has ε = {value}",
            Kind.UPPER_BOUND: f"has ε at most {value}",
            Kind.ESTIMATE: f"has an estimated ε of {value} ± {spread}",
        }[profile.kind]
        answer = (
            f"{strategy.name} with {sampler.name} batches {claim} at "
            f"δ = {format_number(self.delta, 'up')} after {counted(self.steps, 'step')}"
        )
        if not isinstance(sampler, training.MinSep):
            answer += f", where one fixed order of batches gives {format_number(unamplified, 'up')}"
        values = {
            "epsilon": Value("Privacy ε", epsilon, profile.kind, "up"),
            "standard_error": Value("Its standard error", error, rounding="up"),
            "fixed_order_epsilon": Value("ε in a fixed order", unamplified, in_order.kind, "up"),
            "advantage": Value("Attack advantage", profile.advantage, profile.kind, "up"),
            "rmse": Value("Error (RMSE)", rmse * self.noise_multiplier),
            "stored_vectors": Value("Stored vectors", strategy.stored_vectors),
            "device_used": Value("Ran on", profile.device),
        }
        warnings = []
        if profile.kind == Kind.ESTIMATE:
            warnings.append("An estimate is no guarantee. Ask for the confidence bound to get one.")
        notes = [
            *self.roundings(),
            f"Neighbours: {profile.neighbours}. Batches must come from {sampler!r}; reshuffling "
            "every epoch is not covered.",
        ]
        return Summary(answer + ".", values, warnings, notes)

    @part("Privacy profile", reads=(*PRIVACY, "delta"))
    def profile(self) -> pd.DataFrame:
        profile, sampler = self.run_profile(), self.chosen_sampler()
        deltas = np.geomspace(0.1, min(self.delta / 100, 1e-7), 40)
        curves = [(THIS_RUN, profile.epsilon(deltas), profile.kind)]
        if isinstance(sampler, training.Poisson | training.CyclicPoisson):
            bounds = training.renyi_epsilon(
                self.chosen_strategy(),
                sampler,
                noise_multiplier=self.noise_multiplier,
                steps=self.steps,
                delta=deltas,
            )
            curves.append((RENYI, bounds, Kind.UPPER_BOUND))
        return pd.concat(
            pd.DataFrame({"method": name, "epsilon": epsilons, "delta": deltas, "kind": str(kind)})
            for name, epsilons, kind in curves
        ).reset_index(drop=True)

    @part("Trade-off curve", reads=PRIVACY)
    def tradeoff(self) -> pd.DataFrame:
        profile, rates = self.run_profile(), np.linspace(0, 1, 81) ** 2
        return pd.DataFrame(
            {
                "false_positive_rate": rates,
                "false_negative_rate": profile.tradeoff(rates),
                "kind": str(Kind.ESTIMATE if profile.kind == Kind.ESTIMATE else Kind.LOWER_BOUND),
            }
        )

    @part("ε by step", reads=(*PRIVACY, "delta"), slow=True)
    def epsilon_by_step(self) -> Iterator[pd.DataFrame]:
        whole = self.run_profile()
        points = 6 if whole.kind == Kind.ESTIMATE or self.steps > 20_000 else 20
        rows = [(0, 0.0, str(Kind.EXACT))]
        # ε rises fastest at first, so the points are closest there.
        steps = np.unique(np.ceil(self.steps * np.linspace(0, 1, points + 1) ** 2))[1:]
        for step in progress.steps(steps):
            with progress.share(step / self.steps, step / self.steps):
                profile = whole if step == self.steps else self._account(after=int(step))
                rows.append((int(step), profile.epsilon(self.delta), str(profile.kind)))
            yield pd.DataFrame(rows, columns=["step", "epsilon", "kind"])

    @part("A simulated attack", reads=(*MECHANISM, "noise_multiplier", "seed"), slow=True)
    def attack(self) -> pd.DataFrame:
        sampler, rates, misses = self.chosen_sampler(), np.zeros(0), np.zeros(0)
        # Truncation depends on the other examples, so whole batches must be drawn.
        truncated = isinstance(sampler, training.TruncatedPoisson)
        draws = self.steps * self.batch_size if truncated else 0
        if self.steps <= MAX_ATTACK_STEPS and draws <= _MAX_ATTACK_DRAWS:
            scores = training.simulate_attack(
                self.chosen_strategy(),
                sampler,
                noise_multiplier=self.noise_multiplier,
                steps=self.steps,
                canaries=min(3_000_000 // self.steps, 5_000),
                seed=self.seed,
            )
            rates, misses = scores.error_rates(np.linspace(0.96, 0.04, 16))
        return pd.DataFrame(
            {
                "false_positive_rate": rates,
                "false_negative_rate": misses,
                "kind": str(Kind.ESTIMATE),
            }
        )

    @part("Strategy matrix", reads=STRATEGY)
    def strategy_matrix(self) -> pd.DataFrame:
        first = np.arange(min(self.steps, _MATRIX_STEPS))
        entries = self.chosen_strategy().build(self.steps).entries(first, first)
        rows, columns = np.indices(entries.shape).reshape(2, -1)
        return pd.DataFrame({"row": rows, "column": columns, "entry": entries.ravel()})

    @part("Cumulative noise", reads=(*STRATEGY, "noise_multiplier", "seed"), slow=True)
    def cumulative_noise(self) -> pd.DataFrame:
        strategy, shown = self.chosen_strategy(), min(self.steps, _PATH_STEPS)
        kept = np.unique(np.linspace(0, shown - 1, _PATH_POINTS).round().astype(int))
        # Independent noise of this size hides a single step as well as the strategy does.
        matched = self.noise_multiplier / strategy.build(self.steps).column_norm
        tables = []
        for name, each, noise in (
            (CHOSEN, strategy, self.noise_multiplier),
            (INDEPENDENT, training.Gaussian(), matched),
        ):
            stream = each.noise(
                (), steps=self.steps, noise_multiplier=noise, seed=self.seed, device="cpu"
            )
            total = np.cumsum(list(islice(stream, shown)))[kept]
            spread = each.error_by_step(self.steps, noise)[kept]
            tables.append(
                pd.DataFrame({"noise": name, "step": kept + 1, "total": total, "deviation": spread})
            )
        return pd.concat(tables, ignore_index=True)

    @part(
        "Confidence bound",
        reads=(*PRIVACY, "delta", "failure_probability"),
        on_request=True,
        when={"sampler": ("balls_in_bins", "b_min_sep")},
    )
    def confidence_bound(self) -> pd.DataFrame:
        bound = training.certify(
            self.chosen_strategy(),
            self.chosen_sampler(),
            noise_multiplier=self.noise_multiplier,
            steps=self.steps,
            delta=self.delta,
            failure_probability=self.failure_probability,
            seed=self.seed,
            device=self.device,
        )
        return pd.DataFrame(
            {
                "epsilon": [bound.epsilon(self.delta)],
                "delta": self.delta,
                "failure_probability": bound.failure_probability,
                "kind": str(bound.kind),
                "device": bound.device,
            }
        )

    @part("Which pairings are sound", reads=())
    def compatibility(self) -> pd.DataFrame:
        return training.compatibility()
