"""Take a seeded sample through the stages, and estimate a full run from it. Only its contexts are kept."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline import generators
from caifeng.pipeline.engine.memory import MemoryPart, MemoryPlan
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.importing import counted
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import ReadOptions, open_inputs
from caifeng.pipeline.schema import PAIR, ROW, SCORED, stacked
from caifeng.pipeline.stages.funnel import Funnel
from caifeng.pipeline.stages.stage import Setup, Stage
from caifeng.pipeline.storage.json_files import read_json, write_json
from caifeng.pipeline.storage.layout import PACE, RAW
from caifeng.pipeline.storage.store import with_ids
from caifeng.pipeline.threads import default_workers, in_order

# On a few hundred rows, the built-in stages take no longer than on one. So if the sample took less than
# QUICK_SECONDS, they are timed on more rows, if there are ten times as many.
# A slow stage, which may be a paid one, never gets those.
TIMED_ROWS, QUICK_SECONDS, WARMING_ROWS = 30_000, 1.0, 30
# caifeng's own models write sentences of one length together, at over twice the speed of a few of all
# lengths. So they are timed on this many more for each worker, whose contexts are kept too.
TIMED_SENTENCES = 96


class Yield(NamedTuple):
    """How many rows a full run would keep, give or take `margin` (95%, for the luck of the sample)."""

    rows: int
    margin: int


@dataclass(frozen=True)
class Preview:
    """What became of the sample, and what that suggests for all `total` rows."""

    total: int
    sampled: int
    funnel: Funnel
    sentences: pa.Table
    pairs: pa.Table
    expected_sentences: Yield
    expected_pairs: Yield | None  # None if pairs are skipped
    expected_seconds: float | None  # None if the sample's contexts were all there, and none has been timed


class Drawn(NamedTuple):
    rows: pa.Table  # in random order, so that the first of them are a sample too
    total: int
    sources: set[str]


def draw(plan: Plan, paths: Sequence[Path], options: ReadOptions, size: int, seed: int) -> Drawn:
    """Rows of these files, or else of the project. A larger `size` keeps the same first rows."""
    if size < 1 or seed < 0:
        raise CaifengError("the sample must have 1 row or more, and its seed must be 0 or more.")
    chance, most = np.random.default_rng(seed), max(size, TIMED_ROWS)
    held, lots, total, sources = ROW.empty_table(), np.empty(0), 0, set()
    for rows in _gathered(_file_rows(plan, paths, options) if paths else _raw_rows(plan), most):
        total += len(rows)
        sources |= set(rows["source"].unique().drop_null().to_pylist())
        new = chance.random(len(rows))
        low = np.flatnonzero(new < (lots[-1] if len(lots) == most else 1))
        lots = np.concatenate([lots, new[low]])
        lowest = np.argsort(lots)[:most]
        held, lots = stacked(ROW, [held, rows.take(low)]).take(lowest), lots[lowest]
    if not total:
        raise CaifengError(f"{plan.store.root} has no rows to sample. Name a file, or crawl a source first.")
    return Drawn(held, total, sources)


def _raw_rows(plan: Plan) -> Iterator[pa.Table]:
    plan.store.verify(plan.batches)
    return in_order(lambda part: plan.read(RAW, part), plan.parts, plan.settings.workers)


def _file_rows(plan: Plan, paths: Sequence[Path], options: ReadOptions) -> Iterator[pa.Table]:
    for number, reading in enumerate(open_inputs(paths, options), len(plan.batches) + 1):
        plan.setup.progress.note(f"{reading.path_shown}: {reading.note}")
        start = 1
        for chunk in counted(reading, plan.setup.progress):
            numbered = chunk._replace(rows=with_ids(chunk.rows, number, start))
            yield plan.setup.tombstones.drop_forgotten(numbered).rows
            start += len(chunk.rows)


def _gathered(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Small tables joined into ones of at least `size` rows."""
    waiting, count = [], 0
    for table in tables:
        waiting.append(table)
        if (count := count + len(table)) >= size:
            yield stacked(ROW, waiting)
            waiting, count = [], 0
    yield stacked(ROW, waiting)


