"""Plain text, Kindle clippings and notes copied from WeRead."""

import re
from collections.abc import Iterator
from itertools import chain

from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Fault, Record

KINDLE_END = "=========="
KINDLE_ABOUT = re.compile(r"-\s.*\|")
KINDLE_HIGHLIGHT = re.compile("标注|標註|標注|highlight|ハイライト", re.IGNORECASE)
WEREAD_SIGN = re.compile(r"\d+\s*个笔记|(-- ?)?来自微信读书")
WEREAD_THOUGHT = re.compile(r"◆\s*\d{4}[/.-]\d\d?[/.-]\d\d?[\s\d:]*(发表想法|认为\w{1,4}|点评)?$")


def text_records(file: File) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield number, [line.rstrip("\r\n")]


def is_kindle(file: File) -> bool:
    lines = [line.strip() for line in file.head[:200]]
    return any(KINDLE_ABOUT.match(line) for line in lines[:8]) and (
        KINDLE_END in lines or bool(KINDLE_HIGHLIGHT.search("".join(lines[:8])))
    )


def kindle_records(file: File) -> Iterator[Record]:
    entry: list[tuple[int, str]] = []
    for number, line in enumerate(chain(file.lines(), [KINDLE_END]), 1):
        if line.strip() == KINDLE_END:
            if entry:
                yield _clipping(entry)
            entry = []
        elif line.strip():
            entry.append((number, line.strip()))


def _clipping(entry: list[tuple[int, str]]) -> Record:
    at = next((at for at, (_, line) in enumerate(entry) if KINDLE_ABOUT.match(line)), None)
    if at is None:
        return entry[0][0], Fault("bad_clipping", "no line says what kind of entry this is")
    if not KINDLE_HIGHLIGHT.search(entry[at][1]):
        return entry[at][0], Fault("not_a_highlight", "a note, bookmark or clip")
    body = entry[at + 1 :]
    text = "\n".join(line for _, line in body)
    if re.fullmatch("<.*(剪贴|剪貼|clipping limit).*>", text):
        return body[0][0], Fault("not_a_highlight", "the book's limit on copying was reached")
    return (body or entry[at:])[0][0], [text, _without_author(entry[at - 1][1]) if at else ""]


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
            yield start, ["\n".join(entry).removeprefix(mark).strip(), title]
        entry, start = [line] if line.startswith(mark) else [], number
        top = [] if opens or line.endswith("来自微信读书") else [*top[-2:], line]
        if re.fullmatch(r"\d+\s*个笔记", line) and len(top) > 1:
            title = top[0].removeprefix("《").removesuffix("》")
