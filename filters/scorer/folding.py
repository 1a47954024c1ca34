"""One spelling for all the ways of typing a text: script, width, case, spacing and symbols."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file

from caifeng.filters.codepoints import CodePoints, kernel

DATA = Path(__file__).parent / "data"
TABLES = DATA / "tables.safetensors"

GAP = ord(" ")  # what spaces and symbols fold to; it stays only between Latin words
PAUSE = ord("，")
QUESTION = ord("？")
LAST_HANZI = 0x3FFFF


@cache
def tables() -> dict[str, np.ndarray]:
    """`fold` maps a code point. `words` and `costs` hold the dictionary's words of one or two characters."""
    return load_file(TABLES)


def fold(texts: pa.Array) -> tuple[CodePoints, np.ndarray]:
    """The folded rows, and for each of their characters its place in the row that it came from."""
    points = CodePoints.of(texts)
    codes, places = np.empty_like(points.codes), np.empty_like(points.codes)
    offsets = np.zeros_like(points.offsets)
    _fold(points.codes, points.offsets, tables()["fold"], codes, offsets, places)
    return CodePoints(codes[: offsets[-1]], offsets), places[: offsets[-1]]


def fold_letters(texts: pa.Array) -> CodePoints:
    """The rows with script, width and case folded. Punctuation, spaces and symbols stay as they are."""
    codes, offsets = CodePoints.of(texts)
    return CodePoints(_letter_table().take(codes, mode="clip"), offsets)


@cache
def _letter_table() -> np.ndarray:
    table = tables()["fold"]
    return np.where(np.isin(table, (GAP, PAUSE, QUESTION)), np.arange(len(table), dtype=np.int32), table)


@kernel
def _fold(
    source: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    places: np.ndarray,
) -> None:
    count = 0
    for row in range(len(starts) - 1):
        first, last, run, before = count, PAUSE, 0, 0  # the lengths of this Latin word and the one before it
        for at in range(starts[row], starts[row + 1] + 1):
            code = source[at] if at < starts[row + 1] else PAUSE
            code = table[code] if code < len(table) else code if code <= LAST_HANZI else GAP
            if GAP < code < 0x80:
                run += 1
            elif run:
                if run == 1 and before == 1:  # s b
                    count -= 1
                    codes[count - 1], places[count - 1] = codes[count], places[count]
                run, before = 0, run
            if code == GAP:
                if not GAP < last < 0x80:
                    continue
            elif code >= 0x80:
                before = 0
                if last == GAP:
                    count -= 1
                if code in (PAUSE, QUESTION):
                    if last in (PAUSE, QUESTION):
                        continue
                    if count - first > 2 and codes[count - 2] == PAUSE and codes[count - 3] >= 0x80:  # 傻，逼
                        count -= 1
                        codes[count - 1], places[count - 1] = codes[count], places[count]
                    if at == starts[row + 1]:
                        break
            codes[count], places[count], last = code, at - starts[row], code
            count += 1
        if count > first and codes[count - 1] == PAUSE:
            count -= 1
        offsets[row + 1] = count
