"""Plain text, the format of last resort: one row a line, or the paragraphs of a book."""

import re
from collections import Counter
from collections.abc import Iterator

from caifeng import CaifengError
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.notes import without_note_numbers
from caifeng.pipeline.readers.sheet import Record

SAMPLE_LINES = 1000
# A line of a record, a log, subtitles or a program. Comments do come as <p> elements.
STRUCTURE = re.compile(
    r"""\W{0,2}(?:\d{4}[-/]\d\d?[-/]\d\d?[ T]+)?\d\d?:\d\d[:.]\d\d"""  # opens with a time
    r"""|.*[,;|\t]\s*"?(?:\d{4}[-/]\d\d?[-/]\d\d?|\d{6,}"?\s*(?:[,;|\t]|$))"""  # has a date or an id cell
    r"""|"?\d+"?[,;|\t].*[,;|\t]|.*\t.*\S\t\S"""  # has several cells
    r"""|(?:- +)?["']?[A-Za-z_][\w.-]*["']?\s*[:=]\s*\S(?<!/)"""  # has a key
    r"""|(?:用户|微博|评论|发布|点赞|转发)[^：:，]{0,4}[：:]|(?:昵称|时间|作者|内容|IP属地)[：:]"""
    r"""|[(\[{].*['"].*[)\]}][,;]?$|.*[{}]$|(?!<p>)</?[a-z]\w*[^<>]*>.*</\w+>$""",
    re.ASCII,
)
CHAPTER = re.compile(
    r"(?:正文\s*)?(?:第\s*[\d零〇一二两三四五六七八九十百千]+\s*[章回节卷部篇](?:\s.{0,40})?|楔子|序章)"
)
INDENTS = ("\u3000", "  ", "\t")
STOPS = tuple("。！？”」』…!?")


def _sample(file: File) -> list[str]:
    return [line.rstrip() for line in file.head if line.strip()][:SAMPLE_LINES]


def check_prose(file: File) -> None:
    """Refuse a file in which many lines are not something that a person said."""
    lines = _sample(file)
    odd = [line for line in lines if STRUCTURE.match(line.strip()[:500])]
    if len(odd) > max(1, 0.3 * len(lines)):
        number = next(at for at, line in enumerate(file.head, 1) if line.rstrip() == odd[0])
        raise CaifengError(
            f"{file.name} holds records or code, not lines of prose: see line {number}. Give --format csv "
            "if it is a table, or --format text if each line is one text. Else export its rows as CSV."
        )


def is_book(file: File) -> bool:
    """Whether it has chapters, or paragraphs that are indented, or narration with speech in quotes."""
    lines = _sample(file)
    chapters = sum(bool(CHAPTER.fullmatch(line.strip())) for line in lines)
    ended = sum(line.endswith(STOPS) for line in lines)
    indented = sum(line.startswith(INDENTS) for line in lines)
    speech = sum(line.endswith(("”", "」")) for line in lines)
    if _wrap_width(lines):
        return chapters > 0 or indented > len(lines) / 20
    typeset = indented > len(lines) / 2 or (len(lines) >= 20 and speech > len(lines) / 10)
    return (chapters > 0 and ended > len(lines) / 2) or (typeset and ended > max(4, 0.7 * len(lines)))


def _width(line: str) -> int:
    return len(line.encode("gb18030", "replace"))  # a hanzi is as wide as two letters


def _wrap_width(lines: list[str]) -> int | None:
    """The width at which lines are broken in mid-sentence, if they are."""
    widths = Counter(_width(line) for line in lines if not line.endswith(STOPS))
    usual = max(widths, key=widths.__getitem__, default=0)
    full = sum(count for width, count in widths.items() if abs(width - usual) <= 4)
    return usual - 4 if usual >= 40 and full > max(4, 0.4 * len(lines)) else None


def line_records(file: File) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield number, [line.rstrip("\r\n")]


def book_records(file: File) -> Iterator[Record]:
    """Paragraphs. Where the book breaks its lines at a fixed width, they are joined again."""
    width = _wrap_width(_sample(file))
    start, held = 0, list[str]()
    for number, raw in enumerate(file.lines(), 1):
        line = raw.rstrip()
        if not line:
            continue
        runs_on = held and width and _width(held[-1]) >= width and not line.startswith(INDENTS)
        if held and not runs_on:
            yield start, [without_note_numbers("".join(held).strip())]
            held = []
        start = start if held else number
        held.append(line)
    if held:
        yield start, [without_note_numbers("".join(held).strip())]
