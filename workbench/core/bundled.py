"""Where the files that ship with the package are."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["apps", "data", "notebooks"]) -> Path:
    """Return a shipped folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_bundled"
    return (installed if installed.is_dir() else package.parent) / folder