def preview(plan: Plan, drawn: Drawn, size: int) -> Preview:
    sample = drawn.rows[:size]
    curating = [stage for stage in plan.stages.values() if not stage.pairs]
    pairing = [stage for stage in plan.stages.values() if stage.pairs]
    curated, more, per_row = _curate(curating, drawn.rows, len(sample), plan.setup)
    sentences, funnel = stacked(SCORED, curated.kept()), curated.funnel()
    expected = _yield(sentences, len(sample), drawn.total)
    seconds = per_row * drawn.total
    if not pairing:
        return Preview(
            drawn.total, len(sample), funnel, sentences, PAIR.empty_table(), expected, None, seconds
        )
    paired, per_sentence = _pair(pairing, sentences, plan)
    if not plan.settings.backtranslate.is_language_model and len(more) > len(sentences):
        per_sentence = _pair(pairing, _of_middling_length(more, plan.settings.workers), plan)[1]
    pairs = stacked(PAIR, paired.kept())
    return Preview(
        drawn.total,
        len(sample),
        funnel | paired.funnel(),
        sentences,
        pairs,
        expected,
        _yield(pairs, len(sample), drawn.total),
        None if per_sentence is None else seconds + per_sentence * expected.rows,
    )


def _timed(stages: list[Stage], rows: pa.Table, setup: Setup) -> tuple[MemoryPlan, float]:
    started = time.perf_counter()
    done = MemoryPlan(stages, [MemoryPart(rows.combine_chunks())], setup).run()
    return done, time.perf_counter() - started


def _curate(
    stages: list[Stage], rows: pa.Table, size: int, setup: Setup
) -> tuple[MemoryPlan, pa.Table, float]:
    """The first `size` rows as judged, the sentences of all rows if those were timed, and a row's seconds."""
    quiet = replace(setup, progress=Progress())
    if len(rows) > size:
        _timed(stages, rows[: min(size, WARMING_ROWS)], quiet)  # it loads the models
    done, seconds = _timed(stages, rows[:size], setup)
    if seconds > QUICK_SECONDS or setup.settings.judge.of_sentences or len(rows) < 10 * size:
        return done, SCORED.empty_table(), seconds / size
    more, longer = _timed(stages, rows, quiet)
    return done, stacked(SCORED, more.kept()), max(longer - seconds, 0) / (len(rows) - size)


def _of_middling_length(sentences: pa.Table, workers: int) -> pa.Table:
    count = TIMED_SENTENCES * (workers or default_workers())
    by_length = sentences.take(pc.sort_indices(pc.utf8_length(sentences["text"])))
    return by_length.slice(max(len(sentences) - count, 0) // 2, count)


def _pair(stages: list[Stage], sentences: pa.Table, plan: Plan) -> tuple[MemoryPlan, float | None]:
    """What the stages make of the sentences, and the seconds that one takes if it has no context yet.

    A later preview finds the contexts written, so each generator's longest timing is kept.
    """
    generator, path = generators.identity(plan.settings.backtranslate).signature, plan.store.root / PACE
    before = len(plan.setup.contexts.read(generator))
    done, seconds = _timed(stages, sentences, plan.setup)
    written = len(plan.setup.contexts.read(generator)) - before
    timings = {}
    with suppress(CaifengError):
        timings = read_json(path, [], "")
    if written > timings.get(generator, {}).get("sentences", 0):
        timings[generator] = {"sentences": written, "seconds": seconds}
        write_json(path, timings)
    timing = timings.get(generator)
    return done, timing["seconds"] / timing["sentences"] if timing else None


def _yield(kept: pa.Table, sampled: int, total: int) -> Yield:
    """A raw row may give several sentences, so the spread is that of the count for each raw row."""
    raw_ids = pc.binary_join(pc.list_slice(pc.split_pattern(kept["id"], "-"), 0, 2), "-")
    counts = np.asarray(raw_ids.value_counts().field("counts"))
    spread = np.pad(counts, (0, sampled - len(counts))).std()
    margin = 1.96 * spread / np.sqrt(sampled) if spread else 3 / sampled  # the rule of three
    return Yield(round(len(kept) * total / sampled), round(margin * total * np.sqrt(1 - sampled / total)))
