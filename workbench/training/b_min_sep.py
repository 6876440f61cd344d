"""The privacy loss of b-min-sep sampling (Dong and Ganesh 2026).

The ratio P/Q sums over every pattern of participation. It is built forwards in blocks of b steps:
a block holds at most one participation, and takes three matrix products. Arrays have a row for
each step of the block and a column for each sample, so memory does not grow with the run.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from workbench.core import progress
from workbench.core.checks import Floats
from workbench.core.device import to_host
from workbench.training.accountants import central_limit_noise
from workbench.training.draws import Simulator
from workbench.training.matrix import StrategyMatrix
from workbench.training.monte_carlo import (
    ESTIMATE,
    PILOT,
    MonteCarlo,
    Simulation,
    Weighted,
    gathered,
    tail_depth,
    weighted_curve,
)

MOST_SEPARATION = 1_024
# Deviations by which a proposal may push the noise along a participation's own column.
_JUMPS = np.array([0, 1.25, 3, 5])
_PILOT_SAMPLES, _PILOT_ROUNDS, _ELITE = 1_000, 6, 0.15


@dataclass(frozen=True)
class _Proposal:
    """A law for the run: a chance of joining, one of each jump, and a drift in every output."""

    chance: float
    jumps: Floats
    drift: float = 0.0


class _Block(NamedTuple):
    """A block's columns over σ, on its own steps and the next block's; their sums and norms."""

    columns: Any
    sums: Any
    norms: Any


class _Paths:
    """Simulated outputs, and what each path's weight depends on."""

    def __init__(self, run: "RestingAccountant", law: _Proposal, count: int, source: Simulator):
        self._run, self._law, self._count, self._source = run, law, count, source
        xp = self._xp = run.simulation.xp
        self.joins, self.skips, self.log_jumps, self.noise_sum = (xp.zeros(count) for _ in range(4))
        self.jump_shares = xp.zeros((_JUMPS.size, count))

    def correlations(self, noise: float) -> Iterator[tuple[Any, _Block]]:
        """Yield, for each block, its columns' products with the output."""
        xp, run, law, size = self._xp, self._run, self._law, self._run.width
        jumps, cuts = xp.asarray(_JUMPS), xp.asarray(np.cumsum(law.jumps)[:-1, None])
        if law.chance:
            spin = self._source.uniform(self._count) * (1 + (size - 1) * run.chance)
            upcoming = self._next_join(xp.maximum(xp.ceil((spin - 1) / run.chance), 0.0))
        spill, waiting = 0.0, None
        for start, block in run.blocks(noise):
            output = self._source.normal((size, self._count)) + law.drift + spill
            joined = offsets = None
            if law.chance:
                joined = upcoming < min(start + size, run.steps)
                offsets = xp.astype(xp.clip(upcoming - start, 0.0, size - 1.0), xp.int64)
                picks = xp.sum(
                    xp.astype(self._source.uniform(self._count) > cuts, xp.int64), axis=0
                )
                height = 1 + xp.take(jumps, picks) / xp.take(block.norms, offsets)
                signal = xp.take(block.columns, offsets, axis=1) * xp.where(joined, height, 0.0)
                output, spill = output + signal[:size, :], signal[size:, :]
                later = xp.where(joined, upcoming + size, float(run.steps))
                upcoming = xp.where(joined, self._next_join(later), upcoming)
            self.noise_sum += xp.sum(output, axis=0)
            if waiting is not None:
                yield self._finish(output, *waiting)
            waiting = block, output, joined, offsets
        if waiting is not None:
            yield self._finish(xp.zeros_like(output), *waiting)

    def log_weights(self) -> Floats:
        """Return the log of each path's density under P (or Q, if none joins) over the proposal's."""
        run, law = self._run, self._law
        logs = law.drift * (law.drift * run.padded_steps / 2 - to_host(self.noise_sum))
        if 0 < law.chance != run.chance:
            logs += to_host(self.joins) * math.log(run.chance / law.chance)
            logs += to_host(self.skips) * (math.log1p(-run.chance) - math.log1p(-law.chance))
        return np.asarray(logs - to_host(self.log_jumps))

    def _next_join(self, eligible: Any) -> Any:
        if self._law.chance == 1:
            return eligible
        xp, spin = self._xp, self._source.uniform(self._count)
        wait = xp.floor(xp.log(spin) / math.log1p(-self._law.chance))
        self.skips += xp.minimum(wait, xp.maximum(self._run.steps - eligible, 0.0))
        return eligible + wait

    def _finish(
        self, following: Any, block: _Block, output: Any, joined: Any, offsets: Any
    ) -> tuple[Any, _Block]:
        xp, size, law = self._xp, self._run.width, self._law
        products = block.columns[:size, :].T @ output + block.columns[size:, :].T @ following
        if joined is not None:
            present = xp.astype(joined, xp.float64)
            norms, sums = xp.take(block.norms, offsets), xp.take(block.sums, offsets)
            self.joins += present
            self.noise_sum -= present * sums
            if law.jumps[0] < 1:
                flat = offsets * self._count + xp.arange(self._count)
                along = (xp.take(xp.reshape(products, (-1,)), flat) - law.drift * sums) / norms
                priors = xp.asarray((law.jumps * np.exp(-(_JUMPS**2) / 2))[:, None])
                shares = priors * xp.exp(xp.asarray(_JUMPS[:, None]) * (present * (along - norms)))
                total = xp.sum(shares, axis=0)
                self.log_jumps += present * xp.log(total)
                self.jump_shares += shares * (present / total)
        return products, block


