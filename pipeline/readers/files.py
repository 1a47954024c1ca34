"""One input as bytes and as lines: standard input, compression and encodings."""

import bz2
import codecs
import gzip
import hashlib
import io
import logging
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, BinaryIO, TextIO, cast

import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.readers import limits

log = logging.getLogger(__name__)

HEAD_BYTES = 200_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5")
PIECE_BYTES = 1 << 22
COMPRESSED = r"(?:\.(?:gz|bz2|xz|zstd?))?"
COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (b"\x1f\x8b", gzip.open),
    "bz2": (b"BZh[1-9]1AY&", bz2.open),
    "xz": (b"\xfd7zXZ", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18", partial(pa.CompressedInputStream, compression="zstd")),
}

# Invalid bytes become a lone surrogate, which no valid text holds, so that their rows can be found.
INVALID = "\udcff"
SURROGATE = re.compile("[\ud800-\udfff]")
codecs.register_error("caifeng.mark", lambda error: (INVALID, error.end))


class NothingToRead(CaifengError):
    """A sound file that holds no sentences. In a folder or an archive it is passed over."""


def shown(text: str) -> str:
    """`text` as it may stand in a one-line message."""
    return "".join(char if char.isprintable() or char == "\u3000" else "?" for char in text)


def shown_path(name: str | bytes | Path) -> str:
    """A path as its owner sees it. Names made on Chinese Windows are in GBK."""
    try:
        return shown(os.fsencode(name).decode())
    except UnicodeDecodeError:
        return shown(os.fsencode(name).decode("gb18030", "replace"))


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

    def __init__(self, path: Path, name: str, encoding: str | None, stream: IO[bytes] | None = None) -> None:
        """The bytes come from `stream` if it is given, and else from `path`."""
        self.path = path
        self.name = self.source = self.origin = shown_path(name)
        self.suffix = Path(re.sub(f"{COMPRESSED}$", "", name.lower())).suffix
        self._encoding = encoding
        self._spool: BinaryIO | None = None
        try:
            self._copy_if_read_once(stream)
            self._decompress()
        except OSError as error:
            raise CaifengError(f"{shown_path(path)} cannot be read: {error.strerror or error}.") from None
        if not self.magic:
            raise CaifengError(f"{self.name} is empty. Export it again, or leave it out.")

    def _copy_if_read_once(self, stream: IO[bytes] | None) -> None:
        if stream:
            shutil.copyfileobj(stream, self._new_spool())
        elif str(self.path) == "-":
            if sys.stdin is None:
                raise CaifengError("standard input is closed. Pipe a file in, or name one.")
            shutil.copyfileobj(sys.stdin.buffer, self._new_spool())
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._new_spool())

    def _decompress(self) -> None:
        start, size = self.magic, self.size
        name = next((name for name, (magic, _) in COMPRESSIONS.items() if re.match(magic, start)), None)
        if name is None:
            return
        with self.open() as packed, COMPRESSIONS[name][1](packed) as unpacked:
            spool = self._new_spool()
            while True:
                try:
                    piece = unpacked.read(1 << 20)
                except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                    raise CaifengError(
                        f"{self.name} is a damaged {name} file ({error}). Copy it again."
                    ) from None
                if not piece:
                    return
                spool.write(piece)
                limits.check_unpacked(self.name, size, spool.tell())

    @property
    def is_on_disk(self) -> bool:
        """Whether `path` holds these very bytes."""
        return self._spool is None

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
        """The first bytes, by which binary formats are known."""
        with self.open() as stream:
            return stream.read(512)

    @property
    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)

    @cached_property
    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()

    def digest_with(self, *more: str) -> str:
        """A digest for one table of the file, so that importing it does not replace another."""
        return hashlib.sha256(" ".join([self.digest, *more]).encode(errors="replace")).hexdigest()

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
                f"{self.name} is not text, nor in another format that caifeng reads. Export its rows as CSV."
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

    def pieces(self) -> Iterator[bytes]:
        """The text as UTF-8, in large pieces that end where a line does. Invalid bytes stay invalid."""
        stream: Any
        with self.open() if self.encoding in ("utf-8", "utf-8-sig") else self.text() as stream:
            while piece := stream.read(PIECE_BYTES) + stream.readline(limits.LINE_CHARS):
                yield piece if isinstance(piece, bytes) else piece.encode(errors="surrogatepass")

    def whole(self, most: int, way_out: str) -> str:
        """All the text, for formats that cannot be streamed."""
        with self.text() as stream:
            text = stream.read(min(most, self.size) + 1)
        if len(text) > most:
            raise CaifengError(f"{self.name} is over the limit of {most:,} characters. {way_out}")
        return text.lstrip("\ufeff")

    def undecodable(self) -> CaifengError:
        return CaifengError(
            f"Much of {self.name} is not valid {self.encoding}. "
            "Name its encoding with --encoding, such as gb18030, big5 or utf-8."
        )
