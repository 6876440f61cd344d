"""A model fitted on a table's training rows, with simulated releases scored on the rest."""

from dataclasses import dataclass

import numpy as np

from workbench import ndis
from workbench.core import checks
from workbench.core.checks import Floats
from workbench.ndis.auditing import Audit
from workbench.ndis.lifting import Lifting
from workbench.ndis.reduction import square_root

MAX_PROCESS_ROWS, MAX_QUERIES, MAX_TEST_ROWS = 2_000, 200, 10_000
_MAX_AUDITED_ROWS = 100


@dataclass(frozen=True)
class Split:
    """Training rows and held-out rows, with their labels."""

    rows: Floats
    labels: Floats
    test_rows: Floats
    test_labels: Floats


@dataclass(frozen=True)
class Fit:
    """A posterior over weights or, for a process, over the predictions at every held-out row.

    `model` is what gets calibrated: for a process, the one with the worst group of queries.
    """

    model: ndis.LogisticRegression | ndis.GaussianProcess
    split: Split
    mean: Floats
    cov: Floats

    def draws(self, variance: float, count: int, seed: int) -> Floats:
        """Return a seeded release in each column. Every variance reuses the same normals."""
        root = square_root(self.cov + variance * np.eye(self.mean.size), "the posterior covariance")
        normals = checks.generator(seed).standard_normal((count, self.mean.size))
        return self.mean[:, None] + root @ normals.T

    def scores(self, draws: Floats) -> Floats:
        """Return each column's test accuracy or, for a process, its mean absolute error."""
        labels = self.split.test_labels[:, None]
        if isinstance(self.model, ndis.GaussianProcess):
            return np.asarray(np.abs(draws - labels).mean(axis=0))
        return np.asarray(((self.split.test_rows @ draws > 0) == (labels > 0)).mean(axis=0))

    def audit(self, lifted: Lifting, epsilon: float, delta: float, seed: int) -> Audit:
        """Search for neighbours that break the lifted mechanism, from some of the training rows."""
        model = self.model
        rows, labels = self.split.rows[:_MAX_AUDITED_ROWS], self.split.labels[:_MAX_AUDITED_ROWS]
        if isinstance(model, ndis.LogisticRegression):
            domain = ndis.Domain(row_norm=model.row_norm, max_rows=model.max_rows, labels=(-1, 1))
        else:
            # The rows that matter most sit on a query, so the search starts with one there.
            rows = np.clip(np.concatenate([np.asarray(model.queries)[:1], rows[1:]]), -1e40, 1e40)
            domain = ndis.Domain(
                row_norm=max(float(np.linalg.norm(rows, axis=1).max()), 1e-9),
                max_rows=min(model.max_rows, 3 * _MAX_AUDITED_ROWS),
                label_range=(-model.label_bound, model.label_bound),
            )
        return ndis.audit(
            lambda rows, labels: lifted.output(*model.posterior(rows, labels)),
            rows,
            labels,
            domain=domain,
            epsilon=epsilon,
            delta=delta,
            pairs=60,
            seed=seed,
        )
