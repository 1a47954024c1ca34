"""The records that a crawl gives, and their form as JSON lines."""

import hashlib
import json
import time
from dataclasses import dataclass, field
from typing import Any

KINDS = ("comment", "saying", "highlight")


@dataclass(kw_only=True)
class Row:
    """One text from a site. `kind` defaults to the source's and `origin` to the page's URL."""

    text: str
    likes: int | None = None
    item: str | None = None  # the site's own key
    title: str | None = None
    origin: str | None = None
    kind: str | None = None
    at: float = field(default_factory=time.time)


@dataclass(kw_only=True)
class Reply:
    """A real reply and the post that it answers."""

    context: str
    response: str
    item: str
    thread: str


@dataclass(kw_only=True)
class Visit:
    """Everything under `key` has been read. A spider yields it after the rows that it covers."""

    key: str
    stamp: str = ""  # what the listing showed; another stamp means that something changed
    next: str | None = None  # for a page of a list: the one after it
    changed_at: float = 0  # for a page of a list: when it last held something new
    at: float = field(default_factory=time.time)


@dataclass(kw_only=True)
class Status:
    """The counts of a crawl so far, and at its end why it failed or stopped early."""

    pages: int = 0
    rows: int = 0
    errors: int = 0
    failure: str | None = None
    note: str | None = None
    ended: bool = False


Record = Row | Reply | Visit | Status
# The names are stored in spools, so they stay as they are when a class is renamed.
_TYPES: dict[str, type[Record]] = {"Row": Row, "Pair": Reply, "Visit": Visit, "Status": Status}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_to_json = json.JSONEncoder(ensure_ascii=False).encode
STATUS_PREFIX = b'{"type": "Status"'


def encode(record: Record) -> bytes:
    # Sites cut text between the halves of a surrogate pair. `decode` turns such a half into U+FFFD.
    return f"{_to_json({'type': _NAMES[type(record)]} | vars(record))}\n".encode(errors="surrogatepass")


def decode(line: bytes) -> Record:
    values = json.loads(line.decode(errors="replace"))
    return _TYPES[values.pop("type")](**values)


def digest(*parts: Any) -> str:
    """A short hash of plain values that is the same in every process."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()
