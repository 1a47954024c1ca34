"""Split, shuffle and write one table."""

import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.atomic import replacing
from caifeng.filters.codepoints import utf8_buffers
from caifeng.filters.dedup.keys import key_hashes
from caifeng.pipeline.export.chats import BY_SPLIT, MESSAGES, chats
from caifeng.pipeline.schema import column
from caifeng.pipeline.settings.export import Export
from caifeng.pipeline.storage.json_lines import json_lines
from caifeng.pipeline.storage.parts import parquet_bytes
from caifeng.pipeline.storage.signatures import sign_fields
from caifeng.pipeline.threads import in_order


class Shard(NamedTuple):
    split: str
    stem: str
    rows: np.ndarray


def write_shards(
    folder: Path, name: str, rows: pa.Table, options: Export, workers: int
) -> list[dict[str, Any]]:
    """Write `sentences` or `pairs` in each wanted form, and give the manifest's entry for each file."""
    rows = rows.combine_chunks()

    def write(shard: Shard) -> list[dict[str, Any]]:
        entries = []
        for place, suffix, content in _forms(name, shard.split, rows.take(shard.rows), options):
            path = f"{place}/{shard.stem}.{suffix}"
            with replacing(folder / path, durable=True) as file:
                file.write(content)
            checksum = hashlib.sha256(content).hexdigest()
            entries.append({"path": path, "split": shard.split, "rows": len(shard.rows), "sha256": checksum})
        return entries

    return [entry for entries in in_order(write, _shards(rows, options), workers) for entry in entries]


def _shards(rows: pa.Table, options: Export) -> Iterator[Shard]:
    if not len(rows):
        return
    texts = column(rows, "text")
    order = np.random.default_rng(options.seed).permutation(len(rows))
    splits = {"train": order}
    if options.valid or options.test:
        # Test and valid start from opposite ends, so that resizing one moves no row of the other.
        draw = key_hashes(texts)[order] / 2.0**64
        test, valid = draw < options.test, draw > 1 - options.valid
        splits = {"train": order[~(test | valid)], "valid": order[valid], "test": order[test]}
    # A reader who listed an older export then fails to open its shards, rather than mixing two exports.
    edition = zlib.crc32(sign_fields(options).encode())
    for name in {"text", "context"} & set(rows.column_names):
        edition ^= zlib.crc32(utf8_buffers(column(rows, name))[0].data)
    for split, chosen in splits.items():
        count = -(-len(chosen) // options.shard_rows)
        for at, piece in enumerate(np.array_split(chosen, count) if count else []):
            yield Shard(split, f"{split}-{at:05}-of-{count:05}-{edition:08x}", piece)


def _forms(name: str, split: str, rows: pa.Table, options: Export) -> Iterator[tuple[str, str, Any]]:
    if name == "pairs":
        # Trainers take this column if it is there. Otherwise they take `text`, which has no context.
        rows = rows.append_column(MESSAGES, chats(rows, options.system))
    yield name, "parquet", parquet_bytes(rows)
    if options.jsonl:
        yield f"jsonl/{name}", "jsonl", json_lines(rows)
    if options.messages and name == "pairs":
        content = parquet_bytes(rows.select(["id", MESSAGES]))
        yield MESSAGES, "parquet", content
        if options.valid or options.test:
            yield f"{BY_SPLIT}/{split}", "parquet", content
        if options.jsonl:
            yield f"jsonl/{MESSAGES}", "jsonl", json_lines(rows.select([MESSAGES]))
