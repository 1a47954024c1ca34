"""A JSON or JSON Lines file as one sheet, whose columns are the keys of its rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from caifeng.pipeline.readers import columns, json_values, likes
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.json_rows import Object, RowFinder, may_hold_rows, plain
from caifeng.pipeline.readers.sheet import (
    Block,
    Record,
    Sheet,
    common_type,
    from_records,
    in_blocks,
    record_blocks,
)

PLAIN_LINE_BYTES = 20_000  # Arrow parses nesting by recursion, so longer lines are not given to it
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

    def type_of(key: str) -> pa.DataType:
        return common_type(row.get(key) for _, row in records() if isinstance(row, dict))

    def more_keys(seen: list[str]) -> list[str]:
        missing = [key for key in (*wanted, *kept) if key not in seen]
        if not any(map(likes.surely_likes, seen)):  # in a merged file, the first rows may have none
            missing += _likes_keys(file)
        late = [key for key in missing if any(isinstance(row, dict) and key in row for _, row in records())]
        return list(dict.fromkeys(late))

    about = f"{'JSONL' if lines else 'JSON'}, {file.encoding}"
    sheet = from_records(file.name, records, more_keys=more_keys, type_of=type_of, about=about)

    def blocks(chosen: Sequence[int], also: Sequence[int]) -> Iterator[Block]:
        if also or not lines or "markText" in sheet.names:
            return sheet.read(chosen, also)
        return _line_blocks(file, found, [sheet.names[at] for at in chosen])

    return replace(sheet, blocks=blocks)


def _likes_keys(file: File) -> list[str]:
    keys: set[str] = set()
    for piece in file.pieces():
        if pc.match_substring_regex(pa.array([piece]).view(pa.string()), LIKES_KEY)[0].as_py():
            keys.update(
                filter(likes.surely_likes, set(KEY_OF_A_COUNT.findall(piece.decode(errors="replace"))))
            )
    return sorted(keys)


def _line_blocks(file: File, found: _Records, keys: list[str]) -> Iterator[Block]:
    """Arrow reads JSON Lines as far as each line is one plain row, and the json module reads the rest."""
    lines_read = 0
    for piece in file.pieces():
        cells = _plain_columns(piece, keys, found.finder)
        if cells is None:
            rest = json_values.line_values(file.name, islice(file.lines(), lines_read, None), lines_read + 1)
            yield from record_blocks(file.name, found.of(rest), keys)
            return
        yield from in_blocks(np.arange(len(cells[0])) + lines_read + 1, cells)
        lines_read += len(cells[0])


def _plain_columns(piece: bytes, keys: list[str], finder: RowFinder) -> list[pa.Array] | None:
    """These keys' cells as text. None unless each line is an object of texts and whole numbers under them."""
    ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n"))
    longest = np.diff(ends, prepend=0, append=len(piece)).max()
    if longest > PLAIN_LINE_BYTES:
        return None
    try:
        options = pa.json.ReadOptions(use_threads=False, block_size=len(piece) + 1)
        table = pa.json.read_json(pa.BufferReader(piece), options)
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    if len(table) != len(ends) + (not piece.endswith(b"\n")) or not set(keys) <= set(table.column_names):
        return None
    has_gaps = any(table[key].null_count for key in keys)
    for name, kind in zip(table.column_names, table.schema.types, strict=True):
        if name in keys:
            plain_column = kind in (pa.string(), pa.int64(), pa.null())
        elif pa.types.is_nested(kind):
            plain_column = not may_hold_rows(name)
        else:  # it may be what other rows call the text or the likes
            plain_column = not (has_gaps and (finder.is_text(name) or likes.surely_likes(name)))
        if not plain_column:
            return None
    return (
        None if table[keys[0]].null_count else [table[key].combine_chunks().cast(pa.string()) for key in keys]
    )
