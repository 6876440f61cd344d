"""How many threads a computation may start."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def count() -> int:
    """Return the size for a thread pool: the usable cores, unless a caller set a limit."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or usable or 1


@contextmanager
def limit(threads: int) -> Iterator[None]:
    """Set the size of the pools started inside the block, as a sweep's workers do.

    >>> with limit(1):
    ...     count()
    1
    """
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)
