"""CSV and its kin, with any usual separator."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from caifeng import CaifengError
from caifeng.pipeline.readers import grid, limits
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Fault, Sheet

NO_SEPARATOR = "\x1f"  # one column, in which a comma is text
SEPARATORS = {
    ",": "CSV",
    "\t": "TSV",
    ";": "CSV with ;",
    "|": "CSV with |",
    NO_SEPARATOR: "CSV of one column",
}
PREAMBLE = re.compile(r"(sep=.|```\w*)\s*")
ROW_LINES = 10_000


def split_rows(name: str, lines: Iterable[str], separator: str) -> Iterator[grid.Row]:
    """Each row with its first line. A stray quote affects its own line only, and swallows no others."""
    source = iter(lines)
    held: list[str] = []  # the lines of the row being read
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (
            len(held) < ROW_LINES and (line := again.popleft() if again else next(source, None)) is not None
        ):
            held.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARS))
    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if len(cells) > 2 or not PREAMBLE.fullmatch(held[0]):
                    yield number, cells
                number += len(held)
                held.clear()
            return
        except csv.Error:
            cells = held[0].rstrip("\r\n").split(separator)
            if max(map(len, cells)) > limits.CELL_CHARS or len(held[0]) > limits.CELL_CHARS:
                raise limits.long_cell(f"{name}:{number}") from None
            if all(cell.count('"') % 2 == 0 for cell in cells) or separator in "\t" + NO_SEPARATOR:
                yield number, [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in cells]
            else:
                yield number, Fault("bad_quotes", "a quote is not closed")
            again.extendleft(reversed(held[1:]))
            number += 1
            held.clear()


def find_separator(file: File, wanted: Collection[str], *, surely: bool) -> str | None:
    """The separator that gives a known header, or else even rows. Prose needs more proof unless `surely`."""
    tops = {
        mark: [cells for _, cells in grid.top(split_rows(file.name, file.head, mark))] for mark in SEPARATORS
    }
    if all(grid.usual_width(rows) == 1 for rows in tops.values()):
        _refuse_wide_commas(file, [cells[0].split("，") for cells in tops[NO_SEPARATOR]], wanted)
    headers = {
        mark: rows[at] for mark, rows in tops.items() if (at := grid.named_header(rows, wanted)) is not None
    }
    if headers:
        mark = max(headers, key=lambda mark: (len(headers[mark]), mark == NO_SEPARATOR))
        prose = len(headers[mark]) == 1 and headers[mark] != tops[mark][0]  # a later line that says 评论
        if surely or (not prose and _even(tops[mark], len(headers[mark])) >= 0.5):
            return mark
    for mark in "\t,;|" if surely else "\t":
        width = grid.usual_width(tops[mark])
        indented = all(not cells[0] for cells in tops[mark]) and not surely
        if width > 1 and not indented and _even(tops[mark], width) > (0.7 if surely else 0.95):
            return mark
    return NO_SEPARATOR if surely else None


def _refuse_wide_commas(file: File, rows: list[list[str]], wanted: Collection[str]) -> None:
    """Texts hold that mark too, so it cannot part cells. Read whole, each line would keep its other cells."""
    if (at := grid.named_header(rows, wanted)) is None:
        return
    header, below = rows[at], rows[at + 1 :]
    labels = len(header) > 1 and all(len(cell) < 9 or cell.isascii() for cell in header)
    if labels and sum(len(cells) >= len(header) for cells in below) > 0.9 * len(below):
        raise CaifengError(
            f"{file.name} has columns separated by the full-width ，, which texts hold too. Save it with "
            "plain commas or tabs, or give --format text if each line is one text."
        )


def _even(rows: list[list[str]], width: int) -> float:
    return sum(len(cells) == width or cells[width:] == [""] for cells in rows) / len(rows)


def delimited_sheet(file: File, separator: str, wanted: Collection[str]) -> Sheet:
    about = f"{SEPARATORS[separator]}, {file.encoding}"
    return grid.grid_sheet(file.name, about, lambda: split_rows(file.name, file.lines(), separator), wanted)
