"""One run of a sweep: find what is missing, compute it, and store it."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.core import InputError, checks, device
from workbench.core.checks import Ints
from workbench.sweep import cluster, inputs
from workbench.sweep.dispatch import Dispatcher
from workbench.sweep.folder import Writer
from workbench.sweep.points import Points
from workbench.sweep.status import Status
from workbench.sweep.worker import Batch


@dataclass(frozen=True)
class Place:
    """Where to compute: on a scheduler's workers, or on so many local ones."""

    scheduler: Any = None
    workers: int | None = None
    wait: float = 60.0

    def check(self, points: Points) -> None:
        """Refuse what cannot work, before any folder or cluster is touched."""
        checks.number("wait", self.wait, above=0, at_most=1e6)
        if self.workers is not None:
            checks.integer("workers", self.workers, at_least=1, at_most=cluster.MAX_WORKERS)
            if self.scheduler is not None:
                raise InputError("workers sizes a local cluster, so it cannot go with a scheduler")
        inputs.fetched(points)
        # Another machine's workers may have the GPU that this one lacks.
        if self.scheduler is None and "cuda" in points.values_in_use("device"):
            device.resolve("cuda")


def compute(
    points: Points,
    place: Place,
    status: Status,
    indices: Ints | None = None,
    ready: Callable[[], None] = lambda: None,
) -> Generator[Batch | None, None, None]:
    """Yield batches, or None while waiting, keeping `status` current. Closing it cancels."""
    if indices is None:
        indices = np.arange(points.spec.size, dtype=np.int64)
    workers = None if place.workers is None else int(place.workers)
    with cluster.connected(place.scheduler, workers, len(indices)) as client:
        ready()
        dispatcher = Dispatcher(client, points, indices, wait=place.wait)
        with closing(dispatcher.batches()) as batches:
            for batch in batches:
                status.workers = len(dispatcher.threads)
                if batch is not None:
                    status.count(len(batch.rows), len(batch.rows) - batch.rows["error"].null_count)
                yield batch


def complete(
    writer: Writer,
    points: Points,
    place: Place,
    status: Status,
    show: Callable[[Status], None],
    *,
    retry_failed: bool = False,
) -> None:
    """Compute the points that a folder lacks. If it lacks none, no cluster is started."""
    missing, again = _missing(writer, points, status, retry_failed=retry_failed)
    show(status)
    if not len(missing):
        writer.begin()
        return
    # The folder changes only once the cluster has answered.
    with closing(compute(points, place, status, missing, lambda: writer.begin(again))) as batches:
        for batch in batches:
            writer.add(None if batch is None else batch.rows)
            show(status)


def _missing(
    writer: Writer, points: Points, status: Status, *, retry_failed: bool
) -> tuple[Ints, list[str]]:
    failed = writer.failures()
    needed = np.ones(points.spec.size, dtype=bool)
    again = []
    for index in range(points.spec.size if failed else 0):
        key = points[index].key
        if retry_failed and failed.get(key):
            again.append(key)
        elif key in failed:
            needed[index] = False
            status.stored += 1
            status.failed += failed[key]
    return np.flatnonzero(needed), again
