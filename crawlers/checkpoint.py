"""What a source has already given: hashes of its rows, and visits. It holds no text."""

import sqlite3
from dataclasses import asdict
from pathlib import Path

from caifeng import CaifengError
from caifeng.crawlers.records import Reply, Row, Visit, digest

_TABLES = """
CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, version TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS visits (key TEXT PRIMARY KEY, stamp TEXT, next TEXT, changed_at REAL, at REAL);
"""


class Checkpoint:
    """A source's SQLite file. Changes last only after `save`. Without a path it is empty, and in memory."""

    def __init__(self, path: Path | None) -> None:
        self._db = sqlite3.connect(path or ":memory:")
        self._db.row_factory = sqlite3.Row
        try:
            self._db.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            raise CaifengError(
                f"{path} cannot be used ({error}). Delete it to crawl the source afresh."
            ) from None

    def knows(self, row: Row) -> bool:
        found = self._db.execute("SELECT 1 FROM items WHERE key = ? AND version = ?", _identify(row))
        return found.fetchone() is not None

    def learn(self, record: Row | Reply) -> bool:
        """Remember a record, and say whether it is new or has changed."""
        changes = self._db.execute(
            "INSERT INTO items VALUES (?, ?) ON CONFLICT (key)"
            " DO UPDATE SET version = excluded.version WHERE version != excluded.version",
            _identify(record),
        )
        return changes.rowcount > 0

    def last_visit(self, key: str) -> Visit | None:
        found = self._db.execute("SELECT * FROM visits WHERE key = ?", (key,)).fetchone()
        return Visit(**found) if found else None

    def add_visit(self, visit: Visit) -> None:
        self._db.execute("REPLACE INTO visits VALUES (:key, :stamp, :next, :changed_at, :at)", asdict(visit))

    def save(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()


def _identify(record: Row | Reply) -> tuple[str, str]:
    """The key and the version of a record."""
    if isinstance(record, Reply):
        return f"pair {record.item}", digest(record.context, record.response)
    version = digest(record.text, record.likes, record.kind)
    # Two rows without keys may share a text and differ in likes: neither replaces the other.
    return (f"text {version}" if record.item is None else f"item {record.item}"), version
