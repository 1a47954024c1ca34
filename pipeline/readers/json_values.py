"""The values of a JSON or JSONL file, one at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import HEAD_BYTES, File
from caifeng.pipeline.readers.sheet import Fault

DECODER = json.JSONDecoder(strict=False)
FILLER = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\r\n]*)*+")  # what people leave between values
OPENING = re.compile(r'(?:\[\s*)*\{\s*"|(?:\[\s*)+"[^"]*"\s*[,\]]|\[\s*\[\s*\[')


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


def _decode(name: str, text: str, at: int) -> tuple[Any, int]:
    try:
        value, end = DECODER.raw_decode(text, at)
        if end - at < 2 * limits.JSON_DEPTH or not _too_deep(value, text, at, end):
            return value, end
    except RecursionError:
        pass
    raise CaifengError(f"{name} nests JSON over the limit of {limits.JSON_DEPTH} levels. Flatten it.")


def _too_deep(value: Any, text: str, start: int, end: int) -> bool:
    if text.count("[", start, end) + text.count("{", start, end) <= limits.JSON_DEPTH:
        return False
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, list | dict)]
    return bool(level)


def _line_values(file: File) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        at = 0 if line[:1] == "{" else _skip(line, 0)
        try:
            while at < len(line):
                value, at = _decode(file.name, line, at)
                yield number, value
                at = len(line) if line[at:] == "\n" else _skip(line, at)
        except ValueError as error:
            yield number, Fault("bad_json", getattr(error, "msg", None))


class _Window:
    """The part of a long text that is being parsed."""

    def __init__(self, name: str, stream: TextIO) -> None:
        self.name, self.stream = name, stream
        self.text, self.at, self.line = "", 0, 1

    def grow(self) -> bool:
        unread = len(self.text) - self.at
        if unread > limits.JSON_CHARS:
            raise CaifengError(
                f"{self.name} has a JSON value over the limit of {limits.JSON_CHARS:,} characters. "
                "Save its rows as an array, or as JSONL."
            )
        more = self.stream.read(min(max(1 << 20, unread), limits.JSON_CHARS + 1 - unread))
        done = max(0, self.at - 100)  # the indentation before a value stays in sight
        self.line += self.text.count("\n", 0, done)
        self.text, self.at = self.text[done:] + more, self.at - done
        return bool(more)

    def peek(self) -> str:
        while (at := _skip(self.text, self.at)) == len(self.text) and self.grow():
            pass
        self.at = _skip(self.text, self.at) if at >= len(self.text) else at
        return self.text[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, self.at = _decode(self.name, self.text, self.at)
                return value
            except ValueError as error:
                cause, at = getattr(error, "msg", "a number is too long"), getattr(error, "pos", self.at)
            line, open_string = self.line + self.text.count("\n", 0, at), cause.startswith("Unterminated")
            if open_string and len(self.text) - at > 12 * limits.CELL_CHARS:  # 12 for an escaped emoji
                raise limits.long_cell(f"{self.name}:{line}")
            cut = open_string or at > len(self.text) - 12
            if not cut or not self.grow():
                return self._give_up(cause, line, cut=cut)

    def _give_up(self, cause: str, line: int, *, cut: bool) -> Fault:
        """Go on at the next value that starts a line as the broken one does."""
        opening = re.search(r"\n[ \t]*.\Z", self.text[max(0, self.at - 100) : self.at + 1])
        if opening and opening[0] not in self.text[self.at :]:
            self.grow()
        if opening and (at := self.text.find(opening[0], self.at)) >= 0:
            self.at = at
        elif cut or (opening and len(self.text) - self.at < 1 << 20):
            self.at = len(self.text)
        else:
            raise CaifengError(f"{self.name}:{line} is not valid JSON ({cause}). Mend that line.")
        return Fault("bad_json", f"{'the file ends' if cut else cause} on line {line}")


def _document_values(file: File) -> Iterator[Any]:
    """The items of a top-level array, in flat memory, or else the top-level values."""
    with file.text() as stream:
        window = _Window(file.name, stream)
        inside = False
        while mark := window.peek():
            if mark == ("]" if inside else "["):
                window.at += 1
                inside = not inside
            else:
                yield window.value()


def values(file: File, *, lines: bool) -> Iterator[tuple[int, Any]]:
    """Each value, or a `Fault`, with its line in JSONL and else with its number."""
    return _line_values(file) if lines else enumerate(_document_values(file), 1)
