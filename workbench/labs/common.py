"""Settings that most labs have, declared once so that they read the same everywhere."""

from typing import Any

from workbench.labs import settings


def epsilon(
    help: str = "The privacy target: smaller is more private.",
    *,
    default: float = 1,
    bounds: tuple[float, float] = (1e-4, 1000),
    slider: tuple[float, float] = (0.1, 10),
    log: bool = True,
    group: str = "",
) -> Any:
    """Declare the ε of a target or a claim."""
    return settings.number(
        default, bounds=bounds, slider=slider, log=log, label="Privacy ε", help=help, group=group
    )


def delta(
    help: str = "The chance allowed for the ε guarantee to fail.",
    *,
    bounds: tuple[float, float] = (1e-300, 0.5),
    advanced: bool = False,
) -> Any:
    """Declare the δ of a target or a claim."""
    return settings.number(
        1e-5,
        bounds=bounds,
        slider=(1e-12, 0.01),
        log=True,
        label="Privacy δ",
        help=help,
        advanced=advanced,
    )


def seed(*, at_most: int = 2**63 - 1, when: settings.When | None = None) -> Any:
    """Declare the seed of a lab's simulations. A sweep gives each point its own."""
    return settings.integer(
        0,
        bounds=(0, at_most),
        label="Seed",
        advanced=True,
        when=when or {},
        help="Makes the simulations repeatable. Nothing seeded is private.",
    )
