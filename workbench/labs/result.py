"""What `workbench.run` returns."""

import json
import math
from collections import deque
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from workbench.datasets import UserFile
from workbench.labs.lab import Lab
from workbench.labs.summary import Scalar, Summary


@dataclass(frozen=True)
class Result:
    """A lab's answer at one choice of settings, as `workbench.run` returns it.

    Parameters
    ----------
    lab
        The lab, with its settings.
    summary
        Its answer, values, warnings and notes.

    Examples
    --------
    >>> from workbench import labs
    >>> result = Result.of(labs.find("spr")(epsilon=2))
    >>> result.settings["epsilon"], "respondents" in result.tables
    (2.0, True)
    """

    lab: Lab
    summary: Summary

    @classmethod
    def of(cls, lab: Lab) -> Self:
        """Compute a lab's summary, and none of its tables.

        Parameters
        ----------
        lab
            The lab, with its settings.

        Returns
        -------
        Result
            Its final answer.
        """
        *_, summary = lab.summaries()
        return cls(lab, summary)

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        return self.summary.answer

    @property
    def values(self) -> dict[str, Scalar]:
        """The named values, unrounded."""
        return {name: value.value for name, value in self.summary.values.items()}

    @property
    def kinds(self) -> dict[str, str]:
        """Whether each value is exact, a bound or an estimate."""
        return {name: str(value.kind) for name, value in self.summary.values.items() if value.kind}

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the answer depends on."""
        return self.lab.in_use()

    @property
    def tables(self) -> list[str]:
        """The names that `table` accepts."""
        return [name for name in self.lab.parts() if self.lab.offers(name)]

    def table(self, name: str) -> pd.DataFrame:
        """Compute one of the lab's tables.

        Parameters
        ----------
        name
            One of `tables`.

        Returns
        -------
        DataFrame
            The whole table, unrounded.
        """
        return deque(self.lab.stream(name), maxlen=1).pop()

    def to_json(self) -> str:
        """Write the settings and the summary as JSON.

        Returns
        -------
        str
            The record. Infinity and NaN, which JSON lacks, are written as text.
        """
        declared = self.lab.settings()
        settings = {
            name: declared[name].spell(value) if isinstance(value, UserFile) else value
            for name, value in self.settings.items()
        }
        values = {
            name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in self.values.items()
        }
        record = {
            "lab": self.lab.key,
            "settings": settings,
            "answer": self.answer,
            "values": values,
            "kinds": self.kinds,
            "warnings": list(self.summary.warnings),
            "notes": list(self.summary.notes),
        }
        return json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False)

    def __repr__(self) -> str:
        return f"<Result of {self.lab.key!r}: {self.answer}>"
