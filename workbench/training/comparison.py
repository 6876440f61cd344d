"""Every mechanism for one run, at equal privacy and batch size, ranked by error."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from workbench.core import InputError, Kind, checks, progress, roots
from workbench.core.checks import Seed
from workbench.core.device import resolve
from workbench.core.errors import counted
from workbench.core.formatting import format_number
from workbench.training.accountants import binomial_tail
from workbench.training.accounting import calibrate
from workbench.training.samplers import (
    BallsInBins,
    BMinSep,
    CyclicPoisson,
    KOutOfT,
    MinSep,
    Poisson,
    Sampler,
    TruncatedPoisson,
)
from workbench.training.strategies import BISR, BLT, BSR, BandMF, Gaussian, Identity, LambdaCGD
from workbench.training.strategy import Strategy
from workbench.training.workload import PREFIX_SUMS, Workload, checked

MAX_STEPS = 100_000
MAX_STORED = 255
# Estimates are left out beyond these, where each would take many seconds.
MAX_BINS_ESTIMATED, MAX_STEPS_RESTING, MIN_DELTA_ESTIMATED = 2_000, 10_000, 1e-11

_NAMES = {Gaussian: "DP-SGD", LambdaCGD: "λCGD"}
_SAMPLING = {
    Poisson: "Poisson",
    TruncatedPoisson: "truncated Poisson",
    KOutOfT: "k-out-of-t",
    CyclicPoisson: "cyclic Poisson",
    BallsInBins: "balls-in-bins",
    MinSep: "min-sep",
    BMinSep: "b-min-sep",
}


def strategy_name(strategy: Strategy) -> str:
    """Return what pages call a strategy."""
    return _NAMES.get(type(strategy), type(strategy).__name__)


def sampling_name(sampler: Sampler) -> str:
    """Return what pages call a sampler."""
    return _SAMPLING[type(sampler)]


@dataclass(frozen=True)
class Run:
    """The sizes of a run. Every epoch gets a whole number of steps."""

    dataset_size: int
    batch_size: int
    epochs: int

    def __post_init__(self) -> None:
        size = checks.integer("dataset_size", self.dataset_size, at_least=1, at_most=10**12)
        batch = checks.integer("batch_size", self.batch_size, at_least=1, at_most=size)
        epochs = checks.integer("epochs", self.epochs, at_least=1)
        vars(self).update(dataset_size=size, batch_size=batch, epochs=epochs)

    @property
    def epoch(self) -> int:
        """The steps in one epoch."""
        return (2 * self.dataset_size + self.batch_size) // (2 * self.batch_size)

    @property
    def steps(self) -> int:
        """The steps in the run."""
        return self.epoch * self.epochs

    def cyclic(self, groups: int) -> CyclicPoisson | None:
        """Return cyclic Poisson sampling at this batch size, if the groups are large enough."""
        available = self.epoch * (self.dataset_size // groups)
        if available < self.dataset_size:
            return None
        return CyclicPoisson(groups, self.dataset_size / available)

    def rounding(self) -> list[str]:
        """Return what was rounded, in words."""
        if self.dataset_size % self.batch_size == 0:
            return []
        return [
            f"{self.dataset_size:,} examples do not divide into batches of {self.batch_size:,}, "
            f"so an epoch is rounded to {self.epoch:,} steps and the mean batch becomes "
            f"{format_number(self.dataset_size / self.epoch)}."
        ]


@dataclass(frozen=True)
class Row:
    """One mechanism with its calibrated noise."""

    strategy: Strategy
    sampler: Sampler
    noise_multiplier: float
    rmse: float
    kind: Kind
    device: str

    @property
    def mechanism(self) -> str:
        """The strategy's and the sampler's names."""
        return f"{strategy_name(self.strategy)}, {sampling_name(self.sampler)}"

    @property
    def tuning(self) -> str:
        """The parameter that was chosen for this run."""
        if isinstance(self.sampler, TruncatedPoisson):
            return f"cap {self.sampler.max_batch:,}"
        if isinstance(self.strategy, LambdaCGD):
            return f"λ = {self.strategy.correlation:g}"
        if isinstance(self.strategy, BLT):
            return counted(self.strategy.buffers, "buffer")
        return f"{stored + 1} bands" if (stored := self.strategy.stored_vectors) else ""


Measure: TypeAlias = Callable[[Strategy, Sampler], Row]


@dataclass(frozen=True)
class Contest:
    """What every mechanism is held to."""

    run: Run
    epsilon: float
    delta: float
    workload: Workload = PREFIX_SUMS
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.run.steps > MAX_STEPS:
            raise InputError(
                f"the run has {self.run.steps:,} steps, and at most {MAX_STEPS:,} can be "
                "compared. Raise batch_size, or lower dataset_size or epochs."
            )
        checks.number("epsilon", self.epsilon, at_least=1e-9, at_most=1e9)
        checks.number("delta", self.delta, at_least=1e-300, below=1)
        checked(self.workload).rates(self.run.steps)
        resolve(self.device)

    def measure(self, strategy: Strategy, sampler: Sampler) -> Row:
        """Calibrate one mechanism, and find its error."""
        resting = isinstance(sampler, BMinSep)
        samples = 1024 if resting else 4096 if self.run.epoch > 200 else 8192
        noise = calibrate(
            strategy,
            sampler,
            steps=self.run.steps,
            epsilon=self.epsilon,
            delta=self.delta,
            samples=samples,
            seed=self.seed,
            device=self.device,
        )
        rmse = strategy.rmse(self.run.steps, noise, self.workload)
        return Row(strategy, sampler, float(noise), rmse, noise.kind, noise.device)

    def omissions(self) -> list[str]:
        """Return which estimates this run is too large for, in words."""
        if self.delta < MIN_DELTA_ESTIMATED:
            return [f"Monte Carlo estimates are left out for δ below {MIN_DELTA_ESTIMATED:g}."]
        left_out = {
            f"Balls-in-bins is not estimated beyond {MAX_BINS_ESTIMATED:,} steps an epoch.": (
                self.run.epoch > MAX_BINS_ESTIMATED
            ),
            f"b-min-sep is not estimated beyond {MAX_STEPS_RESTING:,} steps.": (
                self.run.steps > MAX_STEPS_RESTING
            ),
        }
        return [note for note, applies in left_out.items() if applies]

    def rows(
        self, max_stored: int, estimates: bool = True, measure: Measure | None = None
    ) -> Iterator[Row]:
        """Yield rows as they finish: DP-SGD, the other proven ones, then the estimates."""
        max_stored = checks.integer("max_stored", max_stored, at_least=0, at_most=MAX_STORED)
        search = _Search(self, max_stored, measure or self.measure)
        yield from search.proven()
        if estimates and self.delta >= MIN_DELTA_ESTIMATED and self.run.epoch > 1:
            yield from search.estimated()


class _Search:
    """Chooses the mechanisms to try, using the rows that came before."""

    def __init__(self, contest: Contest, max_stored: int, measure: Measure) -> None:
        self._run, self._delta, self._workload = contest.run, contest.delta, contest.workload
        self._max_stored, self._measure = max_stored, measure
        self._bands = _ladder(min(max_stored + 1, self._run.steps))
        self._narrow = _ladder(min(max_stored + 1, self._run.epoch))
        self._best_bands = 1

    def proven(self) -> Iterator[Row]:
        run, measure = self._run, self._measure
        rate, in_order = 1 / run.epoch, MinSep(run.epoch, run.epochs)
        progress.report(0.0, "Calibrating proven mechanisms")
        best = measure(Gaussian(), Poisson(rate))
        yield best
        for bands in self._narrow:
            if sampler := run.cyclic(bands):
                yield (row := measure(self._band_mf(bands), sampler))
                if row.rmse < best.rmse:
                    best, self._best_bands = row, bands
        progress.report(0.15, "Calibrating proven mechanisms")
        unamplified = [
            Identity(),
            min(self._lambdas(), key=self._unamplified_error),
            *map(self._band_mf, self._narrow),
            *map(self._bsr, self._bands),
            *(self._bisr(bands, normalized=False) for bands in self._bands),
            *map(self._blt, range(1, min(self._max_stored, 3) + 1)),
        ]
        yield from (measure(strategy, in_order) for strategy in unamplified)
        progress.report(0.25, "Calibrating proven mechanisms")
        yield measure(Gaussian(), KOutOfT(run.epochs))
        yield measure(Identity(), BallsInBins(run.epoch))
        yield measure(Gaussian(), TruncatedPoisson(rate, run.dataset_size, self._cap(rate)))

    def estimated(self) -> Iterator[Row]:
        run, wider = self._run, 2 * self._best_bands
        if run.epoch <= MAX_BINS_ESTIMATED:
            bins, start = BallsInBins(run.epoch), int(np.searchsorted(self._bands, wider))
            families: list[Sequence[Strategy]] = [
                [self._bisr(bands, normalized=True) for bands in self._bands],
                [self._bsr(bands) for bands in self._bands],
                [self._blt(buffers) for buffers in range(1, min(self._max_stored, 2) + 1)][-1:],
                self._lambdas()[::2],
            ]
            for done, family in enumerate(families):
                progress.report(0.45 + 0.1 * done, "Estimating by Monte Carlo")
                yield from self._climb(family, bins, start)
        if self._narrow and run.steps <= MAX_STEPS_RESTING:
            progress.report(0.85, "Estimating by Monte Carlo")
            bands = min(wider, self._narrow[-1])
            yield self._measure(self._band_mf(bands), BMinSep(bands, 1 / run.epoch))

    def _climb(self, ladder: Sequence[Strategy], sampler: Sampler, start: int) -> Iterator[Row]:
        """Walk along a ladder of strategies from `start`, for as long as the error falls."""
        if not ladder:
            return
        start = min(start, len(ladder) - 1)
        yield (first := self._measure(ladder[start], sampler))
        if (yield from self._walk(reversed(ladder[:start]), sampler, first)) is first:
            yield from self._walk(ladder[start + 1 :], sampler, first)

    def _walk(
        self, strategies: Iterable[Strategy], sampler: Sampler, best: Row
    ) -> Generator[Row, None, Row]:
        for strategy in strategies:
            yield (row := self._measure(strategy, sampler))
            if row.rmse >= best.rmse:
                break
            best = row
        return best

    def _cap(self, rate: float) -> int:
        """Return the least batch cap that the whole run reaches with a chance under δ."""
        size, allowed = self._run.dataset_size, self._delta / self._run.steps
        cap = roots.smallest_passing_integer(
            lambda cap: binomial_tail(size - 1, rate, cap) <= allowed, self._run.batch_size, size
        )
        return cap or size

    def _unamplified_error(self, strategy: Strategy) -> float:
        run = self._run
        return strategy.rmse(
            run.steps, strategy.sensitivity(run.steps, run.epoch, run.epochs), self._workload
        )

    def _lambdas(self) -> list[Strategy]:
        halvings = np.arange(1, math.log2(self._run.epoch) + 2.1, 0.5)
        gaps = [float(f"{2**-count:.2g}") for count in halvings]
        return [LambdaCGD(round(1 - gap, 9), normalized=True) for gap in gaps]

    def _band_mf(self, bands: int) -> Strategy:
        return BandMF(bands, workload=self._workload)

    def _bsr(self, bands: int) -> Strategy:
        return BSR(bands, self._workload.decay, self._workload.momentum)

    def _bisr(self, bands: int, normalized: bool) -> Strategy:
        return BISR(bands, self._workload.momentum, normalized, decay=self._workload.decay)

    def _blt(self, buffers: int) -> Strategy:
        run = self._run
        return BLT(
            buffers, separation=run.epoch, participations=run.epochs, workload=self._workload
        )


def _ladder(most: int) -> list[int]:
    """Return the powers of two from 2 to `most`, and `most` itself unless it is close to one."""
    rungs = [2**power for power in range(1, most.bit_length())]
    return [*rungs, most] if rungs and most >= 1.25 * rungs[-1] else rungs


def ranked(rows: Iterable[Row]) -> pd.DataFrame:
    """Return the rows as a table, least error first. `strategy` and `sampler` are Python."""
    return pd.DataFrame(
        {
            "mechanism": row.mechanism,
            "tuning": row.tuning,
            "noise_multiplier": row.noise_multiplier,
            "rmse": row.rmse,
            "stored_vectors": row.strategy.stored_vectors,
            "kind": str(row.kind),
            "neighbours": row.sampler.neighbours,
            "device": row.device,
            "strategy": repr(row.strategy),
            "sampler": repr(row.sampler),
        }
        for row in sorted(rows, key=lambda row: row.rmse)
    )


def compare(
    *,
    dataset_size: int,
    batch_size: int,
    epochs: int,
    epsilon: float,
    delta: float,
    max_stored: int = 32,
    workload: Workload = PREFIX_SUMS,
    estimates: bool = True,
    seed: Seed = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Rank every mechanism that keeps at most `max_stored` noise vectors, least error first.

    A row whose `kind` is "estimate" is no guarantee. `attrs["notes"]` says what was rounded or
    left out.
    """
    run = Run(dataset_size, batch_size, epochs)
    key = seed if isinstance(seed, int) else checks.key(seed)
    contest = Contest(run, epsilon, delta, workload, key, device)
    table = ranked(contest.rows(max_stored, estimates))
    table.attrs["notes"] = run.rounding() + (contest.omissions() if estimates else [])
    return table
