"""One crawl of one source, in a process of its own: Scrapy's event loop can start only once."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from caifeng.crawlers.hosts import hide_keys
from caifeng.crawlers.records import STATUS_PREFIX, Status, decode
from caifeng.crawlers.settings import SourceSettings

_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class CrawlProcess:
    source: SourceSettings
    folder: Path  # where a user's own spider may lie
    checkpoint: Path | None = None  # the crawl only reads it

    def run(self) -> Generator[bytes | Status, None, None]:
        """Encoded records, and a status after each page. The last status has `ended` set.

        Closing the generator ends the crawl, and so does the death of this process.
        """
        command = [sys.executable, "-P", "-m", "caifeng.crawlers.worker"]
        pipe, status = subprocess.PIPE, Status()
        with (
            tempfile.TemporaryFile() as log,
            # In a session of its own, so that Ctrl-C reaches only this process, which then tidies up.
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True) as child,
        ):
            assert child.stdin
            assert child.stdout
            try:
                with suppress(BrokenPipeError):
                    pickle.dump(self, child.stdin)
                    child.stdin.flush()
                for line in child.stdout:
                    if not line.endswith(b"\n"):
                        break
                    if not line.startswith(STATUS_PREFIX):
                        yield line
                    elif isinstance(record := decode(line), Status):
                        yield (status := self._fit_to_show(record))
                        if status.ended:
                            return
                code = child.wait()
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = f"was killed by signal {-code}" if code < 0 else f"crashed: {said}"
                status.failure, status.ended = f"the crawler {cause}", True
                yield self._fit_to_show(status)
            finally:
                child.kill()

    def _fit_to_show(self, status: Status) -> Status:
        if status.failure:
            words = hide_keys(status.failure, self.source.all_headers).split()
            status.failure = "".join(filter(str.isprintable, " ".join(words)))[:_LONGEST_MESSAGE]
        return status
