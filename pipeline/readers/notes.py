"""Highlights: Kindle clippings, and notes copied from WeRead."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Fault, Record

KINDLE_END = "=========="
KINDLE_ABOUT = re.compile(r"-\s.*\|")
KINDLE_HIGHLIGHT = re.compile("标注|標註|標注|highlight|ハイライト", re.IGNORECASE)
KINDLE_PLACE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
NEIGHBOURS = 20  # the highlights that each is compared with
NOTE_NUMBER = re.compile(
    r"(?<=[。！？”」』])(?:\d{1,3}(?: +|$)|[①-⑳](?= |$)|[(（]\d{1,3}[)）](?= |$))"
    r"|(?<=[^\x00-\x7f])[\[［〔【]注?\d{1,3}[\]］〕】]|\[插图\]",
    re.MULTILINE,
)
RAGGED_START = re.compile(r"\A\w{1,2}。[”」』]?\s*(?=\S{5})")
TO_LAST_STOP = re.compile(r".*[。！？][”’」』）)]*", re.DOTALL)
WEREAD_SIGN = re.compile(r"\d+\s*个笔记|(-- ?)?来自微信读书")
WEREAD_THOUGHT = re.compile(r"◆\s*\d{4}[/.-]\d\d?[/.-]\d\d?[\s\d:]*(发表想法|认为\w{1,4}|点评)?$")


class Clipping(NamedTuple):
    line: int
    text: str
    title: str
    start: int | None  # Kindle's location, or else the page
    end: int


def without_note_numbers(text: str) -> str:
    return NOTE_NUMBER.sub("", text)


def without_ragged_ends(text: str) -> str:
    """`text` less the scraps of its neighbours that a selection on a touch screen takes in."""
    text = RAGGED_START.sub("", without_note_numbers(text).rstrip())
    whole = TO_LAST_STOP.match(text)
    return whole[0] if whole and not text.endswith("…") else text


def is_kindle(file: File) -> bool:
    lines = [line.strip() for line in file.head[:200]]
    return any(KINDLE_ABOUT.match(line) for line in lines[:8]) and (
        KINDLE_END in lines or bool(KINDLE_HIGHLIGHT.search("".join(lines[:8])))
    )


def kindle_records(file: File) -> Iterator[Record]:
    entries = [_clipping(entry) for entry in _kindle_entries(file)]
    stubs = _stubs([found for found in entries if isinstance(found, Clipping)])
    for found in entries:
        if not isinstance(found, Clipping):
            yield found
        elif found.line in stubs:
            yield found.line, Fault("extended", "a longer highlight at the same place holds it")
        else:
            yield found.line, [without_ragged_ends(found.text), found.title]


def _kindle_entries(file: File) -> Iterator[list[tuple[int, str]]]:
    entry: list[tuple[int, str]] = []
    for number, line in enumerate(chain(file.lines(), [KINDLE_END]), 1):
        if line.strip() == KINDLE_END:
            if entry:
                yield entry
            entry = []
        elif line.strip():
            entry.append((number, line.strip()))


def _clipping(entry: list[tuple[int, str]]) -> Clipping | tuple[int, Fault]:
    at = next((at for at, (_, line) in enumerate(entry) if KINDLE_ABOUT.match(line)), None)
    if at is None:
        return entry[0][0], Fault("bad_clipping", "no line says what kind of entry this is")
    about, body = entry[at][1], entry[at + 1 :]
    if not KINDLE_HIGHLIGHT.search(about):
        return entry[at][0], Fault("not_a_highlight", "a note, bookmark or clip")
    text = "\n".join(line for _, line in body)
    if re.fullmatch("<.*(剪贴|剪貼|clipping limit).*>", text):
        return body[0][0], Fault("not_a_highlight", "the book's limit on copying was reached")
    title = _without_author(entry[at - 1][1]) if at else ""
    start, end = [("", ""), *KINDLE_PLACE.findall(about.rpartition("|")[0])][-1]
    line = (body or entry[at:])[0][0]
    return Clipping(line, text, title, int(start) if start else None, int(end or start or 0))


def _stubs(clippings: list[Clipping]) -> set[int]:
    """The lines of highlights that a longer one holds. Kindle keeps both when a selection is extended."""
    placed = sorted((one for one in clippings if one.start is not None), key=lambda c: (c.title, c.start))
    stubs = set()
    for at, one in enumerate(placed):
        for other in placed[at + 1 : at + 1 + NEIGHBOURS]:
            if other.title != one.title or (other.start or 0) > max(one.end, one.start or 0):
                break
            short, long = (one, other) if len(one.text) < len(other.text) else (other, one)
            if short.text != long.text and short.text in long.text:
                stubs.add(short.line)
    return stubs


def _without_author(title: str) -> str:
    """`title` less its last brackets, which may nest."""
    depth = 0
    for at in range(len(title) - 1, 0, -1) if title.endswith(")") else ():
        depth += (title[at] == ")") - (title[at] == "(")
        if not depth:
            return title[:at].strip()
    return title


def is_weread(file: File) -> bool:
    lines = [line.strip() for line in file.head]
    marked = any(line.startswith("◆") for line in lines)
    return marked and any(WEREAD_SIGN.fullmatch(line) or line.startswith(">>") for line in lines)


def weread_records(file: File) -> Iterator[Record]:
    mark = ">>" if any(line.startswith(">>") for line in file.head) else "◆"
    title = before = ""
    top: list[str] = []  # the lines since the last entry, among which a book's title stands
    entry: list[str] = []
    start = 0
    for number, raw in enumerate(chain(file.lines(), ["◆"]), 1):
        line = raw.strip()
        opens = line.startswith(("◆", mark))
        # A highlight runs on over lines that touch it or are indented; anything else is a heading.
        runs_on = entry and not opens and (before or raw[:1].isspace()) and not WEREAD_SIGN.fullmatch(line)
        before = line
        if not line:
            continue
        if runs_on:
            entry.append(line)
            continue
        if entry and WEREAD_THOUGHT.match(entry[0]):
            yield start, Fault("not_a_highlight", "the reader's own thought")
        elif entry:
            yield start, [without_note_numbers("\n".join(entry).removeprefix(mark).strip()), title]
        entry, start = [line] if line.startswith(mark) else [], number
        top = [] if opens or line.endswith("来自微信读书") else [*top[-2:], line]
        if re.fullmatch(r"\d+\s*个笔记", line) and len(top) > 1:
            title = top[0].removeprefix("《").removesuffix("》")
