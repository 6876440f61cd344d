"""Reading a user's table."""

import io
from dataclasses import dataclass

import pandas as pd

from workbench.datasets.options import Options
from workbench.datasets.user_file import UserFile


@dataclass(frozen=True)
class Reading:
    """A table, what was assumed in reading it, and what looks wrong."""

    table: pd.DataFrame
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def read(file: UserFile, options: Options) -> Reading:
    """Read a file."""
    table = pd.read_csv(io.BytesIO(file.content), sep=options.separator or ",")
    return Reading(table, (), ())
