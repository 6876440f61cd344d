"""The `workbench` command. Each subcommand imports its heavy libraries only when it runs."""

import argparse
import sys
from collections.abc import Sequence

import workbench
from workbench.cli import data, notebooks, run, serve, sweep


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code: 2 for bad input."""
    parser = argparse.ArgumentParser(prog="workbench", description=workbench.__doc__)
    parser.add_argument("--version", action="version", version=workbench.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in serve, notebooks, run, sweep, data:
        command.add_parser(commands)
    parsed = parser.parse_args(arguments)
    try:
        return int(parsed.handler(parsed))
    except workbench.InputError as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
