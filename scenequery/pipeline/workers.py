"""Running work side by side, in order, with a bounded queue and a report of progress."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import numpy as np

BATCH = 500

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and its total."""


def silent(step: str, done: int, total: int) -> None:
    """The progress report that says nothing."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager[object]:
    """For many small products. On a busy machine, BLAS's threads only wait for each other."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


@contextmanager
def thread_pool(jobs: int) -> Iterator[Executor]:
    """Threads whose BLAS calls stay on one core each.

    Decoders, ONNX Runtime and NumPy all release the GIL, so threads fill the cores without the
    start-up time and memory of processes. Leaving does not wait, so that Ctrl-C is prompt.
    """
    executor = ThreadPoolExecutor(jobs)
    with one_blas_thread():
        try:
            yield executor
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def map_ahead(
    executor: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, in order, keeping at most `ahead` in flight."""
    flying: deque[tuple[Item, Future[Result]]] = deque()
    for item in items:
        flying.append((item, executor.submit(function, item)))
        while flying and (len(flying) >= ahead or flying[0][1].done()):
            item, future = flying.popleft()
            yield item, future.result()
    while flying:
        item, future = flying.popleft()
        yield item, future.result()


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], step: str, progress: Progress
) -> list[Result]:
    results = []
    progress(step, 0, len(items))
    with thread_pool(cores := usable_cores()) as executor:
        for _, result in map_ahead(executor, function, items, 4 * cores):
            results.append(result)
            progress(step, len(results), len(items))
    return results


def map_in_batches(
    function: Callable[[np.ndarray], Result], rows: np.ndarray, step: str, progress: Progress
) -> list[Result]:
    """Progress is counted in rows. One batch is too quick to be worth a thread or a report."""
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    if len(batches) <= 1:
        return list(map(function, batches))

    def in_rows(step: str, done: int, total: int) -> None:
        progress(step, min(done * BATCH, len(rows)), len(rows))

    return map_in_threads(function, batches, step, in_rows)
