"""A differential-privacy workbench: how little noise is enough, and how do you know?"""

from __future__ import annotations

from importlib import metadata
from typing import TYPE_CHECKING, Any

from workbench.core import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike
    from pathlib import Path

    from workbench.labs import Result
    from workbench.views.notebook import Explorer

__all__ = ["InputError", "explore", "run", "save"]

try:
    __version__ = metadata.version("dp-workbench")
except metadata.PackageNotFoundError:  # a checkout that was never installed
    __version__ = "0+unknown"


def run(lab: str, /, *, preset: str | None = None, **settings: Any) -> Result:
    """Answer a lab's question. Tables are computed when `Result.table` asks for them.

    >>> run("spr", epsilon=2).kinds["epsilon_read_back"]
    'exact'
    """
    from workbench import labs

    return labs.Result.of(labs.find(lab).configure(settings, preset=preset))


def explore(
    lab: str,
    /,
    *,
    preset: str | None = None,
    controls: Sequence[str] | None = None,
    panels: Sequence[str] | None = None,
    **settings: Any,
) -> Explorer:
    """Return a lab as live notebook widgets, with all or only the named controls and panels."""
    from workbench import labs
    from workbench.views.notebook import Explorer

    return Explorer(labs.find(lab).configure(settings, preset=preset), controls, panels)


def save(result: Result, folder: str | PathLike[str]) -> list[Path]:
    """Write a result's tables, charts, report and Python into a new or empty folder."""
    from workbench.views.export import save_all

    return save_all(result, folder)
