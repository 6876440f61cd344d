"""One visitor's live lab: what they asked for, what is being worked out, and what is ready.

Three queues, each with a thread that lives only while it has work, compute the summary, the quick
tables and the slow ones. A queue always takes the newest request, and a result is kept only if it
is still wanted, so a stale one never replaces a newer one. No thread or result is shared between
visitors. Nothing here knows about Panel or ipywidgets.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from workbench.core import InputError, progress
from workbench.labs import Diagnostics, Lab, Result

State = Literal["waiting", "running", "done", "failed", "cancelled", "on request"]
BUSY: tuple[State, ...] = ("waiting", "running")

_PROGRESS_SECONDS = 0.25
# Slow work waits this long after a change, so that it does not compete with a moving slider.
_DEBOUNCE_SECONDS = 0.25
_LOG = logging.getLogger(__name__)


@dataclass
class Task:
    """The summary or one table at one choice of settings. `table` may be partial."""

    key: Hashable
    state: State = "waiting"
    fraction: float | None = None
    message: str = ""
    table: pd.DataFrame | None = field(default=None, repr=False)
    diagnostics: Diagnostics | None = None


@dataclass(frozen=True)
class Snapshot:
    """Everything a view shows. `tasks` belong to `result`, the last one that could be computed."""

    wanted: Lab
    options: Mapping[str, Mapping[str, str]]
    rejected: Mapping[str, str]
    summary: Task
    result: Result | None
    tasks: Mapping[str, Task]
    pinned: "Snapshot | None"

    @property
    def errors(self) -> list[str]:
        failure = [self.summary.message] if self.summary.state == "failed" else []
        return [*self.rejected.values(), *failure]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The finished tables."""
        return {name: task.table for name, task in self.tasks.items() if task.state == "done"}

    @property
    def action(self) -> Literal["Cancel", "Resume"] | None:
        """What a visitor can do about the work, if anything."""
        if self.in_state(*BUSY):
            return "Cancel"
        return "Resume" if self.in_state("cancelled") else None

    def in_state(self, *states: State) -> list[Task]:
        return [task for task in (self.summary, *self.tasks.values()) if task.state in states]


