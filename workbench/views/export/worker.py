"""A second process for the dashboard's exports.

Matplotlib and HoloViews keep global state, so drawing on a thread could disturb live charts,
and drawing on the event loop would hold up every visitor.
"""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar, cast

from workbench.labs import pickling

Value = TypeVar("Value")

_lock = threading.Lock()
_pool: ProcessPoolExecutor | None = None


def call(function: Callable[..., Value], *arguments: Any) -> Value:
    """Run a function in the export process, which starts on first use, and wait for it."""
    global _pool
    with _lock:
        if _pool is None:
            context = multiprocessing.get_context("spawn")
            _pool = ProcessPoolExecutor(1, context, initializer=_follow_the_server)
        pool = _pool
    try:
        return cast(Value, pool.submit(_run, pickling.dumps((function, arguments))).result())
    except BrokenProcessPool:
        with _lock:
            _pool = None if _pool is pool else _pool
        raise


def _run(packed: bytes) -> Any:
    try:
        function, arguments = pickle.loads(packed)
        return function(*arguments)
    except Exception as error:  # HoloViews raises errors that cannot be pickled
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def _follow_the_server() -> None:
    """Leave Ctrl-C to the server, and exit when it does, even if it is killed."""

    def watch() -> None:
        if (server := multiprocessing.parent_process()) is not None:
            server.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
