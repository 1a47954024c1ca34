"""Rows of cells, from CSV or a workbook: where the header is, and which rows fit under it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from caifeng import CaifengError
from caifeng.pipeline.readers import columns, likes
from caifeng.pipeline.readers.files import shown
from caifeng.pipeline.readers.sheet import SAMPLE_CHARS, Fault, Record, Sheet, common_type, from_records

Row = tuple[int, list[str] | Fault]
TOP_ROWS = 30
TITLE_ROWS = 4
ROW_LINES = 10_000  # a quoted cell that runs over more is taken for an unclosed quote
LINE_END = re.compile(r"\r\n?|\n")
TOTALS = frozenset({"合计", "总计", "小计", "合計", "總計", "Total", "TOTAL", "total", "Sum"})


class Header(NamedTuple):
    line: int  # 0 if there is none
    last_line: int
    cells: list[str]  # as they stand in the file
    names: list[str]
    fewest_cells: int  # a row may leave out the empty cells after these


def top(rows: Iterator[Row]) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, with long cells cut."""
    filled = ((line, cells) for line, cells in rows if not isinstance(cells, Fault) and _filled(cells))
    return [(line, [cell[:SAMPLE_CHARS] for cell in cells]) for line, cells in islice(filled, TOP_ROWS)]


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def known_names(cells: list[str], wanted: Collection[str] = ()) -> int:
    """How many of the cells are names of columns that caifeng knows, or that the user asked for."""
    asked = {columns.plain(name) for name in wanted if not name.isdecimal()}
    names = {columns.plain(cell) for cell in cells if len(cell) < 40} - {""}
    numbered = [name for name in names - columns.KNOWN if columns.ORDINAL.sub("", name) in columns.KNOWN]
    known = sum(name in asked or name in columns.KNOWN or likes.surely_likes(name) for name in names)
    return known + (len(numbered) if len(numbered) > 1 else 0)


def are_labels(cells: list[str]) -> bool:
    return all(len(name) < 9 or name.isascii() for name in (columns.plain(c) for c in cells if len(c) < 40))


def _has_number(cells: list[str]) -> bool:
    return any(columns.NUMBER.fullmatch(cell.strip()) for cell in cells)


def named_header(rows: list[list[str]], wanted: Collection[str]) -> int | None:
    """The row that names known columns. Rows above it are titles, so it must stand out from them."""
    best, best_score = None, (0, 0)
    for at, cells in enumerate(rows):
        known, filled = score = known_names(cells, wanted), _filled(cells)
        if not known:
            continue
        widest = are_labels(cells) and all(_filled(above) < filled for above in rows[:at])
        names_text = any(columns.plain(cell) in columns.TEXT[0] for cell in cells)
        stands_out = known > 1 or widest or (at <= TITLE_ROWS and usual_width(rows) == 1 and names_text)
        beats = best is None or (score > best_score and best_score[1] < filled)
        if at == 0 or (beats and stands_out and not _has_number(cells)):
            best, best_score = at, score
    return best


def _unnamed_header(rows: list[list[str]]) -> int | None:
    """The first full row, if it reads as labels: a word above numbers, or identifiers above Chinese."""
    width = usual_width(rows)
    at = next((at for at, cells in enumerate(rows) if len(cells) == width and _filled(cells) > 1), None)
    if at is None or any(len(cell) > 30 or columns.NUMBER.fullmatch(cell.strip()) for cell in rows[at]):
        return None
    below = [cells for cells in rows[at + 1 :] if len(cells) == width]
    labels = all(cell.isascii() for cell in rows[at]) or any(
        label.strip()
        and (columns.PERSONAL.search(columns.plain(label)) or all(c[:1].isdigit() for c in cells))
        for label, *cells in zip(rows[at], *below, strict=True)
        if len(label) < 12 and not any(label[:2] == cell[:2] for cell in cells) and not label[:1].isdigit()
    )
    return at if below and labels else None


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_second_header(upper: list[str], lower: list[str], following: list[str]) -> bool:
    """Whether `lower` names the parts of merged cells above it, or the same columns in another language."""
    if _has_number(lower) or not are_labels(lower) or lower == upper or max(map(len, lower)) >= 40:
        return False
    if known_names(following) >= known_names(lower) > 1:  # rows such as 问题1,回答1 and 问题2,回答2
        return False
    pairs = [(above.strip(), below.strip()) for above, below in zip_longest(upper, lower, fillvalue="")]
    under_merged = any(below and (not above or upper.count(above) > 1) for above, below in pairs)
    has_gaps = any(above and not below for above, below in pairs)
    return known_names(lower) > 1 or (under_merged and (known_names(lower) > 0 or has_gaps))


