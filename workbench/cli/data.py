"""`workbench data`: list the named tables, and download those that do not ship."""

import argparse
from typing import Any

from workbench.cli.progress_bar import progress_bar


def add_parser(commands: Any) -> None:
    """Add the command to the program's subparsers."""
    parser = commands.add_parser("data", help="list the named tables, or download one")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("list", help="show each table, and whether it is here").set_defaults(
        handler=_list
    )
    fetch = actions.add_parser(
        "fetch",
        help="download tables from UCI into the cache",
        description="Download tables from UCI, check them, and keep them in the cache. "
        "WORKBENCH_CACHE names another folder, and WORKBENCH_DATA_URL a mirror.",
    )
    fetch.add_argument("names", nargs="+", metavar="NAME", help="a name from `workbench data list`")
    fetch.set_defaults(handler=_fetch)


def _list(_: argparse.Namespace) -> int:
    from workbench.datasets.catalogue import CATALOGUE, is_here
    from workbench.datasets.downloads import cache_folder

    width = max(map(len, CATALOGUE))
    print(f"{'Name':{width}}  {'Rows':>6}  {'State':11}  Table")
    for name, entry in CATALOGUE.items():
        state = "shipped" if entry.zips is None else "cached" if is_here(name) else "not fetched"
        print(f"{name:{width}}  {entry.rows:6,}  {state:11}  {entry.title}")
    print(f"\n`workbench data fetch NAME` downloads a table into {cache_folder()}")
    return 0


def _fetch(arguments: argparse.Namespace) -> int:
    from workbench.core import checks
    from workbench.datasets import fetch
    from workbench.datasets.catalogue import CATALOGUE

    for name in [checks.one_of("NAME", name, CATALOGUE) for name in arguments.names]:
        with progress_bar(f"Fetching {name}"):
            entry, path = CATALOGUE[name], fetch(name)
        state = "ships with the workbench" if entry.zips is None else f"is in {path}"
        print(f"{name} {state}. Credit: {entry.credit}.")
    return 0