class Session:
    """Keeps a lab's summary and the named `parts` up to date.

    `notify` is called from any thread when there is something new to show.
    """

    def __init__(self, lab: Lab, parts: Collection[str]) -> None:
        self.notify: Callable[[], object] = lambda: None
        self._parts = parts
        self._changed = threading.Condition()
        self._queues: set[str] = set()
        self._wanted = lab
        # The settings that the visitor just gave: a wrong pick among them is an error, not moved.
        self._explicit: Collection[str] = lab.settings()
        self._options: dict[str, Mapping[str, str]] = {}
        self._rejected: dict[str, str] = {}
        self._summary = Task(None)
        self._result: Result | None = None
        self._tasks: dict[str, Task] = {}
        self._pinned: Snapshot | None = None
        self._slow_work_at = 0.0

    def start(self) -> None:
        """Begin on the first settings."""
        with self._changed:
            self._dispatch()

    def change(self, name: str, read: Callable[[], object]) -> None:
        """Set one setting to what `read` returns. If that is refused, keep the last good value."""
        with self._changed:
            try:
                wanted = self._wanted.replace(**{name: read()})
            except InputError as error:
                self._rejected[name] = str(error)
            else:
                self._rejected.pop(name, None)
                if wanted.values_of([name]) != self._wanted.values_of([name]):
                    self._ask(wanted, explicit=[name])
                    return
        self.notify()

    def reject(self, name: str, message: str) -> None:
        """Record that a value given for a setting could not be used."""
        with self._changed:
            self._rejected[name] = message

    def use_preset(self, preset: str) -> None:
        """Return every setting to a preset's value."""
        with self._changed:
            self._rejected.clear()
            values = self._wanted.configure({}, preset=preset).all_values()
            self._ask(self._wanted.replace(**values), explicit=values)

    def resume(self, parts: Collection[str] | None = None) -> None:
        """Compute the named tables on request or, without names, whatever was cancelled."""
        with self._changed:
            if parts is None and self._summary.state == "cancelled":
                self._summary = Task(None)
            for name, task in self._tasks.items():
                if task.state == "cancelled" if parts is None else name in parts:
                    self._tasks[name] = Task(task.key)
            self._dispatch()

    def cancel(self) -> None:
        """Stop all work at its next report of progress."""
        with self._changed:
            for task in (self._summary, *self._tasks.values()):
                if task.state in BUSY:
                    task.state = "cancelled"
            self._changed.notify_all()
        self.notify()

    def press(self, action: str) -> None:
        """Do the `Snapshot.action` that the visitor saw, which may no longer be the newest."""
        (self.cancel if action == "Cancel" else self.resume)()

    def close(self) -> None:
        """Stop for good, when the visitor has left."""
        self.notify = lambda: None
        self.cancel()

    def toggle_pin(self) -> None:
        """Keep the present result to compare the next ones with, or let it go."""
        with self._changed:
            self._pinned = None if self._pinned or not self._result else self.snapshot()
        self.notify()

    def wait(self, timeout: float | None = None) -> Snapshot:
        """Return the state once nothing is left to compute, or after `timeout` seconds."""
        with self._changed:
            self._changed.wait_for(lambda: not self._busy(), timeout)
            return self.snapshot()

    def snapshot(self) -> Snapshot:
        """Return a copy of the state, which later work leaves alone."""
        with self._changed:
            settings = self._wanted.settings()
            return Snapshot(
                self._wanted,
                dict(self._options),
                {
                    name: message
                    for name, message in self._rejected.items()
                    if name not in settings or self._wanted.uses(name)
                },
                replace(self._summary),
                self._result,
                {name: replace(task) for name, task in self._tasks.items()},
                self._pinned,
            )

    def _ask(self, wanted: Lab, explicit: Collection[str]) -> None:
        self._wanted, self._explicit = wanted, explicit
        self._rejected = {
            name: message for name, message in self._rejected.items() if name in wanted.settings()
        }
        self._summary.state = "cancelled"
        self._summary = Task(None)
        self._slow_work_at = time.monotonic() + _DEBOUNCE_SECONDS
        self._dispatch()

    def _busy(self) -> bool:
        return any(task.state in BUSY for task in (self._summary, *self._tasks.values()))

    def _dispatch(self) -> None:
        for queue in ("summary", "quick", "slow", "ticker"):
            if queue not in self._queues and (self._next(queue) or queue == "ticker"):
                self._queues.add(queue)
                work = self._tick if queue == "ticker" else self._drain
                threading.Thread(target=work, args=(queue,), daemon=True).start()

    def _next(self, queue: str) -> tuple[str, Task] | None:
        if queue == "summary":
            return ("", self._summary) if self._summary.state == "waiting" else None
        declared = self._wanted.parts()
        for name, task in self._tasks.items():
            if task.state == "waiting" and queue == ("slow" if declared[name].slow else "quick"):
                return name, task
        return None

    def _tick(self, queue: str) -> None:
        """Show progress now and then. Work that ends sooner repaints once, without flicker."""
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: not self._busy(), _PROGRESS_SECONDS):
                    self._queues.remove(queue)
                    return
            self.notify()

    def _drain(self, queue: str) -> None:
        while True:
            with self._changed:
                while queue == "slow" and (pause := self._slow_work_at - time.monotonic()) > 0:
                    self._changed.wait(pause)
                if (found := self._next(queue)) is None:
                    self._queues.remove(queue)
                    quick_tables_follow = queue == "summary" and "quick" in self._queues
                    break
                name, task = found
                task.state = "running"
                lab = self._result.lab if name and self._result else self._wanted
            self._run(task, lab, name)
        if not quick_tables_follow:
            self.notify()

    def _run(self, task: Task, lab: Lab, name: str) -> None:
        def listener(fraction: float | None, message: str) -> None:
            if task.state != "running":
                raise progress.Cancelled
            if fraction is not None:
                task.fraction, task.message = fraction, message

        state: State = "done"
        message = ""
        try:
            with progress.listen(listener):
                if name:
                    for table in lab.stream(name):
                        task.table = table
                        progress.report()
                else:
                    self._summarise(task, lab)
        except progress.Cancelled:
            return
        except InputError as error:
            state, message = "failed", str(error)
            task.diagnostics = None if name else lab.clues()
        except Exception as error:
            _LOG.exception("The %s lab failed", lab.key)
            state, message = (
                "failed",
                f"The workbench failed here ({type(error).__name__}: {error})",
            )
        with self._changed:
            if task.state == "running":
                task.state, task.message = state, message
            self._changed.notify_all()

    def _summarise(self, task: Task, lab: Lab) -> None:
        lab = self._settle_picks(task, lab)
        for summary in lab.summaries():
            with self._changed:
                progress.report()
                self._result = Result(lab, summary)
                self._renew_tasks(lab)

    def _settle_picks(self, task: Task, lab: Lab) -> Lab:
        """Move each pick that another setting made impossible to its first option."""
        for name, options in lab.picks():
            with self._changed:
                progress.report()
                self._options[name] = options
                if getattr(lab, name) in options:
                    continue
                if name in self._explicit or not options:
                    break
                lab = self._wanted = lab.replace(**{name: next(iter(options))})
            return self._settle_picks(task, lab)
        return lab

    def _renew_tasks(self, lab: Lab) -> None:
        old, self._tasks = self._tasks, {}
        for name in filter(lab.offers, self._parts):
            declared = lab.parts()[name]
            key = lab.values_of(declared.reads)
            if name in old and old[name].key == key and old[name].state != "cancelled":
                self._tasks[name] = old.pop(name)
            else:
                self._tasks[name] = Task(key, "on request" if declared.on_request else "waiting")
        for task in old.values():
            task.state = "cancelled"
        self._dispatch()
