"""CSV and its kin, with any usual separator."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from caifeng import CaifengError
from caifeng.pipeline.readers import grid, limits
from caifeng.pipeline.readers.clean_csv import clean_blocks, swallows_rows
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Block, Fault, Sheet, record_blocks

NO_SEPARATOR = "\x1f"  # one column, in which a comma is text
SEPARATORS = {
    ",": "CSV",
    "\t": "TSV",
    ";": "CSV with ;",
    "|": "CSV with |",
    NO_SEPARATOR: "CSV of one column",
}
PREAMBLE = re.compile(r"(sep=.|```\w*)\s*")
FIELD = re.compile(r"[\w./:+ -]*\d[\w./:+ -]*", re.ASCII)  # a number, a date or an id


def split_rows(name: str, lines: Iterable[str], separator: str, number: int = 1) -> Iterator[grid.Row]:
    """Each row with its first line. A stray quote affects its own line only, and swallows no others."""
    source = iter(lines)
    held: list[str] = []  # the lines of the row being read

    def feed(again: list[str]) -> Iterator[str]:
        for line in chain(again, source):
            held.append(line)
            yield line
            if len(held) >= grid.ROW_LINES:
                return

    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARS))
    again: list[str] = []
    while True:
        with suppress(csv.Error):
            for cells in _reader(feed(again), separator):
                if len(held) > 1 and swallows_rows(held, separator):
                    break
                if len(cells) > 2 or not PREAMBLE.fullmatch(held[0]):
                    yield number, cells
                number += len(held)
                held.clear()
        if not held:
            return
        # A quote opened in any of these lines but the last would run on as far, so each is read alone.
        alone, again = (held[:-1], held[-1:]) if len(held) > 1 else (held[:], [])
        held.clear()
        for line in alone:
            yield number, _split_line(f"{name}:{number}", line, separator)
            number += 1


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _split_line(where: str, line: str, separator: str) -> list[str] | Fault:
    with suppress(csv.Error):
        return next(_reader([line], separator), [])
    if len(line) > limits.CELL_CHARS:
        raise limits.long_cell(where)
    cells = line.rstrip("\r\n").split(separator)
    if all(cell.count('"') % 2 == 0 for cell in cells) or separator in "\t" + NO_SEPARATOR:
        return [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in cells]
    return Fault("bad_quotes", "a quote is not closed")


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
        if surely or _heads_a_table(headers[mark], tops[mark], wanted):
            return mark
    for mark in "\t,;|":
        width = grid.usual_width(tops[mark])
        if width > 1 and (_even(tops[mark], width) > 0.7 if surely else _is_table(tops[mark], mark)):
            return mark
    return NO_SEPARATOR if surely else None


def _heads_a_table(header: list[str], rows: list[list[str]], wanted: Collection[str]) -> bool:
    if header != rows[0]:  # a later line of prose may just say 评论
        return len(header) > 1 and _even(rows, len(header)) >= 0.5
    names_columns = len(header) > 2 or grid.known_names(header, wanted) > 1
    return _even(rows, len(header)) >= 0.5 or (names_columns and grid.are_labels(header))


def _is_table(rows: list[list[str]], separator: str) -> bool:
    """Without a header: even rows of tabs, or even rows with a column of numbers, dates or ids."""
    width = grid.usual_width(rows)
    if separator == "\t" and _even(rows, width) > 0.95:
        return any(cells[0] for cells in rows)  # else the tabs only indent
    even = [cells for cells in rows if len(cells) == width]
    fields = any(all(FIELD.fullmatch(cell) for cell in column[1:]) for column in zip(*even, strict=True))
    return len(even) > max(2, 0.7 * len(rows)) and fields


def _refuse_wide_commas(file: File, rows: list[list[str]], wanted: Collection[str]) -> None:
    """Refuse a table separated by ，. Texts hold that mark too, so its cells cannot be told apart."""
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
    def rows() -> Iterator[grid.Row]:
        return split_rows(file.name, file.lines(), separator)

    header = grid.find_header(file.name, rows(), wanted)

    def blocks(chosen: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        def carefully(lines: Iterable[str], start: int) -> Iterator[Block]:
            records = grid.records_under(header, split_rows(file.name, lines, separator, start))
            return record_blocks(file.name, records, chosen, kept)

        return clean_blocks(file, separator, header, [*chosen, *kept], carefully)

    sheet = grid.grid_sheet(file.name, f"{SEPARATORS[separator]}, {file.encoding}", header, rows)
    return replace(sheet, blocks=blocks)
