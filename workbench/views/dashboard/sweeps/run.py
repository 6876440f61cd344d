"""One visitor's sweep, running in the background on the cluster that all visitors share."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing

import pandas as pd
import pyarrow as pa

from workbench.core import InputError, threads
from workbench.sweep import ClusterError, engine, table
from workbench.sweep.points import Points
from workbench.sweep.spec import Spec
from workbench.sweep.status import Status, duration

MAX_POINTS = 2_500
MAX_SECONDS = 600
MAX_AT_ONCE = 20

_log = logging.getLogger("workbench.sweep")
_places = threading.BoundedSemaphore(MAX_AT_ONCE)


def shared_place() -> engine.Place:
    """Return where visitors' sweeps run. Only the server's environment can name a scheduler."""
    if address := os.environ.get("WORKBENCH_SCHEDULER"):
        return engine.Place(scheduler=address)
    return engine.Place(workers=threads.count())


class Run:
    """Starts at once. Its thread calls `notify` a few times a second, and at the end."""

    def __init__(self, spec: Spec, notify: Callable[[], object] = lambda: None) -> None:
        spec.check_size(MAX_POINTS)
        points, place = Points(spec), shared_place()
        place.check(points)
        self.spec = spec
        self.status = Status(spec.size)
        self.notify = notify
        self.labels: set[table.Label] = set()
        self.stopped_because: str | None = None
        self.finished = threading.Event()
        self._cancelled = threading.Event()
        self._tables: list[pa.Table] = [table.Rows(spec.lab).table()]
        if not _places.acquire(blocking=False):
            raise InputError(f"{MAX_AT_ONCE} sweeps are running on this server; try again shortly")
        threading.Thread(target=self._work, args=(points, place), daemon=True).start()

    def cancel(self) -> None:
        """Stop soon, keeping the rows so far."""
        self._cancelled.set()

    def rows(self) -> pd.DataFrame:
        """Return the rows so far, in the order of the grid."""
        return table.frame(table.join(self._tables), self.spec.written()["grid"])

    def _work(self, points: Points, place: engine.Place) -> None:
        try:
            self.stopped_because = self._collect(points, place)
        except (ClusterError, InputError):
            # The message may hold the scheduler's address, which is not the visitor's business.
            _log.exception("A visitor's sweep stopped")
            self.stopped_because = "the server's cluster is not available"
        except Exception:
            _log.exception("A visitor's sweep failed")
            self.stopped_because = "of a fault in the workbench, which the server's log describes"
        finally:
            _places.release()
            self.finished.set()
            self.notify()

    def _collect(self, points: Points, place: engine.Place) -> str | None:
        deadline = time.monotonic() + MAX_SECONDS
        with closing(engine.compute(points, place, self.status)) as batches:
            for batch in batches:
                if batch is not None:
                    self.labels = self.labels | batch.labels
                    self._tables = [table.join([*self._tables, batch.rows]).combine_chunks()]
                if self.status.done == self.status.total:
                    break
                self.notify()
                if self._cancelled.is_set():
                    return "you cancelled it"
                if time.monotonic() > deadline:
                    return f"a sweep on this page may take at most {duration(MAX_SECONDS)}"
        return None
