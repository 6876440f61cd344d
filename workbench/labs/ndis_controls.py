"""Settings that the NDIS labs share."""

from typing import Any

from workbench.labs import settings


def epsilon(help: str = "The privacy target: smaller is more private.") -> Any:
    """Declare the ε of a target or a claim."""
    return settings.number(
        1, bounds=(1e-4, 1000), slider=(0.1, 10), log=True, label="Privacy ε", help=help
    )


def delta(help: str = "The chance allowed for the ε guarantee to fail.") -> Any:
    """Declare the δ of a target or a claim."""
    return settings.number(
        1e-5, bounds=(1e-300, 0.5), slider=(1e-12, 0.1), log=True, label="Privacy δ", help=help
    )


def seed(when: settings.When | None = None) -> Any:
    """Declare the seed of a lab's simulations."""
    return settings.integer(
        0, bounds=(0, 2**63 - 1), label="Seed", advanced=True, when=when or {},
        help="Makes the simulations repeatable. Nothing seeded is private.",
    )  # fmt: skip
