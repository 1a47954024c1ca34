"""Carry out a recorded request. Erasing needs no model and runs no stage, so no setting can stop it."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.atomic import draft_of
from caifeng.pipeline.crawl.forget import forget_crawled
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.export.exporter import Exporter, NothingKept
from caifeng.pipeline.export.folder import prune_export, read_export
from caifeng.pipeline.export.manifest import last_skipped
from caifeng.pipeline.forget.request import Request
from caifeng.pipeline.forget.retrievers import erase_from_retrievers, retriever_folders
from caifeng.pipeline.forget.verdicts import remaining_verdicts
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.publish import publish
from caifeng.pipeline.report import write_report
from caifeng.pipeline.schema import Chunk, column
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.clean import clean_rows
from caifeng.pipeline.storage.batches import Batch
from caifeng.pipeline.storage.contexts import ContextCache, blank_forgotten
from caifeng.pipeline.storage.layout import CONTEXTS, KEPT, REJECTED, REPORT
from caifeng.pipeline.storage.parts import is_whole, read_part
from caifeng.pipeline.storage.store import Store
from caifeng.pipeline.storage.verdicts import VerdictLog
from caifeng.pipeline.threads import in_order


def finish(store: Store, settings: Settings, progress: Progress) -> int:
    """Carry out the recorded request, if there is one, and count the raw rows that went."""
    if not (request := Request.unfinished(store)):
        return 0
    skipped = last_skipped(store.root, settings)
    removed = Eraser(store, settings, request).erase()
    try:
        plan = Plan(store, settings, skipped, progress)
        plan.prepare()
        Runner(plan, generate=False).run()
        if request.export_was_current:
            publish(plan)
        else:  # bringing it up to date is not what was asked for
            write_report(plan, plan.funnel(), Exporter(plan).signature)
    except NothingKept:
        pass
    except CaifengError as error:
        progress.note(f"It is forgotten, but the stages could not run again: {error}")
    store.mark(forgetting=None)
    return removed


class Eraser:
    """Raw goes last, since it tells what has to go from everywhere else. So each step can be repeated."""

    def __init__(self, store: Store, settings: Settings, request: Request) -> None:
        self.store, self.settings, self.request = store, settings, request
        self.tombstones = store.tombstones()

    def erase(self) -> int:
        store = self.store
        digests = [batch.digest for batch in self._readable() if batch.number in self.request.batches]
        forget_crawled(store, self.request.crawled, digests)
        sizes = {batch.number: batch.rows for batch in self._readable()}
        self._erase_verdicts()
        self._erase_derived()
        for number in self.request.batches:
            store.empty_batch(number)
        for batch in self._readable():
            if batch.source in self.request.sources:
                store.empty_batch(batch.number)
            elif self._is_searched(batch):
                store.rewrite_batch(batch, self._without_named)
        return sum(rows - store.batch(number).rows for number, rows in sizes.items())

    def _erase_verdicts(self) -> None:
        log = VerdictLog(self.store.root)
        with log.locked():  # a verdict that is being given lands before this, or sees the request
            draft_of(log.path).unlink(missing_ok=True)
            if not log.path.exists():
                return
            judged = pc.field("text").isin(pa.array([one.raw for one in log.read()], pa.string()))
            gone, left = set(), set()
            for _, going, staying in self._sorted_rows():
                gone |= set(going.filter(judged)["text"].to_pylist())
                left |= set(staying.filter(judged)["text"].to_pylist())
            log.rewrite(
                lambda old: remaining_verdicts(old, self.tombstones, self.request.batches, gone, left)
            )

    def _erase_derived(self) -> None:
        root = self.store.root
        contexts, retrievers = ContextCache(root / CONTEXTS), retriever_folders(root)
        holds_texts = contexts.files() or contexts.of_sentences.files() or retrievers
        gone_ids: list[str] = []
        gone_texts, left_texts = set(), set()
        for batch, gone, left in self._sorted_rows():
            gone_ids += gone["id"].to_pylist() if batch.number not in self.request.batches else []
            if holds_texts:
                gone_texts |= self._forms(gone)
                left_texts |= self._forms(left)

        def pruned(rows: pa.Table) -> pa.Table:
            numbers = pc.split_pattern(rows["id"], "-")
            of_batch = pc.is_in(
                pc.list_element(numbers, 0).cast(pa.int64()), pa.array(self.request.batches, pa.int64())
            )
            raw_ids = pc.binary_join(pc.list_slice(numbers, 0, 2), "-")
            rows = rows.filter(
                pc.invert(pc.or_(of_batch, pc.is_in(raw_ids, pa.array(gone_ids, pa.string()))))
            )
            texts = [name for name in ("text", "context") if name in rows.column_names]
            return self.tombstones.without_forgotten(rows, texts)

        exported = read_export(root, "sentences")
        left_texts |= set(pruned(exported)["text"].to_pylist())
        gone_texts = (gone_texts | set(exported["text"].to_pylist())) - left_texts
        erase_from_retrievers(
            retrievers,
            lambda texts: (
                self.tombstones.find(pa.array(texts, pa.string())) | [t in gone_texts for t in texts]
            ),
        )
        left = pa.array(left_texts, pa.string())
        contexts.rewrite(
            lambda rows: blank_forgotten(rows.filter(pc.is_in(rows["text"], left)), self.tombstones)
        )
        contexts.of_sentences.rewrite(lambda rows: rows.filter(pc.is_in(rows["text"], left)))
        prune_export(self.store, pruned)
        (root / REPORT).unlink(missing_ok=True)
        for name in (KEPT, REJECTED):
            with suppress(FileNotFoundError):
                shutil.rmtree(root / name)

    def _readable(self) -> Iterator[Batch]:
        """A batch may be forgotten because it is damaged."""
        for number in self.store.numbers():
            try:
                batch = self.store.batch(number)
            except CaifengError:
                continue
            yield batch

    def _is_searched(self, batch: Batch) -> bool:
        return bool(self.tombstones.stones or {*batch.sources} & {*self.request.sources})

    def _sorted_rows(self) -> Iterator[tuple[Batch, pa.Table, pa.Table]]:
        """For each whole raw part, the rows that go and those that stay."""
        parts = (
            (batch, path)
            for batch in self._readable()
            for name in batch.parts
            if is_whole(path := self.store.folder(batch) / name)
        )
        return in_order(lambda part: self._sorted_part(*part), parts)

    def _sorted_part(self, batch: Batch, path: Path) -> tuple[Batch, pa.Table, pa.Table]:
        rows = read_part(path, ["id", "text", "kind", "source"])
        goes = np.full(len(rows), batch.number in self.request.batches)
        if not goes.all():
            goes = np.asarray(self._of_named_source(rows)) | self.tombstones.find(column(rows, "text"))
        return batch, rows.filter(goes), rows.filter(~goes)

    def _forms(self, rows: pa.Table) -> set[str]:
        """The texts of these raw rows, as they stand and as sentences."""
        return {*rows["text"].to_pylist(), *clean_rows(rows, self.settings).texts.to_pylist()}

    def _of_named_source(self, rows: pa.Table) -> pa.Array:
        return pc.is_in(column(rows, "source"), pa.array(self.request.sources, pa.string()))

    def _without_named(self, chunk: Chunk) -> Chunk:
        others = Chunk(*(rows.filter(pc.invert(self._of_named_source(rows))) for rows in chunk))
        return self.tombstones.drop_forgotten(others)
