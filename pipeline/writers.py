"""The output files of stand-alone stages, in the format that each name ends in."""

import codecs
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.own_files import guarded, is_misread, with_kept_listed
from caifeng.pipeline.schema import conform, widened
from caifeng.pipeline.storage.json_lines import BATCH_ROWS, as_text, json_lines
from caifeng.pipeline.storage.parts import ENCODING

XLSX_ROWS, XLSX_CELL_UNITS = 1_048_575, 32_767  # below the header; in UTF-16
LONG_NUMBER = r"^-?\d{16,}$"  # a spreadsheet would round it
# A workbook spells these as _x000D_, and so it must spell the underscore of a text that looks like that.
SPELLED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")
SPELLED_UNITS = len("_x000D_")


class OutputFile:
    """Takes tables whose columns may differ, and writes one file that has all of those columns.

    The rows wait in a temporary file, since the columns are not known until the last has come.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in WRITERS or path.is_dir():
            raise CaifengError(f"{path} names no format that caifeng writes. End it in {', '.join(WRITERS)}.")
        self.path, self._rows = path, 0
        self._schemas: list[pa.Schema] = []

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, rows: pa.Table) -> None:
        self._rows += len(rows)
        if self.path.suffix.lower() == ".xlsx" and (excess := _excess(rows, self._rows)):
            raise CaifengError(f"{self.path} would have {excess}. End its name in .csv or .parquet.")
        self._schemas.append(rows.schema)
        with pa.ipc.new_stream(self._spool, rows.schema) as stream:
            stream.write_table(rows)

    def write(self) -> None:
        schema = widened(pa.schema([]), self._schemas)
        self._spool.seek(0)
        tables = (conform(pa.ipc.open_stream(self._spool).read_all(), schema) for _ in self._schemas)
        listed = with_kept_listed(schema.empty_table()).schema
        with replacing(self.path, durable=True) as file:
            WRITERS[self.path.suffix.lower()](file, listed, map(with_kept_listed, tables))


def _excess(rows: pa.Table, total: int) -> str | None:
    """What a workbook could not hold, if these rows bring it to `total`."""
    if total > XLSX_ROWS:
        return f"more rows than the {XLSX_ROWS:,} that a workbook holds"
    if (total + 1) * (rows.num_columns + 1) > limits.SHEET_CELLS:
        return f"more cells than the {limits.SHEET_CELLS:,} that caifeng reads from a workbook"
    for name in (field.name for field in rows.schema if field.type == pa.string()):
        for text in (
            rows[name]
            .filter(pc.greater(pc.binary_length(rows[name]), XLSX_CELL_UNITS // SPELLED_UNITS))
            .to_pylist()
        ):
            if len(_spelled(text).encode("utf-16-le")) > 2 * XLSX_CELL_UNITS:
                return f"a longer {name} than the {XLSX_CELL_UNITS:,} characters that a cell holds"
    return None


def _write_parquet(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(file, schema, compression="zstd", **ENCODING) as writer:
        for rows in tables:
            writer.write(rows)


def _write_jsonl(file: BinaryIO, _: pa.Schema, tables: Iterable[pa.Table]) -> None:
    file.writelines(map(json_lines, tables))


def _write_csv(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    def cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
        texts = as_text(column)
        if column.type == pa.string():
            return guarded(texts)
        return pc.if_else(pc.match_substring_regex(texts, LONG_NUMBER), guarded(texts), texts)

    file.write(codecs.BOM_UTF8)  # without it, Excel reads the system's code page
    names = guarded(pa.chunked_array([schema.names])).to_pylist()
    with pa.csv.CSVWriter(file, pa.schema(dict.fromkeys(names, pa.string()))) as writer:
        for rows in tables:
            writer.write(pa.table(list(map(cells, rows.columns)), names))


def _write_xlsx(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    sheet.append(list(_cells(sheet, pa.chunked_array([schema.names]))))
    for rows in tables:
        for at in range(0, len(rows), BATCH_ROWS):
            for line in zip(
                *(_cells(sheet, column) for column in rows[at : at + BATCH_ROWS].columns), strict=True
            ):
                sheet.append(line)
    book.save(file)


def _cells(sheet: Any, column: pa.ChunkedArray) -> Iterator[Any]:
    """Each is a number or a text, and never a formula, a date or an error."""
    from openpyxl.cell import WriteOnlyCell

    texts = as_text(column)
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    as_is = pc.match_substring_regex(texts, f"{LONG_NUMBER}|inf|nan") if numeric else is_misread(texts)
    for text, stays_text in zip(texts.to_pylist(), as_is.to_pylist(), strict=True):
        if not text:
            yield None
            continue
        cell = WriteOnlyCell(sheet, _spelled(text))
        cell.data_type = "n" if numeric and not stays_text else "s"
        if stays_text:
            cell.quotePrefix = True  # so that it is still text after it has been edited
        yield cell


def _spelled(text: str) -> str:
    return SPELLED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


WRITERS: dict[str, Callable[[BinaryIO, pa.Schema, Iterable[pa.Table]], None]] = {
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
