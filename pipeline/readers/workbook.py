"""Excel workbooks."""

import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from caifeng import CaifengError
from caifeng.pipeline.readers import columns, grid, limits
from caifeng.pipeline.readers.files import File, log, shown
from caifeng.pipeline.readers.inputs import ZIP_ERRORS
from caifeng.pipeline.readers.sheet import Sheet, as_text

PLACE = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})["']""")
SHARED = re.compile(rb"""\bt=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")


def workbook_sheets(file: File, wanted: Collection[str], table: str | None) -> list[Sheet]:
    """The sheet named `table`, or else those with a known header, or else all."""
    pages = [page for page in _pages(file) if page.height]
    if table is not None:
        chosen = [page for page in pages if page.name == table]
        if not chosen:
            names = shown(", ".join(page.name for page in pages))
            raise CaifengError(f"{file.name} has no sheet {shown(table)}. Its sheets are: {names}.")
    else:
        chosen = [page for page in pages if _has_text(page, wanted)] or pages
        if others := [shown(page.name) for page in pages if page not in chosen]:
            log.warning(f"{file.name}: passed over sheets with no text column: {', '.join(others)}")
    sheets = []
    for page in chosen:
        name = file.name if len(chosen) == 1 else f"{file.name}:{shown(page.name)}"
        header = grid.find_header(name, _rows(page), wanted)
        about = f"Excel sheet {shown(page.name)}"
        sheet = grid.grid_sheet(name, about, header, partial(_rows, page), partial(_values, page))
        sheets.append(replace(sheet, digest=file.digest_with(table)) if table and len(pages) > 1 else sheet)
    return sheets


def _has_text(page: Any, wanted: Collection[str]) -> bool:
    known = {columns.plain(name) for name in wanted}.union(*columns.TEXT, *columns.CONTEXT)
    rows = [cells for _, cells in grid.top(_rows(page))]
    at = grid.named_header(rows, wanted)
    return at is not None and any(
        columns.ORDINAL.sub("", columns.plain(c)) in known or c in wanted for c in rows[at]
    )


def _pages(file: File) -> list[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if file.magic.startswith(b"PK"):
            _check_size(file)
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        return [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except (CalamineError, *ZIP_ERRORS) as error:
        raise CaifengError(
            f"{file.name} is not a readable workbook ({shown(str(error))}). "
            "Save it again as xlsx, without a password."
        ) from None


def _rows(page: Any) -> Iterator[grid.Row]:
    for number, cells in enumerate(page.iter_rows(), 1):
        yield number, [as_text(cell) or "" for cell in cells]


def _values(page: Any, start: int, column: int) -> Iterator[Any]:
    for cells in islice(page.iter_rows(), start, None):
        cell = cells[column]
        yield int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_size(file: File) -> None:
    """Calamine holds each sheet as a full rectangle, with a copy of a shared string in each cell."""
    size = file.size
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels", ".bin"))]
        unpacked = sum(part.file_size for part in parts)
        _check_unpacked(file.name, size, unpacked)
        lengths: list[int] = []
        uses: Counter[bytes] = Counter()
        cells = 0
        for part in parts:
            width = height = 0
            for piece in _pieces(file.name, archive, part):
                if part.filename.lower().endswith("sharedstrings.xml"):
                    lengths += map(len, re.split(rb"</(?:\w+:)?si>|<si/>", piece)[:-1])
                elif places := PLACE.findall(piece):
                    letters = max({letters for letters, _ in places}, key=lambda text: (len(text), text))
                    width = max(width, sum((code - 64) * 26**n for n, code in enumerate(letters[::-1])))
                    height = max(height, *(int(row) for _, row in places))
                    uses.update(SHARED.findall(piece))
            cells += width * height
    if cells > limits.SHEET_CELLS:
        raise CaifengError(
            f"{file.name} spans {cells:,} cells, over the limit of {limits.SHEET_CELLS:,}. "
            "Clear stray cells far from the table, or save it as CSV."
        )
    copies = sum(lengths[int(at)] * count for at, count in uses.items() if int(at) < len(lengths))
    _check_unpacked(file.name, size, unpacked + copies)


def _check_unpacked(name: str, packed: int, unpacked: int) -> None:
    limits.check_unpacked(name, packed, unpacked)
    if unpacked > limits.WORKBOOK_BYTES:
        raise CaifengError(
            f"{name} unpacks to over the limit of {limits.WORKBOOK_BYTES // 10**9} GB. Save it as CSV."
        )


def _pieces(name: str, archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """The XML of a part, cut only after a cell or a shared string."""
    rest = b""
    with archive.open(part) as stream:
        while more := stream.read(1 << 20):
            rest += more
            ends = (rest.rfind(tag) + len(tag) for tag in (b"</c>", b":c>", b"si>", b"/>") if tag in rest)
            end = max(ends, default=0)
            yield rest[:end]
            rest = rest[end:]
            if len(rest) > 10 * limits.CELL_CHARS and part.filename.endswith(".xml"):
                raise limits.long_cell(name)
    yield rest
