"""`workbench sweep`: run a spec into a folder, or finish it."""

import argparse
import sys
from typing import Any

_INTERRUPTED = 130


def add_parser(commands: Any) -> None:
    """Add the command to the subparsers of `workbench`."""
    parser = commands.add_parser(
        "sweep",
        help="compute a lab over a grid of settings",
        description="Compute a lab over the grid in a TOML spec. The same command finishes an "
        "interrupted sweep, and after widening the grid it computes only the new points.",
    )
    parser.add_argument("spec", metavar="SPEC.toml", help="the lab, its [fixed] and its [grid]")
    parser.add_argument("--out", metavar="DIR", required=True, help="the folder for the results")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="use this Dask scheduler instead of a local cluster"
    )
    where.add_argument(
        "--workers", metavar="N", type=int, help="local worker processes (default: one per core)"
    )
    parser.add_argument(
        "--wait",
        metavar="SECONDS",
        type=float,
        default=60.0,
        help="how long to wait while the scheduler has no workers (default: 60)",
    )
    parser.add_argument(
        "--retry-failed", action="store_true", help="compute stored points that failed again"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.set_defaults(handler=handle)


def handle(arguments: argparse.Namespace) -> int:
    """Run the sweep. Failed points are results too, so they leave the exit code at 0."""
    again = f"Finished points are kept in {arguments.out}; the same command computes the rest."
    try:
        from workbench.sweep import ClusterError

        try:
            _sweep(arguments)
        except (ClusterError, OSError) as error:
            print(f"The sweep stopped: {error}.\n{again}", file=sys.stderr)
            return 1
    except KeyboardInterrupt:
        print(f"Interrupted. {again}", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _sweep(arguments: argparse.Namespace) -> None:
    from workbench.sweep import engine, folder, read_spec
    from workbench.sweep.points import Points
    from workbench.sweep.spec import Spec
    from workbench.sweep.status import Status, progress_bar

    spec = Spec.of(**read_spec(arguments.spec))
    points, status = Points(spec), Status(spec.size)
    place = engine.Place(arguments.scheduler, arguments.workers, arguments.wait)
    place.check(points)
    # Unlike `sweep.run`, this never holds the whole table in memory.
    with (
        folder.writing(arguments.out, points) as writer,
        progress_bar(spec.lab.key, not arguments.quiet) as show,
    ):
        engine.complete(writer, points, place, status, show, retry_failed=arguments.retry_failed)
    print(
        f"{status.total:,} points are in {arguments.out}: "
        f"{status.computed:,} computed now, {status.stored:,} already there."
    )
    if status.failed:
        print(
            f"{status.failed:,} failed. The 'error' column says why; --retry-failed tries again.",
            file=sys.stderr,
        )
