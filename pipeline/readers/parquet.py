"""Parquet and Arrow files, and tables that are already in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import SURROGATE, File, shown
from caifeng.pipeline.readers.sheet import SAMPLE_CHARS, SAMPLE_ROWS, Block, Sheet, as_kept_text, as_text


@contextmanager
def _refusing(file: File, format: str) -> Iterator[BinaryIO]:
    try:
        with file.open() as stream:
            yield stream
    except (pa.ArrowException, OSError, UnicodeDecodeError, MemoryError) as error:  # a length may be damaged
        raise CaifengError(
            f"{file.name} is not readable {format} ({shown(str(error))}). Write it again."
        ) from None


@contextmanager
def _opened(file: File, **options: Any) -> Iterator[pq.ParquetFile]:
    with _refusing(file, "Parquet") as stream:
        yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20, **options)


def parquet_sheet(file: File) -> Sheet:
    with _opened(file) as parquet:
        schema, size = parquet.schema_arrow, parquet.metadata.num_rows

    fitting = cache(lambda *chosen: _batch_rows(file, list(chosen)))

    def blocks(chosen: list[str], most: int) -> Iterator[Block]:
        rows = max(1, min(most, fitting(*chosen)))
        with _opened(file) as parquet:
            batches = parquet.iter_batches(rows, columns=list(dict.fromkeys(chosen)), use_threads=False)
            yield from _blocks(file, chosen, batches)

    return _typed_sheet(file, "Parquet", schema, blocks, size)


def arrow_sheet(file: File) -> Sheet:
    """An Arrow file, as Feather writes it, or an Arrow stream, as Hugging Face datasets are saved."""
    is_stream = not file.magic.startswith(b"ARROW1")
    open_reader = pa.ipc.open_stream if is_stream else pa.ipc.open_file
    with _refusing(file, "Arrow") as stream:
        schema = open_reader(stream).schema

    def blocks(chosen: list[str], most: int) -> Iterator[Block]:
        with _refusing(file, "Arrow") as stream:
            reader = open_reader(stream)
            batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
            wanted = (
                batch.select(sorted({schema.names.index(name) for name in chosen})) for batch in batches
            )
            yield from _blocks(file, chosen, _regrouped(wanted, most))

    return _typed_sheet(file, "Arrow", schema, blocks, None)


def _regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Batches of up to `rows`. Hugging Face writes tiny ones, and Feather may write just one."""
    held: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        batch.validate(full=True)
        held.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        if count >= rows or size >= limits.CHUNK_BYTES:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches(rows)
            held, count, size = [], 0, 0
    if count:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches(rows)


