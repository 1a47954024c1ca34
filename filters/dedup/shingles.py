"""Keys as sets of character bigrams, each set in one global order: rarest first.

A *token* stands for a bigram. Its low 42 bits are the two code points, scrambled one to one, so any few of
them serve as a hash. The bits above say how common the bigram is.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel, pooled

BIGRAM_BITS = 42
BIGRAM_MASK = 2**BIGRAM_BITS - 1
MAX_COUNT = 2**16 - 1
SHORT = 100  # bigrams. The kernel sorts a row of up to this many, and NumPy the others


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
    unique: np.ndarray  # how many of a row's first tokens no other row holds

    @classmethod
    def of(cls, slices: Sequence[CodePoints], chosen: np.ndarray) -> "Shingles":
        tokens, offsets = bigrams_of(slices, chosen)
        rows = len(offsets) - 1
        made = cls(tokens, offsets, np.zeros((rows, 4), np.int64), np.zeros(rows, np.int32))
        _rank(tokens, np.zeros(table_size(len(tokens) // 2), np.uint16))
        for row in np.flatnonzero(np.diff(offsets) > SHORT).tolist():
            tokens[offsets[row] : offsets[row + 1]].sort()
        _make_sets(*made)
        return made

    def hashes(self, row: int) -> np.ndarray:
        """A 32-bit hash of each of the row's bigrams."""
        return np.asarray(self.tokens[self.offsets[row] : self.offsets[row + 1]] & 0xFFFFFFFF)


def within_reach(
    slices: Sequence[CodePoints], chosen: np.ndarray, threshold: float, pool: Executor
) -> np.ndarray:
    """The rows worth joining: the `chosen` ones, and those that share enough bigrams with them as a whole."""
    if chosen.all():
        return chosen
    tokens = bigrams_of(slices, chosen)[0]
    held = np.zeros(table_size(16 * len(tokens)), np.bool_)
    held[tokens & (len(held) - 1)] = True

    def reached(keys: CodePoints) -> np.ndarray:
        found = np.ones(len(keys.offsets) - 1, np.bool_)
        _reach(*bigrams_of([keys], found), held, threshold, found)
        return found

    return np.asarray(chosen | np.concatenate(list(pool.map(reached, slices))))


def table_size(entries: int) -> int:
    return 1 << min(max(entries, 1024).bit_length(), 26)


@kernel
def _scramble(bigram: int) -> int:
    """Each step can be undone, so different bigrams stay different."""
    for _ in range(2):
        bigram = bigram * 0x2545F4914F6CDD1D & BIGRAM_MASK
        bigram ^= bigram >> 21
    return bigram


@kernel
def _bigrams(
    codes: np.ndarray, starts: np.ndarray, chosen: np.ndarray, tokens: np.ndarray, count: int
) -> int:
    for row in range(len(starts) - 1):
        if not chosen[row]:
            continue
        first, stop = starts[row], starts[row + 1]
        if stop - first < 2:  # a key with no bigram stands for itself, so that it matches only an equal key
            tokens[count] = _scramble(int(codes[first]) if stop > first else 0)
            count += 1
        for at in range(first, stop - 1):
            bigram = np.int64(codes[np.uint64(at)]) << 21 | codes[np.uint64(at + 1)]
            tokens[np.uint64(count)] = _scramble(bigram)
            count += 1
    return count


@kernel
def _rank(tokens: np.ndarray, counts: np.ndarray) -> None:
    # Bigrams that share a slot only look more common than they are. Any one order keeps the join exact.
    for token in tokens:
        slot = token & (len(counts) - 1)
        counts[slot] += counts[slot] < MAX_COUNT
    for at in range(len(tokens)):
        tokens[at] |= np.int64(counts[tokens[at] & (len(counts) - 1)]) << BIGRAM_BITS


@kernel
def _make_sets(tokens: np.ndarray, offsets: np.ndarray, sketches: np.ndarray, unique: np.ndarray) -> None:
    """Sort each short row, drop repeated tokens, and fill `sketches` and `unique`."""
    count = start = 0
    for row in range(len(sketches)):
        stop = offsets[row + 1]
        for at in range(start + 1, stop if stop - start <= SHORT else 0):
            token = tokens[np.uint64(at)]
            # An insertion sort with no early exit, which is quicker than a mispredicted branch.
            for place in range(start, at):
                held = tokens[np.uint64(place)]
                tokens[np.uint64(place)], token = min(held, token), max(held, token)
            tokens[np.uint64(at)] = token
        last = -1
        for at in range(start, stop):
            if tokens[np.uint64(at)] != last:
                tokens[np.uint64(count)] = last = tokens[np.uint64(at)]
                sketches[row, last >> 40 & 3] ^= 1 << (last >> 34 & 63)
                unique[row] += last >> BIGRAM_BITS == 1
                count += 1
        start, offsets[row + 1] = stop, count


@kernel
def _reach(
    tokens: np.ndarray, offsets: np.ndarray, held: np.ndarray, threshold: float, reached: np.ndarray
) -> None:
    for row in range(len(reached)):
        # Repeats and collisions can only raise `shared` and lower `missing`, so no twin is lost.
        shared = missing = seen = 0
        for at in range(offsets[row], offsets[row + 1]):
            token = tokens[np.uint64(at)]
            found = held[token & (len(held) - 1)]
            bit = (1 - found) << (token >> 36)
            shared += found
            missing += bit & ~seen != 0
            seen |= bit
        reached[row] = shared >= threshold * (shared + missing) - 1e-9
