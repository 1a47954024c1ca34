"""From paths to bytes and lines: folders, standard input, gzip and encodings."""

import codecs
import gzip
import hashlib
import io
import logging
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.storage.layout import FILE, MARKER, OWNED

log = logging.getLogger(__name__)

HEAD_BYTES = 200_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5")
READABLE = re.compile(
    r"(?!~\$|(readme|licen[cs]e)\b|manifest\.json$)"
    r".*(\.(csv|tsv|tab|json|jsonl|ndjson|txt|parquet|pq|xlsx|xlsm|xls)|[._-](post|response|src|tgt))(\.gz)?",
    re.IGNORECASE,
)

# Invalid bytes become a lone surrogate, which no valid text holds, so that their rows can be found.
INVALID = "\udcff"
SURROGATE = re.compile("[\ud800-\udfff]")
codecs.register_error("caifeng.mark", lambda error: (INVALID, error.end))


def shown(text: str) -> str:
    """`text` as it may stand in a one-line message."""
    return "".join(char if char.isprintable() or char == "\u3000" else "?" for char in text)


def _shown_path(name: str) -> str:
    return shown(os.fsencode(name).decode("utf-8", "replace"))


class _Cursor(io.RawIOBase):
    """Reads a shared file from a position of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._at)
        self._at = self._file.seek(offset, whence)
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._at)
        piece = self._file.read(len(buffer))
        buffer[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)


class File:
    """The bytes of one input, which can be read any number of times.

    `name` is for messages. Paths under a folder may name people, so only `source`, the name that the user
    typed, and `origin`, which adds the file's number, may be stored.
    """

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path = path
        self.name = self.source = self.origin = _shown_path(name)
        self.suffix = Path(name.lower().removesuffix(".gz")).suffix
        self._encoding = encoding
        self._spool: BinaryIO | None = None
        try:
            self._prepare()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise CaifengError(f"{self.name} is a damaged gzip file ({error}). Copy it again.") from None
        except OSError as error:
            raise CaifengError(f"{shown(str(path))} cannot be read: {error.strerror}.") from None
        if not self.magic:
            raise CaifengError(f"{self.name} is empty. Export it again, or leave it out.")

    def _prepare(self) -> None:
        if str(self.path) == "-":
            if sys.stdin is None:
                raise CaifengError("standard input is closed. Pipe a file in, or name one.")
            shutil.copyfileobj(sys.stdin.buffer, self._new_spool())
        elif not self.path.is_file():  # a pipe can be read only once
            with self.path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._new_spool())
        if self.magic.startswith(b"\x1f\x8b"):
            size = self.size
            with self.open() as packed, gzip.open(packed) as unpacked:
                spool = self._new_spool()
                while piece := unpacked.read(1 << 20):
                    spool.write(piece)
                    limits.check_unpacked(self.name, size, spool.tell())

    def _new_spool(self) -> BinaryIO:
        """A file without a name, so that a killed run leaves nothing behind."""
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        return self._spool

    def open(self) -> BinaryIO:
        if self._spool is None:
            return self.path.open("rb")
        return io.BufferedReader(_Cursor(self._spool))

    @property
    def magic(self) -> bytes:
        with self.open() as stream:
            return stream.read(8)

    @property
    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)

    @cached_property
    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()

    @cached_property
    def encoding(self) -> str:
        if self._encoding:
            return self._encoding
        import chardet

        with self.open() as stream:
            found = chardet.detect(
                stream.read(HEAD_BYTES),
                include_encodings=ENCODINGS,
                no_match_encoding="utf-8",
                compat_names=False,
            )["encoding"]
        if found is None:
            raise CaifengError(
                f"{self.name} is not text in a known encoding, Parquet or a workbook. "
                "Save it as CSV, or name its encoding with --encoding."
            )
        return found

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        try:
            with io.TextIOWrapper(self.open(), self.encoding, "caifeng.mark", newline="") as stream:
                yield stream
        except UnicodeError:  # UTF-16 without its byte-order mark
            raise self.undecodable() from None

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format is told. The last may be cut short."""
        with self.text() as stream:
            lines = [line.lstrip("\ufeff") for line in io.StringIO(stream.read(HEAD_BYTES), newline="")]
        wide = [line for line in lines if not line.isascii()]
        bad = sum(INVALID in line for line in wide)
        if bad and (bad == len(wide) > 1 or bad > max(2, len(wide) / 3)):
            raise self.undecodable()
        return lines

    def lines(self) -> Iterator[str]:
        """Each line with its end. Files that were joined or appended to hold inner byte-order marks."""
        with self.text() as stream:
            number = 0
            while line := stream.readline(limits.LINE_CHARS + 1):
                number += 1
                if len(line) > limits.LINE_CHARS:
                    raise CaifengError(
                        f"{self.name}:{number} is over the limit of {limits.LINE_CHARS:,} characters "
                        "in a line. Cut or remove it."
                    )
                yield line.lstrip("\ufeff")

    def undecodable(self) -> CaifengError:
        return CaifengError(
            f"Much of {self.name} is not valid {self.encoding}. "
            "Name its encoding with --encoding, such as gb18030, big5 or utf-8."
        )


def open_files(paths: Iterable[Path], encoding: str | None) -> Iterator[File]:
    for path in map(Path, paths):
        if str(path) == "-":
            yield File(path, "stdin", encoding)
        elif path.is_dir():
            folder = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps the name that was typed)
            for number, inner in enumerate(_list_folder(path), 1):
                file = File(inner, (folder / inner.relative_to(path)).as_posix(), encoding)
                file.source = _shown_path(folder)
                file.origin = f"{file.source}/{number}"
                yield file
        else:
            yield File(path, path.name, encoding)


def _list_folder(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise CaifengError(f"{shown(error.filename)} cannot be read: {error.strerror}.")

    found, passed = [], []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        own = {MARKER, *OWNED} if {MARKER, FILE} <= set(names) else set()  # a project is not its own input
        folders[:], names = set(folders) - own, list(set(names) - own)
        closed = [name for name in folders if name.startswith((".", "__")) or Path(parent, name).is_symlink()]
        folders[:] = set(folders) - set(closed)
        passed += closed
        for name in names:
            path = Path(parent, name)
            if READABLE.fullmatch(name) and name[0] != "." and path.is_file() and path.stat().st_size:
                found.append(path)
            else:
                passed.append(name)
    if passed:
        names = sorted(passed)[:5] + ["..."] * (len(passed) > 5)
        log.warning(
            shown(f"{folder}: passed over {len(passed)} hidden, empty or other files: {', '.join(names)}")
        )
    if not found:
        raise CaifengError(f"{shown(str(folder))} holds no file of a known type. Name the files themselves.")
    return sorted(found)