def _joined_names(upper: list[str], lower: list[str]) -> list[str]:
    """One name from two rows: 互动 over 点赞数 is 点赞数, and 点赞 over 数量 is 点赞数量."""
    if _filled(upper) == len(set(upper)) == len(lower):  # no cell is merged
        return upper if known_names(upper) >= known_names(lower) else lower
    names, group = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        group = above.strip() or group
        of_a_person = (
            columns.PERSONAL.search(columns.plain(group)) and columns.plain(below) not in columns.KNOWN
        )
        if not below.strip():
            names.append(above)
        else:
            names.append(group + below if of_a_person or known_names([group + below]) else below)
    return names


def find_header(name: str, rows: Iterator[Row], wanted: Collection[str]) -> Header:
    numbered = top(rows)
    first = [cells for _, cells in numbered]
    at = named_at = named_header(first, wanted)
    at = _unnamed_header(first) if at is None else at
    if at is None:
        blank = [""] * usual_width(first)
        return Header(0, 0, blank, blank, max((_used(cells[: len(blank)]) for cells in first), default=1))
    names = first[at]
    if at + 2 < len(first) and len(names) > 1 and _is_second_header(names, first[at + 1], first[at + 2]):
        names = _joined_names(names, first[at + 1])
        at += 1
    elif (
        at
        and 1 < _filled(first[at - 1]) < len(first[at - 1]) == len(names)
        and not _has_number(first[at - 1])
    ):
        names = _joined_names(first[at - 1], names)
    line, cells = numbered[at]
    header = Header(line, line + len(LINE_END.findall(",".join(cells))), cells, names, _used(names))
    return header if named_at is None else _fitted(name, header, first[at + 1 :], wanted)


def _used(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return max((count for count, cell in enumerate(cells, 1) if cell.strip()), default=1)


def _fits(header: Header, cells: list[str]) -> bool:
    return len(cells) >= header.fewest_cells and not _filled(cells[len(header.names) :])


def _fitted(name: str, header: Header, below: list[list[str]], wanted: Collection[str]) -> Header:
    """If the rows agree on another width than the header's, no name is sure, so only numbers choose."""
    width = usual_width(below)
    unfit = [cells for cells in below if len(cells) == width and not _fits(header, cells)]
    if width == 1 or len(unfit) < 2 or len(unfit) <= len(below) / 2:
        return header
    if wanted and all(name.isdecimal() for name in wanted):
        return header._replace(names=[""] * width, fewest_cells=width)
    cells = ", ".join(f"{at}={shown(cell[:12])}" for at, cell in enumerate(unfit[0][:40]) if cell.strip())
    raise CaifengError(
        f"{name} has {len(header.names)} names in its header, but {width} cells in its rows. "
        "Mend the header, or give --text-column and --likes-column as numbers. "
        f"The first row is: {cells}."
    )


def records_under(header: Header, rows: Iterator[Row]) -> Iterator[Record]:
    width = len(header.names)
    for line, cells in rows:
        if line <= header.line:
            continue
        if isinstance(cells, Fault):
            yield line, cells
        elif not (cells and cells[0].strip()) and not _filled(cells):
            continue
        elif cells == header.cells:
            yield line, Fault("repeated_header")
        elif cells[0] in TOTALS and all(map(columns.NUMBER.fullmatch, filter(None, cells[1:]))):
            yield line, Fault("total")
        elif len(cells) == width:
            yield line, cells
        elif _fits(header, cells):
            yield line, (cells + [""] * width)[:width]
        else:
            yield line, Fault("ragged", f"{len(cells)} cells where {width} are expected")


def grid_sheet(
    name: str,
    about: str,
    header: Header,
    rows: Callable[[], Iterator[Row]],
    values: Callable[[int, int], Iterable[Any]] = lambda start, column: (),
) -> Sheet:
    """`values` gives a column's typed cells below a line, where the format has types."""
    if header.line != 1:
        about += f", header on line {header.line}" if header.line else ", no header"
    return from_records(
        name,
        lambda: records_under(header, rows()),
        header.names,
        about=about,
        headed=header.line > 0,
        type_of=lambda column: common_type(values(header.line, column)),
    )
