"""Rows of cells, from CSV or a workbook: where the header is, and which rows fit under it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.sheet import SAMPLE_CHARS, Fault, Record, Sheet, common_type, from_records

Row = tuple[int, list[str] | Fault]
TOP_ROWS = 30
TITLE_ROWS = 4
TOTALS = frozenset({"合计", "总计", "小计", "合計", "總計", "Total", "TOTAL", "total", "Sum"})


def top(rows: Iterator[Row]) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, with long cells cut."""
    filled = ((line, cells) for line, cells in rows if not isinstance(cells, Fault) and _filled(cells))
    return [(line, [cell[:SAMPLE_CHARS] for cell in cells]) for line, cells in islice(filled, TOP_ROWS)]


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def named_header(rows: list[list[str]], wanted: Collection[str]) -> int | None:
    """The row that names known columns. Rows above it are titles, so it must stand out from them."""
    known = columns.KNOWN | {columns.plain(name) for name in wanted if not name.isdecimal()}
    best, best_score = None, (0, 0)
    for at, cells in enumerate(rows):
        names = {columns.plain(cell) for cell in cells if len(cell) < 40} - {""}
        score = (len(names & known), _filled(cells))
        numbers = any(columns.NUMBER.fullmatch(cell.strip()) for cell in cells)
        labels = all(len(name) < 9 or name.isascii() for name in names)
        stands_out = score[0] > 1 or (labels and all(_filled(above) < score[1] for above in rows[:at]))
        stands_out |= at <= TITLE_ROWS and usual_width(rows) == 1 and bool(names & columns.TEXT[0])
        beats = best is None or (stands_out and score > best_score and best_score[1] < score[1])
        if score[0] and beats and (at == 0 or (stands_out and not numbers)):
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


def grid_sheet(
    name: str,
    about: str,
    rows: Callable[[], Iterator[Row]],
    wanted: Collection[str],
    values: Callable[[int, int], Iterable[Any]] = lambda start, column: (),
) -> Sheet:
    """`values` gives a column's typed cells below a line, where the format has types."""
    numbered = top(rows())
    first = [cells for _, cells in numbered]
    at = named_header(first, wanted)
    at = _unnamed_header(first) if at is None else at
    if at is None:
        start, header = 0, [""] * usual_width(first)
        least = max(
            (n + 1 for cells in first for n, cell in enumerate(cells[: len(header)]) if cell), default=1
        )
        about += ", no header"
    else:
        start, header = numbered[at]
        least = max(n + 1 for n, cell in enumerate(header) if cell.strip())
        about += f", header on line {start}" * (at > 0)
    width = len(header)

    def records() -> Iterator[Record]:
        for line, cells in rows():
            if line <= start:
                continue
            if isinstance(cells, Fault):
                yield line, cells
            elif not (cells and cells[0].strip()) and not _filled(cells):
                continue
            elif cells == header:
                yield line, Fault("repeated_header")
            elif cells[0] in TOTALS and all(map(columns.NUMBER.fullmatch, filter(None, cells[1:]))):
                yield line, Fault("total")
            elif len(cells) == width:
                yield line, cells
            elif len(cells) >= least and not _filled(cells[width:]):
                yield line, (cells + [""] * width)[:width]
            else:
                yield line, Fault("ragged", f"{len(cells)} cells where {width} are expected")

    return from_records(
        name,
        records,
        header,
        about=about,
        headed=at is not None,
        type_of=lambda column: common_type(values(start, column)),
    )
