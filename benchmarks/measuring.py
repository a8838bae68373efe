"""Clocks and the table of results."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

# A child inherits its parent's peak memory, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None


def timed(work: Callable[[], object], repeats: int = 1) -> Cost:
    """The median of some runs."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return Cost(statistics.median(seconds))


def python(*arguments: object, repeats: int = 1) -> Cost:
    """A whole process, with its peak resident memory."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    runs = []
    for _ in range(repeats):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        runs.append(tuple(map(float, done.stdout.split())))
    seconds, peak = sorted(runs)[len(runs) // 2]
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def command(*arguments: object, repeats: int = 1) -> Cost:
    return python("-m", "scenequery", *arguments, repeats=repeats)


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| work | through | time | peak | compared |\n|---|---|--:|--:|---|")


def row(work: str, through: str, cost: Cost, compared: str = "") -> Cost:
    seconds = f"{cost.seconds:.2f} s" if cost.seconds >= 1 else f"{1000 * cost.seconds:.3g} ms"
    peak = f"{cost.megabytes:.0f} MB" if cost.megabytes else ""
    print(f"| {work} | {through} | {seconds} | {peak} | {compared} |", flush=True)
    return cost
