"""How far simulated projections are from the table: Gram matrix, PCA and least squares."""

from dataclasses import dataclass

import numpy as np

from workbench.core import checks, progress
from workbench.core import device as devices
from workbench.core.checks import Floats
from workbench.ndis import rows as tables
from workbench.ndis.projection import Projection, ridge_given, ridged_root


@dataclass(frozen=True)
class _Trial:
    values: Floats
    vectors: Floats
    wishart: Floats
    normal: float


class SketchTrials:
    """The randomness of several seeded releases, reused so that calibrations compare fairly.

    `rows` are already clipped, and the last column is the one that least squares predicts.
    """

    def __init__(
        self,
        rows: Floats,
        *,
        columns: int,
        sampling_rate: float,
        repeats: int,
        seed: int,
        device: str,
    ) -> None:
        self.device = devices.resolve(device)
        xp, random = devices.namespace(self.device), checks.generator(seed)
        self._gram = devices.to_host(tables.gram(rows, xp))
        self._values, _ = whole = tables.spectrum(self._gram, np)
        self._trials = []
        for _ in progress.steps(range(repeats), "Drawing projections"):
            spectrum = whole
            if sampling_rate < 1:
                sample = rows[random.random(len(rows)) < sampling_rate]
                spectrum = tables.spectrum(devices.to_host(tables.gram(sample, xp)), np)
            drawn = random.standard_normal((rows.shape[1], columns))
            self._trials.append(
                _Trial(*spectrum, drawn @ drawn.T / columns, random.standard_normal())
            )
        self._least_residual = self._residual(self._gram)

    def errors(self, plan: Projection, components: int) -> dict[str, Floats]:
        """Return each trial's "ridge" and three errors, all relative to the table's own figures.

        "gram" is the Frobenius error, "pca" the share of the top components' variance that is
        missed, and "least_squares" the extra squared error over the target's mean square.
        """
        found = []
        for trial in self._trials:
            progress.report()
            ridge = ridge_given(plan, trial.values[0], trial.normal)
            root = ridged_root(trial.values, trial.vectors, ridge, np)
            released = root @ trial.wishart @ root
            estimate = (released - ridge * np.eye(len(root))) / plan.sampling_rate
            top = np.linalg.eigh(released)[1][:, -components:]
            found.append(
                (
                    ridge,
                    np.linalg.norm(estimate - self._gram) / np.linalg.norm(self._gram),
                    1 - np.sum(top * (self._gram @ top)) / self._values[-components:].sum(),
                    (self._residual(released) - self._least_residual) / self._gram[-1, -1],
                )
            )
        names = ("ridge", "gram", "pca", "least_squares")
        return dict(zip(names, np.maximum(np.array(found), 0).T, strict=True))

    def _residual(self, second_moments: Floats) -> float:
        """Return the table's squared error under the fit to these second moments."""
        inputs = second_moments[:-1, :-1]
        # A trace of ridge gives the shortest solution when columns are dependent.
        steadied = inputs + (1e-12 * np.trace(inputs) + 1e-300) * np.eye(len(inputs))
        weights = np.append(np.linalg.solve(steadied, second_moments[:-1, -1]), -1)
        return float(weights @ self._gram @ weights)
