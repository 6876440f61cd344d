"""The settings and the preview of every lab that works on a table."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from workbench import datasets
from workbench.labs import settings
from workbench.labs.lab import Lab, part, shared

# What `TableLab.data` reads, for the `reads` of whatever calls it.
TABLE: tuple[str, ...] = ("dataset",)
_PREVIEW_ROWS = 8


def dataset_setting(
    default: str = "adult",
    *,
    among: Collection[str] = tuple(datasets.CATALOGUE),
    group: str = "Data",
    when: settings.When | None = None,
) -> Any:
    """Declare the choice of table. A lab repeats this to place it, narrow it or add `when`."""
    return settings.choice(
        default,
        {name: datasets.CATALOGUE[name].title for name in among},
        label="Table",
        help="The table to work on.",
        group=group,
        when=when or {},
    )


class TableLab(Lab):
    """A lab whose input is a table."""

    dataset: str = dataset_setting()

    @shared(reads=TABLE, keep=1)
    def data(self) -> pd.DataFrame:
        """Return the chosen table. Column names are text."""
        return datasets.load(self.dataset)

    def data_notes(self) -> list[str]:
        """Return the table's credit, and whatever was assumed in reading it."""
        entry = datasets.CATALOGUE[self.dataset]
        return [f"Data: {entry.title}; {entry.credit}."]

    def data_warnings(self) -> list[str]:
        """Return what looks wrong with the table. The bundled ones are clean."""
        return []

    @part("First rows of the table", reads=TABLE, when={"dataset": tuple(datasets.CATALOGUE)})
    def preview(self) -> pd.DataFrame:
        return self.data().head(_PREVIEW_ROWS)
