"""JSON, JSON Lines or a table of nested objects as one sheet, whose columns are the keys of its rows."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from caifeng.pipeline.readers import columns, json_values, likes, limits
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.json_rows import REPLIES, Object, RowFinder, may_hold_rows, plain
from caifeng.pipeline.readers.sheet import (
    Block,
    Record,
    Sheet,
    common_type,
    from_records,
    in_blocks,
    record_blocks,
)

SCHEMA_LINES = 500
SCALARS = frozenset({str, int, float, bool, type(None)})
KEY_OF_A_COUNT = re.compile(r'"(\w{1,30})": ?(?:\{"\$number\w+": ?)?"?\d')
LIKES_KEY = (
    r'(?i)(?:赞|讚|贊|喜欢|有用|支持|like|vote|digg|attitude|thumb|praise|agree|useful|zan|up)[^"]{0,30}": ?'
)
TEXT_NAMES = (columns.TEXT[0] - columns.HIGHLIGHTS) | {
    "reply",
    "replytext",
    "replycontent",
    "回复",
    "回复内容",
}


class _Records:
    """The rows of one file. Where rows name their text or likes differently, all get the first name."""

    def __init__(self, wanted: Collection[str], kept: Collection[str], *, lines: bool) -> None:
        self.finder, self.lines = RowFinder(wanted, kept), lines
        self.named = {columns.plain(name) for name in (*wanted, *kept)}
        self.first_keys: dict[str, str] = {}

    def of(self, values: Iterable[tuple[int, Any]]) -> Iterator[Record]:
        flat: Collection[str] | None = None  # the keys of the last object that was a row as it stood
        count = 0
        for line, value in values:
            rows: Iterable[Any]
            if type(value) is dict and value.keys() == flat and SCALARS.issuperset(map(type, value.values())):
                count += 1
                yield line if self.lines else count, value
                continue
            if isinstance(value, list) and SCALARS.issuperset(map(type, value)):  # cells without a header
                rows = [{str(at): cell for at, cell in enumerate(value)}]
            else:
                rows = self.finder.rows(value)
            for found in rows:
                row = self._renamed(found) if isinstance(found, dict) else found
                flat = (
                    row.keys() if row is value and isinstance(row, dict) and "markText" not in row else None
                )
                count += 1
                yield line if self.lines else count, row

    def _renamed(self, row: Object) -> Object:
        if self.first_keys.get("text") in row and self.first_keys.get("likes") in row:
            return row
        found = {
            "text": [key for key, cell in row.items() if plain(key) in TEXT_NAMES and _is_words(cell)],
            "likes": [key for key, cell in row.items() if likes.surely_likes(key) and type(cell) is not bool],
        }
        for role, keys in found.items():
            first = self.first_keys.setdefault(role, keys[0]) if keys else ""
            if len(keys) == 1 and first not in row and plain(keys[0]) not in self.named:
                row = {first if key == keys[0] else key: cell for key, cell in row.items()}
        return row


def _is_words(cell: Any) -> bool:
    return isinstance(cell, str) and not columns.NUMBER.fullmatch(cell)


def json_sheet(file: File, wanted: Collection[str], kept: Collection[str], *, lines: bool) -> Sheet:
    found = _Records(wanted, kept, lines=lines)

    def records() -> Iterator[Record]:
        return found.of(json_values.values(file, lines=lines))

    def more_keys(seen: list[str]) -> list[str]:
        missing = [key for key in (*wanted, *kept) if key not in seen]
        if not any(map(likes.surely_likes, seen)):  # in a merged file, the first rows may have none
            missing += _likes_keys(file)
        late = [key for key in missing if any(isinstance(row, dict) and key in row for _, row in records())]
        return list(dict.fromkeys(late))

    about = f"{'JSONL' if lines else 'JSON'}, {file.encoding}"
    sheet = from_records(
        file.name, records, more_keys=more_keys, type_of=partial(_type_of, records), about=about
    )

    def blocks(chosen: Sequence[int], also: Sequence[int]) -> Iterator[Block]:
        if also or not lines or "markText" in sheet.names:
            return sheet.read(chosen, also)
        return _line_blocks(file, found, [sheet.names[at] for at in chosen])

    return replace(sheet, blocks=blocks)


def with_nested_rows(table: Sheet, wanted: Collection[str], kept: Collection[str]) -> Sheet:
    """A Parquet or Arrow table that has replies inside its rows is read as the same rows in JSON would be."""
    if not any(map(_holds_replies, table.schema or ())):
        return table
    found = _Records(wanted, kept, lines=False)

    def values() -> Iterator[Object]:
        for block in table.read(range(len(table.names))):
            for batch in pa.table(block.columns, names=table.names).to_batches(SCHEMA_LINES):
                yield from batch.to_pylist()

    def records() -> Iterator[Record]:
        return found.of(enumerate(values(), 1))

    return from_records(table.name, records, type_of=partial(_type_of, records), about=table.about)


def _holds_replies(field: pa.Field) -> bool:
    if not (pa.types.is_nested(field.type) and may_hold_rows(field.name)):
        return False
    item = getattr(field.type, "value_type", field.type)
    liked = pa.types.is_struct(item) and any(map(likes.surely_likes, item.names))
    return liked or bool(REPLIES.search(plain(field.name)))


def _type_of(records: Callable[[], Iterator[Record]], key: str) -> pa.DataType:
    return common_type(row.get(key) for _, row in records() if isinstance(row, dict))


def _likes_keys(file: File) -> list[str]:
    keys: set[str] = set()
    for piece in file.pieces():
        if pc.match_substring_regex(pa.array([piece]).view(pa.string()), LIKES_KEY)[0].as_py():
            keys.update(
                filter(likes.surely_likes, set(KEY_OF_A_COUNT.findall(piece.decode(errors="replace"))))
            )
    return sorted(keys)


def _line_blocks(file: File, found: _Records, keys: list[str]) -> Iterator[Block]:
    """Arrow reads JSON Lines as far as each line is a plain row like the first. The json module reads on."""
    done, schema = 0, _plain_schema(file, keys)
    for piece in file.pieces():
        table = _parsed(piece, schema) if schema else None
        if table is None or _has_gaps(table, keys, found.finder):
            rest = json_values.line_values(file.name, islice(file.lines(), done, None), done + 1)
            yield from record_blocks(file.name, found.of(rest), keys)
            return
        cells = [table[key].combine_chunks().cast(pa.string()) for key in keys]
        yield from in_blocks(np.arange(len(table)) + done + 1, cells)
        done += len(table)


def _plain_schema(file: File, keys: list[str]) -> pa.Schema | None:
    """The types in the first lines, if `keys` hold texts or whole numbers and no other key can hold rows."""
    table = _parsed("".join(islice(file.lines(), SCHEMA_LINES)).encode(errors="replace"), None)
    if table is None or not set(keys) <= set(table.column_names):
        return None
    nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    plain_keys = all(table[key].type in (pa.string(), pa.int64(), pa.null()) for key in keys)
    return table.schema if plain_keys and not any(map(may_hold_rows, nested)) else None


def _parsed(piece: bytes, schema: pa.Schema | None) -> pa.Table | None:
    """A row for each line. None if a line is blank, long or invalid, or does not fit the schema."""
    ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n"))
    if np.diff(ends, prepend=0, append=len(piece)).max() > limits.CELL_CHARS:
        return None
    try:
        table = pa.json.read_json(
            pa.BufferReader(piece),
            pa.json.ReadOptions(use_threads=False, block_size=len(piece) + 1),
            pa.json.ParseOptions(schema, unexpected_field_behavior="error" if schema else "infer"),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError):
        return None
    return table if len(table) == len(ends) + (not piece.endswith(b"\n")) else None


def _has_gaps(table: pa.Table, keys: list[str], finder: RowFinder) -> bool:
    """Whether some rows lack the first key, or may hold their text or likes under another name."""
    others = [name for name in table.column_names if name not in keys]
    has_others = any(finder.is_text(name) or likes.surely_likes(name) for name in others)
    return any(table[key].null_count for key in (keys if has_others else keys[:1]))
