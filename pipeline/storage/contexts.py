"""The candidate contexts that generators wrote, kept so that none is written or paid for twice."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.schema import column
from caifeng.pipeline.storage.parts import PartCache
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.tombstones import Tombstones

CANDIDATE = pa.struct(
    {"context": pa.string(), "likelihood": pa.float32(), "prior": pa.float32(), "fault": pa.string()}
)
CANDIDATES = pa.schema({"text": pa.string(), "candidates": pa.list_(CANDIDATE)})


class ContextCache:
    """Tables of CANDIDATES, by the signature of their generator.

    Each generator has a folder under `folder`. With no folder, or if it is `read_only`, what is added lasts
    as long as this object.
    """

    def __init__(self, folder: Path | None = None, *, read_only: bool = False) -> None:
        self._folder, self._read_only = folder, read_only
        self._tables: dict[str, list[pa.Table]] = {}

    def read(self, generator: str) -> pa.Table:
        return pa.concat_tables(self._loaded(generator))

    def add(self, generator: str, written: pa.Table) -> None:
        self._loaded(generator).append(written)
        if self._folder and not self._read_only:
            PartCache(self._folder / generator).put(sign(written["text"].to_pylist()), written)

    def files(self) -> list[str]:
        """Their names, which change whenever their content does."""
        return sorted(path.name for path in self._folder.glob("*/*.parquet")) if self._folder else []

    def rewrite(self, change: Callable[[pa.Table], pa.Table]) -> None:
        """Pass the saved tables of every generator through `change`."""
        self._tables.clear()
        for parts in map(PartCache, self._folder.glob("*/") if self._folder else []):
            stems = parts.stems()
            for stem in stems:
                rows = parts.read(stem)
                if (changed := change(rows)) != rows:
                    parts.put(stem, changed)
            parts.keep_only(stems)

    def _loaded(self, generator: str) -> list[pa.Table]:
        if generator not in self._tables:
            tables = [CANDIDATES.empty_table()]
            if self._folder:
                parts = PartCache(self._folder / generator)
                tables += map(parts.read, parts.stems())
            self._tables[generator] = tables
        return self._tables[generator]


def blank_forgotten(written: pa.Table, tombstones: Tombstones) -> pa.Table:
    """Blank each candidate that holds a forgotten text. It keeps its place, so it is not written again."""
    offered = column(written, "candidates")
    context, likelihood, prior, fault = offered.flatten().flatten()
    if not (found := tombstones.find(context)).any():
        return written
    columns = [pc.if_else(found, "", context), likelihood, prior, pc.if_else(found, "forgotten", fault)]
    offers = pa.ListArray.from_arrays(offered.offsets, pa.StructArray.from_arrays(columns, type=CANDIDATE))
    return pa.table([written["text"], offers], schema=CANDIDATES)
