"""The contexts that generators wrote and judges scored, kept so that none is made or paid for twice."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.storage.parts import PartCache
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.tombstones import Tombstones

CANDIDATE = pa.struct(
    {"context": pa.string(), "likelihood": pa.float32(), "verdict": pa.float32(), "fault": pa.string()}
)
CANDIDATES = pa.schema({"text": pa.string(), "candidates": pa.list_(CANDIDATE)})
SCORED_CANDIDATE = pa.struct([*CANDIDATE, ("score", pa.float32())])
SCORED_CANDIDATES = pa.schema({"text": pa.string(), "candidates": pa.list_(SCORED_CANDIDATE)})


class ContextCache:
    """Tables of CANDIDATES by their generator's signature, and of SCORED_CANDIDATES by their judge's.

    Each signature has a folder under `folder`. With no folder, or if it is `read_only`, what is added lasts
    as long as this object.
    """

    def __init__(self, folder: Path | None = None, *, read_only: bool = False) -> None:
        self._folder, self._read_only = folder, read_only
        self._tables: dict[str, list[pa.Table]] = {}

    @cached_property
    def of_sentences(self) -> "ContextCache":
        """The same for a large model's scores of sentences, which hold no contexts."""
        return ContextCache(self._folder and self._folder / "sentences", read_only=self._read_only)

    def read(self, signature: str, schema: pa.Schema = CANDIDATES) -> pa.Table:
        """The cast gives candidates that were saved by project format 1 an empty `verdict`."""
        tables = (table.cast(schema) for table in self._loaded(signature))
        return pa.concat_tables([schema.empty_table(), *tables])

    def add(self, signature: str, rows: pa.Table) -> None:
        self._loaded(signature).append(rows)
        if self._folder and not self._read_only:
            PartCache(self._folder / signature).put(sign(rows["text"].to_pylist()), rows)

    def files(self) -> list[str]:
        """Their names, which change whenever their content does."""
        return sorted(path.name for path in self._folder.glob("*/*.parquet")) if self._folder else []

    def rewrite(self, change: Callable[[pa.Table], pa.Table]) -> None:
        """Pass every saved table through `change`."""
        self._tables.clear()
        for parts in map(PartCache, self._folder.glob("*/") if self._folder else []):
            stems = parts.stems()
            for stem in stems:
                rows = parts.read(stem)
                if (changed := change(rows)) != rows:
                    parts.put(stem, changed)
            parts.keep_only(stems)

    def _loaded(self, signature: str) -> list[pa.Table]:
        if signature not in self._tables:
            tables: list[pa.Table] = []
            if self._folder:
                parts = PartCache(self._folder / signature)
                tables += map(parts.read, parts.stems())
            self._tables[signature] = tables
        return self._tables[signature]


def flat_candidates(rows: pa.Table) -> pa.Table:
    """One row for each candidate, with the `text` that it was written for."""
    offered = column(rows, "candidates")
    texts = column(rows, "text").take(pc.list_parent_indices(offered))
    return pa.Table.from_struct_array(offered.flatten()).append_column("text", texts)


def with_fields(rows: pa.Table, schema: pa.Schema, **fields: pa.Array) -> pa.Table:
    """The rows under `schema`, with these fields in their candidates, in the order of `flat_candidates`."""
    offered, kind = column(rows, "candidates"), schema.field("candidates").type.value_type
    flat = with_columns(flat_candidates(rows), **fields)
    values = pa.StructArray.from_arrays([column(flat, one.name) for one in kind], type=kind)
    starts = pc.subtract(offered.offsets, offered.offsets[0])
    return pa.table([rows["text"], pa.ListArray.from_arrays(starts, values)], schema=schema)


def blank_forgotten(rows: pa.Table, tombstones: Tombstones) -> pa.Table:
    """Blank each candidate that holds a forgotten text. It keeps its place, so it is not written again."""
    flat = flat_candidates(rows)
    context, fault = column(flat, "context"), column(flat, "fault")
    if not (found := tombstones.find(context)).any():
        return rows
    return with_fields(
        rows, rows.schema, context=pc.if_else(found, "", context), fault=pc.if_else(found, "forgotten", fault)
    )
