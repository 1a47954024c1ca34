"""SQLite databases, which are only ever opened for reading."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.files import File, NothingToRead, shown
from caifeng.pipeline.readers.sheet import Record, Sheet, common_type, from_records

TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name"
)


def _log_file(file: File) -> Path | None:
    """The write-ahead log, which holds the newest rows while a crawler has the database open."""
    path = Path(f"{file.path}-wal")
    return path if file.is_on_disk and path.is_file() and path.stat().st_size else None


@contextmanager
def _connected(file: File) -> Iterator[sqlite3.Connection]:
    # Unless it is told that the file is immutable, SQLite may write helper files beside it.
    mode = "mode=ro" if _log_file(file) else "immutable=1"
    address = f"{file.path.resolve().as_uri()}?{mode}" if file.is_on_disk else ":memory:"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            if not file.is_on_disk:
                with file.open() as stream:
                    content = bytearray(stream.read())
                content[18:20] = b"\1\1"  # in memory there can be no write-ahead log
                database.deserialize(content)
            database.text_factory = lambda cell: cell.decode("utf-8", "caifeng.mark")
            yield database
    except (sqlite3.Error, UnicodeError) as error:
        raise CaifengError(
            f"{file.name} is not a readable SQLite database ({shown(str(error))}). Copy it again."
        ) from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def database_sheet(file: File, wanted: Collection[str], table: str | None) -> Sheet:
    """The table of this name, or else the one filled table that has a text column."""
    with _connected(file) as database:
        names = [name for (name,) in database.execute(TABLES).fetchall() if not name.startswith("sqlite_")]
        firsts = {name: database.execute(f"SELECT * FROM {_quoted(name)} LIMIT 1") for name in names}
        filled = {
            name: [about[0] for about in row.description] for name, row in firsts.items() if row.fetchone()
        }
    if not filled:
        raise NothingToRead(f"{file.name} has only empty tables. Check that it is the right file.")
    if table is None:
        table = _find_table(file, filled, wanted)
    elif table not in filled:
        raise CaifengError(
            f"{file.name} has no rows in a table {shown(table)}. "
            f"Its filled tables are: {shown(', '.join(filled))}."
        )
    return _table_sheet(file, table, filled[table])


def _find_table(file: File, tables: dict[str, list[str]], wanted: Collection[str]) -> str:
    asked = {columns.plain(name) for name in wanted if not name.isdecimal()}
    names = {table: set(map(columns.plain, tables[table])) for table in tables}
    found = [
        table for table in tables if (asked <= names[table] if asked else names[table] & columns.TEXT[0])
    ]
    if len(found or tables) == 1:
        return next(iter(found or tables))
    error = CaifengError if found else NothingToRead
    raise error(
        f"{file.name} has {len(found or tables)} tables that could hold the text: "
        f"{shown(', '.join(found or tables))}. Choose one with --table."
    )


def _table_sheet(file: File, table: str, names: list[str]) -> Sheet:
    def rows() -> Iterator[list[Any]]:
        with _connected(file) as database:
            for row in database.execute(f"SELECT * FROM {_quoted(table)}"):
                yield [cell.decode("utf-8", "caifeng.mark") if type(cell) is bytes else cell for cell in row]

    def records() -> Iterator[Record]:
        return enumerate(rows(), 1)

    newest = [File(log, log.name, None).digest] if (log := _log_file(file)) else []
    return from_records(
        file.name,
        records,
        names,
        type_of=lambda at: common_type(row[at] for row in rows()),
        about=f"SQLite table {shown(table)}",
        digest=file.digest_with(table, *newest),
    )