def _typed_sheet(
    file: File,
    about: str,
    schema: pa.Schema,
    read: Callable[[list[str], int], Iterator[Block]],
    size: int | None,
) -> Sheet:
    """`read` takes the names of columns, and the most rows to put in a block."""
    names = schema.names

    @cache
    def sample(column: int) -> list[str]:
        block = next(read([names[column]], SAMPLE_ROWS), None)
        return _sample(block.columns[0]) if block else []

    def blocks(columns: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        for block in read([names[at] for at in (*columns, *kept)], limits.CHUNK_ROWS):
            cells = block.columns
            yield block._replace(columns=[*cells[: len(columns)], *map(_kept, cells[len(columns) :])])

    return Sheet(
        name=file.name, about=about, names=names, sample=sample, blocks=blocks, size=size, schema=schema
    )


def _blocks(file: File, names: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    packed, line, unpacked = file.size, 1, 0
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts a file's UTF-8, and the kernels trust Arrow's
        columns = [batch.column(batch.schema.names.index(name)) for name in names]
        ends = np.cumsum(sum(_sizes(file.name, line, column) for column in columns))
        unpacked += int(ends[-1])
        limits.check_unpacked(file.name, packed, unpacked)
        cuts = [0, *(np.flatnonzero(np.diff(ends // limits.CHUNK_BYTES)) + 1), len(batch)]
        for start, stop in pairwise(cuts):
            yield Block(np.arange(line + start, line + stop), [_plain(c[start:stop]) for c in columns])
        line += len(batch)


def _batch_rows(file: File, names: list[str]) -> int:
    """How many rows fit in memory at once. Any number of rows may share the longest entry of a dictionary."""
    rows, stored = limits.CHUNK_ROWS, 0
    with _opened(file) as parquet:
        groups = [parquet.metadata.row_group(at) for at in range(parquet.num_row_groups)]
    coded = []
    for at, group in enumerate(groups):
        for part in map(group.column, range(group.num_columns)):
            if part.num_values and any(f"{part.path_in_schema}.".startswith(f"{name}.") for name in names):
                stored += part.total_uncompressed_size
                rows = min(rows, limits.CHUNK_BYTES * part.num_values // max(part.total_uncompressed_size, 1))
                if (
                    part.has_dictionary_page
                    and part.physical_type == "BYTE_ARRAY"
                    and part.path_in_schema in names
                ):
                    coded.append((at, part.path_in_schema))
    limits.check_unpacked(file.name, file.size, stored)
    with _opened(file, read_dictionary=list({name for _, name in coded})) as parquet:
        for at, name in coded:
            entries = next(parquet.iter_batches(1, [at], [name], use_threads=False)).column(0).dictionary
            longest = pc.max(pc.binary_length(entries)).as_py() or 1
            rows = min(rows, limits.UNPACKED_BYTES // longest)
    return rows


def _sizes(name: str, line: int, column: pa.Array) -> np.ndarray:
    coded = pa.types.is_dictionary(column.type)
    values = column.dictionary if coded else column
    if not _is_text(values.type):
        return np.full(len(column), 8)
    values = values.cast(pa.large_binary()) if pa.types.is_string_view(values.type) else values
    sizes = pc.binary_length(values)
    sizes = (sizes.take(column.indices) if coded else sizes).fill_null(0).to_numpy().astype(np.int64)
    for row in np.flatnonzero(sizes > limits.CELL_CHARS)[:100]:
        if sizes[row] > 4 * limits.CELL_CHARS or len(column[row].as_py()) > limits.CELL_CHARS:
            raise limits.long_cell(f"{name}:{line + row}")
    return np.asarray(sizes)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _plain(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if _is_text(column.type) else column


def _kept(column: pa.Array) -> pa.Array:
    """Numbers, booleans and times as they are, and anything else as text."""
    if column.type == pa.string() or pa.types.is_decimal(column.type):
        return column
    if pa.types.is_primitive(column.type) and not pa.types.is_null(column.type):
        return column
    return pa.array(map(as_kept_text, column.to_pylist()), pa.string())


def _sample(column: pa.Array) -> list[str]:
    if pa.types.is_nested(column.type):
        return []
    if pa.types.is_temporal(column.type):  # Python's own times cannot hold nanoseconds
        column = column.cast(pa.string())
    cells = ((as_text(value) or "").strip()[:SAMPLE_CHARS] for value in column[:SAMPLE_ROWS].to_pylist())
    return [cell for cell in cells if cell]


def _as_frame(data: Any) -> Any:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return pa.table({"text": data})
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, list | tuple | pd.Series | np.ndarray):
        raise CaifengError(f"a {type(data).__name__} cannot be read. Give a DataFrame, or a list of texts.")
    items = list(data)
    if items and all(isinstance(item, dict) for item in items):
        return pd.DataFrame(items, dtype=object)
    if any(isinstance(item, list | tuple | dict | np.ndarray) for item in items):
        raise CaifengError("the list holds more than texts. Give a DataFrame, or a list of texts.")
    return pd.DataFrame({"text": pd.Series(items, dtype=object)})


def frame_sheet(frame: Any) -> Sheet:
    """A DataFrame, an Arrow table, or a list or Series of texts. Only the columns asked for are converted."""
    frame = _as_frame(frame)
    arrow = isinstance(frame, pa.Table | pa.RecordBatch)

    @cache
    def column(at: int) -> pa.Array:
        if arrow:
            values = frame.column(at)
        else:
            series = frame.iloc[:, at]
            try:
                values = pa.array(series, from_pandas=True)
            except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError, UnicodeEncodeError):  # mixed objects
                cells = (as_text(value) or "" for value in series.astype(object).where(series.notna(), None))
                values = pa.array([SURROGATE.sub("\ufffd", cell) for cell in cells], pa.string())
        return _plain(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)

    def blocks(columns: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        yield Block(np.arange(1, len(frame) + 1), [*map(column, columns), *map(_kept, map(column, kept))])

    names = frame.column_names if arrow else [str(name) for name in frame.columns]
    return Sheet(
        name="The table", about="", names=names, sample=lambda at: _sample(column(at)), blocks=blocks
    )
