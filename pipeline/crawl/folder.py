"""What a project keeps about one source, under crawl/NAME/.

A crawl only appends to the spool. `commit_spool` turns the spool into a raw batch, then saves the checkpoint,
then deletes the spool. Each step can be repeated, so a kill at any point loses and doubles nothing.
"""

import hashlib
import itertools
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.crawlers.checkpoint import Checkpoint
from caifeng.crawlers.records import Reply, Row, Visit, decode
from caifeng.pipeline.schema import ROW, Chunk, make_table
from caifeng.pipeline.storage.json_files import read_json, write_json
from caifeng.pipeline.storage.layout import CRAWL
from caifeng.pipeline.storage.store import Store

REPLY = pa.schema(dict.fromkeys(["context", "response", "thread", "item"], pa.string()))
CHUNK_LINES = 10_000
HISTORY_LENGTH = 100


class SourceFolder:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.path = root / CRAWL / name
        self.checkpoint = self.path / "checkpoint.sqlite"
        self.spool = self.path / "spool.jsonl"
        self.pairs = self.path / "pairs"
        self._history = self.path / "history.json"
        self._served = self.path / "served_until.txt"

    def commit_spool(self, store: Store) -> int:
        """Store what is new in the spool, and say how many rows that was. Needs the project's lock."""
        if not self.spool.exists():
            return 0
        with self.spool.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        with closing(Checkpoint(self.checkpoint)) as checkpoint:
            chunks = self._new_rows(checkpoint, digest, store)
            batch = store.add_batch(self.name, chunks, digest)
            for _ in chunks:  # a batch that was stored before a kill is not read again
                pass
            checkpoint.save()
        self.spool.unlink()
        return batch.rows if batch else 0

    def _new_rows(self, checkpoint: Checkpoint, digest: str, store: Store) -> Iterator[Chunk]:
        with self.spool.open("rb") as file:
            # A kill tears the last line, and a power cut may leave zeros.
            lines = itertools.takewhile(lambda line: line.endswith(b"\n") and b"\0" not in line, file)
            for number in itertools.count():
                records = [decode(line) for line in itertools.islice(lines, CHUNK_LINES)]
                if not records:
                    return
                rows, pairs = [], []
                for record in records:
                    if isinstance(record, Visit):
                        checkpoint.add_visit(record)
                    elif isinstance(record, Row) and checkpoint.learn(record):
                        rows.append(record)
                    elif isinstance(record, Reply) and checkpoint.learn(record):
                        pairs.append(vars(record))
                if pairs:
                    table = store.tombstones().without_forgotten(
                        pa.Table.from_pylist(pairs, REPLY), ["context", "response"]
                    )
                    with replacing(self.pairs / f"{digest[:16]}-{number:04}.parquet", durable=True) as out:
                        pq.write_table(table, out, compression="zstd")
                if rows:
                    yield Chunk(self._table(rows))

    def _table(self, rows: list[Row]) -> pa.Table:
        names = ("text", "kind", "likes", "origin", "title", "item")
        columns = {name: [getattr(row, name) for row in rows] for name in names}
        times = [int(1000 * row.at) for row in rows]
        return make_table(ROW, len(rows), source=self.name, collected_at=times, **columns)

    def history(self) -> list[dict[str, Any]]:
        """The latest crawls, oldest first. A damaged history starts afresh."""
        with suppress(CaifengError):
            return list(read_json(self._history, ["crawls"], "")["crawls"])
        return []

    def write_history(self, crawls: list[dict[str, Any]]) -> None:
        write_json(self._history, {"crawls": crawls[-HISTORY_LENGTH:]})

    def served_until(self) -> datetime | None:
        """The time up to which the schedule's firings have been dealt with."""
        with suppress(FileNotFoundError, ValueError):
            return datetime.fromisoformat(self._served.read_text().strip())
        return None

    def write_served_until(self, time: datetime) -> None:
        with replacing(self._served, durable=True) as file:
            file.write(time.isoformat().encode())

    def forget(self) -> None:
        self.spool.unlink(missing_ok=True)
        for file in self.path.glob(f"{self.checkpoint.name}*"):  # with SQLite's journal
            file.unlink()
        if self.pairs.exists():
            shutil.rmtree(self.pairs)
