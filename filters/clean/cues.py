"""Find, in one pass, the few rows that each rule could apply to."""

import re
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.filters.codepoints import code_at, kernel, utf8_buffers

EDGE = "\ud800"  # stands before and after every row; no text can hold a surrogate
_EDGE_CODE = ord(EDGE)


class Cue(NamedTuple):
    """One of the characters `first`, followed by one of `second` if that is given. `a-z` is a range."""

    first: str | Callable[[], str]
    second: str = ""


def words(spaced: str) -> Cue:
    """A cue for any of these two-character words."""
    first, second = zip(*spaced.split(), strict=True)
    return Cue("".join(first), "".join(second))


def mark(table: np.ndarray, characters: str, bits: int) -> None:
    """Set `bits` for each of `characters` in a table by code point."""
    for low, high in re.findall("(.)(?:-(.))?", characters, re.DOTALL):
        table[ord(low) : ord(high or low) + 1] |= table.dtype.type(bits)


RUN = Cue("four times the same character")


class Scanner:
    """Gives each row a bit for each cue that it holds."""

    def __init__(self, cues: Iterable[Cue]) -> None:
        self._bits = {cue: 1 << place for place, cue in enumerate(dict.fromkeys([RUN, *cues]))}
        self._table = np.zeros((sys.maxunicode + 1, 3), np.uint64)
        alone, first, second = self._table.T
        for cue, bit in list(self._bits.items())[1:]:
            mark(first if cue.second else alone, cue.first() if callable(cue.first) else cue.first, bit)
            mark(second, cue.second, bit)

    def scan(self, texts: pa.Array) -> np.ndarray:
        found = np.empty(len(texts), np.uint64)
        _scan(*utf8_buffers(texts), self._table, found)
        return found

    def holding(self, found: np.ndarray, cues: Iterable[Cue]) -> np.ndarray:
        """The places in `found` that hold any of `cues`."""
        places = np.empty(len(found), np.int64)
        return places[: _select(found, np.uint64(sum(self._bits[cue] for cue in cues)), places)]


@kernel
def _select(found: np.ndarray, bits: np.uint64, places: np.ndarray) -> int:
    count = 0
    for place in range(len(found)):
        places[count] = place
        count += found[place] & bits != 0
    return count


@kernel
def _scan(data: np.ndarray, starts: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(found)):
        bits = np.uint64(0)
        expected = table[_EDGE_CODE, 1]
        previous, repeats = -1, 0
        at, stop = starts[row], starts[row + 1]
        while at < stop:
            code, at = code_at(data, at)
            repeats = repeats + 1 if code == previous else 0
            bits |= table[code, 0] | expected & table[code, 2] | np.uint64(repeats >= 3)
            previous, expected = int(code), table[code, 1]
        found[row] = bits | expected & table[_EDGE_CODE, 2]
