"""The settings that both training labs have."""

from typing import Any

from workbench.labs import common, settings

SIZES = ("dataset_size", "batch_size")
SIMULATION = ("seed", "device")


def delta() -> Any:
    """Declare δ."""
    return common.delta(
        "The slack in the guarantee. Keep it well below 1 over the number of examples.",
        bounds=(1e-30, 0.1),
    )


def dataset_size() -> Any:
    """Declare the number of examples."""
    return settings.integer(
        50_000,
        bounds=(1, 10**10),
        slider=(1_000, 2_000_000),
        log=True,
        label="Examples",
        help="The size of the training set.",
        group="The run",
    )


def batch_size() -> Any:
    """Declare the mean batch size."""
    return settings.integer(
        500,
        bounds=(1, 10**10),
        slider=(32, 32_768),
        log=True,
        label="Batch size",
        help="The mean number of examples in a step.",
        group="The run",
    )


def failure_probability() -> Any:
    """Declare the probability with which a confidence bound may be wrong."""
    return settings.number(
        1e-6,
        bounds=(1e-15, 0.5),
        label="Failure probability of a confidence bound",
        help="Each bound that you ask for spends this probability again.",
        advanced=True,
    )
