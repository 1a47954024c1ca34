"""Tell a file's format, and open it as sheets."""

import logging
from collections.abc import Collection

from caifeng import CaifengError
from caifeng.pipeline.readers import delimited, json_rows, json_values, notes, parquet, workbook
from caifeng.pipeline.readers.files import File
from caifeng.pipeline.readers.sheet import Sheet, from_records

log = logging.getLogger(__name__)


def find_format(file: File, wanted: Collection[str]) -> str:
    """Content decides before the suffix, which is often wrong."""
    if file.magic.startswith(b"PAR1"):
        return "parquet"
    if file.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    if json_values.looks_like_json(file) or file.suffix in (".json", ".jsonl", ".ndjson"):
        return "jsonl" if json_values.is_lines(file) else "json"
    if notes.is_kindle(file):
        return "kindle"
    if notes.is_weread(file):
        return "weread"
    start = "".join(file.head[:20]).lstrip().lower()
    if start.startswith(("{'", "[{'")):
        raise CaifengError(f"{file.name} holds printed Python dicts. Write them with json.dumps instead.")
    if start.startswith(("<!doctype", "<html", "<?xml", "<table")):
        raise CaifengError(f"{file.name} is HTML or XML. Save its rows as CSV, or give --format text.")
    if file.suffix in (".csv", ".tsv", ".tab") or delimited.find_separator(file, wanted, surely=False):
        return "csv"
    return "text"


def open_sheets(
    file: File, format: str | None, wanted: Collection[str], kept: Collection[str] = ()
) -> list[Sheet]:
    """`wanted` are the column names that the caller will ask for, by which a header is known."""
    format = format or find_format(file, wanted)
    if format == "parquet":
        return [parquet.parquet_sheet(file)]
    if format == "excel":
        sheets, others = workbook.workbook_sheets(file, wanted)
        if others:
            log.warning(f"{file.name}: passed over sheets with no text column: {', '.join(others)}")
        return sheets
    file.head  # noqa: B018 (refuses a wrong encoding)
    if format in ("json", "jsonl"):
        return [json_rows.json_sheet(file, wanted, kept, lines=format == "jsonl")]
    if format in ("csv", "tsv"):
        separator = "\t" if format == "tsv" else delimited.find_separator(file, wanted, surely=True)
        return [delimited.delimited_sheet(file, separator or ",", wanted)]
    if format == "text":
        about = f"text, {file.encoding}"
        return [
            from_records(file.name, lambda: notes.text_records(file), ["text"], about=about, kind="comment")
        ]
    label, records = {
        "kindle": ("Kindle clippings", notes.kindle_records),
        "weread": ("WeRead notes", notes.weread_records),
    }[format]
    about = f"{label}, {file.encoding}"
    return [from_records(file.name, lambda: records(file), ["text", "title"], about=about, kind="highlight")]
