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
from workbench.training.draws import SimulationRng
from workbench.training.matrix import StrategyMatrix
from workbench.training.monte_carlo import (
    ESTIMATE,
    PILOT,
    MonteCarloAccountant,
    Simulation,
    gather_chunks,
    tail_depth,
)
from workbench.training.monte_carlo_profiles import WeightedLosses, weighted_curve

MAX_SEPARATION = 1_024
# Importance sampling may enlarge a participation's signal by a jump: a whole multiple of `_JUMP`
# standard deviations. Whole multiples make the density a polynomial in one exponential.
_JUMP, _JUMP_SIZES = 1.5, 5
_PILOT_SAMPLES, _PILOT_ROUNDS, _ELITE = 512, 5, 0.15


@dataclass(frozen=True)
class _Proposal:
    """A distribution of outputs to sample from. P and Q are the cases with no jump or drift.

    An eligible example joins a step with probability `join`. `jumps[i]` is the probability that
    its signal then has a jump of size i. `drift` is added to the mean of every step's noise.
    """

    join: float
    jumps: tuple[float, ...] = (1.0,)
    drift: float = 0.0


class Block(NamedTuple):
    """The b columns of C/σ that belong to one block, with the sum and norm of each.

    They have 2b rows: the block's own steps, then the next block's.
    """

    columns: Any
    sums: Any
    norms: Any


class LikelihoodRatio:
    """The likelihood ratio of a distribution to Q, summed over patterns one block at a time."""

    def __init__(self, xp: Any, size: int, join: float) -> None:
        self._xp, self._join = xp, join
        lags = np.subtract.outer(np.arange(size), np.arange(size))
        # Entry (i, j) is the probability of not joining from step j until step i.
        passing = np.tril((1 - join) ** np.abs(lags))
        self._waits = xp.asarray(np.where(passing < 1e-100, 0, passing))
        start = np.append(1.0, np.full(size - 1, join))[:, None]
        # The posterior probability of first becoming eligible at each step of the next block.
        self._arrivals = xp.asarray(start / start.sum())
        self.log: Any = 0.0

    def absorb(self, ratios: Any) -> None:
        """Take in a block, given the likelihood ratio of joining at each of its steps."""
        eligible = self._waits @ self._arrivals
        arrivals = eligible * ratios
        arrivals[0, :] += (1 - self._join) / self._join * eligible[-1, :]
        total = self._xp.sum(arrivals, axis=0)
        self._arrivals = arrivals / total
        self.log = self.log + self._xp.log(self._join * total)


class _Paths:
    """Outputs simulated from a proposal, with the statistics that fit the next proposal.

    For each sample, `jumps` counts its participations by size of jump, `drift` is the sum of its
    noise, and `output_sum` the sum of its output.
    """

    def __init__(
        self,
        accountant: "BMinSepAccountant",
        proposal: _Proposal,
        count: int,
        source: SimulationRng,
    ) -> None:
        self._accountant, self._proposal = accountant, proposal
        self._count, self._source = count, source
        xp = self._xp = accountant.simulation.xp
        self.jumps, self.drift = xp.zeros((len(proposal.jumps), count)), xp.zeros(count)
        self.output_sum = xp.zeros(count)

    def products(self, noise: float) -> Iterator[tuple[Any, Block]]:
        """Yield, for each block, its columns' products with the output."""
        size, waiting = self._accountant.width, None
        for output, block in self._outputs(noise):
            self.output_sum += self._xp.sum(output, axis=0)
            if waiting is not None:
                yield waiting[0] + waiting[1].columns[size:, :].T @ output, waiting[1]
            waiting = block.columns[:size, :].T @ output, block
        if waiting is not None:
            yield waiting

    def _outputs(self, noise: float) -> Iterator[tuple[Any, Block]]:
        xp, accountant, proposal = self._xp, self._accountant, self._proposal
        size = accountant.width
        cuts = xp.asarray(np.cumsum(proposal.jumps)[:-1, None])
        sizes = xp.asarray(np.arange(len(proposal.jumps), dtype=np.float64)[:, None])
        if proposal.join:
            # Start in the steady state. `upcoming` is each sample's next participation.
            uniform = self._source.uniform(self._count) * (1 + (size - 1) * proposal.join)
            upcoming = xp.maximum(xp.ceil((uniform - 1) / proposal.join), 0.0) + self._wait()
        spill = 0.0  # the part of the last block's signal that falls in this one
        for start, block in accountant.blocks(noise):
            output = self._source.normal((size, self._count)) + proposal.drift
            if proposal.join:
                self.drift += xp.sum(output, axis=0)
                joined = xp.astype(upcoming < min(start + size, accountant.steps), xp.float64)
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
        """Draw how many steps an eligible example lets pass before it joins."""
        if self._proposal.join == 1:
            return 0.0
        uniform = self._source.uniform(self._count)
        return self._xp.floor(self._xp.log(uniform) / math.log1p(-self._proposal.join))


