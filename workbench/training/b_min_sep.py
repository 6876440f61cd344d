"""The privacy loss of b-min-sep sampling (Dong and Ganesh 2026).

The ratio P/Q sums over every pattern of participation. It is built forwards in blocks of b steps:
a block holds at most one participation, and takes three matrix products. Arrays have a row for
each step of the block and a column for each sample, so memory does not grow with the run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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

MAX_SEPARATION = 1_024
# A proposal may push a participation further along its own column, by whole multiples of this
# many deviations. Whole multiples make the density a polynomial in one exponential.
_JUMP, _JUMP_SIZES = 1.5, 5
_PILOT_SAMPLES, _PILOT_ROUNDS, _ELITE = 512, 5, 0.15


@dataclass(frozen=True)
class _Law:
    """A law for the run: a chance of joining, one for each size of jump, and a drift."""

    chance: float
    jumps: tuple[float, ...] = (1.0,)
    drift: float = 0.0


class Block(NamedTuple):
    """A block's columns over σ, on its own steps and the next block's; their sums and norms."""

    columns: Any
    sums: Any
    norms: Any


class Ratio:
    """The density of a law over that of Q, summed over patterns one block at a time."""

    def __init__(self, xp: Any, size: int, chance: float) -> None:
        self._xp, self._chance = xp, chance
        lags = np.subtract.outer(np.arange(size), np.arange(size))
        passing = np.tril((1 - chance) ** np.abs(lags))
        self._waits = xp.asarray(np.where(passing < 1e-100, 0, passing))
        start = np.append(1.0, np.full(size - 1, chance))[:, None]
        # The posterior chance of first becoming eligible at each step of the next block.
        self._arrivals = xp.asarray(start / start.sum())
        self.log: Any = 0.0

    def absorb(self, evidence: Any) -> None:
        """Take in a block, given the likelihood ratio of joining at each of its steps."""
        eligible = self._waits @ self._arrivals
        arrivals = eligible * evidence
        arrivals[0, :] += (1 - self._chance) / self._chance * eligible[-1, :]
        total = self._xp.sum(arrivals, axis=0)
        self._arrivals = arrivals / total
        self.log = self.log + self._xp.log(self._chance * total)


class _Paths:
    """Simulated outputs. `jumps` counts participations by size of jump; `drift` sums the noise."""

    def __init__(self, run: "RestingAccountant", law: _Law, count: int, source: Simulator) -> None:
        self._run, self._law, self._count, self._source = run, law, count, source
        xp = self._xp = run.simulation.xp
        self.jumps, self.drift = xp.zeros((len(law.jumps), count)), xp.zeros(count)
        self.output_sum = xp.zeros(count)

    def products(self, noise: float) -> Iterator[tuple[Any, Block]]:
        """Yield, for each block, its columns' products with the output."""
        size, waiting = self._run.width, None
        for output, block in self._outputs(noise):
            self.output_sum += self._xp.sum(output, axis=0)
            if waiting is not None:
                yield waiting[0] + waiting[1].columns[size:, :].T @ output, waiting[1]
            waiting = block.columns[:size, :].T @ output, block
        if waiting is not None:
            yield waiting

    def _outputs(self, noise: float) -> Iterator[tuple[Any, Block]]:
        xp, run, law, size = self._xp, self._run, self._law, self._run.width
        cuts = xp.asarray(np.cumsum(law.jumps)[:-1, None])
        sizes = xp.asarray(np.arange(len(law.jumps), dtype=np.float64)[:, None])
        if law.chance:
            spin = self._source.uniform(self._count) * (1 + (size - 1) * law.chance)
            upcoming = xp.maximum(xp.ceil((spin - 1) / law.chance), 0.0) + self._wait()
        spill = 0.0
        for start, block in run.blocks(noise):
            output = self._source.normal((size, self._count)) + law.drift
            if law.chance:
                self.drift += xp.sum(output, axis=0)
                joined = xp.astype(upcoming < min(start + size, run.steps), xp.float64)
                offsets = xp.astype(xp.clip(upcoming - start, 0.0, size - 1.0), xp.int64)
                passed = self._source.uniform(self._count) > cuts
                jump = xp.sum(xp.astype(passed, xp.float64), axis=0)
                self.jumps += joined * xp.astype(jump == sizes, xp.float64)
                height = joined * (1 + _JUMP * jump / xp.take(block.norms, offsets))
                signal = xp.take(block.columns, offsets, axis=1) * height
                output, spill = output + spill + signal[:size, :], signal[size:, :]
                upcoming = upcoming + joined * (size + self._wait())
            yield output, block

    def _wait(self) -> Any:
        if self._law.chance == 1:
            return 0.0
        spin = self._source.uniform(self._count)
        return self._xp.floor(self._xp.log(spin) / math.log1p(-self._law.chance))


