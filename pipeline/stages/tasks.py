"""Run a slow model on groups of sentences, and save its results as they come."""

import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.models.inference.runtime import batch_size, has_gpu
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.stage import Setup, Task
from caifeng.pipeline.threads import default_workers, in_order

# A kill loses no more than this many sentences (more on a GPU), or this long of a slow model's work.
SAVED_TOGETHER, SAVED_SECONDS = 256, 20


def not_among(texts: pa.ChunkedArray, cached: pa.Table) -> pa.Array:
    """The distinct texts that the table lacks."""
    return texts.filter(pc.invert(pc.is_in(texts, column(cached, "text")))).unique()


def group_size(sentences: int, setup: Setup) -> int:
    if has_gpu() or setup.run_elsewhere:
        return batch_size(SAVED_TOGETHER)
    workers = setup.settings.workers or default_workers()
    return min(SAVED_TOGETHER, max(1, -(-sentences // workers)))  # a small job, too, uses every core


def run_task(task: Task, rows: Any, size: int, keep: Callable[[pa.Table], None], setup: Setup) -> None:
    """Give the model `size` rows at a time. `keep` gets the results as it goes, and when it is stopped."""
    if not len(rows):
        return
    unsaved: deque[pa.Table] = deque()

    def save() -> None:
        if tables := [unsaved.popleft() for _ in range(len(unsaved))]:
            keep(pa.concat_tables(tables).combine_chunks())

    counts = _work(task, [rows[at : at + size] for at in range(0, len(rows), size)], unsaved, setup)
    due, waiting = time.monotonic() + SAVED_SECONDS, 0
    try:
        with closing(counts), setup.progress.task(task.title, len(rows)) as advance:
            for count in counts:
                advance(count)
                if (waiting := waiting + count) >= SAVED_TOGETHER or time.monotonic() > due:
                    save()
                    due, waiting = time.monotonic() + SAVED_SECONDS, 0
    finally:
        save()


def _work(
    task: Task, groups: list[Any], unsaved: deque[pa.Table], setup: Setup
) -> Generator[int, None, None]:
    """Add each group's result to `unsaved`, and yield its size."""
    if setup.run_elsewhere and not task.server:  # a server does the work itself, and its key stays here
        with closing(setup.run_elsewhere(task, groups)) as tables:
            for table in tables:
                unsaved.append(table)
                yield len(table)
        return
    model = task.load(setup.settings)

    def work(group: Any) -> int:
        unsaved.append(model(group))  # here, so that it is saved even if an earlier group fails
        return len(group)

    yield from (
        map(work, groups) if task.threads is None else in_order(work, groups, task.threads, model.close)
    )
