"""Time a command in a process of its own.

A child's peak memory starts at its parent's, so the benchmarks that use this import nothing large.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CAIFENG = [sys.executable, "-m", "caifeng"]
HEADS = "Wall s", "CPU s", "Peak MB"


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: str

    def cells(self):
        return f"{self.wall:.2f}", f"{self.cpu:.2f}", f"{self.megabytes:,.0f}"


def timed(command, folder, expected=0, **environment):
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    command = list(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) != expected:
            raise SystemExit(f"{shlex.join(command)} failed:\n{errors.read()[-2000:]}")
        return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def made(name, rows, data, folder):
    """The path of one of the inputs of inputs.py, which is written if `folder` lacks it."""
    path = Path(folder, "inputs", str(rows), name).resolve()
    if not path.exists():
        timed(
            [sys.executable, Path(__file__).resolve().with_name("inputs.py"), data.resolve(), rows, path],
            folder,
        )
    return path


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_heads(*heads):
    print_row(*heads)
    print_row(*["---"] * len(heads))
