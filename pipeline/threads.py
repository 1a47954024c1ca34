"""Threads. Arrow and the kernels release the GIL, so threads use every core with nothing to pickle."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_DEFAULT = 8  # each worker holds a part in memory


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT)


def grouped(sizes: Mapping[Item, int], most: int, workers: int) -> list[list[Item]]:
    """The items in order, in groups of up to `most` that shrink so that the workers finish together."""
    groups: list[list[Item]] = []
    left, room = sum(sizes.values()), 0
    for item, size in sizes.items():
        if not groups or size > room:
            groups.append([])
            room = min(most, left // workers)
        groups[-1].append(item)
        left, room = left - size, room - size
    return groups


def in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int = 0,
    stop: Callable[[], None] | None = None,
) -> Generator[Result, None, None]:
    """Like `map`, on threads, reading only a little ahead. At any end, `stop` may cut running work short."""
    workers = workers or default_workers()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if stop:
            stop()
        pool.shutdown(cancel_futures=True)
