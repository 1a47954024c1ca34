"""Parquet files that are whole or absent. Each name ends in a checksum, so that damage shows."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.atomic import replacing

REPEATED = ["kind", "source", "title", "reason", "model", "collected_at"]
ENCODING = {"use_dictionary": REPEATED, "write_statistics": False, "write_batch_size": 8192}


def parquet_bytes(table: pa.Table, compression: str | dict[str, str] = "zstd") -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression=compression, **ENCODING)
    return sink.getvalue()


def write_part(folder: Path, stem: str, table: pa.Table, *, durable: bool = False) -> Path:
    """A part that is not `durable` can be rebuilt, so it is written the quickest way."""
    # Compressing the text would take twice as long as all the rest, to save a third of its size.
    quick = {name: "none" if name == "text" else "snappy" for name in table.column_names}
    return _write_named(folder, stem, parquet_bytes(table, "zstd" if durable else quick), durable)


def _write_named(folder: Path, stem: str, content: pa.Buffer | bytes, durable: bool = False) -> Path:
    path = folder / f"{stem}.{zlib.crc32(content):08x}.parquet"
    with replacing(path, durable=durable) as file:
        file.write(content)
    return path


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)


def unpacked_size(path: Path) -> int:
    footer = pq.read_metadata(path)
    return sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups))


def is_whole(path: Path) -> bool:
    if not path.is_file():
        return False
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while piece := file.read(1 << 18):
            checksum = zlib.crc32(piece, checksum)
    return path.name.endswith(f".{checksum:08x}.parquet")


class PartCache:
    """A folder of parts that can be rebuilt, found by stem. A damaged part counts as absent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        paths = sorted(folder.glob("[!.]*.parquet"), key=str)
        self._unchecked = {path.name.rsplit(".", 2)[0]: path for path in paths}
        self._whole: dict[str, Path] = {}

    def __contains__(self, stem: str) -> bool:
        if (path := self._unchecked.pop(stem, None)) and is_whole(path):
            self._whole[stem] = path
        return stem in self._whole

    def stems(self) -> list[str]:
        return sorted(stem for stem in [*self._unchecked, *self._whole] if stem in self)

    def path(self, stem: str) -> Path:
        if stem not in self:
            raise KeyError(stem)
        return self._whole[stem]

    def read(self, stem: str, columns: Sequence[str] | None = None) -> pa.Table:
        return read_part(self.path(stem), columns)

    def put(self, stem: str, table: pa.Table) -> None:
        self._unchecked.pop(stem, None)
        self._whole[stem] = write_part(self.folder, stem, table)

    def copy(self, stem: str, path: Path) -> None:
        """Copy a part in. A link would be quicker, but damage would spread through it."""
        self._unchecked.pop(stem, None)
        self._whole[stem] = _write_named(self.folder, stem, path.read_bytes())

    def keep_only(self, stems: Collection[str]) -> None:
        """Delete parts that are out of date or damaged, and drafts that a kill left behind."""
        self._whole = {stem: self._whole[stem] for stem in stems if stem in self}
        self._unchecked.clear()
        for path in {*self.folder.glob("*.*.parquet"), *self.folder.glob(".*.tmp")} - {*self._whole.values()}:
            path.unlink()
