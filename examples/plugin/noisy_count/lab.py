"""The error of one private count, in the central and the local model."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from workbench.core import Kind, PureProfile
from workbench.labs import Lab, Preset, Summary, Value, part, settings

CENTRAL, LOCAL = "Geometric noise", "Randomized response"


def central_error(epsilon: float) -> float:
    """Return the standard deviation of two-sided geometric noise on a count."""
    return math.sqrt(2 * math.exp(-epsilon)) / -math.expm1(-epsilon)


def local_error(epsilon: float, people: int) -> float:
    """Return the standard deviation of the unbiased count from randomized response."""
    return math.sqrt(people * math.exp(-epsilon)) / -math.expm1(-epsilon)


class NoisyCountLab(Lab):
    """Compares the two models at equal ε."""

    key = "noisy-count"
    title = "A noisy count"
    question = "How far off is a private count, with and without a trusted curator?"
    topic = "counting"
    page = "noisy_count.page"
    presets: ClassVar[Mapping[str, Preset]] = {
        "town": Preset("A small town", {}),
        "class": Preset("A class of 30", {"people": 30, "epsilon": 2}),
    }

    epsilon: float = settings.number(
        1,
        bounds=(0.001, 100),
        slider=(0.1, 10),
        log=True,
        label="Privacy ε",
        help="Smaller is more private.",
    )
    people: int = settings.integer(
        10_000,
        bounds=(1, 10**10),
        slider=(10, 10**6),
        log=True,
        label="People",
        help="Each answers yes or no.",
    )

    def summary(self) -> Summary:
        """Give both errors, and what an attacker gains."""
        central = Value("Error with a curator", central_error(self.epsilon), Kind.EXACT, "up")
        local = Value("Error without", local_error(self.epsilon, self.people), Kind.EXACT, "up")
        # In both mechanisms the privacy loss is ε or −ε, so they share one profile.
        profile = PureProfile(self.epsilon, neighbours="change one answer", kind=Kind.EXACT)
        return Summary(
            f"The count is off by about {central.text} with a trusted curator, "
            f"and by {local.text} without one.",
            {
                "central_error": central,
                "local_error": local,
                "advantage": Value("Attacker's advantage", profile.advantage, profile.kind, "up"),
            },
            notes=["Errors are standard deviations. Neighbours differ in one person's answer."],
        )

    @part("Error against ε", reads=["people"])
    def errors(self) -> pd.DataFrame:
        """Give both errors over the slider's range of ε."""
        rows = [
            (epsilon, method, error)
            for epsilon in np.geomspace(0.1, 10, 41)
            for method, error in [
                (CENTRAL, central_error(epsilon)),
                (LOCAL, local_error(epsilon, self.people)),
            ]
        ]
        return pd.DataFrame(rows, columns=["epsilon", "method", "error"])