class RestingAccountant(MonteCarlo):
    """Samples the loss when an eligible example joins with `chance`, then rests."""

    precision = 3e-3

    def __init__(
        self, matrix: StrategyMatrix, separation: int, chance: float, simulation: Simulation
    ) -> None:
        self.steps, self.chance, self._matrix = matrix.steps, chance, matrix
        self._rate = chance / (1 + (separation - 1) * chance)
        sensitivity = matrix.sensitivity(separation, matrix.steps)[0]
        super().__init__(
            simulation, sensitivity, -(-self.steps // separation) * separation, separation
        )
        self.strongest_signal = matrix.column_norm
        self._tuned: dict[tuple[float, float], _Law] = {}

    def guess(self, shift: float) -> float:
        rate, rounds = self.width * self._rate, self.cost // self.width
        return self._matrix.column_norm * central_limit_noise(shift, rate, rounds)

    def blocks(self, noise: float) -> Iterator[tuple[int, Block]]:
        """Yield each block's first step and columns. Only the last two differ from the first."""
        xp, size = self.simulation.xp, self.width
        for start in range(0, self.steps, size):
            progress.report()
            if start == 0 or start + 2 * size > self.steps:
                rows = np.arange(start, start + 2 * size)
                columns = self._matrix.entries(rows, rows[:size]) / noise
                norms = np.maximum(np.linalg.norm(columns, axis=0), 1e-100)
                block = Block(*map(xp.asarray, (columns, columns.sum(axis=0), norms)))
            yield start, block

    def evidence(self, products: Any, block: Block) -> Any:
        """Return the likelihood ratio of joining at each step of a block."""
        return self.simulation.xp.exp(products - (block.norms**2 / 2)[:, None])

    def plain_losses(self, noise: float, count: int, source: Simulator) -> Sequence[Floats]:
        remove, add = (self._run(noise, _Law(each), count, source)[0] for each in (self.chance, 0))
        return remove, -add

    def weighted_losses(self, noise: float, delta: float, samples: int) -> Sequence[Weighted]:
        column_sum = self._matrix.column.sum() * self._matrix.scales()[0]
        depth = tail_depth(delta, self._rate * math.sqrt(self.steps) * column_sum / noise)
        present = _Law(self.chance)
        if depth:
            # Nearby noises share one proposal, so that calibration sees a smooth function.
            rounded = 2 ** (round(2 * math.log2(noise)) / 2)
            if (rounded, delta) not in self._tuned:
                self._tuned[rounded, delta] = self._tune(rounded, delta)
            present = self._tuned[rounded, delta]
        absent = _Law(0, drift=-0.9 * depth / math.sqrt(self.cost))
        remove, weights, *_ = self._simulate(noise, present, samples, ESTIMATE, 0)
        add, add_weights, *_ = self._simulate(noise, absent, samples // 4, ESTIMATE, 1)
        return (remove, weights), (-add, add_weights)

    def _run(self, noise: float, law: _Law, count: int, source: Simulator) -> list[Floats]:
        """Return ln(P/Q), ln of P (Q, if none joins) over the law, and the paths' counts."""
        xp, paths = self.simulation.xp, _Paths(self, law, count, source)
        ratio = Ratio(xp, self.width, self.chance)
        tilted = Ratio(xp, self.width, law.chance) if len(law.jumps) > 1 else None
        for products, block in paths.products(noise):
            ratio.absorb(evidence := self.evidence(products, block))
            if tilted:
                tilted.absorb(evidence * self._tilt(law, products, block))
        losses = to_host(ratio.log)
        logs = law.drift * (law.drift * self.cost / 2 - to_host(paths.output_sum))
        if tilted:
            logs += losses - to_host(tilted.log)
        return [losses, logs, to_host(paths.jumps), to_host(paths.drift)]

    def _tilt(self, law: _Law, products: Any, block: Block) -> Any:
        """Return the factor by which the law's jumps and drift change the evidence."""
        xp, norms, drifted = (
            self.simulation.xp,
            block.norms[:, None],
            law.drift * block.sums[:, None],
        )
        unit = xp.exp(products * (_JUMP / norms) - _JUMP * (drifted / norms + norms))
        factor = 0.0
        for size, share in reversed(list(enumerate(law.jumps))):
            factor = factor * unit + share * math.exp(-((size * _JUMP) ** 2) / 2)
        # A step past the end of the run has no column, so joining it changes nothing.
        return xp.where(norms > 1e-99, factor * xp.exp(-drifted), 1.0)

    def _simulate(self, noise: float, law: _Law, samples: int, *stream: int) -> list[Floats]:
        def draw(index: int, count: int) -> Sequence[Floats]:
            source = Simulator(self.simulation.xp, self.simulation.key, *stream, index)
            losses, logs, *counts = self._run(noise, law, count, source)
            return losses, np.exp(logs) / samples, *counts

        return gathered(self.simulation.chunks(samples, 4 * self.width), draw)

    def _tune(self, noise: float, delta: float) -> _Law:
        """Fit the proposal to the paths that make up δ, by the cross-entropy method."""
        spare = np.array([0, 0.2, 0.2, 0.1, 0.05])
        law = self._law_with(self.steps * self._rate * np.eye(_JUMP_SIZES)[0] + 2 * spare, 0.0)
        for attempt in range(_PILOT_ROUNDS):
            losses, weights, jumps, drifts = self._simulate(
                noise, law, _PILOT_SAMPLES, PILOT, attempt
            )
            wanted = float(weighted_curve(losses, weights).epsilon(np.array(delta)))
            reachable = float(np.quantile(losses, 1 - _ELITE))
            elite = -weights * np.expm1(np.minimum(min(wanted, reachable) - losses, 0))
            # No few paths may decide the fit, and no size of jump may vanish.
            elite = np.minimum(elite, np.sort(elite)[-10])
            if not elite.any():
                break
            elite /= elite.sum()
            law = self._law_with(jumps @ elite + spare / 2, float(drifts @ elite) / self.cost)
            if wanted <= reachable and attempt:
                break
        return law

    def _law_with(self, counts: Floats, drift: float) -> _Law:
        """Return the law that expects these counts of each size of jump."""
        rate = max(float(counts.sum()) / self.steps, self._rate)
        chance = rate / max(1 - rate * (self.width - 1), rate)
        # Skipping a step must stay possible wherever P allows it.
        chance = max(min(chance, 0.5 + self.chance / 2), self.chance)
        return _Law(chance, tuple((counts / counts.sum()).tolist()), max(drift, 0.0))
