"""The part of a project that cannot be rebuilt: its raw batches, format version and lock."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.pipeline.parts import is_whole, replacing, write_part
from caifeng.pipeline.schema import BROKEN, ROW, Chunk
from caifeng.pipeline.workers import in_order

FORMAT = 1
MARKER, INDEX, LOCK, SCRATCH = "store.json", "_batch.json", ".caifeng.lock", ".scratch"
# caifeng replaces and deletes what has these names, so they must be its own.
OWNED = ("raw", "stages", "rejected", "cache", "crawl", "export", "report.html", "runs.jsonl", SCRATCH)


class Busy(CaifengError):
    """Another process is changing the project."""


@dataclass(frozen=True)
class Batch:
    """One imported file or one crawl of a source."""

    number: int
    source: str
    digest: str  # of what it was read from
    added_at: str
    kinds: list[str]
    crawled: bool
    parts: dict[str, int]  # file name: rows
    broken: dict[str, int]  # the same, for rows that could not be read

    @property
    def rows(self) -> int:
        return sum(self.parts.values())

    def summary(self) -> dict[str, Any]:
        sizes = {"rows": self.rows, "set_aside": sum(self.broken.values())}
        return {"batch": self.number, "source": self.source, **sizes, "added_at": self.added_at}

    @property
    def folder_name(self) -> str:
        return f"{self.number:06}"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / SCRATCH
        self._lock = FileLock(root / LOCK, timeout=0)

    def marker(self) -> dict[str, Any]:
        path = self.root / MARKER
        if not path.exists():
            if taken := [name for name in OWNED if (self.root / name).exists()]:
                raise CaifengError(
                    f"{self.root} has no {MARKER}, so its {taken[0]} may not be caifeng's to replace. "
                    "Choose another folder with -p."
                )
            return {"format": FORMAT, "batches": 0}
        marker = read_json(path, "format", "batches")
        if marker["format"] > FORMAT:
            raise CaifengError(
                f"{path} has format {marker['format']}, but this caifeng reads up to {FORMAT}. Upgrade it."
            )
        return marker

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
            if outermost and not (self.root / MARKER).exists():
                write_json(self.root / MARKER, self.marker())
            if outermost:
                shutil.rmtree(self.scratch, ignore_errors=True)
            yield
        finally:
            if outermost:
                shutil.rmtree(self.scratch, ignore_errors=True)
            self._lock.release()

    def new_scratch(self) -> Path:
        """An empty folder that lasts while the lock is held."""
        self.scratch.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "new"  # mkdtemp's own is private to its owner
        folder.mkdir()
        return folder

    def folder(self, batch: Batch) -> Path:
        return self.root / "raw" / batch.folder_name

    def batches(self) -> list[Batch]:
        found = [int(path.name) for path in self.root.glob("raw/*/") if path.name.isdecimal()]
        numbers = range(1, max([self.marker()["batches"], *found]) + 1)
        names = Batch.__annotations__
        return [Batch(**read_json(self.root / "raw" / f"{n:06}" / INDEX, *names)) for n in numbers]

    def verify(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            for name in [*batch.parts, *batch.broken]:
                if not is_whole(path := self.folder(batch) / name):
                    raise CaifengError(
                        f"{path} is damaged or missing, and raw rows cannot be rebuilt. Restore it from a "
                        f"backup, or give the batch up with `caifeng forget --batch {batch.number}`."
                    )

    def add_batch(self, source: str, chunks: Iterable[Chunk], digest: str) -> Batch | None:
        """Append a batch, unless it has no rows or one with this digest is there."""
        return self.add_batches([(source, chunks, digest)])[0]

    def add_batches(self, offered: Iterable[tuple[str, Iterable[Chunk], str]]) -> list[Batch | None]:
        """Like `add_batch` for each, but if any of them fails to be read, none is added."""
        with self.locked():
            existing = self.batches()
            digests = {batch.digest for batch in existing}
            results: list[Batch | None] = []
            drafts: list[tuple[Path, Batch]] = []
            for source, chunks, digest in offered:
                results.append(None)
                if digest in digests:
                    continue
                digests.add(digest)
                now = datetime.now(UTC)
                number = len(existing) + len(drafts) + 1
                empty = Batch(number, source, digest, now.isoformat(timespec="seconds"), [], False, {}, {})
                folder = self.new_scratch()
                batch = _write_batch(folder, empty, _numbered(chunks, number, now))
                if batch.parts:
                    drafts.append((folder, batch))
                    results[-1] = batch
            for folder, batch in drafts:
                (self.root / "raw").mkdir(exist_ok=True)
                folder.rename(self.folder(batch))
            if drafts:
                write_json(self.root / MARKER, self.marker() | {"batches": drafts[-1][1].number})
            return results


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        return content | {key: content[key] for key in keys}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise CaifengError(f"{path} is damaged or missing. Restore it from a backup.") from None


def write_json(path: Path, content: Any) -> None:
    with replacing(path, durable=True) as file:
        file.write(json.dumps(content, ensure_ascii=False, indent=1).encode() + b"\n")


def with_ids(rows: pa.Table, batch: int, start: int) -> pa.Table:
    """An id is the batch's number and the row's place in it."""
    places = pa.array(np.arange(start, start + len(rows))).cast(pa.string())
    return rows.set_column(0, ROW.field("id"), pc.binary_join_element_wise(str(batch), places, "-"))


def _numbered(chunks: Iterable[Chunk], batch: int, now: datetime) -> Iterator[Chunk]:
    field, start = ROW.field("collected_at"), 1
    for rows, broken in chunks:
        times = rows[field.name].fill_null(pa.scalar(now, field.type))
        yield Chunk(
            with_ids(rows.set_column(ROW.get_field_index(field.name), field, times), batch, start), broken
        )
        start += len(rows)


def _write_batch(folder: Path, batch: Batch, chunks: Iterable[Chunk]) -> Batch:
    def write(numbered: tuple[int, Chunk]) -> tuple[Chunk, Path | None]:
        at, chunk = numbered
        return chunk, write_part(folder, f"{at:05}", chunk.rows, durable=True) if len(chunk.rows) else None

    parts, kinds, crawled, broken = {}, set(), False, [BROKEN.empty_table()]
    for chunk, path in in_order(write, enumerate(chunks)):
        broken.append(chunk.broken)
        if path:
            parts[path.name] = len(chunk.rows)
            kinds |= set(chunk.rows["kind"].unique().to_pylist())
            crawled |= chunk.rows["item"].null_count < len(chunk.rows)
    aside = pa.concat_tables(broken)
    set_aside = {write_part(folder, "_broken", aside, durable=True).name: len(aside)} if len(aside) else {}
    batch = replace(batch, kinds=sorted(kinds), crawled=crawled, parts=parts, broken=set_aside)
    write_json(folder / INDEX, asdict(batch))
    return batch
