"""The backtranslate stage: write candidate contexts, keep them, and choose one for each sentence."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.models.inference.runtime import batch_size
from caifeng.models.llm.hugging_face import SENTENCES_A_CALL
from caifeng.pipeline import generators
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.scored import TOXICITY
from caifeng.pipeline.stages.stage import Evidence, Input, Setup, Stage, Threshold
from caifeng.pipeline.storage.contexts import blank_forgotten
from caifeng.pipeline.storage.signatures import Code, sign_fields
from caifeng.pipeline.threads import default_workers, in_order

# A kill loses no more than this many sentences (more on a GPU), or this long of a slow model's work.
SAVED_TOGETHER, SAVED_SECONDS = 256, 20


def _judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged | None]:
    if not (setup.generate or setup.earlier_pairs or setup.contexts.files()):
        return iter([None] * len(parts))
    texts = [column(part.read(["text"]), "text") for part in parts]
    if setup.generate:
        write_missing(pa.chunked_array(texts, pa.string()), setup)
    name, signature = generators.identity(setup.settings.backtranslate)
    written = setup.contexts.read(signature).combine_chunks()
    found = pc.index_in(pa.chunked_array(texts, pa.string()), written["text"].combine_chunks())
    starts = np.cumsum([0, *map(len, texts)])

    def judged(at: int) -> Judged | None:
        places = found[starts[at] : starts[at + 1]].combine_chunks()
        if places.null_count and setup.earlier_pairs is None:
            return None
        rows, known = parts[at].read(), places.is_valid()
        offered = column(written, "candidates").take(places.drop_null())
        chosen = _chosen(rows.filter(known), offered, name, setup.settings)
        if not places.null_count:
            return chosen
        carried = _carried_over(rows.filter(pc.invert(known)), setup)
        return chosen._replace(kept=pa.concat_tables([chosen.kept, carried]))

    return in_order(judged, range(len(parts)), setup.settings.workers)


def _chosen(rows: pa.Table, offered: pa.ListArray, model: str, settings: Settings) -> Judged:
    """If no candidate of a row passes, reject the row with its best candidate's reason."""
    texts = column(rows, "text")
    offers = ranked(texts, offered, settings)
    best = offers.take(np.searchsorted(offers["row"].to_numpy(), np.arange(len(rows))))
    context = column(best, "context")
    pairs = with_columns(rows, context=context, response=texts, score=best["score"], model=model)
    return Judged.of(pairs, Verdicts(column(best, "reason"), context))


def _carried_over(rows: pa.Table, setup: Setup) -> pa.Table:
    """The earlier pairs of these sentences, unless today's settings find fault with their contexts."""
    earlier = setup.earlier_pairs
    assert earlier is not None
    earlier = earlier.take(pc.index_in(rows["text"], column(earlier, "response")))
    pairs = with_columns(
        rows,
        context=earlier["context"],
        response=rows["text"],
        score=earlier["score"],
        model=earlier["model"],
    ).filter(earlier["context"].is_valid())
    contexts = column(pairs, "context")
    sound = pc.and_(
        setup.settings.clean.apply(contexts).verdicts.kept, setup.settings.toxicity.judge(contexts).kept
    )
    return pairs.filter(sound)


def ranked(texts: pa.Array, offered: pa.ListArray, settings: Settings) -> pa.Table:
    """The `row`, `context`, `score` and `reason` of each candidate. A row's best comes first."""
    options, rows = settings.backtranslate, pc.list_parent_indices(offered).to_numpy()
    contexts, likelihood, prior, fault = offered.flatten().flatten()
    scores, verdicts = options.rules().judge(
        contexts, texts.take(rows), likelihood.to_numpy(), prior.to_numpy(), own=not options.is_language_model
    )
    cleaned = settings.clean.apply(contexts)
    toxic = Verdicts.from_masks(toxic=pc.invert(settings.toxicity.judge(cleaned.texts).kept))
    short = pc.less(pc.utf8_length(cleaned.texts), options.min_chars)
    unclean = Verdicts.from_masks(unclean=pc.or_(pc.invert(cleaned.verdicts.kept), short))
    reasons = pc.coalesce(toxic.reasons, fault, unclean.reasons, verdicts.reasons)
    scores = scores.round(3).astype(np.float32)
    table = pa.table({"row": rows, "context": cleaned.texts, "score": scores, "reason": reasons})
    return table.take(np.lexsort((-scores, np.asarray(reasons.is_valid()), rows)))


