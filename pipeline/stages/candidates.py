"""Fill the cache of contexts: write the candidates that are missing, and score them."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.models.inference.runtime import batch_size, has_gpu
from caifeng.models.llm.hugging_face import SENTENCES_A_CALL
from caifeng.pipeline import generators, judges
from caifeng.pipeline.schema import column
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.stage import Setup, Task
from caifeng.pipeline.storage.contexts import SCORED_CANDIDATES, blank_forgotten
from caifeng.pipeline.threads import default_workers, in_order

# A kill loses no more than this many sentences (more on a GPU), or this long of a slow model's work.
SAVED_TOGETHER, SAVED_SECONDS = 256, 20


def scored(setup: Setup) -> pa.Table:
    """The SCORED_CANDIDATES that the cache has for this generator and judge."""
    return setup.contexts.read(scores_signature(setup.settings), SCORED_CANDIDATES)


def scores_signature(settings: Settings) -> str:
    return judges.signature(settings, generators.identity(settings.backtranslate).signature)


def fill(texts: pa.ChunkedArray, setup: Setup) -> None:
    """Give the texts scored candidates. Unless `setup` may generate, it writes none, and asks no server."""
    if not len(unscored := _not_among(texts, scored(setup))):
        return
    generator = generators.identity(setup.settings.backtranslate).signature
    if setup.generate:
        _write(_not_among(unscored, setup.contexts.read(generator)).to_pylist(), generator, setup)
    if setup.generate or not setup.settings.judge.server:
        written = setup.contexts.read(generator).combine_chunks()
        _score(written.take(pc.index_in(unscored, column(written, "text")).drop_null()), setup)


def _not_among(texts: pa.ChunkedArray, cached: pa.Table) -> pa.Array:
    return texts.filter(pc.invert(pc.is_in(texts, column(cached, "text")))).unique()


def _load_writer(settings: Settings) -> generators.Writer:
    return generators.writer(settings.backtranslate)


def _write(texts: list[str], generator: str, setup: Setup) -> None:
    options, title = setup.settings.backtranslate, "writing contexts"
    if options.server:
        size, task = 1, Task(title, _load_writer, options.concurrency, server=True)
    elif options.is_language_model:
        size, task = SENTENCES_A_CALL, Task(title, _load_writer, None, large=True)
    else:
        size, task = _group_size(len(texts), setup), Task(title, _load_writer, setup.settings.workers)
    _run(task, _pieces(sorted(texts, key=len), size), generator, setup)


def _score(written: pa.Table, setup: Setup) -> None:
    settings, title = setup.settings, "judging pairs"
    if settings.judge.server:
        size = max(1, settings.judge.pairs // settings.backtranslate.candidates)
        task = Task(title, judges.Scorer, settings.judge.concurrency, server=True)
    else:
        size, task = _group_size(len(written), setup), Task(title, judges.Scorer, settings.workers)
    by_length = written.take(pc.sort_indices(pc.utf8_length(written["text"])))
    _run(task, _pieces(by_length, size), scores_signature(settings), setup)


def _group_size(sentences: int, setup: Setup) -> int:
    if has_gpu() or setup.run_elsewhere:
        return batch_size(SAVED_TOGETHER)
    workers = setup.settings.workers or default_workers()
    return min(SAVED_TOGETHER, max(1, -(-sentences // workers)))  # a small job, too, uses every core


def _pieces(rows: Any, size: int) -> list[Any]:
    return [rows[at : at + size] for at in range(0, len(rows), size)]


def _run(task: Task, groups: list[Any], signature: str, setup: Setup) -> None:
    """The results are saved as it goes, and when it is stopped."""
    if not groups:
        return
    unsaved: deque[pa.Table] = deque()

    def save() -> None:
        if tables := [unsaved.popleft() for _ in range(len(unsaved))]:
            rows = pa.concat_tables(tables).combine_chunks()
            setup.contexts.add(signature, blank_forgotten(rows, setup.tombstones))

    counts = _work(task, groups, unsaved, setup)
    due, waiting = time.monotonic() + SAVED_SECONDS, 0
    try:
        with closing(counts), setup.progress.task(task.title, sum(map(len, groups))) as advance:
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
