"""Read files as people have them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caifeng.pipeline.readers.options import ReadOptions
from caifeng.pipeline.schema import BROKEN, ROW, Chunk, make_table

__all__ = ["ReadOptions", "Reading", "open_inputs", "read_columns", "read_frame", "read_pairs"]


@dataclass(frozen=True)
class Reading:
    name: str
    digest: str
    note: str
    size: int | None
    chunks: Iterator[Chunk]


def _rows(table: pa.Table, options: ReadOptions, **known: Any) -> pa.Table:
    if set(ROW.names) <= set(table.column_names):
        return table.select(ROW.names).cast(ROW)
    likes = options.likes_column or "likes"
    return make_table(
        ROW,
        len(table),
        text=table[options.text_column or "text"].fill_null(""),
        likes=table[likes] if likes in table.column_names else None,
        kind=options.kind or "comment",
        **known,
    )


def _chunks(path: Path, options: ReadOptions) -> Iterator[Chunk]:
    start = 1
    for batch in pq.ParquetFile(path).iter_batches(65_536):
        lines = pa.array(np.arange(start, start + len(batch))).cast(pa.string())
        origin = pc.binary_join_element_wise(path.name, lines, ":")
        rows = _rows(pa.table(batch), options, source=path.name, origin=origin)
        start += len(batch)
        empty = pc.equal(rows["text"], "")
        aside = rows.filter(empty)
        yield Chunk(
            rows.filter(pc.invert(empty)),
            make_table(BROKEN, len(aside), reason="empty", **{name: aside[name] for name in ROW.names}),
        )


def open_inputs(paths: Iterable[Path], options: ReadOptions) -> Iterator[Reading]:
    for path in paths:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        yield Reading(path.name, digest, "Parquet", pq.read_metadata(path).num_rows, _chunks(path, options))


def read_frame(frame: Any, options: ReadOptions) -> pa.Table:
    return _rows(pa.table(frame), options)


def read_columns(path: Path, names: Sequence[str], options: ReadOptions) -> pa.Table:
    return pq.read_table(path, columns=list(names)).cast(pa.schema(dict.fromkeys(names, pa.string())))


def read_pairs(paths: Iterable[Path], format: str | None = None, encoding: str | None = None) -> pa.Table:
    tables = []
    for path in paths:
        table = pq.read_table(path)
        if "context" not in table.column_names:
            names = table.column_names
            text = table["text" if "text" in names else "utterance"]
            dialogue = table["dialogue" if "dialogue" in names else "dialogue_id"]
            keep = pc.equal(dialogue[:-1], dialogue[1:])
            if "speaker" in names:
                keep = pc.and_(keep, pc.not_equal(table["speaker"][:-1], table["speaker"][1:]))
            table = pa.table({"context": text[:-1], "response": text[1:]}).filter(keep)
        tables.append(table.select(["context", "response"]).drop_null())
    return pa.concat_tables(tables)
