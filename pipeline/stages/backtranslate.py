"""The backtranslate stage: write candidate contexts, keep them on disk, and choose one for each sentence."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.contexts import Contexts
from caifeng.filters.verdicts import Verdicts
from caifeng.models.folder import is_bundled
from caifeng.models.inference.runtime import batch_size
from caifeng.models.llm.hugging_face import SENTENCES_A_CALL
from caifeng.pipeline.generators import CANDIDATE, CANDIDATES, Generation
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.schema import PAIR, conform
from caifeng.pipeline.stages.curation import column
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.storage.parts import PartCache
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.tombstones import Tombstones
from caifeng.pipeline.threads import in_order

if TYPE_CHECKING:
    from caifeng.pipeline.settings import Settings

# A kill loses no more than this many sentences (more on a GPU), or this long of a slow model's work.
SAVED_TOGETHER, SAVED_SECONDS = 256, 20
BUNDLED_MIN_SCORE, BUNDLED_MIN_GAIN = -0.075, 7.0  # they keep a little over half of held-out sentences

# Gives the candidates of each group of sentences, in any order.
Spread = Callable[[list[list[str]]], Generator[pa.Table, None, None]]


@dataclass(frozen=True, kw_only=True)
class Backtranslate(Contexts, Generation):
    """Write a context for each sentence."""

    def signature(self) -> str:
        return sign(self.identity(), list(vars(self.rules()).values()))

    def rules(self) -> Contexts:
        """The bundled model's score is trained to tell good from bad, so it has stricter defaults."""
        rules = Contexts(**{one.name: getattr(self, one.name) for one in fields(Contexts)})
        if self.model_name or not is_bundled(self.model):
            return rules
        if not self._changed() & {"min_score", "min_likelihood"}:
            rules = replace(rules, min_score=BUNDLED_MIN_SCORE)
        return rules if "min_gain" in self._changed() else replace(rules, min_gain=BUNDLED_MIN_GAIN)


class Backtranslator:
    def __init__(self, settings: "Settings", cache: Path, tombstones: Tombstones | None = None) -> None:
        self.settings, self.options = settings, settings.backtranslate
        self._tombstones = tombstones or Tombstones()
        self.name, signature = self.options.identity()
        self.shelf = PartCache(cache / signature)
        self._written = [CANDIDATES.empty_table(), *map(self.shelf.read, self.shelf.stems())]
        self._unsaved: deque[pa.Table] = deque()
        self._index()

    def knows(self, texts: pa.Array) -> np.ndarray:
        """Which texts have their candidates."""
        return np.fromiter(map(self._places.__contains__, texts.to_pylist()), bool, len(texts))

    def generate(self, tables: Sequence[pa.Table], progress: Progress, spread: Spread | None = None) -> None:
        """Write candidates for the texts that have none, saving as it goes, and when it is stopped."""
        texts = itertools.chain.from_iterable(table["text"].to_pylist() for table in tables)
        missing = sorted((text for text in dict.fromkeys(texts) if text not in self._places), key=len)
        if not missing:
            return
        size = batch_size(SAVED_TOGETHER)
        if self.options.is_language_model:
            size = 1 if self.options.server else SENTENCES_A_CALL
        groups = [missing[at : at + size] for at in range(0, len(missing), size)]
        written = self._from_afar(spread(groups)) if spread else self._on_threads(groups)
        due, waiting = time.monotonic() + SAVED_SECONDS, 0
        try:
            with closing(written), progress.task("backtranslate", len(missing)) as advance:
                for count in written:
                    advance(count)
                    if (waiting := waiting + count) >= SAVED_TOGETHER or time.monotonic() > due:
                        self._save()
                        due, waiting = time.monotonic() + SAVED_SECONDS, 0
        finally:
            self._save()
        self._index()

    def judge(self, rows: pa.Table) -> Judged:
        """Each row gets its best context that passes. If none does, it goes for the fault of its best."""
        texts = column(rows, "text")
        lists = self._candidates.take(pa.array(map(self._places.get, texts.to_pylist()), pa.int64()))
        offers = ranked(texts, lists, self.settings)
        best = offers.take(np.searchsorted(offers["row"].to_numpy(), np.arange(len(rows))))
        chosen = {name: column(best, name) for name in ("context", "score")}
        pairs = conform(rows, PAIR, response=texts, model=self.name, **chosen)
        return Judged.of(pairs, Verdicts(column(best, "reason"), chosen["context"]))

    def _on_threads(self, groups: list[list[str]]) -> Generator[int, None, None]:
        options, write = self.options, self.options.writer()

        def work(group: list[str]) -> int:
            self._unsaved.append(write(group))  # here, so that it is saved even if an earlier group fails
            return len(group)

        if options.is_language_model and not options.server:  # PyTorch has threads of its own
            yield from map(work, groups)
        else:
            yield from in_order(
                work, groups, options.concurrency if options.server else self.settings.workers, write.close
            )

    def _from_afar(self, tables: Generator[pa.Table, None, None]) -> Generator[int, None, None]:
        with closing(tables):
            for table in tables:
                self._unsaved.append(table)
                yield len(table)

    def _save(self) -> None:
        if tables := [self._unsaved.popleft() for _ in range(len(self._unsaved))]:
            table = without_forgotten(pa.concat_tables(tables).combine_chunks(), self._tombstones)
            self.shelf.put(sign(table["text"].to_pylist()), table)
            self._written.append(table)

    def _index(self) -> None:
        written = pa.concat_tables(self._written).combine_chunks()
        self._written = [written]
        self._places = {text: at for at, text in enumerate(written["text"].to_pylist())}
        self._candidates = column(written, "candidates")


def without_forgotten(written: pa.Table, tombstones: Tombstones) -> pa.Table:
    """A candidate that holds a forgotten text is blanked. It keeps its place, so it is not written again."""
    offered = column(written, "candidates")
    context, likelihood, prior, fault = offered.flatten().flatten()
    if not (found := tombstones.find(context)).any():
        return written
    columns = [pc.if_else(found, "", context), likelihood, prior, pc.if_else(found, "forgotten", fault)]
    offers = pa.ListArray.from_arrays(offered.offsets, pa.StructArray.from_arrays(columns, type=CANDIDATE))
    return pa.table([written["text"], offers], schema=CANDIDATES)


def preview(texts: list[str], settings: "Settings", cache: Path | None) -> list[pa.Table]:
    """The ranked candidates of a few texts. It saves nothing."""
    options, found = settings.backtranslate, [CANDIDATES.empty_table()]
    # Our own models write a sentence again, just as before, in less time than a search of the cache takes.
    if cache and options.is_language_model:
        shelf = PartCache(cache / options.identity().signature)
        found += [shelf.read(stem).filter(pc.field("text").isin(texts)) for stem in shelf.stems()]
    known = pa.concat_tables(found)
    if missing := sorted(set(texts) - set(known["text"].to_pylist())):
        known = pa.concat_tables([known, options.writer()(missing)])
    rows = (known.take([pc.index(known["text"], text).as_py()]) for text in texts)
    return [ranked(column(row, "text"), column(row, "candidates"), settings) for row in rows]


def ranked(texts: pa.Array, offered: pa.ListArray, settings: "Settings") -> pa.Table:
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
