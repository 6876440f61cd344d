"""A model fitted on a table's training rows, with simulated releases scored on the rest."""

from dataclasses import dataclass

from workbench import ndis
from workbench.core.checks import Floats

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
    """A posterior over weights or, for a Gaussian process, over every held-out row's prediction.

    `calibrated` is the model whose noise is added. It is `model` itself or, for a Gaussian process,
    the model at its most sensitive batch of queries.
    """

    model: ndis.LogisticRegression | ndis.GaussianProcess
    calibrated: ndis.LogisticRegression | ndis.GaussianProcess
    split: Split
    mean: Floats
    cov: Floats

    def scores(self, draws: Floats) -> Floats:
        """Return each draw's test accuracy or, for a Gaussian process, its mean absolute error."""
        if isinstance(self.model, ndis.GaussianProcess):
            return self.model.absolute_error(draws, self.split.test_labels)
        return self.model.accuracy(draws, self.split.test_rows, self.split.test_labels)

    def audit(self, lifted: ndis.Lifting, epsilon: float, delta: float, seed: int) -> ndis.Audit:
        """Audit the lifted model, starting from some of the training rows."""
        rows, labels = self.split.rows[:_MAX_AUDITED_ROWS], self.split.labels[:_MAX_AUDITED_ROWS]
        return self.calibrated.audit(
            lifted, rows, labels, epsilon=epsilon, delta=delta, pairs=60, seed=seed
        )
