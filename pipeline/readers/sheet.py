"""What every format is turned into: named columns, read in blocks."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import SURROGATE
from caifeng.pipeline.schema import Kind

SAMPLE_ROWS = 2_000
SAMPLE_CHARS = 200
WAYS_OUT = {
    "ragged": "Put quotes around a text that holds the separator.",
    "bad_quotes": "Close the quote, or remove it.",
    "invalid_bytes": "Save the whole file in one encoding, such as UTF-8.",
    "empty": "If another column holds the text, name it with --text-column.",
    "bad_likes": "Give --likes-column none to read it without likes.",
    "bad_json": "Mend that line, or give --format text if each line is one text.",
}


class Fault(NamedTuple):
    """Why a row is set aside. It never quotes cells, which may name people."""

    reason: str
    detail: str | None = None


class Block(NamedTuple):
    """Some rows of some columns, with each row's line and the rows among them that could not be read."""

    lines: np.ndarray
    columns: list[pa.Array]
    faults: Sequence[tuple[int, Fault]] = ()


Record = tuple[int, list[str] | dict[str, Any] | Fault]


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """One table of a file, which can be read any number of times. Every format's reader returns these."""

    name: str  # for messages only
    about: str  # the format and encoding, in words
    names: list[str]
    sample: Callable[[int], list[str]]  # the first filled cells of a column
    blocks: Callable[[Sequence[int], Sequence[int]], Iterator[Block]]
    headed: bool = True
    size: int | None = None
    schema: pa.Schema | None = None  # set by formats whose columns have types
    kind: Kind | None = None  # set by formats that are not tables, whose columns are named as in ROW
    digest: str | None = None  # set where the file's bytes alone do not identify the rows

    def read(self, columns: Sequence[int], kept: Sequence[int] = ()) -> Iterator[Block]:
        """Blocks of these columns, followed by the `kept` ones, each of which has one type throughout."""
        return self.blocks(columns, kept)


def in_blocks(lines: np.ndarray, columns: list[pa.Array]) -> Iterator[Block]:
    for start in range(0, len(lines), limits.CHUNK_ROWS):
        rows = slice(start, start + limits.CHUNK_ROWS)
        yield Block(lines[rows], [column[rows] for column in columns])


def as_text(value: Any) -> str | None:
    """A cell of a workbook, a JSON object or a DataFrame. Lists and objects are not cells."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_kept_text(value: Any) -> str | None:
    """A cell that the user asked to keep. Lists and objects become JSON."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return as_text(value)


def common_type(values: Iterable[Any]) -> pa.DataType:
    """The type that holds all the values of a column exactly, or else text."""
    types = {
        str if type(value) is int and abs(value) >= 2**63 else type(value)
        for value in values
        if value is not None and value != ""
    }
    for allowed, common in (
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
        ({bool}, pa.bool_()),
        ({date}, pa.date32()),
        ({date, datetime}, pa.timestamp("us")),
    ):
        if types and types <= allowed:
            return common
    return pa.string()


def from_records(
    name: str,
    records: Callable[[], Iterator[Record]],
    names: list[str] | None = None,
    more_keys: Callable[[list[str]], list[str]] | None = None,
    type_of: Callable[[Any], pa.DataType] = lambda key: pa.string(),
    **about: Any,
) -> Sheet:
    """A sheet of lists of cells under `names`, or else of objects, whose keys are the names."""
    samples: dict[Any, list[str]] = {key: [] for key in range(len(names or ()))}
    rest = records()
    for _, record in islice(rest, SAMPLE_ROWS):
        if not isinstance(record, Fault):
            for key, value in record.items() if isinstance(record, dict) else enumerate(record):
                cell = (as_text(value) or "").strip()[:SAMPLE_CHARS]
                samples.setdefault(key, []).extend([cell] if cell else [])
    if more_keys and next(rest, None):
        samples |= {key: [] for key in more_keys(list(samples))}
    samples = samples or {"text": []}  # so that a file of broken rows is read, and says what is wrong
    keys = list(samples)

    def blocks(columns: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        types = [pa.string()] * len(columns) + [type_of(keys[at]) for at in kept]
        for block in record_blocks(name, records(), [keys[at] for at in columns], [keys[at] for at in kept]):
            yield block._replace(columns=list(map(_typed, block.columns, types)))

    return Sheet(
        name=name,
        names=names or keys,
        sample=lambda column: samples[keys[column]],
        blocks=blocks,
        **about,
    )


def _typed(cells: pa.Array, to: pa.DataType) -> pa.Array:
    return cells if to == pa.string() else pc.if_else(pc.equal(cells, ""), None, cells).cast(to)


def record_blocks(
    name: str, records: Iterator[Record], read: Sequence[Any], kept: Sequence[Any] = ()
) -> Iterator[Block]:
    """The cells under these keys or indexes, as text."""
    keys = [(key, as_text) for key in read] + [(key, as_kept_text) for key in kept]
    while True:
        lines: list[int] = []
        cells: list[str | None] = []  # row after row
        faults: list[tuple[int, Fault]] = []
        chars = 0
        for line, record in islice(records, limits.CHUNK_ROWS):
            if isinstance(record, Fault):
                faults.append((line, record))
                continue
            lines.append(line)
            for key, convert in keys:
                cell = record.get(key) if isinstance(record, dict) else record[key]
                if not isinstance(cell, str):
                    cell = convert(cell)
                elif (size := len(cell)) > limits.CELL_CHARS:
                    raise limits.long_cell(f"{name}:{line}")
                else:
                    chars += size
                cells.append(cell)
            if chars > limits.CHUNK_BYTES // 3:
                break
        if not lines and not faults:
            return
        yield _block(np.array(lines, np.int64), cells, len(keys), faults)


def _block(lines: np.ndarray, cells: list[str | None], width: int, faults: list[tuple[int, Fault]]) -> Block:
    try:
        return Block(lines, [pa.array(cells[start::width], pa.string()) for start in range(width)], faults)
    except UnicodeEncodeError:
        bad = {at // width for at, cell in enumerate(cells) if cell and SURROGATE.search(cell)}
        faults += [(int(lines[row]), Fault("invalid_bytes")) for row in bad]
        cells = [cell for at, cell in enumerate(cells) if at // width not in bad]
        return _block(np.delete(lines, list(bad)), cells, width, faults)
