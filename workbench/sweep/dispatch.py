"""Hands batches of points to Dask, one for each worker thread at a time.

So few tasks keep the driver's memory flat, and let sweeps that share a cluster take turns.
"""

import math
import queue
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Generator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np

import workbench
from workbench.core.checks import Ints
from workbench.sweep import worker
from workbench.sweep.cluster import ClusterError
from workbench.sweep.points import Points
from workbench.sweep.table import Rows
from workbench.sweep.worker import Batch

_BATCH_SECONDS = 0.5
# At most what the driver spends on a batch. On a large cluster, batches lengthen so it keeps up.
_DRIVER_SECONDS = 0.02
_MAX_BATCH = 5_000
_TICK = 0.2
_RECOUNT_SECONDS = 1.0
_HANDOVER_SECONDS = 30.0
_KILLED = "the worker died each time it ran this point; it may have run out of memory"


@dataclass(frozen=True)
class _Task:
    indices: Ints
    worker: str
    alone: bool


class Dispatcher:
    """Computes the points with the given numbers, each exactly once."""

    def __init__(self, client: Any, points: Points, indices: Ints, *, wait: float) -> None:
        self.threads: dict[str, int] = {}
        self._client, self._points, self._wait = client, points, wait
        self._waiting: deque[Ints] = deque([indices])
        self._suspects: deque[Ints] = deque()
        self._running: dict[Any, _Task] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._left = len(indices)
        self._batch_size = 1
        self._counted_at = -math.inf
        self._had_workers_at = time.monotonic()

    def batches(self) -> Generator[Batch | None, None, None]:
        """Yield results as they come, and None a few times a second while none do."""
        job = None
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # a user's file, once
                job = self._submit(worker.unpack, worker.pack(self._points))
            self._fill(job)
            while self._left:
                batch = self._collect()
                self._fill(job)  # before the caller stores the batch, so that no worker waits
                yield batch
        except (OSError, CancelledError) as error:
            raise ClusterError(f"the connection to the scheduler was lost ({error})") from None
        finally:
            for future in filter(None, (*self._running, job)):
                future.release()

    @property
    def _slots(self) -> int:
        return sum(self.threads.values())

    @property
    def _seconds(self) -> float:
        return max(_BATCH_SECONDS, _DRIVER_SECONDS * self._slots)

    def _submit(self, function: Any, *arguments: Any, **options: Any) -> Any:
        if self._client.status != "running":
            raise OSError(f"its client is {self._client.status}")
        key = f"sweep-{function.__name__}-{uuid.uuid4().hex}"
        return self._client.submit(function, workbench.__version__, *arguments, key=key, **options)

    def _fill(self, job: Any) -> None:
        self._count_workers()
        if self._suspects or any(task.alone for task in self._running.values()):
            if self.threads and not self._running:
                self._start(job, self._suspects.popleft(), next(iter(self.threads)), alone=True)
            return
        busy = Counter(task.worker for task in self._running.values())
        for address, threads in self.threads.items():
            for _ in range(threads - busy[address]):
                if self._waiting:
                    self._start(job, self._take(), address, alone=False)

    def _take(self) -> Ints:
        size = min(self._batch_size, math.ceil(self._left / self._slots))
        indices = self._waiting.popleft()
        if len(indices) > size:
            self._waiting.appendleft(indices[size:])
        return indices[:size]

    def _start(self, job: Any, indices: Ints, address: str, *, alone: bool) -> None:
        # Left to itself, Dask would queue every batch on the worker that holds the job.
        future = self._submit(
            worker.compute,
            job,
            indices,
            2 * self._seconds,
            workers=[address],
            allow_other_workers=True,
        )
        self._running[future] = _Task(indices, address, alone)
        future.add_done_callback(self._finished.put)

    def _count_workers(self) -> None:
        now = time.monotonic()
        if self.threads and now - self._counted_at < _RECOUNT_SECONDS:
            return
        if self._client.status != "running":
            raise OSError(f"its client is {self._client.status}")
        self.threads, self._counted_at = self._client.nthreads(), now
        if self.threads:
            self._had_workers_at = now
        elif now - self._had_workers_at > self._wait:
            raise ClusterError(f"the scheduler has had no worker for {self._wait:g} seconds")

    def _collect(self) -> Batch | None:
        from distributed import KilledWorker

        try:
            future = self._finished.get(timeout=_TICK)
        except queue.Empty:
            return None
        task = self._running.pop(future)
        try:
            # The timeout matters if the worker dies between finishing and handing over.
            batch: Batch = future.result(timeout=_HANDOVER_SECONDS)
        except KilledWorker:
            return self._after_deaths(task)
        except TimeoutError:
            self._waiting.appendleft(task.indices)
            return None
        except (OSError, CancelledError):
            raise
        except Exception as error:
            raise ClusterError(
                f"the cluster cannot run this sweep: {error}. Its scheduler and workers need the "
                "same versions of Python and of the workbench as this machine"
            ) from error
        finally:
            future.release()
        done = len(batch.rows)
        if done < len(task.indices):
            self._waiting.appendleft(task.indices[done:])
        fitting = int(self._seconds * done / max(batch.seconds, 1e-6))
        self._batch_size = max(1, min(fitting, 8 * self._batch_size, _MAX_BATCH))
        self._left -= done
        return batch

    def _after_deaths(self, task: _Task) -> Batch | None:
        """Narrow down which point kills its workers. It is blamed only after running alone."""
        if len(task.indices) > 1:
            self._waiting.extendleft(reversed(np.split(task.indices, len(task.indices))))
        elif not task.alone:
            self._suspects.append(task.indices)
        else:
            rows = Rows(self._points.spec.lab)
            rows.fail(self._points[int(task.indices[0])], _KILLED)
            self._left -= 1
            return Batch(rows.table(), set(), 0.0)
        return None
