"""Where the rows are in a JSON value: arrays, envelopes, keyed objects, columns and nested replies."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from caifeng.pipeline.readers import columns, likes
from caifeng.pipeline.readers.sheet import Fault

Object = dict[str, Any]

ENVELOPES = {
    *("data", "items", "list", "rows", "records", "result", "results"),
    *("comments", "hotcomments", "topcomments", "replies", "sentences", "texts"),
}
REPLIES = re.compile("comment|repl|child|answers|^hots|^subs?$|评论|評論|回复|回覆|楼中楼|跟帖|留言")
# People, decorations, and the post that a row quotes. They may have a `text`, but are not rows.
NOT_ROWS = re.compile(
    r"\w*(?:user|author|member|owner|label|badge|tag|emote|emoji|pic|picture|image)"
    r"(?:s|list|info)?|paging|notice|用户|作者|标签|(?:berepl|replyto|parent|quoted|retweet)\w*"
)
STATUS = {"message", "msg"}  # beside the rows, these are an API's status
INTRODUCTIONS = {"intro", "summary", "简介", "摘要"}  # of a book or a topic, whose rows lie deeper
ROW_KEY = re.compile(r"^\D{0,3}\d|\d{3}")
MONGO_TYPES = {"$numberLong", "$numberInt", "$numberDouble", "$numberDecimal", "$oid", "$date"}

plain = lru_cache(10_000)(columns.plain)


@lru_cache(10_000)
def may_hold_rows(key: str) -> bool:
    return not NOT_ROWS.fullmatch(plain(key))


def has_likes(value: Object) -> bool:
    return any(map(likes.surely_likes, value))


class RowFinder:
    """Finds the rows in the values of one file. `wanted` and `kept` are the keys that the user named."""

    def __init__(self, wanted: Collection[str], kept: Collection[str]) -> None:
        known = {columns.plain(name) for name in wanted}.union(*columns.TEXT, *columns.RESPONSE[:1])
        self.paths = [name for name in (*wanted, *kept) if "." in name]
        self.is_text = lru_cache(10_000)(lambda key: plain(key) in known)

    def rows(self, value: Any) -> Iterator[Object | Fault]:
        if isinstance(value, dict):
            yield from self._in_object(value)
        elif isinstance(value, Fault):
            yield value
        elif isinstance(value, list):
            for item in value:
                yield from self.rows(item)
        elif value is None or isinstance(value, str):
            yield {"text": value}
        else:
            yield Fault("not_a_row", "a bare number or truth value")

    def _in_object(self, value: Object) -> Iterator[Object | Fault]:
        inner = self._lift_cells(value)
        if {"riddle", "answer"} == value.keys() and all(isinstance(c, str) for c in value.values()):
            yield {"text": "{riddle}——{answer}".format_map(value)}  # the halves of a xiehouyu
        elif "markText" in value and value.get("type") == 0:
            yield Fault("not_a_highlight", "a bookmark")
        elif not inner:
            yield from self.rows(list(value.values())) if self._is_keyed_texts(value) else [value]
        elif self._is_row(value):
            yield _with_inner_likes(value, inner)
            yield from self._replies(value, inner)
        elif all(isinstance(inner.get(key), list) for key in ("columns", "data")):
            names = [str(name) for name in inner["columns"]]
            for row in inner["data"]:
                yield from self.rows(dict(zip(names, row, strict=False)) if isinstance(row, list) else row)
        elif table := self._from_columns(inner):
            yield from table
        elif found := self._wrapped(value, inner):
            yield from _with_book_title(self.rows(found), inner)
        else:
            yield _with_inner_likes(value, inner)

    def _lift_cells(self, value: Object) -> Object:
        """Turn into cells the objects that only wrap one. Returns the lists and objects that remain."""
        for path in self.paths:
            if (cell := _follow(value, path)) is not None:
                value[path] = _unwrapped(cell)
        inner = {}
        for key, item in value.items():
            if isinstance(item, dict):
                item = value[key] = _unwrapped(item)
            if isinstance(item, dict) and self.is_text(key):  # Bilibili keeps the text at content.message
                value[key] = next((c for n, c in item.items() if self.is_text(n) and type(c) is str), item)
            elif isinstance(item, dict) and likes.surely_likes(key):
                item = value[key] = item.get("count", item.get("total", item))
            if isinstance(item, list | dict):
                inner[key] = item
        return inner

    def _is_keyed_texts(self, value: Object) -> bool:
        return bool(value) and all(
            isinstance(cell, str) and ROW_KEY.search(key) and not self.is_text(key)
            for key, cell in value.items()
        )

    def _is_row(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        texts = {key for key, cell in value.items() if self.is_text(key) and self._is_cell(cell)}
        if texts - STATUS or not texts:
            return bool(texts)
        wraps = (plain(key) in ENVELOPES and isinstance(item, list | dict) for key, item in value.items())
        return has_likes(value) or not any(wraps)

    def _is_cell(self, cell: Any) -> bool:
        if isinstance(cell, dict):
            return any(self.is_text(key) and isinstance(item, str) for key, item in cell.items())
        return isinstance(cell, str)

    def _replies(self, row: Object, inner: Object) -> Iterator[Object | Fault]:
        """The rows nested in a row: under a key that names replies, or made like the row itself."""
        cells = row.keys() - inner.keys()
        only_introduces = all(
            plain(key) in INTRODUCTIONS for key in row if self.is_text(key) and type(row[key]) is str
        )
        for key, item in inner.items():
            if not item or not may_hold_rows(key) or isinstance(row[key], str):
                continue
            named = REPLIES.search(plain(key))
            for reply in item if isinstance(item, list) else [item]:
                if isinstance(reply, str):
                    if named and columns.HAN.search(reply):
                        yield {"text": reply}
                elif self._is_row(reply):
                    alike = has_likes(reply) or 2 * len(cells & reply.keys()) >= len(cells)
                    if named or alike or only_introduces:
                        yield from self.rows(reply)
                elif (named or only_introduces) and self._holds_rows(reply):
                    yield from self.rows(reply)

    def _from_columns(self, inner: Object) -> list[Object]:
        """The rows of {"text": [...], "likes": [...]}, or of the same with pandas' row labels."""
        for key, cells in inner.items():
            items = cells.values() if isinstance(cells, dict) else cells
            if self.is_text(key) and cells and all(isinstance(cell, str | None) for cell in items):
                table = {n: c if isinstance(c, dict) else dict(enumerate(c)) for n, c in inner.items()}
                return [{name: column.get(row) for name, column in table.items()} for row in table[key]]
        return []

    def _wrapped(self, value: Object, inner: Object) -> list[Any]:
        """The parts that hold rows, of an object that is no row itself."""
        parts = {key: item for key, item in inner.items() if may_hold_rows(key)}
        lists = {key for key, item in parts.items() if plain(key) in ENVELOPES or self._holds_rows(item)}
        if not lists and len(inner) == len(value):  # keyed by id, date or title
            return list(parts.values())
        return [item for key, item in parts.items() if key in lists or self._is_liked_row(item)]

    def _is_liked_row(self, value: Any) -> bool:
        return self._is_row(value) and has_likes(value)

    def _holds_rows(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(self._is_row(item) or self._holds_rows(item) for item in value)
        if not isinstance(value, dict) or self._is_row(value):
            return False
        parts = [item for key, item in value.items() if isinstance(item, list | dict) and may_hold_rows(key)]
        keyed = len(parts) == len(value) > 0 and all(map(self._is_row, parts))
        return keyed or any(self._is_liked_row(item) or self._holds_rows(item) for item in parts)


def _unwrapped(value: Any) -> Any:
    """A cell without the types that mongoexport writes around it."""
    while isinstance(value, dict) and len(value) == 1 and value.keys() <= MONGO_TYPES:
        (value,) = value.values()
    return value


def _with_inner_likes(row: Object, inner: Object) -> Object:
    """Some sites keep the likes in an object of counts, such as `statistics`."""
    if not has_likes(row):
        for key, item in inner.items():
            is_own = isinstance(row[key], str) or re.search(
                "stat|count|interact|metric|互动|统计", plain(key)
            )
            if is_own and isinstance(item, dict) and may_hold_rows(key):
                row |= {name: _unwrapped(cell) for name, cell in item.items() if likes.surely_likes(name)}
    return row


def _with_book_title(rows: Iterator[Object | Fault], inner: Object) -> Iterator[Object | Fault]:
    """WeRead names the book once, beside its highlights."""
    title = _follow(inner, "book.title") or _follow(inner, "meta.title")
    for row in rows:
        if title and isinstance(row, dict) and "markText" in row:
            row.setdefault("bookTitle", title)
        yield row


def _follow(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