class RestingAccountant(MonteCarlo):
    """Samples the loss when an eligible example joins with `chance`, then rests."""

    precision = 3e-3

    def __init__(
        self, matrix: StrategyMatrix, separation: int, chance: float, simulation: Simulation
    ) -> None:
        self.steps, self.chance, self._matrix = matrix.steps, chance, matrix
        self.padded_steps = -(-matrix.steps // separation) * separation
        sensitivity = matrix.sensitivity(separation, matrix.steps)[0]
        super().__init__(simulation, sensitivity, self.padded_steps, separation)
        self.strongest_signal = matrix.column_norm
        self._tuned: dict[tuple[float, float], _Proposal] = {}

    def guess(self, shift: float) -> float:
        rate = self.width * self.chance / (1 + (self.width - 1) * self.chance)
        rounds = self.padded_steps // self.width
        return self._matrix.column_norm * central_limit_noise(shift, rate, rounds)

    def blocks(self, noise: float) -> Iterator[tuple[int, _Block]]:
        """Yield each block's first step and columns. Only the last two differ from the first."""
        xp, size = self.simulation.xp, self.width
        for start in range(0, self.steps, size):
            progress.report()
            if start == 0 or start + 2 * size > self.steps:
                rows = np.arange(start, start + 2 * size)
                columns = self._matrix.entries(rows, rows[:size]) / noise
                norms = np.maximum(np.linalg.norm(columns, axis=0), 1e-100)
                block = _Block(*map(xp.asarray, (columns, columns.sum(axis=0), norms)))
            yield start, block

    def loss(self, correlations: Iterable[tuple[Any, _Block]]) -> Floats:
        """Return ln(P/Q), from each block's columns and their products with the output."""
        xp, size, chance = self.simulation.xp, self.width, self.chance
        lags = np.subtract.outer(np.arange(size), np.arange(size))
        passing = np.tril((1 - chance) ** np.abs(lags))
        waits = xp.asarray(np.where(passing < 1e-100, 0, passing))
        start = np.append(1.0, np.full(size - 1, chance))[:, None]
        # The posterior chance of first becoming eligible at each step of the block.
        arrivals, log_ratio = xp.asarray(start / start.sum()), 0.0
        for products, block in correlations:
            eligible = waits @ arrivals
            arrivals = eligible * xp.exp(
                products + (math.log(chance) - block.norms**2 / 2)[:, None]
            )
            arrivals[0, :] += (1 - chance) * eligible[-1, :]
            total = xp.sum(arrivals, axis=0)
            arrivals, log_ratio = arrivals / total, log_ratio + xp.log(total)
        return to_host(log_ratio)

    def plain_losses(self, noise: float, count: int, source: Simulator) -> Sequence[Floats]:
        remove, add = (
            self.loss(_Paths(self, self._untilted(chance), count, source).correlations(noise))
            for chance in (self.chance, 0.0)
        )
        return remove, -add

    def weighted_losses(self, noise: float, delta: float, samples: int) -> Sequence[Weighted]:
        rate = self.chance / (1 + (self.width - 1) * self.chance)
        deviation = (
            rate
            * math.sqrt(self.steps)
            * self._matrix.column.sum()
            * self._matrix.scales()[0]
            / noise
        )
        depth = tail_depth(delta, deviation)
        present = self._untilted(self.chance)
        if depth:
            # Nearby noises share one proposal, so that calibration sees a smooth function.
            rounded = 2 ** (round(2 * math.log2(noise)) / 2)
            if (rounded, delta) not in self._tuned:
                self._tuned[rounded, delta] = self._tune(rounded, delta)
            present = self._tuned[rounded, delta]
        absent = replace(self._untilted(0.0), drift=-0.9 * depth / math.sqrt(self.padded_steps))
        remove, weights, *_ = self._simulate(noise, present, samples, ESTIMATE, 0)
        add, add_weights, *_ = self._simulate(noise, absent, samples // 4, ESTIMATE, 1)
        return (remove, weights), (-add, add_weights)

    def _untilted(self, chance: float) -> _Proposal:
        return _Proposal(chance, np.eye(_JUMPS.size)[0])

    def _simulate(self, noise: float, law: _Proposal, samples: int, *stream: int) -> list[Floats]:
        def draw(index: int, count: int) -> Sequence[Floats]:
            source = Simulator(self.simulation.xp, self.simulation.key, *stream, index)
            paths = _Paths(self, law, count, source)
            losses = self.loss(paths.correlations(noise))
            counts = paths.joins, paths.skips, paths.noise_sum, paths.jump_shares
            return losses, np.exp(paths.log_weights()) / samples, *map(to_host, counts)

        return gathered(self.simulation.chunks(samples, 4 * self.width), draw)

    def _tune(self, noise: float, delta: float) -> _Proposal:
        """Fit the proposal to the paths that make up δ, by the cross-entropy method."""
        expected = max(self.steps * self.chance / (1 + (self.width - 1) * self.chance), 1.0)
        jumps = np.array([0, 0.2, 0.2, 0.05]) / expected
        law = _Proposal(self.chance, np.append(1 - jumps.sum(), jumps[1:]))
        for attempt in range(_PILOT_ROUNDS):
            losses, weights, joins, skips, sums, shares = self._simulate(
                noise, law, _PILOT_SAMPLES, PILOT, attempt
            )
            wanted = float(weighted_curve(losses, weights).epsilon(np.array(delta)))
            reachable = float(np.quantile(losses, 1 - _ELITE))
            elite = -weights * np.expm1(np.minimum(min(wanted, reachable) - losses, 0))
            if not elite @ joins > 0:
                break
            # No few paths may decide the fit.
            elite = np.minimum(elite, np.sort(elite)[-10] or math.inf)
            elite /= elite.sum()
            jumps = shares @ elite + 0.01
            jumps /= jumps.sum()
            pushed = (elite @ joins) * (jumps @ _JUMPS) * self._matrix.column.sum()
            drift = (
                elite @ sums - pushed / np.linalg.norm(self._matrix.column)
            ) / self.padded_steps
            chance = max((elite @ joins) / (elite @ (joins + skips)), self.chance)
            law = _Proposal(min(chance, (1 + self.chance) / 2), jumps, max(float(drift), 0.0))
            if wanted <= reachable:
                break
        return law
