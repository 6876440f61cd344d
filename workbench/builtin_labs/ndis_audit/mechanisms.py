"""The fixed mechanisms that the audit page offers. A page never takes a function from a visitor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench import ndis
from workbench.core.checks import Floats

Output = Callable[[Floats, Floats], tuple[Floats, Floats]]
SKETCH_COLUMNS = 100


@dataclass(frozen=True)
class Claim:
    """The target that a mechanism is built for, and the public shape of its data."""

    epsilon: float
    delta: float
    dimension: int
    max_rows: int


@dataclass(frozen=True)
class Example:
    """A mechanism for rows of length at most 1 with labels ±1, and its designer's reasoning."""

    title: str
    reasoning: str
    build: Callable[[Claim], Output]
    times: int = 1


def _sum(claim: Claim, shaping: float = 0.0) -> Output:
    change = ndis.OutputChange(mean=1, covariance=0, rank=0)
    variance = ndis.lift(
        change, epsilon=claim.epsilon, delta=claim.delta, method="envelope"
    ).variance
    identity = np.eye(claim.dimension)
    return lambda rows, _: (rows.sum(axis=0), variance * (identity + shaping * rows.T @ rows))


def _projection(claim: Claim, observed: bool = False) -> Output:
    ridge = ndis.projection_ridge(claim.epsilon, claim.delta, SKETCH_COLUMNS, row_norm=1)

    def output(rows: Floats, _: Floats) -> tuple[Floats, Floats]:
        squared_length = (rows**2).sum(axis=1).max(initial=0.25) if observed else 1.0
        return np.zeros(claim.dimension), rows.T @ rows + ridge * squared_length * np.eye(
            claim.dimension
        )

    return output


def _posterior(claim: Claim) -> ndis.LogisticRegression:
    return ndis.LogisticRegression(
        dimension=claim.dimension, row_norm=1, ridge=3, max_rows=claim.max_rows
    )


def _lifted(model: ndis.LogisticRegression | ndis.GaussianProcess, claim: Claim) -> Output:
    lifted = model.lift(epsilon=claim.epsilon, delta=claim.delta)
    return lambda rows, labels: lifted.output(*model.posterior(rows, labels))


def _process(claim: Claim) -> Output:
    queries = np.zeros((1, claim.dimension))
    model = ndis.GaussianProcess(
        queries=queries, noise_variance=1, label_bound=1, max_rows=claim.max_rows
    )
    return _lifted(model, claim)


EXAMPLES = {
    "shaped_sum": Example(
        "Sum, noise shaped like the data",
        "It adds the Gaussian mechanism's noise, and a little more where the data is spread. More "
        "noise sounds safe, but its shape depends on the data.",
        lambda claim: _sum(claim, shaping=0.25),
    ),
    "sum": Example(
        "Sum, Gaussian mechanism",
        "It adds the least round noise that hides a row of length 1.",
        _sum,
    ),
    "observed_ridge": Example(
        "Projection, ridge from the data",
        "It scales the tight ridge to the longest row seen, or to length ½ if that is more. But "
        "the longest row is itself private.",
        lambda claim: _projection(claim, observed=True),
        SKETCH_COLUMNS,
    ),
    "projection": Example(
        "Projection, tight ridge",
        "Its ridge comes from the public length limit alone.",
        _projection,
        SKETCH_COLUMNS,
    ),
    "posterior": Example(
        "Logistic posterior, as it is",
        "It releases one draw from the posterior, which is random already, but not random enough.",
        lambda claim: _posterior(claim).posterior,
    ),
    "lifted_posterior": Example(
        "Logistic posterior, lifted",
        "It adds the least variance that the envelope bound certifies.",
        lambda claim: _lifted(_posterior(claim), claim),
    ),
    "lifted_process": Example(
        "Gaussian process, lifted", "It releases one lifted prediction at the origin.", _process
    ),
}
