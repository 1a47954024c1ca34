"""An exact Jaccard self-join by prefix filtering.

Two sets that overlap enough share a token among the first few of each. So only those first tokens of kept
rows are indexed. A token's postings are bucketed by set size and position, and a bucket is skipped whole
when too few tokens follow that position to reach the overlap.
"""

from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import kernel, pooled
from caifeng.filters.dedup.meanings import Meanings, antonyms
from caifeng.filters.dedup.shingles import Shingles, table_size

SLACK = 1e-9  # so that a similarity of exactly the threshold counts
MOST_INDEXED = 500_000_000  # tokens. Each may take four postings, whose offsets have 31 bits
# Antonyms count between rows that differ in at most this many bigrams. Longer parts hold some by chance.
FEW_BIGRAMS = 24
# A bucket: its set size and position, how many rows it has, the first of them, and where the others lie.
SHAPE, COUNT, FIRST, START = range(4)


class _Sets(NamedTuple):
    """The fields of `Shingles`, and what the threshold asks of them."""

    tokens: np.ndarray
    offsets: np.ndarray
    sketches: np.ndarray
    unique: np.ndarray
    prefixes: np.ndarray  # by row: how many of its tokens are looked up and indexed
    needs: np.ndarray  # by the sum of two sets' sizes: the overlap that makes them similar


class _Words(NamedTuple):
    """The fields of `Meanings`, and what it takes to compare two rows by them."""

    negations: np.ndarray
    words: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    opposite: np.ndarray  # by two words
    surplus: np.ndarray  # by word: scratch space, all zeros between calls

    @classmethod
    def of(cls, meanings: Meanings) -> "_Words":
        opposite = antonyms().opposite
        return cls(*meanings, opposite, np.zeros(len(opposite), np.int32))


class _Index(NamedTuple):
    spans: np.ndarray  # by a token's slot: where its buckets start and end
    buckets: np.ndarray
    postings: np.ndarray
    used: np.ndarray  # one number: how many postings are taken
    homes: np.ndarray  # by position in the row last looked up: the bucket that it would join, or -1


