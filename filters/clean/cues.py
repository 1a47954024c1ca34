"""Find, in one pass, the few rows that each rule could apply to."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.filters.codepoints import CodePoints, kernel

EDGE = "\ud800"  # stands before and after every row; no text can hold a surrogate
_EDGE_CODE = ord(EDGE)
_RUN_LENGTH = 4
_SLICE = 8192  # rows decoded at a time, so that their code points stay in the cache


class Cue(NamedTuple):
    """One of the characters `first`, followed by one of `second` if that is given. `a-z` is a range."""

    first: str | Callable[[], str]
    second: str = ""


RUN = Cue("four times the same character")


def words(spaced: str) -> list[Cue]:
    """A cue for each of these two-character words."""
    return [Cue(first, second) for first, second in map(tuple, spaced.split())]


def ranges(characters: str) -> list[slice]:
    """The code points of `characters`, in which `a-z` is a range."""
    found = re.findall("(.)(?:-(.))?", characters, re.DOTALL)
    return [slice(ord(low), ord(high or low) + 1) for low, high in found]


def mark(table: np.ndarray, characters: str, bits: int) -> None:
    """Set `bits` for each of `characters` in a table by code point."""
    for codes in ranges(characters):
        table[codes] |= table.dtype.type(bits)


class Scanner:
    """Tells which rules' cues each row holds. There may be any number of rules and of cues.

    A row gets one bit for each rule, in as many 64-bit words as that takes. Characters that no cue tells
    apart form a class, and a table gives the bits for each pair of neighbouring classes.
    """

    def __init__(self, rules: Iterable[Sequence[Cue]]) -> None:
        self._bits = {cues: place for place, cues in enumerate(dict.fromkeys([(RUN,), *map(tuple, rules)]))}
        self.width = (len(self._bits) + 63) // 64
        cues = [(_first(cue), cue.second, bit) for own, bit in self._bits.items() if bit for cue in own]
        self._classes, members = _classify(
            {side for first, second, _ in cues for side in (first, second) if side}
        )
        count = int(self._classes.max()) + 1
        pairs = np.zeros((count, count, self.width), np.uint64)
        for first, second, bit in cues:
            word, flag = pairs[:, :, bit // 64], np.uint64(1 << bit % 64)
            word[np.ix_(members[first], members[second]) if second else members[first]] |= flag
        self._size, self._pairs = np.uint64(count), pairs.reshape(-1, self.width)
        self._cueing = np.asarray(self._pairs.any(axis=1))  # small enough for the cache, and mostly false

    def scan(self, texts: pa.Array) -> np.ndarray:
        """The bits of each row: shape (rows, width)."""
        found = np.empty((len(texts), self.width), np.uint64)
        for at in range(0, len(texts), _SLICE):
            codes = CodePoints.of(texts[at : at + _SLICE])
            _scan(*codes, self._classes, self._size, self._cueing, self._pairs, found[at : at + _SLICE])
        return found

    def holding(self, found: np.ndarray, cues: Sequence[Cue]) -> np.ndarray:
        """The rows of `found` that hold any of one rule's `cues`."""
        word, bit = divmod(self._bits[tuple(cues)], 64)
        return _select(found, word, np.uint64(1 << bit))


def _first(cue: Cue) -> str:
    return cue.first() if callable(cue.first) else cue.first


def _classify(sets: set[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The class of each code point, and the classes that make up each of these sets of characters."""
    codes = {
        characters: np.array([code for span in ranges(characters) for code in range(span.start, span.stop)])
        for characters in sorted(sets)
    }
    classes, count = np.zeros(sys.maxunicode + 1, np.int32), 1
    for own in codes.values():  # each set splits the classes that it cuts across
        old, inverse = np.unique(classes[own], return_inverse=True)
        classes[own] = count + inverse
        count += len(old)
    used = np.zeros(count, np.bool_)
    used[classes] = True
    classes = (used.cumsum() - 1).astype(np.uint16)[classes]
    return classes, {characters: np.unique(classes[own]) for characters, own in codes.items()}


@kernel
def _select(found: np.ndarray, word: int, flag: np.uint64) -> np.ndarray:
    places, count = np.empty(len(found), np.int64), 0
    for place in range(len(found)):
        places[np.uint64(count)] = place
        count += found[place, np.uint64(word)] & flag != 0
    return places[:count]


@kernel
def _scan(
    codes: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    size: np.uint64,
    cueing: np.ndarray,
    pairs: np.ndarray,
    found: np.ndarray,
) -> None:
    """Every pair is noted, and overwritten unless it is a cue: a branch would often be mispredicted."""
    edge = np.uint64(classes[_EDGE_CODE])
    noted = np.empty(np.diff(offsets).max() + 1, np.uint64)
    for row in range(len(found)):
        before, previous, run, longest, count = edge, -1, 0, 0, 0
        for at in range(offsets[row], offsets[row + 1]):
            code = codes[np.uint64(at)]
            own = np.uint64(classes[np.uint32(code)])
            run = run * (code == previous) + 1
            longest = max(longest, run)
            noted[np.uint64(count)] = pair = before * size + own
            count += cueing[pair]
            before, previous = own, code
        noted[count] = before * size + edge
        for word in range(found.shape[1]):
            bits = np.uint64(word == 0 and longest >= _RUN_LENGTH)  # RUN has the first bit
            for at in range(count + 1):
                bits |= pairs[noted[np.uint64(at)], word]
            found[row, word] = bits
