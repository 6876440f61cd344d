"""What `views/NAME.py` declares for its lab: `PANELS`, in page order, and `HOW_IT_WORKS`.

Titles, captions and `HOW_IT_WORKS` (Markdown, with $$formulas$$) are ours, never a user's text.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from workbench.core.formatting import Rounding
from workbench.labs import Lab


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A HoloViews element or overlay, drawn by `draw(*tables, **settings)`.

    Give it Bokeh options only; exports translate them. It repaints in place, which is several
    times faster, for as long as its layers keep their types, labels and dimensions. Pinning
    keeps its curves and points under the next result, unless `pin` is off.
    """

    name: str
    title: str
    caption: str
    parts: tuple[str, ...]
    draw: Callable[..., Any]
    settings: tuple[str, ...] = ()
    wide: bool = False
    height: int = 320
    pin: bool = True

    def of(self, lab: Lab, tables: Mapping[str, pd.DataFrame]) -> Any:
        """Draw the chart, or return None if one of its tables is missing."""
        if not tables.keys() >= set(self.parts):
            return None
        settings = {name: getattr(lab, name) for name in self.settings}
        return self.draw(*(tables[name] for name in self.parts), **settings)


@dataclass(frozen=True, kw_only=True)
class Table:
    """A part shown as it is. `columns` picks and labels columns; `rounding` says which way."""

    name: str
    title: str
    caption: str
    part: str
    columns: Mapping[str, str] = field(default_factory=dict)
    rounding: Mapping[str, Rounding] = field(default_factory=dict)
    verbatim: bool = False
    wide: bool = False

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.part,)

    @property
    def settings(self) -> tuple[str, ...]:
        return ()


Panel = Chart | Table

PREVIEW = Table(
    name="preview",
    title="The table",
    caption="Its first rows, as they were read.",
    part="preview",
    verbatim=True,
    wide=True,
)


@dataclass(frozen=True)
class View:
    """How one lab is shown."""

    panels: tuple[Panel, ...]
    how_it_works: str

    @property
    def charts(self) -> dict[str, Chart]:
        return {panel.name: panel for panel in self.panels if isinstance(panel, Chart)}

    @property
    def parts(self) -> list[str]:
        """The tables that the panels need, in page order."""
        return list(dict.fromkeys(name for panel in self.panels for name in panel.parts))


def view_of(lab: type[Lab]) -> View:
    """Return what the lab's module in `views` declares."""
    module = importlib.import_module(lab.page or lab.__module__)
    return View(tuple(module.PANELS), module.HOW_IT_WORKS)