class Join:
    """Takes rows in order. `twins[row]` becomes the first kept row that it duplicates, or stays -1.

    The first `settled` rows are kept unchecked. A later row without a twin is kept only with `keep_new`.
    """

    def __init__(
        self,
        shingles: Shingles,
        meanings: Meanings,
        indexed: np.ndarray,
        threshold: float,
        settled: int,
        *,
        keep_new: bool,
    ) -> None:
        sizes = np.diff(shingles.offsets)
        prefixes = np.where(indexed, prefix_sizes(sizes, threshold), 0)
        sums = np.arange(2 * sizes.max(initial=0) + 1)
        needs = np.ceil(sums * threshold / (1 + threshold) - SLACK).astype(np.int64)
        self.twins = np.full(len(sizes), -1, np.int64)
        self._sets, self._words = _Sets(*shingles, prefixes, needs), _Words.of(meanings)
        self._done, self._settled, self._keepable = 0, settled, len(sizes) if keep_new else settled
        total = int(prefixes[: self._keepable].sum())
        self._index = _Index(
            spans=np.zeros((table_size(total // 4), 2), np.int32),
            buckets=pooled(4 * (total + 1), np.int32).reshape(-1, 4),
            postings=np.empty(4 * total, np.int32),
            used=np.zeros(1, np.int64),
            homes=np.empty(len(needs), np.int64),
        )
        _reserve(self._sets, self._index.spans, self._keepable)

    def advance(self, stop: int, candidates: tuple[int, ...] = ()) -> None:
        """Judge the rows before `stop`. The last is also checked against `candidates`."""
        for other in sorted(candidates):
            if _duplicates(self._sets, self._words, stop - 1, other):
                self.twins[stop - 1] = other
                break
        _join(
            self._sets, self._words, self._index, self.twins, self._settled, self._keepable, self._done, stop
        )
        self._done = stop

    def is_kept(self, row: int) -> bool:
        return bool(row < self._keepable and self.twins[row] < 0)


def prefix_sizes(sizes: np.ndarray, threshold: float) -> np.ndarray:
    """How many tokens are indexed, of sets of these sizes."""
    return np.asarray(sizes - np.ceil(sizes * threshold - SLACK).astype(int) + 1)


def same_meaning(meanings: Meanings, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each pair of rows, whether they have equally many negations and differ by no antonyms."""
    opposed = _opposed_pairs(_Words.of(meanings), rows, others)
    return np.asarray((meanings.negations[rows] == meanings.negations[others]) & ~opposed)


@kernel
def _reserve(sets: _Sets, spans: np.ndarray, rows: int) -> None:
    """Give each slot room for its buckets side by side: a linked list would miss the cache at each one."""
    for row in range(rows):
        for position in range(sets.unique[row], sets.prefixes[row]):
            spans[sets.tokens[sets.offsets[row] + position] & (len(spans) - 1), 1] += 1
    start = 0
    for slot in range(len(spans)):
        room = spans[slot, 1]
        spans[slot, 0] = spans[slot, 1] = start
        start += room


@kernel
def _join(
    sets: _Sets,
    words: _Words,
    index: _Index,
    twins: np.ndarray,
    settled: int,
    keepable: int,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        if sets.unique[row] >= sets.prefixes[row]:  # no other row holds a token of its prefix
            continue
        known = twins[row] if twins[row] >= 0 else row
        twin = _first_twin(sets, words, index, row, known if row >= settled else 0)
        if row >= settled and twin < row:
            twins[row] = twin
        elif row < keepable:
            _insert(sets, index, row)


@kernel
def _first_twin(sets: _Sets, words: _Words, index: _Index, row: int, twin: int) -> int:
    """The first indexed row before `twin` that `row` duplicates, or else `twin`. Fills `index.homes`."""
    spans, buckets, postings, sketches = index.spans, index.buckets, index.postings, sets.sketches
    first, size = sets.offsets[row], sets.offsets[row + 1] - sets.offsets[row]
    a, b, c, d = sketches[row, 0], sketches[row, 1], sketches[row, 2], sketches[row, 3]
    for position in range(sets.unique[row], sets.prefixes[row]):
        slot = sets.tokens[first + position] & (len(spans) - 1)
        index.homes[position] = -1
        # Unsigned indices spare numba its check for negative ones.
        for bucket in range(spans[slot, 0], spans[slot, 1]):
            shape = buckets[np.uint32(bucket), SHAPE]
            other_size, other_position = shape >> 16 & 0xFFFF, shape & 0xFFFF
            if shape == size << 16 | position:
                index.homes[position] = bucket
            needed = sets.needs[np.uint32(size + other_size)]
            if twin == 0 or min(size - position, other_size - other_position) < needed:
                continue
            most_apart, before = size + other_size - 2 * needed, buckets[bucket, START] - 1
            for at in range(buckets[bucket, COUNT]):
                other = np.uint32(postings[np.uint32(before + at)] if at else buckets[bucket, FIRST])
                if other >= twin:  # a bucket's rows ascend
                    break
                # Each bit in which two sketches differ is a token that only one of the sets holds.
                apart = _count_bits(a ^ sketches[other, 0]) + _count_bits(b ^ sketches[other, 1])
                apart += _count_bits(c ^ sketches[other, 2]) + _count_bits(d ^ sketches[other, 3])
                if apart <= most_apart and _duplicates(sets, words, row, np.int64(other)):
                    twin = int(other)
    return twin


@kernel
def _insert(sets: _Sets, index: _Index, row: int) -> None:
    """Index the row that `_first_twin` has just looked up."""
    spans, buckets, postings, used, homes = index
    first, size = sets.offsets[row], sets.offsets[row + 1] - sets.offsets[row]
    for position in range(sets.unique[row], sets.prefixes[row]):
        bucket = homes[position]
        if bucket < 0:
            slot = sets.tokens[first + position] & (len(spans) - 1)
            bucket = spans[slot, 1]
            spans[slot, 1] += 1
            buckets[bucket, SHAPE], buckets[bucket, FIRST] = size << 16 | position, row
            buckets[bucket, COUNT] = 1
            continue
        count = buckets[bucket, COUNT] - 1
        if count & (count - 1) == 0:  # it is full, so it moves to twice the room
            for at in range(count):
                postings[used[0] + at] = postings[buckets[bucket, START] + at]
            buckets[bucket, START] = used[0]
            used[0] += max(1, 2 * count)
        postings[buckets[bucket, START] + count] = row
        buckets[bucket, COUNT] += 1


@kernel
def _duplicates(sets: _Sets, words: _Words, row: int, other: int | np.int64) -> bool:
    """The full check of one pair."""
    if words.negations[row] != words.negations[other]:
        return False
    tokens, offsets = sets.tokens, sets.offsets
    shared, i, j = 0, offsets[row], offsets[other]
    sizes = offsets[row + 1] - i + offsets[other + 1] - j
    while i < offsets[row + 1] and j < offsets[other + 1]:
        a, b = tokens[np.uint64(i)], tokens[np.uint64(j)]
        shared += a == b
        i += a <= b
        j += a >= b
    if shared < sets.needs[sizes]:
        return False
    return sizes - 2 * shared > FEW_BIGRAMS or not _opposed(words, row, other)


@kernel
def _opposed(words: _Words, row: int, other: int | np.int64) -> bool:
    """Whether `row` holds some word more often than `other` does, and an antonym of it less often."""
    ours = words.words[words.starts[row] : words.stops[row]]
    theirs = words.words[words.starts[other] : words.stops[other]]
    surplus, found = words.surplus, False
    for word in ours:
        surplus[word] += 1
    for word in theirs:
        surplus[word] -= 1
    for word in ours:
        if surplus[word] > 0:
            for antonym in theirs:
                found |= surplus[antonym] < 0 and words.opposite[word, antonym]
        surplus[word] = min(surplus[word], 0)
    for word in theirs:
        surplus[word] = 0
    return found


@kernel
def _opposed_pairs(words: _Words, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.array([_opposed(words, rows[at], others[at]) for at in range(len(rows))], np.bool_)


@kernel
def _count_bits(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count
