"""The part of a project that cannot be rebuilt: its raw batches, format version and lock."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.atomic import draft_of, replacing
from caifeng.pipeline.schema import BROKEN, ROW, Chunk, conform, numbered
from caifeng.pipeline.storage.folders import replace_folder, restore_folders
from caifeng.pipeline.storage.layout import INDEX, LOCK, MARKER, OWNED, SCRATCH
from caifeng.pipeline.storage.parts import is_whole, read_part, write_part
from caifeng.pipeline.storage.tombstones import Tombstones
from caifeng.pipeline.threads import in_order

FORMAT = 1


class Busy(CaifengError):
    """Another process is changing the project."""


@dataclass(frozen=True)
class Batch:
    """One imported file or one crawl of a source."""

    number: int
    source: str = ""
    digest: str = ""  # of what it was read from
    added_at: str = ""
    kinds: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # a file that caifeng wrote keeps its rows' own
    crawled: bool = False
    parts: dict[str, int] = field(default_factory=dict)  # file name: rows
    broken: dict[str, int] = field(default_factory=dict)  # the same, for rows that could not be read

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
            if outermost and not (self.root / MARKER).exists():
                self.mark()
            if outermost:
                restore_folders(self.root, self.root / "raw")
                shutil.rmtree(self.scratch, ignore_errors=True)
                for name in (MARKER, *OWNED):
                    draft_of(self.root / name).unlink(missing_ok=True)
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

    def numbers(self) -> range:
        found = [int(path.name) for path in self.root.glob("raw/*/") if path.name.isdecimal()]
        return range(1, max([self.marker().get("batches", 0), *found]) + 1)

    def batch(self, number: int) -> Batch:
        way_out = f"Restore it from a backup, or give the batch up with `caifeng forget --batch {number}`."
        return Batch(**read_json(self.folder(Batch(number)) / INDEX, Batch.__annotations__, way_out))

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
        """Append a batch, unless it has no rows or one with this digest is there."""
        return self.add_batches([(source, chunks, digest)])[0]

    def add_batches(self, offered: Iterable[tuple[str, Iterable[Chunk], str]]) -> list[Batch | None]:
        """Like `add_batch` for each, but if any of them fails to be read, none is added."""
        with self.locked():
            existing, tombstones = self.batches(), self.tombstones()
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
                empty = Batch(number, source, digest, now.isoformat(timespec="seconds"))
                folder = self.new_scratch()
                rows = _numbered(chunks, number, now)
                batch = _write_batch(
                    folder, empty, in_order(tombstones.bury, rows) if tombstones.stones else rows
                )
                if batch.parts:
                    drafts.append((folder, batch))
                    results[-1] = batch
            for folder, batch in drafts:
                self._put(folder, batch)
            if drafts:
                self.mark(batches=drafts[-1][1].number)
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
            self._put(folder, _write_batch(folder, batch, in_order(change, chunks())))

    def _put(self, folder: Path, batch: Batch) -> None:
        (self.root / "raw").mkdir(exist_ok=True)
        replace_folder(folder, self.folder(batch))


def read_json(path: Path, keys: Iterable[str], way_out: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        return {**content, **{key: content[key] for key in keys}}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise CaifengError(f"{path} is damaged or missing. {way_out}") from None


def write_json(path: Path, content: Any) -> None:
    with replacing(path, durable=True) as file:
        file.write(json.dumps(content, ensure_ascii=False, indent=1).encode() + b"\n")


def with_ids(rows: pa.Table, batch: int, start: int) -> pa.Table:
    """An id is the batch's number and the row's place in it."""
    return conform(rows, rows.schema, id=numbered(f"{batch}-", np.arange(start, start + len(rows))))


def _numbered(chunks: Iterable[Chunk], batch: int, now: datetime) -> Iterator[Chunk]:
    start = 1
    for rows, broken in chunks:
        times = rows["collected_at"].fill_null(pa.scalar(now, ROW.field("collected_at").type))
        yield Chunk(with_ids(conform(rows, ROW, collected_at=times), batch, start), broken)
        start += len(rows)


def _write_batch(folder: Path, batch: Batch, chunks: Iterable[Chunk]) -> Batch:
    def write(placed: tuple[int, pa.Table]) -> tuple[pa.Table, Path]:
        at, rows = placed
        return rows, write_part(folder, f"{at:05}", rows, durable=True)

    def filled() -> Iterator[pa.Table]:
        for chunk in chunks:
            broken.append(chunk.broken)
            if len(chunk.rows):
                yield chunk.rows

    parts, kinds, sources, crawled, broken = {}, set(), {batch.source}, False, [BROKEN.empty_table()]
    for rows, path in in_order(write, enumerate(filled())):
        parts[path.name] = len(rows)
        kinds |= set(rows["kind"].unique().to_pylist())
        sources |= set(rows["source"].unique().drop_null().to_pylist())
        crawled |= rows["item"].null_count < len(rows)
    aside = pa.concat_tables(broken)
    set_aside = {write_part(folder, "_broken", aside, durable=True).name: len(aside)} if len(aside) else {}
    batch = replace(
        batch, kinds=sorted(kinds), sources=sorted(sources), crawled=crawled, parts=parts, broken=set_aside
    )
    write_json(folder / INDEX, asdict(batch))
    return batch
