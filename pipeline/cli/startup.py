"""Set the process up for a short life of array work. A library must not do this to its host."""

import gc
import io
import os
import re
import sys
from pathlib import Path


def tune_process() -> None:
    # The libraries make many objects that live to the end, and the collector would walk them over and over.
    gc.set_threshold(1_000_000)
    # Arrow's allocator would hand freed pages back at once, for the system to clear again for the next part.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    # Idle BLAS threads spin for 2 to this power of cycles. Their default is a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # A thread that is back from an Arrow call waits this long for one that runs Python.
    sys.setswitchinterval(0.0002)


def escape_unprintable() -> None:
    """A pipe on Windows has the system's code page, which may lack an emoji."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def undecoded_argument() -> str | None:
    """The first argument, or the current folder, that has bytes of another encoding than the system's."""
    return next(
        (word for word in [*sys.argv[1:], str(Path.cwd())] if re.search("[\udc80-\udcff]", word)), None
    )
