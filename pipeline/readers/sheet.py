"""What every format is turned into: named columns, read in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import SURROGATE
from caifeng.pipeline.schema import Kind

SAMPLE_ROWS = 2_000
SAMPLE_CHARS = 200


class Fault(NamedTuple):
    """Why a row is set aside. It never quotes cells, which may name people."""

    reason: str
    detail: str | None = None


class Block(NamedTuple):
    lines: np.ndarray
    columns: list[pa.Array]
    faults: Sequence[tuple[int, Fault]] = ()


Record = tuple[int, list[str] | dict[str, Any] | Fault]


@dataclass(frozen=True, kw_only=True)
class Sheet:
    name: str  # what stands before the line number in an origin
    about: str
    names: list[str]
    sample: Callable[[int], list[str]]  # the first filled cells of a column
    read: Callable[[Sequence[int]], Iterator[Block]]  # only these columns
    headed: bool = True
    size: int | None = None
    kind: Kind | None = None  # set by formats that are not tables, whose columns are named as in ROW


def as_text(value: Any) -> str | None:
    """A cell of a workbook, a JSON object or a DataFrame. Lists and objects are not cells."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def from_records(
    name: str,
    records: Callable[[], Iterator[Record]],
    names: list[str] | None = None,
    more_keys: Callable[[list[str]], list[str]] | None = None,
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
    return Sheet(
        name=name,
        names=names or keys,
        sample=lambda column: samples[keys[column]],
        read=lambda columns: _blocks(name, records(), [keys[column] for column in columns]),
        **about,
    )


def _blocks(name: str, records: Iterator[Record], keys: list[Any]) -> Iterator[Block]:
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
            for key in keys:
                cell = record.get(key) if isinstance(record, dict) else record[key]
                if not isinstance(cell, str):
                    cell = as_text(cell)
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
