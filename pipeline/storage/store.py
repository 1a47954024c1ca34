"""The part of a project that cannot be rebuilt: its raw batches, format version and lock."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.atomic import draft_of
from caifeng.pipeline.schema import ROW, Chunk, conform, numbered, with_columns
from caifeng.pipeline.storage.batches import INDEX_KEYS, Batch, Offer, without_folder_path, write_batch
from caifeng.pipeline.storage.folders import replace_folder, restore_folders
from caifeng.pipeline.storage.json_files import read_json, write_json
from caifeng.pipeline.storage.layout import CONTEXTS, INDEX, LOCK, MARKER, OWNED, RAW, SCRATCH
from caifeng.pipeline.storage.parts import is_whole, read_part
from caifeng.pipeline.storage.tombstones import Tombstones
from caifeng.pipeline.threads import in_order

FORMAT = 2


class Busy(CaifengError):
    """Another process is changing the project."""


class Store:
    """Owns raw/, store.json and the lock. Imports and crawls add batches, `forget` removes them, and the
    stages only read them.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / SCRATCH
        self._lock = FileLock(root / LOCK, timeout=0)

    def marker(self) -> dict[str, Any]:
        path = self.root / MARKER
        if linked := [name for name in OWNED if (self.root / name).is_symlink()]:
            raise CaifengError(
                f"{self.root / linked[0]} is a link, which caifeng cannot replace or clear. "
                "Put the real thing there, or link to the whole project."
            )
        if not path.exists():
            if taken := [name for name in OWNED if (self.root / name).exists()]:
                raise CaifengError(
                    f"{self.root} has no {MARKER}, so its {taken[0]} may not be caifeng's to replace. "
                    "Choose another folder with -p."
                )
            return {"format": FORMAT, "batches": 0}
        marker = read_json(path, ["format"], "Restore it from a backup.")
        if marker["format"] > FORMAT:
            raise CaifengError(
                f"{path} has format {marker['format']}, but this caifeng reads up to {FORMAT}. Upgrade it."
            )
        return marker

    def mark(self, **entries: Any) -> None:
        write_json(self.root / MARKER, self.marker() | entries)

    def tombstones(self) -> Tombstones:
        return Tombstones(**self.marker().get("tombstones", {}))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the project against other writers. It nests, and a kill releases it."""
        self.marker()
        try:
            self._lock.acquire()
        except Timeout:
            raise Busy(f"{self.root} is in use by another caifeng. Wait for it to end.") from None
        outermost = self._lock.lock_counter == 1
        try:
            if outermost:
                if not (self.root / MARKER).exists():
                    self.mark()
                restore_folders(self.root, self.root / RAW)
                shutil.rmtree(self.scratch, ignore_errors=True)
                for name in (MARKER, *OWNED):
                    draft_of(self.root / name).unlink(missing_ok=True)
                for draft in self.root.glob(f"{CONTEXTS}/*/.*.tmp"):
                    draft.unlink()
                self._migrate()
            yield
        finally:
            if outermost:
                shutil.rmtree(self.scratch, ignore_errors=True)
            self._lock.release()

    def _migrate(self) -> None:
        """Format 1 put the paths under an imported folder, which often name people, in every row."""
        if self.marker()["format"] < FORMAT:
            self.mark(format=FORMAT, migrating=True)
        if self.marker().get("migrating"):
            for number in self.numbers():
                with suppress(CaifengError):  # a damaged batch is named later, and must not block `forget`
                    if (batch := self.batch(number)).imported and "/" in batch.source:
                        self.rewrite_batch(*without_folder_path(batch))
            self.mark(migrating=False)

    def new_scratch(self) -> Path:
        """An empty folder that lasts while the lock is held."""
        self.scratch.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "new"  # mkdtemp's own is private to its owner
        folder.mkdir()
        return folder

    def folder(self, batch: Batch) -> Path:
        return self.root / RAW / batch.folder_name

    def numbers(self) -> range:
        found = [int(path.name) for path in self.root.glob(f"{RAW}/*/") if path.name.isdecimal()]
        return range(1, max([self.marker().get("batches", 0), *found]) + 1)

    def batch(self, number: int) -> Batch:
        way_out = f"Restore it from a backup, or give the batch up with `caifeng forget --batch {number}`."
        return Batch.from_index(read_json(self.folder(Batch(number)) / INDEX, INDEX_KEYS, way_out))

    def batches(self) -> list[Batch]:
        return [self.batch(number) for number in self.numbers()]

    def verify(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            for name in [*batch.parts, *batch.broken]:
                if not is_whole(path := self.folder(batch) / name):
                    raise CaifengError(
                        f"{path} is damaged or missing, and raw rows cannot be rebuilt. Restore it from a "
                        f"backup, or give the batch up with `caifeng forget --batch {batch.number}`."
                    )

    def add_batch(self, source: str, chunks: Iterable[Chunk], digest: str) -> Batch | None:
        """Append a crawl's rows as a batch, unless it has none or a batch with this digest is there."""
        return self.add_batches([Offer(Batch(0, source, digest), chunks)])[0]

    def add_batches(self, offers: Iterable[Offer]) -> list[Batch | None]:
        """The batch that each offer became, or None if it held nothing new. If one fails, none is added."""
        with self.locked():
            existing, tombstones = self.batches(), self.tombstones()
            digests, last = {batch.digest for batch in existing}, len(existing)
            results: list[Batch | None] = []
            drafts: list[tuple[Path, Batch]] = []
            for described, chunks in offers:
                results.append(None)
                if described.digest in digests:
                    continue
                digests.add(described.digest)
                now, number = datetime.now(UTC), described.number or last + 1
                empty = replace(described, number=number, added_at=now.isoformat(timespec="seconds"))
                rows = _numbered(chunks, number, now)
                if tombstones.stones:
                    rows = in_order(tombstones.drop_forgotten, rows)
                folder = self.new_scratch()
                batch = write_batch(folder, empty, rows)
                if batch.parts:
                    drafts.append((folder, batch))
                    results[-1], last = batch, max(last, number)
            for folder, batch in drafts:
                self._put(folder, batch)
            if drafts:
                self.mark(batches=last)
            return results

    def empty_batch(self, number: int) -> None:
        """Only its number stays, so that no id is used twice. It works on a damaged batch too."""
        batch, folder = Batch(number), self.new_scratch()
        write_json(folder / INDEX, asdict(batch))
        self._put(folder, batch)

    def rewrite_batch(self, batch: Batch, change: Callable[[Chunk], Chunk]) -> None:
        """Pass a batch through `change`, and replace it if that changes anything."""

        def chunks() -> Iterator[Chunk]:
            for name in batch.broken:
                yield Chunk(ROW.empty_table(), read_part(self.folder(batch) / name))
            for name in batch.parts:
                yield Chunk(read_part(self.folder(batch) / name))

        self.verify([batch])
        if any(in_order(lambda chunk: change(chunk) != chunk, chunks())):
            folder = self.new_scratch()
            self._put(folder, write_batch(folder, batch, in_order(change, chunks())))

    def _put(self, folder: Path, batch: Batch) -> None:
        (self.root / RAW).mkdir(exist_ok=True)
        replace_folder(folder, self.folder(batch))


def with_ids(rows: pa.Table, batch: int, start: int) -> pa.Table:
    """An id is the batch's number and the row's place in it."""
    return conform(rows, rows.schema, id=numbered(f"{batch}-", np.arange(start, start + len(rows))))


def _numbered(chunks: Iterable[Chunk], batch: int, now: datetime) -> Iterator[Chunk]:
    start = 1
    for rows, broken in chunks:
        times = rows["collected_at"].fill_null(pa.scalar(now, ROW.field("collected_at").type))
        yield Chunk(with_ids(with_columns(rows, collected_at=times), batch, start), broken)
        start += len(rows)
