"""The columns of everything that caifeng stores."""

from typing import Any, Literal, NamedTuple, get_args

import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal["comment", "saying", "highlight"]
KINDS: tuple[Kind, ...] = get_args(Kind)

ROW = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "kind": pa.string(),
        "source": pa.string(),
        "likes": pa.int64(),
        "origin": pa.string(),
        "title": pa.string(),
        "collected_at": pa.timestamp("ms", "UTC"),
        "item": pa.string(),  # the site's own key for a crawled row
    }
)
SCORED = ROW.append(pa.field("toxicity", pa.float32()))
PAIR = pa.schema(
    [
        *SCORED,
        ("context", pa.string()),
        ("response", pa.string()),
        ("score", pa.float32()),
        ("model", pa.string()),
    ]
)


def rejected(schema: pa.Schema) -> pa.Schema:
    return pa.schema([*schema, ("reason", pa.string()), ("detail", pa.string())])


BROKEN = rejected(ROW)


def make_table(schema: pa.Schema, size: int, /, **columns: Any) -> pa.Table:
    """`size` rows of `schema`. A column is an array, a list or one value for all; others are null."""

    def column(field: pa.Field) -> pa.Array:
        value = columns.get(field.name)
        if isinstance(value, pa.Array | pa.ChunkedArray):
            return value.cast(field.type)
        if isinstance(value, list):
            return pa.array(value, field.type)
        return pa.repeat(pa.scalar(value, field.type), size)

    return pa.table([column(field) for field in schema], schema=schema)


def conform(rows: pa.Table, schema: pa.Schema, /, **columns: Any) -> pa.Table:
    """`rows` under another schema, with `columns` added or replaced."""
    return make_table(schema, len(rows), **dict(zip(rows.column_names, rows.columns, strict=True)) | columns)


def numbered(prefix: str, numbers: Any) -> pa.Array:
    """Each of the numbers, written after `prefix`."""
    return pc.binary_replace_slice(pa.array(numbers, pa.int64()).cast(pa.string()), 0, 0, prefix)


class Chunk(NamedTuple):
    """Rows on their way into a batch, and those that could not be read."""

    rows: pa.Table  # ROW; `text` has no nulls
    broken: pa.Table = BROKEN.empty_table()