class BMinSepAccountant(MonteCarloAccountant):
    """Samples the privacy loss when an eligible example joins a step with probability `chance`.

    It is then ineligible for `separation` − 1 steps.
    """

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
        self._tuned: dict[tuple[float, float], _Proposal] = {}

    def _guess(self, shift: float) -> float:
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

    def step_ratios(self, products: Any, block: Block) -> Any:
        """Return the likelihood ratio of joining at each step of a block."""
        return self.simulation.xp.exp(products - (block.norms**2 / 2)[:, None])

    def plain_losses(self, noise: float, count: int, source: SimulationRng) -> Sequence[Floats]:
        remove, add = (
            self._sample(noise, _Proposal(each), count, source)[0] for each in (self.chance, 0)
        )
        return remove, -add

    def weighted_losses(self, noise: float, delta: float, samples: int) -> Sequence[WeightedLosses]:
        column_sum = self._matrix.column.sum() * self._matrix.scales()[0]
        depth = tail_depth(delta, self._rate * math.sqrt(self.steps) * column_sum / noise)
        present = _Proposal(self.chance)
        if depth:
            # Nearby noises share one proposal, so that calibration sees a smooth function.
            rounded = 2 ** (round(2 * math.log2(noise)) / 2)
            if (rounded, delta) not in self._tuned:
                self._tuned[rounded, delta] = self._tune(rounded, delta)
            present = self._tuned[rounded, delta]
        absent = _Proposal(0, drift=-0.9 * depth / math.sqrt(self.cost))
        remove, weights, *_ = self._simulate(noise, present, samples, ESTIMATE, 0)
        add, add_weights, *_ = self._simulate(noise, absent, samples // 4, ESTIMATE, 1)
        return (remove, weights), (-add, add_weights)

    def _sample(
        self, noise: float, proposal: _Proposal, count: int, source: SimulationRng
    ) -> list[Floats]:
        """Sample the proposal, and return ln(P/Q), the log weights, and the jumps and drifts.

        The weights lead back to P, or to Q for a proposal in which the example never joins.
        """
        xp, paths = self.simulation.xp, _Paths(self, proposal, count, source)
        ratio = LikelihoodRatio(xp, self.width, self.chance)
        tilted = LikelihoodRatio(xp, self.width, proposal.join) if len(proposal.jumps) > 1 else None
        for products, block in paths.products(noise):
            ratio.absorb(ratios := self.step_ratios(products, block))
            if tilted:
                tilted.absorb(ratios * self._tilt(proposal, products, block))
        losses = to_host(ratio.log)
        logs = proposal.drift * (proposal.drift * self.cost / 2 - to_host(paths.output_sum))
        if tilted:
            logs += losses - to_host(tilted.log)
        return [losses, logs, to_host(paths.jumps), to_host(paths.drift)]

    def _tilt(self, proposal: _Proposal, products: Any, block: Block) -> Any:
        """Return the factor by which the proposal's jumps and drift change each step's ratio."""
        xp, norms = self.simulation.xp, block.norms[:, None]
        drifted = proposal.drift * block.sums[:, None]
        unit = xp.exp(products * (_JUMP / norms) - _JUMP * (drifted / norms + norms))
        factor = 0.0
        for size, share in reversed(list(enumerate(proposal.jumps))):
            factor = factor * unit + share * math.exp(-((size * _JUMP) ** 2) / 2)
        # A step past the end of the run has no column, so joining it changes nothing.
        return xp.where(norms > 1e-99, factor * xp.exp(-drifted), 1.0)

    def _simulate(
        self, noise: float, proposal: _Proposal, samples: int, *stream: int
    ) -> list[Floats]:
        def draw(index: int, count: int) -> Sequence[Floats]:
            source = SimulationRng(self.simulation.xp, self.simulation.key, *stream, index)
            losses, logs, *counts = self._sample(noise, proposal, count, source)
            return losses, np.exp(logs) / samples, *counts

        return gather_chunks(self.simulation.chunks(samples, 4 * self.width), draw)

    def _tune(self, noise: float, delta: float) -> _Proposal:
        """Fit the proposal to the paths that make up δ, by the cross-entropy method."""
        # Added to the fitted counts, so that every size of jump stays possible.
        pseudocounts = np.array([0, 0.2, 0.2, 0.1, 0.05])
        proposal = self._proposal_with(
            self.steps * self._rate * np.eye(_JUMP_SIZES)[0] + 2 * pseudocounts, 0.0
        )
        for attempt in range(_PILOT_ROUNDS):
            losses, weights, jumps, drifts = self._simulate(
                noise, proposal, _PILOT_SAMPLES, PILOT, attempt
            )
            wanted = float(weighted_curve(losses, weights).epsilon(delta))
            reachable = float(np.quantile(losses, 1 - _ELITE))
            elite = -weights * np.expm1(np.minimum(min(wanted, reachable) - losses, 0))
            # Cap the weights, so that a handful of paths cannot decide the fit.
            elite = np.minimum(elite, np.sort(elite)[-10])
            if not elite.any():
                break
            elite /= elite.sum()
            proposal = self._proposal_with(
                jumps @ elite + pseudocounts / 2, float(drifts @ elite) / self.cost
            )
            if wanted <= reachable and attempt:
                break
        return proposal

    def _proposal_with(self, counts: Floats, drift: float) -> _Proposal:
        """Return the proposal with these expected counts of each size of jump."""
        rate = max(float(counts.sum()) / self.steps, self._rate)
        join = rate / max(1 - rate * (self.width - 1), rate)
        # Skipping a step must stay possible wherever P allows it.
        join = max(min(join, 0.5 + self.chance / 2), self.chance)
        return _Proposal(join, tuple((counts / counts.sum()).tolist()), max(drift, 0.0))
