"""Keys as sets of character bigrams, each set in one global order: rarest first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel, pooled

BU, MEI, WU, BIE, WEI = map(ord, "不没无别未")
BIGRAM_BITS = 42  # two code points. Above them, a token holds how common the bigram is
MAX_COUNT = 2**16 - 1
SHORT = 100  # bigrams. The kernel sorts a row of up to this many, and NumPy the others


def negations_in(keys: CodePoints) -> np.ndarray:
    """How many of 不没无别未 each key holds."""
    negations = np.empty(len(keys.offsets) - 1, np.int32)
    _negations(*keys, negations)
    return negations


def bigrams_of(slices: Sequence[CodePoints], chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bigrams of the keys that are `chosen`, by a mask over all the slices, and their offsets."""
    sizes = np.concatenate([np.diff(keys.offsets) for keys in slices])[chosen]
    offsets = np.append(0, np.maximum(sizes - 1, 1).cumsum())
    tokens = pooled(offsets[-1], np.int64)
    row = written = 0
    for keys in slices:
        written = _bigrams(*keys, chosen[row:], tokens, written)
        row += len(keys.offsets) - 1
    return tokens, offsets


class Shingles(NamedTuple):
    """Row `i` is the sorted set `tokens[offsets[i] : offsets[i + 1]]`."""

    tokens: np.ndarray  # int64
    offsets: np.ndarray
    sketches: np.ndarray  # each token of a set flips one of 256 bits, so those that two sets share cancel out

    @classmethod
    def of(cls, slices: Sequence[CodePoints], chosen: np.ndarray) -> "Shingles":
        tokens, offsets = bigrams_of(slices, chosen)
        made = cls(tokens, offsets, np.zeros((len(offsets) - 1, 4), np.int64))
        _rank(tokens, np.zeros(table_size(len(tokens) // 2), np.uint16))
        for row in np.flatnonzero(np.diff(offsets) > SHORT).tolist():
            tokens[offsets[row] : offsets[row + 1]].sort()
        _make_sets(*made)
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
def _negations(codes: np.ndarray, starts: np.ndarray, negations: np.ndarray) -> None:
    for row in range(len(negations)):
        count = 0
        for at in range(starts[row], starts[row + 1]):
            code = codes[np.uint64(at)]
            count += (code == BU) | (code == MEI) | (code == WU) | (code == BIE) | (code == WEI)
        negations[row] = count


@kernel
def _bigrams(
    codes: np.ndarray, starts: np.ndarray, chosen: np.ndarray, tokens: np.ndarray, count: int
) -> int:
    for row in range(len(starts) - 1):
        if not chosen[row]:
            continue
        first, stop = starts[row], starts[row + 1]
        if stop - first < 2:  # a key with no bigram stands for itself, so that it matches only an equal key
            tokens[count] = codes[first] if stop > first else 0
            count += 1
        for at in range(first, stop - 1):
            tokens[np.uint64(count)] = np.int64(codes[np.uint64(at)]) << 21 | codes[np.uint64(at + 1)]
            count += 1
    return count


@kernel
def _rank(tokens: np.ndarray, counts: np.ndarray) -> None:
    # Bigrams that share a slot only look more common than they are. Any one order keeps the join exact.
    for token in tokens:
        slot = scatter(token) & (len(counts) - 1)
        counts[slot] += counts[slot] < MAX_COUNT
    for at in range(len(tokens)):
        tokens[at] |= np.int64(counts[scatter(tokens[at]) & (len(counts) - 1)]) << BIGRAM_BITS


@kernel
def _make_sets(tokens: np.ndarray, offsets: np.ndarray, sketches: np.ndarray) -> None:
    count = start = 0
    for row in range(len(sketches)):
        stop = offsets[row + 1]
        for at in range(start + 1, stop if stop - start <= SHORT else 0):
            token = tokens[np.uint64(at)]
            # It goes through all earlier tokens, since that is quicker than a branch that cannot be foreseen.
            for place in range(start, at):
                held = tokens[np.uint64(place)]
                tokens[np.uint64(place)], token = min(held, token), max(held, token)
            tokens[np.uint64(at)] = token
        last = -1
        for at in range(start, stop):
            if tokens[np.uint64(at)] != last:
                tokens[np.uint64(count)] = last = tokens[np.uint64(at)]
                sketches[row, scatter(last) >> 29] ^= 1 << (scatter(last) >> 23 & 63)
                count += 1
        start, offsets[row + 1] = stop, count
