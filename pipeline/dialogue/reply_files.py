"""A system's replies to some contexts, from a file."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from caifeng import CaifengError
from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.files import INVALID, File, shown
from caifeng.pipeline.readers.formats import find_format, open_sheets
from caifeng.pipeline.readers.rows import read_strings
from caifeng.pipeline.readers.sheet import Sheet

# The first that is there wins: beside any of the others, `response` is the reference.
NAMES = ("prediction", "hypothesis", "generated", "reply", "output", "回复", "response", "text")


def read_replies(path: Path, contexts: Sequence[str], encoding: str | None) -> list[str]:
    """One reply to each context. Rows go by their `context` column if they have one, and else by order."""
    file = File(path, str(path), encoding)
    if file.suffix == ".txt" or find_format(file, NAMES) == "text":
        replies = _lines(file, len(contexts))
    else:
        sheets = open_sheets(file, None, NAMES)
        if len(sheets) != 1:
            raise CaifengError(f"{file.name} has {len(sheets)} sheets of replies. Keep one in each file.")
        sides = read_strings(sheets[0], _wanted_columns(sheets[0])).columns
        replies, *asked = (side.fill_null("").to_pylist() for side in sides)
        if asked:
            return _by_context(file, asked[0], replies, contexts)
    if len(replies) != len(contexts):
        raise CaifengError(
            f"{file.name} has {len(replies):,} replies for {len(contexts):,} pairs. "
            "Give one for each pair, in order, or a table with the columns context and reply."
        )
    return replies


def _lines(file: File, wanted: int) -> list[str]:
    """One reply a line. An empty line is an empty reply; extra ones at the end are ignored."""
    lines = [line.strip() for line in file.lines()]
    if any(INVALID in line for line in lines):
        raise file.undecodable()
    while len(lines) > wanted and not lines[-1]:
        lines.pop()
    return lines


def _wanted_columns(sheet: Sheet) -> dict[str, int]:
    reply = columns.first(sheet, [*(frozenset({name}) for name in NAMES), *columns.RESPONSE])
    if reply is None and len(sheet.names) > 1:
        raise CaifengError(f"{sheet.name} needs a column named reply. It has: {columns.listed(sheet)}.")
    context = columns.first(sheet, columns.CONTEXT)
    return {"reply": reply or 0} if reply is None or context is None else {"reply": reply, "context": context}


def _by_context(file: File, asked: list[str], replies: list[str], contexts: Sequence[str]) -> list[str]:
    """A context that stands in several pairs takes its replies in order, and then keeps the last."""
    waiting: dict[str, deque[str]] = defaultdict(deque)
    for context, reply in zip(asked, replies, strict=True):
        waiting["".join(context.split())].append(reply)
    found = []
    for context in contexts:
        queue = waiting["".join(context.split())]
        if not queue:
            raise CaifengError(f"{file.name} has no reply to “{shown(context[:40])}”. Add a row for it.")
        found.append(queue.popleft() if len(queue) > 1 else queue[0])
    return found
