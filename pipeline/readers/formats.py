"""Tell a file's format, and open it as sheets."""

import re
from collections.abc import Callable, Collection, Iterator

from caifeng import CaifengError
from caifeng.pipeline.readers import database, delimited, json_values, markup, notes, parquet, prose, workbook
from caifeng.pipeline.readers.files import File, NothingToRead
from caifeng.pipeline.readers.inputs import zip_format
from caifeng.pipeline.readers.json_sheet import json_sheet, with_nested_rows
from caifeng.pipeline.readers.sheet import Record, Sheet, from_records
from caifeng.pipeline.schema import Kind

MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"SQLite format 3\0": "sqlite",
    b"\xd0\xcf\x11\xe0": "excel",
}
SAVE_AS_TEXT = "Save it as plain text, or as EPUB."
# What people import by mistake, by its first bytes.
REFUSED = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data. Fetch the file with `git lfs pull`.",
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar": "a rar, 7z or tar archive. Unpack it, and import the folder.",
    rb"%PDF-|.{60}BOOKMOBI|\{\\rtf": f"a PDF, Kindle or RTF document. {SAVE_AS_TEXT}",
    rb"\x80[\x02-\x05][\x95\]}c(]": "a Python pickle, which may run code. Save its rows as CSV or Parquet.",
}
SQL = re.compile(
    r"^\s*(?:(?:INSERT|REPLACE) (?:IGNORE )?INTO\s+\S+\s*(?:\(|VALUES)"
    r"|CREATE TABLE\s[^\n(]+\(|COPY .* FROM stdin)"
    r"|^-- (?:MySQL|MariaDB|PostgreSQL database|phpMyAdmin SQL) dump",
    re.IGNORECASE | re.MULTILINE,
)
# The formats that are not tables: a label, the reader, and the kind of their rows.
DOCUMENTS: dict[str, tuple[str, Callable[[File], Iterator[Record]], Kind]] = {
    "text": ("text", prose.line_records, "comment"),
    "book": ("text of a book", prose.book_records, "highlight"),
    "danmaku": ("Bilibili bullet comments", markup.danmaku_records, "comment"),
    "kindle": ("Kindle clippings", notes.kindle_records, "highlight"),
    "weread": ("WeRead notes", notes.weread_records, "highlight"),
    "markdown": ("Markdown", markup.markdown_records, "highlight"),
    "epub": ("EPUB", markup.epub_records, "highlight"),
}
WITH_TITLES = ("kindle", "weread", "markdown", "epub")


def find_format(file: File, wanted: Collection[str]) -> str:
    """Content decides before the suffix, which is often wrong."""
    if format := _binary_format(file):
        return format
    if json_values.looks_like_json(file):
        return "jsonl" if json_values.is_lines(file) else "json"
    start = "".join(file.head[:20]).lstrip().lower()
    if start.startswith(("{'", "[{'")):
        raise CaifengError(f"{file.name} holds printed Python dicts. Write them with json.dumps instead.")
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        return "jsonl" if json_values.is_lines(file) else "json"
    if notes.is_kindle(file):
        return "kindle"
    if notes.is_weread(file):
        return "weread"
    if start.startswith(("<!doctype", "<html", "<?xml", "<table", "<i>")) or file.suffix == ".xml":
        if markup.is_danmaku(file):
            return "danmaku"
        raise NothingToRead(
            f"{file.name} is HTML or XML, and not Bilibili's bullet comments. Save its rows as CSV."
        )
    if file.suffix in (".md", ".markdown"):
        return "markdown"
    if file.suffix in (".csv", ".tsv", ".tab"):
        return "csv"
    if file.suffix == ".sql" or SQL.search("".join(file.head[:100])):
        raise CaifengError(
            f"{file.name} is an SQL dump. Load it into its database and export the table as CSV. "
            "A dump of SQLite becomes a file that caifeng reads with `sqlite3 comments.db < dump.sql`."
        )
    return "csv" if delimited.find_separator(file, wanted, surely=False) else "text"


def _binary_format(file: File) -> str | None:
    start = file.magic
    for magic, what in REFUSED.items():
        if re.match(magic, start, re.DOTALL):
            raise CaifengError(f"{file.name} is {what}")
    format = zip_format(file) or next(
        (name for magic, name in MAGIC.items() if start.startswith(magic)), None
    )
    if format == "word" or (format == "excel" and file.suffix == ".doc"):
        raise CaifengError(f"{file.name} is a Word document. {SAVE_AS_TEXT}")
    if format == "zip":
        raise CaifengError(f"{file.name} is a zip archive. Unpack it, and name the file.")
    return format


def open_sheets(
    file: File,
    format: str | None,
    wanted: Collection[str],
    kept: Collection[str] = (),
    table: str | None = None,
) -> list[Sheet]:
    """`wanted` are the column names that the caller will ask for, by which a header is known."""
    if format is None:
        format = find_format(file, wanted)
        if format == "text":
            prose.check_prose(file)
            format = "book" if prose.is_book(file) else format
    elif (found := _binary_format(file)) not in (None, format):
        raise CaifengError(f"{file.name} is in the format {found}, not {format}. Leave out --format.")
    if format == "parquet":
        return [with_nested_rows(parquet.parquet_sheet(file), wanted, kept)]
    if format == "arrow":
        return [with_nested_rows(parquet.arrow_sheet(file), wanted, kept)]
    if format == "excel":
        return workbook.workbook_sheets(file, wanted, table)
    if format == "sqlite":
        return [database.database_sheet(file, wanted, table)]
    if format != "epub":
        file.head  # noqa: B018 (refuses a wrong encoding)
    if format in ("json", "jsonl"):
        return [json_sheet(file, wanted, kept, lines=format == "jsonl")]
    if format in ("csv", "tsv"):
        separator = "\t" if format == "tsv" else delimited.find_separator(file, wanted, surely=True)
        return [delimited.delimited_sheet(file, separator or ",", wanted)]
    label, records, kind = DOCUMENTS[format]
    about = label if format == "epub" else f"{label}, {file.encoding}"
    names = ["text", "title"] if format in WITH_TITLES else ["text"]
    return [from_records(file.name, lambda: records(file), names, about=about, kind=kind)]
