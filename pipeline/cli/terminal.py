"""All that the command line prints. Users' text is never markup or an escape code here."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

from caifeng.pipeline.progress import Progress

LOG_SECONDS = 60  # a log gets a line this often, in place of a bar
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: object) -> str:
    """One line, with control characters spelled out."""
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object) -> None:
    out.print(plain(text), soft_wrap=True)


def note(text: object) -> None:
    err.print(plain(text), soft_wrap=True)


def complain(error: Exception | str) -> None:
    if isinstance(error, OSError) and error.strerror:
        error = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    note(f"error: {error}")
    for line in "\n".join(getattr(error, "__notes__", [])).splitlines():
        note(line)


def print_json(result: Any) -> None:
    """As UTF-8, whatever the code page. A file name's invalid bytes become question marks."""
    line = json.dumps(result, ensure_ascii=False, default=str) + "\n"
    if sys.stdout:
        sys.stdout.flush()
        sys.stdout.buffer.write(line.encode(errors="replace"))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of whole numbers are set right, with thousands marked."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for at, header in enumerate(headers):
        numeric = any(isinstance(row[at], int) for row in rows)
        table.add_column(header, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else plain(cell or "") for cell in row))
    out.print(table)


class Bars(Progress):
    def note(self, message: str) -> None:
        note(message)

    @contextmanager
    def task(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            "left",
        )
        with progress.Progress(
            *columns, console=err, transient=True, disable=not err.is_terminal, speed_estimate_period=300
        ) as bars:
            bar = bars.add_task(plain(name), total=total)
            due = time.monotonic() + LOG_SECONDS

            def advance(amount: float) -> None:
                nonlocal due
                bars.advance(bar, amount)
                task = bars.tasks[0]
                if not err.is_terminal and time.monotonic() > due and task.time_remaining:
                    note(f"{name}: {task.percentage:.0f}%, {timedelta(seconds=task.time_remaining)} left")
                    due = time.monotonic() + LOG_SECONDS

            yield advance
