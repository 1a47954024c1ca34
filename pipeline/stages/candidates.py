"""Fill the cache of contexts: write the candidates that are missing, and score them."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.models.llm.hugging_face import SENTENCES_A_CALL
from caifeng.pipeline import generators, judges
from caifeng.pipeline.schema import column
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.stage import Setup, Task
from caifeng.pipeline.stages.tasks import group_size, not_among, run_task
from caifeng.pipeline.storage.contexts import SCORED_CANDIDATES, blank_forgotten


def scored(setup: Setup) -> pa.Table:
    """The SCORED_CANDIDATES that the cache has for this generator and judge."""
    return setup.contexts.read(scores_signature(setup.settings), SCORED_CANDIDATES)


def scores_signature(settings: Settings) -> str:
    return judges.signature(settings, generators.identity(settings.backtranslate).signature)


def fill(texts: pa.ChunkedArray, setup: Setup) -> None:
    """Give the texts scored candidates. Unless `setup` may generate, it writes none, and asks no server."""
    if not len(unscored := not_among(texts, scored(setup))):
        return
    generator = generators.identity(setup.settings.backtranslate).signature
    if setup.generate:
        _write(not_among(unscored, setup.contexts.read(generator)).to_pylist(), generator, setup)
    if setup.generate or not setup.settings.judge.of_pairs:
        written = setup.contexts.read(generator).combine_chunks()
        _score(written.take(pc.index_in(unscored, column(written, "text")).drop_null()), setup)


def _load_writer(settings: Settings) -> generators.Writer:
    return generators.writer(settings.backtranslate)


def _write(texts: list[str], generator: str, setup: Setup) -> None:
    options, title = setup.settings.backtranslate, "writing contexts"
    if options.server:
        size, task = 1, Task(title, _load_writer, options.concurrency, server=True)
    elif options.is_language_model:
        size, task = SENTENCES_A_CALL, Task(title, _load_writer, None, large=True)
    else:
        size, task = group_size(len(texts), setup), Task(title, _load_writer, setup.settings.workers)
    run_task(task, sorted(texts, key=len), size, _keeper(generator, setup), setup)


def _score(written: pa.Table, setup: Setup) -> None:
    settings, title = setup.settings, "judging pairs"
    if settings.judge.of_pairs:
        size = max(1, settings.judge.per_request // settings.backtranslate.candidates)
        task = Task(title, judges.Scorer, settings.judge.concurrency, server=True)
    else:
        size, task = group_size(len(written), setup), Task(title, judges.Scorer, settings.workers)
    by_length = written.take(pc.sort_indices(pc.utf8_length(written["text"])))
    run_task(task, by_length, size, _keeper(scores_signature(settings), setup), setup)


def _keeper(signature: str, setup: Setup) -> Callable[[pa.Table], None]:
    return lambda rows: setup.contexts.add(signature, blank_forgotten(rows, setup.tombstones))
