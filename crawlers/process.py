"""One crawl of one source, in a process of its own: Scrapy's event loop can start only once."""

import os
import pickle
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import certifi

from caifeng.crawlers.hosts import hide_keys
from caifeng.crawlers.records import STATUS_PREFIX, Status, decode
from caifeng.crawlers.settings import SourceSettings

_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class CrawlProcess:
    """Starts `worker` as a child, sends it this object, and reads its records back."""

    source: SourceSettings
    folder: Path  # where a user's own spider may lie
    checkpoint: Path | None = None  # the crawl only reads it

    def run(self) -> Generator[bytes | Status, None, None]:
        """Encoded records, and a status after each page. The last status has `ended` set.

        Closing the generator ends the crawl, and so does the death of this process.
        """
        status = Status()
        with tempfile.TemporaryFile() as log, _start_worker(log) as child:
            assert child.stdin
            assert child.stdout
            try:
                with suppress(OSError):  # the child has died, which is reported below
                    pickle.dump(self, child.stdin)
                    child.stdin.flush()
                for line in child.stdout:
                    if not line.endswith(b"\n"):
                        break
                    if not line.startswith(STATUS_PREFIX):
                        yield line
                    elif isinstance(record := decode(line), Status):
                        yield (status := self._printable(record))
                        if status.ended:
                            return
                code = child.wait()
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = f"was killed by signal {-code}" if code < 0 else f"crashed: {said}"
                status.failure, status.ended = f"the crawler {cause}", True
                yield self._printable(status)
            finally:
                child.kill()
                with suppress(OSError):
                    child.stdin.close()

    def _printable(self, status: Status) -> Status:
        """The status with its failure on one short line, free of keys and control characters."""
        if status.failure:
            words = hide_keys(status.failure, self.source.all_headers).split()
            status.failure = "".join(filter(str.isprintable, " ".join(words)))[:_LONGEST_MESSAGE]
        return status


def _start_worker(log: IO[bytes]) -> subprocess.Popen[bytes]:
    # Twisted's OpenSSL finds no trusted roots on Windows or macOS, but it reads these variables.
    roots = {"SSL_CERT_FILE": certifi.where(), "SSL_CERT_DIR": ssl.get_default_verify_paths().openssl_capath}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "caifeng.crawlers.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env={**roots, **os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
        # Ctrl-C must reach only this process, which then tidies up. One is for POSIX, one for Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
