"""The `workbench` command. Each subcommand imports its heavy libraries only when it runs."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import workbench
from workbench.cli import data, notebooks, run, serve, sweep

_FORMAT_WARNING = warnings.formatwarning


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code: 2 for bad input."""
    parser = argparse.ArgumentParser(prog="workbench", description=workbench.__doc__)
    parser.add_argument("--version", action="version", version=workbench.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in serve, notebooks, run, sweep, data:
        command.add_parser(commands)
    parsed = parser.parse_args(arguments)
    warnings.formatwarning = _format_warning  # type: ignore[assignment]
    try:
        return int(parsed.handler(parsed))
    except workbench.InputError as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _format_warning(message: Warning | str, category: type, filename: str, *rest: Any) -> str:
    """Write our own warnings in one line: their place in our source is of no use to a user."""
    if Path(filename).is_relative_to(Path(workbench.__file__).parent):
        return f"workbench: warning: {message}\n"
    return _FORMAT_WARNING(message, category, filename, *rest)
