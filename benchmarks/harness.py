"""Timing and reporting for every benchmark. Run them one at a time, on a quiet machine."""

import os
import platform
import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 5, *, warm: bool = True) -> float:
    """Return the median wall time of `work`, after one untimed call unless `warm` is off."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_turn(*works: Callable[[], object], repeats: int) -> list[float]:
    """Return each one's median time. Taking turns spreads the machine's slow spells evenly."""
    rounds = [[seconds(work, 1, warm=False) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def heading(title: str) -> None:
    """Start a Markdown table of results, naming the machine."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"\n## {title} ({machine})\n\n| Measure | Result | Target |\n|---|---|---|")


def row(measure: str, result: str, target: str = "", met: bool | None = None) -> None:
    """Report one measurement and, if it has a target, whether that was met."""
    verdict = "" if met is None else ": met" if met else ": **missed**"
    print(f"| {measure} | {result} | {target}{verdict} |", flush=True)
