"""Working on the pieces or columns of a large table at once. Arrow and NumPy free the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from workbench.core import progress, threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8
_MIN_ROWS = 20_000  # below this, threads mostly wait for one another


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], *, rows: int = _MIN_ROWS
) -> list[Result]:
    """Return each item's result, in order, using threads if the table has enough `rows`."""
    message = "Reading the file"
    if len(items) < 2 or rows < _MIN_ROWS:
        return [work(item) for item in progress.steps(items, message)]
    pool = ThreadPoolExecutor(min(_MAX_THREADS, threads.count()))
    try:
        # The copied context lets the work be cancelled from inside a thread.
        pending = [pool.submit(copy_context().run, work, item) for item in items]
        return [result.result() for result in progress.steps(pending, message)]
    finally:
        pool.shutdown(cancel_futures=True)
