"""Where the rows are in JSON: arrays, envelopes, keyed objects and columns."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from caifeng.pipeline.readers import columns, json_values
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Fault, Record, Sheet, common_type, from_records

ENVELOPES = {
    *("data", "items", "list", "rows", "records", "result", "results"),
    *("comments", "hotcomments", "topcomments", "replies", "sentences", "texts"),
}
REPLIES = ("child_comments", "sub_comments", "replies", "comments")
ROW_KEY = re.compile(r"^\D{0,3}\d|\d{3}")
KEY = re.compile(r'"(\w{1,30})": ?"?\d')
SCALARS = frozenset({str, int, float, bool, type(None)})


class _Rows:
    def __init__(self, wanted: Collection[str], kept: Collection[str]) -> None:
        known = {columns.plain(name) for name in wanted}.union(*columns.TEXT, *columns.RESPONSE[:1])
        self.paths = [name for name in (*wanted, *kept) if "." in name]
        self.is_text = lru_cache(10_000)(lambda key: columns.plain(key) in known)

    def of(self, value: Any) -> Iterator[dict[str, Any] | Fault]:
        if isinstance(value, dict):
            yield from self._of_object(value)
        elif isinstance(value, Fault):
            yield value
        elif isinstance(value, list):
            for item in value:
                yield from self.of(item)
        elif value is None or isinstance(value, str):
            yield {"text": value}
        else:
            yield Fault("not_a_row", "a bare number or truth value")

    def _of_object(self, value: dict[str, Any]) -> Iterator[dict[str, Any] | Fault]:
        for path in self.paths:
            if (cell := _follow(value, path)) is not None:
                value[path] = cell
        inner = {key: item for key, item in value.items() if isinstance(item, list | dict)}
        if {"riddle", "answer"} == value.keys() and all(isinstance(c, str) for c in value.values()):
            yield {"text": "{riddle}——{answer}".format_map(value)}  # the halves of a xiehouyu
            return
        if not inner:
            keyed = value and all(
                isinstance(cell, str) and ROW_KEY.search(key) and not self.is_text(key)
                for key, cell in value.items()
            )
            yield from self.of(list(value.values())) if keyed else [value]
            return
        for key, item in inner.items():  # Bilibili keeps the text at content.message
            if self.is_text(key) and isinstance(item, dict):
                value[key] = next((cell for name, cell in item.items() if self.is_text(name)), item)
        # `message` and `msg` beside the rows are an API's status.
        texts = {key for key, cell in value.items() if isinstance(cell, str) and self.is_text(key)}
        wrapped = [item for key, item in inner.items() if columns.plain(key) in ENVELOPES]
        if texts - {"message", "msg"} or (texts and not wrapped):
            yield value
            for key in REPLIES:
                if isinstance(inner.get(key), list):
                    yield from self.of([item for item in inner[key] if isinstance(item, dict)])
        elif all(isinstance(inner.get(key), list) for key in ("columns", "data")):
            names = [str(name) for name in inner["columns"]]
            for row in inner["data"]:
                yield from self.of(dict(zip(names, row, strict=False)) if isinstance(row, list) else row)
        elif table := self._columns(inner):
            yield from table
        elif found := wrapped or self._nested(value, inner):
            yield from self.of(found)
        else:
            yield value

    def _columns(self, inner: dict[str, Any]) -> list[dict[str, Any]]:
        """The rows of {"text": [...], "likes": [...]}, or of the same with pandas' row labels."""
        table = {
            key: item if isinstance(item, dict) else dict(enumerate(item)) for key, item in inner.items()
        }
        for key, cells in table.items():
            if self.is_text(key) and cells and all(isinstance(c, str | None) for c in cells.values()):
                return [{name: column.get(row) for name, column in table.items()} for row in cells]
        return []

    def _nested(self, value: dict[str, Any], inner: dict[str, Any]) -> list[Any]:
        if len(inner) == len(value):  # keyed by id, date or title; but people's details are not rows
            return [item for key, item in inner.items() if key not in ("author", "user", "member", "paging")]
        lists = (list(item.values()) if isinstance(item, dict) else item for item in inner.values() if item)
        return [item for item in lists if isinstance(item[0], dict) and any(map(self.is_text, item[0]))]


def _follow(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def json_sheet(file: File, wanted: Collection[str], kept: Collection[str], *, lines: bool) -> Sheet:
    rows = _Rows(wanted, kept)

    def records() -> Iterator[Record]:
        flat: Collection[str] | None = None  # the keys of the last object that was one plain row
        count = 0
        for line, value in json_values.values(file, lines=lines):
            if type(value) is dict and value.keys() == flat and SCALARS.issuperset(map(type, value.values())):
                count += 1
                yield line if lines else count, value
                continue
            if isinstance(value, list) and SCALARS.issuperset(map(type, value)):  # cells without a header
                count += 1
                yield line if lines else count, {str(at): cell for at, cell in enumerate(value)}
                continue
            for row in rows.of(value):
                flat = row.keys() if row is value and isinstance(row, dict) else None
                count += 1
                yield line if lines else count, row

    about = f"{'JSONL' if lines else 'JSON'}, {file.encoding}"

    def type_of(key: str) -> pa.DataType:
        return common_type(row.get(key) for _, row in records() if isinstance(row, dict))

    def more_keys(seen: list[str]) -> list[str]:
        missing = [key for key in (*wanted, *kept) if key not in seen]
        late = [key for key in missing if any(isinstance(row, dict) and key in row for _, row in records())]
        return list(dict.fromkeys([*late, *_late_likes(file, seen)]))

    return from_records(file.name, records, more_keys=more_keys, type_of=type_of, about=about)


def _late_likes(file: File, seen: Collection[str]) -> list[str]:
    """Keys for likes anywhere in the file: in a merged file, the first rows may have none."""
    known = frozenset().union(*columns.LIKES)
    if any(columns.plain(key) in known for key in seen):
        return []
    keys: set[str] = set()
    with file.text() as stream:
        while piece := stream.read(1 << 20) + stream.readline(1 << 10):
            keys.update(KEY.findall(piece))
            keys = {key for key in keys if columns.plain(key) in known}
    return sorted(keys)
