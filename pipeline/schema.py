"""The columns of everything that caifeng stores."""

from collections.abc import Iterable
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
SCORED = pa.schema([*ROW, ("toxicity", pa.float32()), ("quality", pa.float32())])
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


def column(rows: pa.Table, name: str) -> pa.Array:
    chunks = rows[name]
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def make_table(schema: pa.Schema, size: int, /, **columns: Any) -> pa.Table:
    """`size` rows of `schema`. A column is an array, a list or one value for all; others are null."""

    def filled(field: pa.Field) -> pa.Array:
        value = columns.get(field.name)
        if isinstance(value, pa.Array | pa.ChunkedArray):
            return value.cast(field.type)
        if isinstance(value, list):
            return pa.array(value, field.type)
        return pa.repeat(pa.scalar(value, field.type), size)

    return pa.table([filled(field) for field in schema], schema=schema)


def conform(rows: pa.Table, schema: pa.Schema, /, **columns: Any) -> pa.Table:
    """`rows` under another schema, with `columns` added or replaced."""
    return make_table(schema, len(rows), **dict(zip(rows.column_names, rows.columns, strict=True)) | columns)


def with_columns(rows: pa.Table, /, **columns: Any) -> pa.Table:
    """`rows` with these columns of PAIR added or replaced. All others stay, the user's own among them."""
    added = [PAIR.field(name) for name in columns if name not in rows.column_names]
    return conform(rows, pa.schema([*rows.schema, *added]), **columns)


def widened(schema: pa.Schema, others: Iterable[pa.Schema]) -> pa.Schema:
    """`schema`, then the other columns of `others`. A column whose types disagree becomes text."""
    types: dict[str, set[pa.DataType]] = {}
    for field in (field for other in others for field in other if field.name not in schema.names):
        types.setdefault(field.name, set()).add(field.type)
    extra = [(name, kinds.pop() if len(kinds) == 1 else pa.string()) for name, kinds in types.items()]
    return pa.schema([*schema, *extra])


def stacked(schema: pa.Schema, tables: Iterable[pa.Table]) -> pa.Table:
    """One table with the columns of `schema`, then the others that any of the tables has."""
    tables = list(tables)
    schema = widened(schema, (table.schema for table in tables))
    return pa.concat_tables([schema.empty_table(), *(conform(table, schema) for table in tables)])


def numbered(prefix: str, numbers: Any) -> pa.Array:
    """Each of the numbers, written after `prefix`."""
    return pc.binary_replace_slice(pa.array(numbers, pa.int64()).cast(pa.string()), 0, 0, prefix)


class Chunk(NamedTuple):
    """Rows on their way into a batch, and those that could not be read."""

    rows: pa.Table  # ROW, then the user's own columns; `text` has no nulls
    broken: pa.Table = BROKEN.empty_table()
