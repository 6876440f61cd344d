"""How the audit page describes each mechanism of `ndis.audit_example`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    """A mechanism's title, and its designer's reasoning."""

    title: str
    reasoning: str


EXAMPLES = {
    "shaped_sum": Example(
        "Sum, noise shaped like the data",
        "It adds the Gaussian mechanism's noise, and a little more where the data is spread. More "
        "noise sounds safe, but its shape depends on the data.",
    ),
    "sum": Example(
        "Sum, Gaussian mechanism",
        "It adds the smallest isotropic noise that hides a row of length 1.",
    ),
    "observed_ridge": Example(
        "Projection, ridge from the data",
        "It scales the tight ridge to the longest row seen, or to length ½ if that is more. But "
        "the longest row is itself private.",
    ),
    "projection": Example(
        "Projection, tight ridge",
        "Its ridge comes from the public length limit alone.",
    ),
    "posterior": Example(
        "Logistic posterior, as it is",
        "It releases one draw from the posterior, which is random already, but not random enough.",
    ),
    "lifted_posterior": Example(
        "Logistic posterior, lifted",
        "It adds the smallest variance that the envelope bound certifies.",
    ),
    "lifted_process": Example(
        "Gaussian process, lifted", "It releases one lifted prediction at the origin."
    ),
}
