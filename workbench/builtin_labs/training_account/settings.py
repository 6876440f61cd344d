"""The settings that describe one training run, and the strategy and sampler that they name."""

import math

from workbench import training
from workbench.builtin_labs.training import settings as training_settings
from workbench.builtin_labs.training.settings import SIMULATION, SIZES
from workbench.core import InputError
from workbench.core.formatting import format_number
from workbench.labs import Lab, common, settings
from workbench.training import MAX_BINS, RunSize, Sampler, Strategy

STRATEGIES = {
    "gaussian": "Gaussian (DP-SGD)",
    "identity": "Identity",
    "band_mf": "BandMF",
    "bsr": "BSR",
    "bisr": "BISR",
    "lambda_cgd": "λCGD",
    "blt": "BLT",
    "toeplitz": "Your own column",
}
SAMPLERS = {
    "usual": "The strategy's usual one",
    "poisson": "Poisson",
    "truncated_poisson": "Truncated Poisson",
    "k_out_of_t": "k-out-of-t",
    "cyclic_poisson": "Cyclic Poisson",
    "balls_in_bins": "Balls-in-bins",
    "min_sep": "Min-sep (fixed order)",
    "b_min_sep": "b-min-sep",
}
# The settings that decide the strategy, then the sampler too, then the whole privacy profile.
STRATEGY = (
    *SIZES,
    "steps",
    "strategy",
    "bands",
    "correlation",
    "buffers",
    "coefficients",
    "momentum",
    "normalized",
)
MECHANISM = (*STRATEGY, "sampler", "max_batch", "allocation")
PRIVACY = (*MECHANISM, *SIMULATION, "noise_multiplier", "samples")

MAX_CORRELATED_STEPS, MAX_NORMALISED_STEPS = 100_000, 20_000
_INDEPENDENT, _BANDED = ("gaussian", "identity"), ("band_mf", "bsr", "toeplitz")
_MAX_SAMPLE_WORK = 21_000_000


