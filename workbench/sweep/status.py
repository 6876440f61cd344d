"""How far a sweep has come, and the progress bar that shows it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_LOG_EVERY = 10.0  # seconds between lines, where there is no terminal to draw on


@dataclass
class Status:
    """Counts of points. `stored` ones were in the folder already; `failed` includes theirs."""

    total: int
    stored: int = 0
    computed: int = 0
    failed: int = 0
    workers: int = 0
    # The pace is measured from the first result, since starting and compiling happen once.
    _first: tuple[float, int] | None = field(default=None, repr=False)
    _latest: float = field(default=0.0, repr=False)

    @property
    def done(self) -> int:
        return self.stored + self.computed

    def count(self, computed: int, failed: int) -> None:
        """Add a batch of results."""
        self.computed += computed
        self.failed += failed
        self._latest = time.monotonic()
        self._first = self._first or (self._latest, self.computed)

    def seconds_left(self) -> float | None:
        """Return the time that the rest will take at the pace so far, once there is a pace."""
        if self._first is None or self.computed - self._first[1] < max(self.workers, 1):
            return None
        pace = (self._latest - self._first[0]) / (self.computed - self._first[1])
        return pace * (self.total - self.done)

    def __str__(self) -> str:
        words = [f"{self.done:,} of {self.total:,} points"]
        if self.failed:
            words.append(f"{self.failed:,} failed")
        if self.done < self.total:
            left = self.seconds_left()
            if not self.workers:
                words.append("waiting for workers")
            else:
                words.append("estimating time left" if left is None else f"{duration(left)} left")
        return ", ".join(words)


def duration(seconds: float) -> str:
    """Write a rough time.

    >>> [duration(seconds) for seconds in (0.2, 89, 600, 7500)]
    ['1 s', '89 s', '10 min', '2 h 5 min']
    """
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


@contextmanager
def progress_bar(title: str, wanted: bool | None) -> Iterator[Callable[[Status], None]]:
    """Yield a function that shows a status. By default only terminals and notebooks see one."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    if wanted is False or not (live or wanted):
        yield lambda status: None
    elif not live:
        yield _log_lines(title)
    else:
        columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console, refresh_per_second=4) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda status: bar.update(
                task, description=str(status), completed=status.done, total=status.total
            )
            bar.refresh()  # a notebook would otherwise keep the last timed drawing


def _log_lines(title: str) -> Callable[[Status], None]:
    due = 0.0
    estimated = False

    def show(status: Status) -> None:
        nonlocal due, estimated
        first_estimate = not estimated and status.seconds_left() is not None
        if status.done < status.total and (first_estimate or time.monotonic() >= due):
            print(f"{title}: {status}", file=sys.stderr, flush=True)
            due, estimated = time.monotonic() + _LOG_EVERY, estimated or first_estimate

    return show
