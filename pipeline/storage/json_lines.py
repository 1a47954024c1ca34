"""A table as JSON Lines."""

import json

import pyarrow as pa
import pyarrow.compute as pc

BATCH_ROWS = 10_000


def json_lines(rows: pa.Table) -> bytes:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    batches = pa.table(list(map(_for_json, rows.columns)), rows.column_names).to_batches(BATCH_ROWS)
    return b"".join(encode(row).encode() + b"\n" for batch in batches for row in batch.to_pylist())


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times are written as in ISO 8601, and numbers with the fewest digits that give them back."""
    texts = cells.cast(pa.string())
    return pc.replace_substring(texts, " ", "T") if pa.types.is_timestamp(cells.type) else texts


def _for_json(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):  # JSON has no NaN
        return pc.if_else(pc.is_finite(cells), as_text(cells).cast(pa.float64()), None)
    if pa.types.is_temporal(cells.type) or pa.types.is_decimal(cells.type):
        return as_text(cells)
    return cells
