"""A raw batch: a folder of parts, with an index that describes them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.schema import BROKEN, Chunk, with_columns
from caifeng.pipeline.storage.json_files import write_json
from caifeng.pipeline.storage.layout import INDEX
from caifeng.pipeline.storage.parts import write_part
from caifeng.pipeline.threads import in_order

# Those that the index has in every format.
INDEX_KEYS = ("number", "source", "digest", "added_at", "kinds", "sources", "crawled", "parts", "broken")
IMPORT_DIGEST_SIZE = 16  # a crawl's digest is a whole SHA-256


@dataclass(frozen=True)
class Batch:
    """One imported file or one crawl of a source."""

    number: int
    source: str = ""
    digest: str = ""  # of what it was read from, and how
    added_at: str = ""
    kinds: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # a file that caifeng wrote keeps its rows' own
    crawled: bool = False  # some rows have a site's key, as those of an imported export may have too
    parts: dict[str, int] = field(default_factory=dict)  # file name: rows
    broken: dict[str, int] = field(default_factory=dict)  # the same, for rows that could not be read
    imported: bool = False
    content: str = ""  # the digest of an imported file's bytes
    group: str = ""  # the same for files that were imported under one --source, or from one folder
    former_source: str = ""  # the path under a folder that format 1 had as the source. It is never shared

    @classmethod
    def from_index(cls, index: dict[str, Any]) -> Self:
        """An index of format 1 lacks the last four fields. Its digest tells an import from a crawl."""
        inferred: dict[str, Any] = {"imported": len(index["digest"]) == IMPORT_DIGEST_SIZE}
        return cls(**inferred | index)

    @property
    def rows(self) -> int:
        return sum(self.parts.values())

    def summary(self) -> dict[str, Any]:
        sizes = {"rows": self.rows, "set_aside": sum(self.broken.values())}
        return {"batch": self.number, "source": self.source, **sizes, "added_at": self.added_at}

    @property
    def folder_name(self) -> str:
        return f"{self.number:06}"


def without_folder_path(batch: Batch) -> tuple[Batch, Callable[[Chunk], Chunk]]:
    """For a batch that format 1 named `folder/PATH`: its new index, and the change to its rows."""
    folder = batch.source.split("/")[0]

    def renamed(rows: pa.Table) -> pa.Table:
        source = pc.if_else(pc.equal(rows["source"], batch.source), folder, rows["source"])
        origin = pc.replace_substring(rows["origin"], batch.source, f"{folder}/{batch.number}")
        return with_columns(rows, source=source, origin=origin)

    index = replace(batch, source=folder, former_source=batch.source)
    return index, lambda chunk: Chunk(*map(renamed, chunk))


class Offer(NamedTuple):
    """Rows that may become a batch."""

    batch: Batch  # with no parts yet. Its number is that of the batch to replace, or 0
    chunks: Iterable[Chunk]


def write_batch(folder: Path, batch: Batch, chunks: Iterable[Chunk]) -> Batch:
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