def write_missing(texts: pa.ChunkedArray, setup: Setup) -> None:
    """Write candidates for the texts that have none. They are saved as it goes, and when it is stopped."""
    options = setup.settings.backtranslate
    generator = generators.identity(options).signature
    known = pc.is_in(texts, setup.contexts.read(generator)["text"].combine_chunks())
    if not (missing := sorted(texts.filter(pc.invert(known)).unique().to_pylist(), key=len)):
        return
    size = batch_size(SAVED_TOGETHER)
    if options.is_language_model:
        size = 1 if options.server else SENTENCES_A_CALL
    elif size == SAVED_TOGETHER and not setup.write_elsewhere:  # a small job, too, uses every core
        size = min(size, -(-len(missing) // (setup.settings.workers or default_workers())))
    groups = [missing[at : at + size] for at in range(0, len(missing), size)]
    unsaved: deque[pa.Table] = deque()

    def save() -> None:
        if tables := [unsaved.popleft() for _ in range(len(unsaved))]:
            written = pa.concat_tables(tables).combine_chunks()
            setup.contexts.add(generator, blank_forgotten(written, setup.tombstones))

    counts = _write(groups, unsaved, setup)
    due, waiting = time.monotonic() + SAVED_SECONDS, 0
    try:
        with closing(counts), setup.progress.task("writing contexts", len(missing)) as advance:
            for count in counts:
                advance(count)
                if (waiting := waiting + count) >= SAVED_TOGETHER or time.monotonic() > due:
                    save()
                    due, waiting = time.monotonic() + SAVED_SECONDS, 0
    finally:
        save()


def _write(groups: list[list[str]], unsaved: deque[pa.Table], setup: Setup) -> Generator[int, None, None]:
    """Add each group's candidates to `unsaved`, and yield its size."""
    options = setup.settings.backtranslate
    if setup.write_elsewhere:
        with closing(setup.write_elsewhere(groups)) as tables:
            for table in tables:
                unsaved.append(table)
                yield len(table)
        return
    write = generators.writer(options)

    def work(group: list[str]) -> int:
        unsaved.append(write(group))  # here, so that it is saved even if an earlier group fails
        return len(group)

    if options.is_language_model and not options.server:  # PyTorch has threads of its own
        yield from map(work, groups)
    else:
        workers = options.concurrency if options.server else setup.settings.workers
        yield from in_order(work, groups, workers, write.close)


def _signature(setup: Setup, _: Sequence[str]) -> object:
    """Contexts are cleaned and detoxified even when the sentences are not, and may hold a forgotten text."""
    options = setup.settings.backtranslate
    filters = [stage.sign(setup, ()) for stage in (CLEAN, TOXICITY)]
    return (
        tuple(generators.identity(options)),
        sign_fields(options.rules()),
        filters,
        sorted(setup.tombstones.stones),
    )


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    written = setup.contexts.read(generators.identity(setup.settings.backtranslate).signature)
    own = written.take([pc.index(written["text"], row["text"]).as_py()])
    offers = ranked(column(own, "text"), column(own, "candidates"), setup.settings).to_pylist()
    contexts = [{"text": o["context"], "score": round(o["score"], 3), "reason": o["reason"]} for o in offers]
    lines = [(one["reason"] or "passes", f"{one['score']:6.2f}  {one['text']}") for one in contexts]
    return Evidence("the contexts written for it, best first", {"contexts": contexts}, lines)


BACKTRANSLATE = Stage(
    name="backtranslate",
    judge=_judge,
    code=Code(("pipeline.stages.backtranslate", "filters.contexts")),
    signature=_signature,
    adds=("score", "context", "response", "model"),
    pairs=True,
    needs_all=True,
    threshold=Threshold("min_score", "weak"),
    explain=_explain,
    detail_label="best context",
)
