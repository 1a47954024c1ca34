"""Keys as sets of character bigrams, each set in one global order: rarest first."""

from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel

BU, MEI, WU, BIE, WEI = map(ord, "不没无别未")
BIGRAM_BITS = 42  # two code points. Above them, a token holds how common the bigram is
MAX_COUNT = 2**16 - 1


class Shingles(NamedTuple):
    """Row `i` is the sorted set `tokens[offsets[i] : offsets[i + 1]]`."""

    tokens: np.ndarray  # int64
    offsets: np.ndarray
    negations: np.ndarray  # how many of 不没无别未 each key holds
    sketches: np.ndarray  # each set hashed into 128 bits

    @classmethod
    def of(cls, keys: CodePoints) -> "Shingles":
        rows = len(keys.offsets) - 1
        offsets = np.zeros(rows + 1, np.int64)
        np.cumsum(np.maximum(np.diff(keys.offsets) - 1, 1), out=offsets[1:])
        made = cls(
            np.empty(offsets[-1], np.int64), offsets, np.zeros(rows, np.int32), np.zeros((rows, 2), np.int64)
        )
        counts = np.zeros(table_size(len(made.tokens) // 2), np.uint16)
        _count(keys.codes, keys.offsets, made.tokens, offsets, made.negations, counts)
        _rank(made.tokens, counts)
        for row in np.flatnonzero(np.diff(offsets) > 256):  # too long for the kernel's insertion sort
            made.tokens[offsets[row] : offsets[row + 1]].sort()
        _make_sets(made.tokens, offsets, made.sketches)
        return made

    def bigrams(self, row: int) -> np.ndarray:
        tokens: np.ndarray = self.tokens[self.offsets[row] : self.offsets[row + 1]]
        return np.asarray(tokens % 2**BIGRAM_BITS)


def table_size(entries: int) -> int:
    return 1 << min(max(entries, 1024).bit_length(), 26)


@kernel
def scatter(value: int) -> int:
    """A 31-bit hash."""
    return (value * 0x2545F4914F6CDD1D >> 33) & 0x7FFFFFFF


@kernel
def _count(
    codes: np.ndarray,
    starts: np.ndarray,
    tokens: np.ndarray,
    offsets: np.ndarray,
    negations: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(len(negations)):
        key = codes[starts[row] : starts[row + 1]]
        # A key with no bigram stands for itself, so that it matches only an equal key.
        tokens[offsets[row]] = key[0] if len(key) else 0
        for at, code in enumerate(key):
            negations[row] += (code == BU) | (code == MEI) | (code == WU) | (code == BIE) | (code == WEI)
            if at:
                tokens[offsets[row] + at - 1] = np.int64(key[at - 1]) << 21 | code
    # Bigrams that share a slot only look more common than they are. Any one order keeps the join exact.
    for token in tokens:
        slot = scatter(token) & (len(counts) - 1)
        counts[slot] += counts[slot] < MAX_COUNT


@kernel
def _rank(tokens: np.ndarray, counts: np.ndarray) -> None:
    for at, token in enumerate(tokens):
        tokens[at] = np.int64(counts[scatter(token) & (len(counts) - 1)]) << BIGRAM_BITS | token


@kernel
def _make_sets(tokens: np.ndarray, offsets: np.ndarray, sketches: np.ndarray) -> None:
    count = start = 0
    for row in range(len(sketches)):
        stop = offsets[row + 1]
        for at in range(start + 1, stop):
            token, place = tokens[at], at
            while place > start and tokens[place - 1] > token:
                tokens[place] = tokens[place - 1]
                place -= 1
            tokens[place] = token
        last = -1
        for at in range(start, stop):
            if tokens[at] != last:
                tokens[count] = last = tokens[at]
                sketches[row, scatter(last) >> 30] |= 1 << (scatter(last) >> 24 & 63)
                count += 1
        start, offsets[row + 1] = stop, count
