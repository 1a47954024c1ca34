"""CSV in which no row needs care, read by Arrow. It gives what `delimited` gives, several times faster."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from caifeng.pipeline.readers import columns, grid, limits
from caifeng.pipeline.readers.files import SURROGATE, File
from caifeng.pipeline.readers.sheet import Block, in_blocks

Reader = Callable[[Iterable[str], int], Iterator[Block]]  # takes lines, and the number of the first

QUOTE, CR, LF = b'"\r\n'
ODD_FIRST_CELLS = [*grid.TOTALS, "```"]


def swallows_rows(lines: list[str], separator: str) -> bool:
    """Whether these lines, which a pair of quotes makes one row, are rather rows of their own."""
    width = lines[0].count(separator) + 1
    if width == 1 or lines[-1].count(separator) + 1 != width:
        return False
    rows = [line.rstrip("\r\n").split(separator) for line in lines if line.strip()]
    even = [cells for cells in rows if len(cells) == width]
    if len(even) < 0.8 * len(rows):
        return False
    # A text may hold a few commas, but hardly tabs, or numbers just where the other rows have theirs.
    swallowed = (width - 1) * (len(even) - 1)
    numbers = any(columns.are_numbers(column) for column in zip(*even, strict=True))
    return separator == "\t" or swallowed >= 6 or (swallowed >= 2 and numbers)


def clean_blocks(
    file: File, separator: str, header: grid.Header, chosen: Sequence[int], carefully: Reader
) -> Iterator[Block]:
    """The chosen columns. A piece with an odd row is read `carefully`, and so is all after an odd quote."""
    pieces = map(_without_boms, file.pieces())
    first = next(pieces, b"")
    titles = re.match(rb"(?:[^\r\n]*+(?:\r\n|\r|\n)){%d}" % header.last_line, first)
    if not titles:
        yield from carefully(file.lines(), 1)
        return
    done, rest = header.last_line, b""  # the lines read, and the start of a row that the next piece ends
    for piece in filter(None, chain([first[titles.end() :]], pieces)):
        data = rest + piece + (b"" if piece.endswith(b"\n") else b"\n")
        found = _find_rows(data, separator)
        if found is None:
            break
        size, lines, starts = found
        cells = _parse(data[:size], separator, header, chosen)
        if cells is None or any(len(column) != len(starts) for column in cells):
            text = data[:size].decode("utf-8", "caifeng.mark")
            yield from carefully(io.StringIO(text, newline=""), done + 1)
        else:
            yield from in_blocks(done + 1 + starts, cells)
        done, rest = done + lines, data[size:]
    else:
        if not rest:
            return
    yield from carefully(islice(file.lines(), done, None), done + 1)


def _without_boms(piece: bytes) -> bytes:
    """Files that were joined or appended to have byte-order marks at the starts of lines."""
    return re.sub(rb"\xef\xbb\xbf(?<![^\r\n]...)(?:\xef\xbb\xbf)*", b"", piece, flags=re.DOTALL)


def _find_rows(data: bytes, separator: str) -> tuple[int, int, np.ndarray] | None:
    """The bytes and lines that whole rows fill, and the line from 0 on which each row starts.

    None if a quote or a line is unusual.
    """
    codes = np.frombuffer(data, np.uint8)
    quotes, ends = np.flatnonzero(codes == QUOTE), np.flatnonzero(codes == LF)
    if CR in data:
        returns = np.flatnonzero(codes == CR)
        if len(alone := returns[codes[returns + 1] != LF]):
            ends = np.union1d(ends, alone)
    # Before an opening quote and after a closing one. At the start, index -1 is the last line's end.
    outside = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    last_lines = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
    if not len(last_lines) or not np.isin(outside, [QUOTE, CR, LF, ord(separator)]).all():
        return None
    first_lines = np.concatenate([[0], last_lines[:-1] + 1])
    stops = ends[last_lines] + 1
    begins = np.concatenate([[0], stops[:-1]])
    if (stops - begins).max() > limits.CELL_CHARS:
        return None
    for row in np.flatnonzero(last_lines > first_lines):
        lines = [line.decode(errors="replace") for line in data[begins[row] : stops[row]].splitlines()]
        if len(lines) > grid.ROW_LINES or swallows_rows(lines, separator):
            return None
    blank = np.isin(codes[begins], [CR, LF])
    return int(stops[-1]), int(last_lines[-1]) + 1, first_lines[~blank]


def _parse(data: bytes, separator: str, header: grid.Header, chosen: Sequence[int]) -> list[pa.Array] | None:
    """The chosen columns. None if a row is ragged or invalid, or may be blank, a total or a header."""
    names, needed = [str(at) for at in range(len(header.names))], sorted({0, *chosen})
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=[names[at] for at in needed]
            ),
        )
    except pa.ArrowInvalid:
        return None
    cells = {at: pc.ascii_ltrim(table[names[at]].combine_chunks(), " ") for at in needed}
    blank = reduce(pc.and_, (pc.or_(pc.equal(c, ""), pc.utf8_is_space(c)) for c in cells.values()))
    named = [at for at in needed if at < len(header.cells)]
    labels = [SURROGATE.sub("", cell) for cell in header.cells]
    is_header = reduce(pc.and_, (pc.equal(cells[at], labels[at]) for at in named))
    if blank.true_count or is_header.true_count or pc.is_in(cells[0], pa.array(ODD_FIRST_CELLS)).true_count:
        return None
    return [cells[at] for at in chosen]
