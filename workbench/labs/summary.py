"""A lab's answer: one sentence, and the named values behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from workbench.core import Kind
from workbench.core.figures import Rounding, format_number

Scalar: TypeAlias = float | int | bool | str | None


@dataclass(frozen=True)
class Value:
    """A named value. Privacy figures carry a `kind`, and ε, δ and noise round "up"."""

    label: str
    value: Scalar
    kind: Kind | None = None
    rounding: Rounding = "nearest"

    def __post_init__(self) -> None:
        value: object = self.value
        if isinstance(value, np.generic):
            object.__setattr__(self, "value", value.item())

    @property
    def text(self) -> str:
        """The value as pages and reports write it."""
        return format_cell(self.value, self.rounding)


@dataclass(frozen=True)
class Summary:
    """All of it is plain text. `warnings` qualify the answer; `notes` state what was assumed."""

    answer: str
    values: Mapping[str, Value]
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def format_cell(value: object, rounding: Rounding = "nearest") -> str:
    """Write any value of a summary or a table."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format_number(value, rounding)
    return "–" if value is None else str(value)