class RunSettings(Lab):
    """A strategy, a sampler and a noise multiplier, with the sizes of the run."""

    noise_multiplier: float = settings.number(
        2,
        bounds=(0.01, 1e6),
        slider=(0.4, 40),
        log=True,
        label="Noise multiplier σ",
        help="The standard deviation of each draw, over the clipping norm. It is not divided by "
        "the strategy's sensitivity.",
    )
    delta: float = training_settings.delta()
    strategy: str = settings.choice(
        "band_mf",
        STRATEGIES,
        label="Strategy",
        help="How the noise is correlated across steps.",
        group="The mechanism",
    )
    bands: int = settings.integer(
        8,
        bounds=(1, 256),
        slider=(1, 64),
        label="Bands",
        help="Each step's noise depends on this many steps, its own included.",
        group="The mechanism",
        when={"strategy": ("band_mf", "bsr", "bisr")},
    )
    correlation: float = settings.number(
        0.9,
        bounds=(0, 0.9999),
        slider=(0, 0.99),
        label="Correlation λ",
        help="The share of the last draw that each step takes back.",
        group="The mechanism",
        when={"strategy": ("lambda_cgd",)},
    )
    buffers: int = settings.integer(
        2,
        bounds=(1, 8),
        slider=(1, 5),
        label="Buffers",
        help="Each is one stored vector. They are optimised for this run.",
        group="The mechanism",
        when={"strategy": ("blt",)},
    )
    coefficients: str = settings.text(
        "1, 0.5, 0.375",
        max_length=4_000,
        label="First column of C",
        help="Numbers separated by commas or spaces; the rest of the column is zero.",
        group="The mechanism",
        when={"strategy": ("toeplitz",)},
    )
    normalized: bool = settings.flag(
        False,
        label="Normalise the columns",
        help="Scale each column of C to norm 1.",
        group="The mechanism",
        when={"strategy": (*_BANDED, "bisr", "lambda_cgd", "blt")},
    )
    sampler: str = settings.choice(
        "usual",
        SAMPLERS,
        label="Sampler",
        group="The mechanism",
        help="How batches are drawn. The usual one is Poisson for independent noise, cyclic "
        "Poisson for a banded C, and otherwise min-sep.",
    )
    max_batch: int = settings.integer(
        560,
        bounds=(1, 10**10),
        slider=(32, 32_768),
        log=True,
        label="Maximum batch size",
        help="Larger batches are cut to this size at random.",
        group="The mechanism",
        when={"sampler": ("truncated_poisson",)},
    )
    allocation: str = settings.choice(
        "block",
        {"block": "Once in each block", "total": "Any k steps"},
        label="Allocation",
        help="Which steps an example may pick. Both get the same bound for the whole run.",
        group="The mechanism",
        when={"sampler": ("k_out_of_t",)},
    )
    dataset_size: int = training_settings.dataset_size()
    batch_size: int = training_settings.batch_size()
    steps: int = settings.integer(
        1_000,
        bounds=(1, 1_000_000),
        slider=(10, 20_000),
        log=True,
        label="Steps",
        help="How many batches the run takes.",
        group="The run",
    )
    momentum: float = settings.number(
        0,
        bounds=(0, 0.999),
        slider=(0, 0.99),
        label="Momentum to design for",
        help="The optimiser's momentum, which shapes the strategy.",
        advanced=True,
        when={"strategy": ("band_mf", "bsr", "bisr", "blt")},
    )
    samples: int | None = settings.integer(
        None,
        bounds=(256, 100_000),
        blank="automatic",
        label="Monte Carlo samples",
        help="For the estimate. A confidence bound takes as many as δ calls for.",
        advanced=True,
        when={"sampler": ("balls_in_bins", "b_min_sep")},
    )
    failure_probability: float = training_settings.failure_probability()
    seed: int = common.seed()
    device: str = settings.device()

    def sizes(self) -> RunSize:
        """Return the run, with an epoch that has begun counted in full."""
        epoch = RunSize(self.dataset_size, self.batch_size, 1).steps_per_epoch
        return RunSize(self.dataset_size, self.batch_size, math.ceil(self.steps / epoch))

    def fixed_order(self) -> training.MinSep:
        """Return the sampler that repeats one order of batches, as a baseline."""
        run = self.sizes()
        return training.MinSep(min(run.steps_per_epoch, self.steps), run.epochs)

    def chosen_strategy(self) -> Strategy:
        if self.strategy in _INDEPENDENT:
            return training.Gaussian() if self.strategy == "gaussian" else training.Identity()
        normalized = self.normalized
        if self.steps > (limit := MAX_NORMALISED_STEPS if normalized else MAX_CORRELATED_STEPS):
            raise InputError(
                f"steps must be at most {limit:,} for this strategy here, got {self.steps:,}; "
                "training.account takes more"
            )
        workload = training.Workload(self.momentum)
        match self.strategy:
            case "band_mf":
                return training.BandMF(self.bands, workload=workload, normalized=normalized)
            case "bsr":
                return training.BSR(self.bands, momentum=self.momentum, normalized=normalized)
            case "bisr":
                return training.BISR(self.bands, self.momentum, normalized)
            case "lambda_cgd":
                return training.LambdaCGD(self.correlation, normalized)
            case "blt":
                order = self.fixed_order()
                return training.BLT(
                    self.buffers,
                    separation=order.separation,
                    participations=order.participations,
                    workload=workload,
                    normalized=normalized,
                )
        return training.Toeplitz(
            settings.parse_numbers("coefficients", self.coefficients), normalized
        )

    def sampling(self) -> str:
        """Return the sampler's name, with "usual" replaced by the one that it stands for."""
        if self.sampler != "usual":
            return self.sampler
        if self.strategy in _INDEPENDENT:
            return "poisson"
        fits = self.groups_needed() * self.batch_size <= self.dataset_size
        return "cyclic_poisson" if self.strategy in _BANDED and fits else "min_sep"

    def groups_needed(self) -> int:
        """Return the bands of a banded C, which cyclic Poisson and b-min-sep keep apart."""
        return self.chosen_strategy().stored_vectors + 1 if self.strategy in _BANDED else 1

    def chosen_sampler(self) -> Sampler:
        run, rate = self.sizes(), self.batch_size / self.dataset_size
        match self.sampling():
            case "poisson":
                return training.Poisson(rate)
            case "truncated_poisson":
                return training.TruncatedPoisson(rate, self.dataset_size, self.max_batch)
            case "k_out_of_t":
                return training.KOutOfT(max(round(self.steps * rate), 1), self.allocation)
            case "balls_in_bins":
                return training.BallsInBins(run.steps_per_epoch)
            case "min_sep":
                return self.fixed_order()
        groups = self.groups_needed()
        if groups * self.batch_size > self.dataset_size:
            raise InputError(
                f"with {groups:,} bands this sampler needs batch_size at most "
                f"{self.dataset_size // groups:,}, got {self.batch_size:,}"
            )
        if self.sampling() == "b_min_sep":
            return training.BMinSep(groups, rate)
        return training.CyclicPoisson(groups, self.batch_size / (self.dataset_size // groups))

    def estimate_samples(self) -> int | None:
        """Return how many samples an estimate takes: by default, about 0.1 seconds' worth."""
        if not self.uses("samples") or self.strategy in _INDEPENDENT:
            return None
        cost = (
            self.steps
            if self.sampler == "b_min_sep"
            else min(self.sizes().steps_per_epoch, MAX_BINS)
        )
        samples = self.samples or min(max(2**22 // cost, 1_024), 50_000)
        if samples * cost > _MAX_SAMPLE_WORK:
            raise InputError(
                f"samples ({samples:,}) times the steps drawn for each ({cost:,}) must be at most "
                f"{_MAX_SAMPLE_WORK:,} here; training.account takes more"
            )
        return samples

    def roundings(self) -> list[str]:
        """Return how sizes that do not divide evenly were rounded."""
        sampler = self.chosen_sampler()
        if isinstance(sampler, training.KOutOfT):
            batch = sampler.participations * self.dataset_size / self.steps
            if batch != self.batch_size:
                return [
                    f"Each example's steps are rounded to {sampler.participations:,}, so the mean "
                    f"batch becomes {format_number(batch)}."
                ]
        elif isinstance(sampler, training.CyclicPoisson):
            if spare := self.dataset_size % sampler.groups:
                return [f"The {sampler.groups:,} equal groups leave out {spare:,} of the examples."]
        elif isinstance(sampler, training.BallsInBins | training.MinSep):
            return self.sizes().rounding()
        return []
