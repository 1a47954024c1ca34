"""The values of a JSON or JSON Lines file, one at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import ijson

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import HEAD_BYTES, File
from caifeng.pipeline.readers.sheet import Fault

DECODER = json.JSONDecoder(strict=False)
FILLER = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\r\n]*)*+")  # what people leave between values
OPENING = re.compile(r'(?:\[\s*)*\{\s*"|(?:\[\s*)+"[^"]*"\s*[,\]]|\[\s*\[\s*\[')
ARRAY_START = re.compile(r"\s*\[\s*(?=\{|$)")


def _start(file: File) -> str:
    head = "".join(file.head)
    return head[_skip(head, 0) :]


def _skip(text: str, at: int) -> int:
    filler = FILLER.match(text, at)
    return filler.end() if filler else at


def looks_like_json(file: File) -> bool:
    return bool(OPENING.match(_start(file)))


def is_lines(file: File) -> bool:
    """Whether each line is a value. Two lines are tried, as the first may be broken."""
    lines = re.split(r"[\r\n]+", _start(file).rstrip(), maxsplit=2)
    if len(lines) == 1:
        return file.suffix in (".jsonl", ".ndjson") and file.size < HEAD_BYTES
    if re.fullmatch(r"[\[{\s]*", lines[0]):
        return False
    for line in lines[:2] if lines[0][0] != "[" or file.suffix != ".json" else lines[:1]:
        try:
            _decode(file.name, line, 0)
            return line is lines[0] or not lines[0].rstrip().endswith((",", "["))
        except ValueError:
            continue
    return file.suffix in (".jsonl", ".ndjson")


def _too_deep(name: str) -> CaifengError:
    return CaifengError(f"{name} nests JSON over the limit of {limits.JSON_DEPTH} levels. Flatten it.")


def _check_depth(name: str, value: Any) -> None:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(limits.JSON_DEPTH):
        if not level:
            return
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if type(item) in (list, dict)]
    if level:
        raise _too_deep(name)


def _decode(name: str, text: str, at: int) -> tuple[Any, int]:
    try:
        value, end = DECODER.raw_decode(text, at)
    except RecursionError:
        raise _too_deep(name) from None
    if (
        end - at > 2 * limits.JSON_DEPTH
        and text.count("[", at, end) + text.count("{", at, end) > limits.JSON_DEPTH
    ):
        _check_depth(name, value)
    return value, end


def line_values(name: str, lines: Iterable[str], start: int = 1) -> Iterator[tuple[int, Any]]:
    """The values on each line. A broken line gives a `Fault`. An array's brackets are passed over."""
    for number, line in enumerate(lines, start):
        at = 0 if line[:1] == "{" else _skip(line, 0)
        if (
            line[at : at + 1] == "["
            and not line.rstrip().endswith("]")
            and (opening := ARRAY_START.match(line))
        ):
            at = opening.end()
        try:
            while at < len(line) and (line[at] != "]" or line[at + 1 :].strip()):
                value, at = _decode(name, line, at)
                yield number, value
                at = len(line) if line[at:] == "\n" else _skip(line, at)
        except ValueError as error:
            yield number, Fault("bad_json", getattr(error, "msg", None))


class _Feed:
    """Text as the UTF-8 that ijson reads. Raises ValueError at an item that is too deep or long for it."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.depth = self.chars = 0  # since the last item; the depth counts brackets in strings too

    def read(self, size: int) -> bytes:
        text = self.stream.read(size).replace("\ufeff[", "[", 1)
        self.depth += text.count("[") + text.count("{") - text.count("]") - text.count("}")
        self.chars += len(text)
        if self.depth > 20 * limits.JSON_DEPTH or self.chars > limits.LINE_CHARS:
            raise ValueError
        return text.encode()


def _streamed_items(file: File) -> Iterator[Any]:
    with file.text() as stream:
        feed = _Feed(stream)
        for item in ijson.items(feed, "item", use_float=True):
            feed.depth = feed.chars = 0
            _check_depth(file.name, item)
            yield item


def _loaded_values(file: File) -> Iterator[Any]:
    """The items of top-level arrays, and the other top-level values, from the whole text in memory."""
    text = file.whole(limits.JSON_CHARS, "Save its rows as JSON Lines, or as one array of strict JSON.")
    at, inside = _skip(text, 0), False
    while at < len(text):
        if text[at] == ("]" if inside else "["):
            at, inside = at + 1, not inside
        else:
            try:
                value, at = _decode(file.name, text, at)
            except ValueError as error:
                line = text.count("\n", 0, getattr(error, "pos", at)) + 1
                cause = getattr(error, "msg", "a number is too long").removesuffix(" starting at")
                raise CaifengError(
                    f"{file.name}:{line} is not valid JSON ({cause}). "
                    "Mend it, or give --format jsonl if each row has a line of its own."
                ) from None
            yield value
        at = _skip(text, at)


def _document_values(file: File) -> Iterator[Any]:
    """An array is streamed. ijson knows neither NaN, which Python writes, nor the line of an error."""
    done = 0
    if _start(file).startswith("["):
        with suppress(ijson.JSONError, ValueError):
            for item in _streamed_items(file):
                done += 1
                yield item
            return
    yield from islice(_loaded_values(file), done, None)


def values(file: File, *, lines: bool) -> Iterator[tuple[int, Any]]:
    """Each value with its number, or in JSON Lines with its line. Only there may a value be a `Fault`."""
    return line_values(file.name, file.lines()) if lines else enumerate(_document_values(file), 1)
