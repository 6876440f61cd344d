"""The distribution of a Gaussian pair's privacy loss, under either Gaussian."""

import numpy as np
from numpy.typing import ArrayLike

from workbench.core import checks
from workbench.core.checks import Floats
from workbench.ndis.loss import PrivacyLoss


class LossDistribution:
    """The distribution of ln(first density / second), from `GaussianPair.loss_distribution`.

    Attributes
    ----------
    under
        The Gaussian that the output is drawn from, "first" or "second".
    mean
        Under the first, its Kullback–Leibler divergence from the second. Under the second, minus
        the reverse divergence.
    standard_deviation
        The loss's standard deviation.
    support
        The smallest and the largest possible loss, either of which may be infinite.

    Notes
    -----
    All values are exact. That the loss is a generalized chi-square is published; the evaluation
    of its tail is ours.

    References
    ----------
    Wei, Lu, Magdon-Ismail and Zikas, arXiv 2309.01243.
    docs/ndis.md, "The contour evaluator".

    Examples
    --------
    >>> from workbench import ndis
    >>> loss = ndis.GaussianPair(2, 1, 0, 1).loss_distribution("second")
    >>> loss.mean, loss.standard_deviation, round(float(loss.tail(-2)), 9)
    (-2.0, 2.0, 0.5)
    """

    def __init__(self, loss: PrivacyLoss, under: str) -> None:
        self._loss, self.under = loss, under
        sign, own = (1, loss) if under == "first" else (-1, loss.reverse)
        self.mean: float = sign * own.mean
        self.standard_deviation = own.standard_deviation
        self.support = -loss.reverse.maximum, loss.maximum

    def tail(self, threshold: ArrayLike) -> Floats:
        """Return the probability that the loss exceeds a threshold.

        Parameters
        ----------
        threshold
            A finite number, or an array of them.

        Returns
        -------
        ndarray
            The probabilities, to about nine digits under the first Gaussian and to about 1e-12
            under the second. `GaussianPair.attack_rates` resolves smaller ones there.
        """
        given = checks.array("threshold", threshold)
        if self.under == "first":
            return np.exp(self._loss.log_tail(given.ravel())).reshape(given.shape)
        return self._loss.tail_under_second(given.ravel()).reshape(given.shape)

    def __repr__(self) -> str:
        return f"<LossDistribution under the {self.under} Gaussian, with mean {self.mean:.6g}>"
