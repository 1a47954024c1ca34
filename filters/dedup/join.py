"""An exact Jaccard self-join by prefix filtering.

Two sets that overlap enough share a token among the first few of each. So only those first tokens of kept
rows are indexed. A token's postings are bucketed by set size and position, and a bucket is skipped whole
when too few tokens follow that position to reach the overlap.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel, pooled
from caifeng.filters.dedup.shingles import BIGRAM_BITS, Shingles, bigrams_of, scatter, table_size

UNSIGNED = 0x7FFFFFFF  # an index under this mask is not checked for wrap-around
SLACK = 1e-9  # so that a similarity of exactly the threshold counts
MOST_INDEXED = 500_000_000  # tokens. Each may take four postings, whose offsets have 31 bits
AHEAD = 32  # rows whose buckets are fetched at once
# A bucket: its size and position, how many rows it has, the first of them, and where the others lie.
SHAPE, COUNT, FIRST, START = range(4)


class Join:
    """Takes rows in order. `twins[row]` becomes the first kept row that it duplicates, or stays -1."""

    def __init__(
        self, shingles: Shingles, negations: np.ndarray, indexed: np.ndarray, threshold: float, settled: int
    ) -> None:
        sizes = np.diff(shingles.offsets)
        prefixes = np.where(indexed, prefix_sizes(sizes, threshold), 0)
        total = int(prefixes.sum())
        spans = np.zeros((table_size(total // 4), 2), np.int32)  # where each slot's buckets start and end
        _reserve(shingles.tokens, shingles.offsets, prefixes, spans)
        # The overlap that two sets need, by the sum of their sizes.
        sums = np.arange(2 * sizes.max(initial=0) + 1)
        needs = np.ceil(sums * threshold / (1 + threshold) - SLACK).astype(np.int64)
        self.twins = np.full(len(sizes), -1, np.int64)
        self._done, self._used, self._settled = 0, 0, settled
        buckets, postings = pooled(4 * (total + 1), np.int32).reshape(-1, 4), np.empty(4 * total, np.int32)
        homes = np.empty(AHEAD * len(needs), np.int64)  # for each position, the bucket that a row would join
        self._arrays = (*shingles, negations, prefixes, needs, spans, buckets, postings, homes, self.twins)

    def advance(self, stop: int, candidates: tuple[int, ...] = ()) -> None:
        """Judge the rows before `stop`. The last is also checked against `candidates`."""
        extra = np.array(candidates, np.int64)
        self._used = _join(*self._arrays, extra, self._used, self._settled, self._done, stop)
        self._done = stop


def prefix_sizes(sizes: np.ndarray, threshold: float) -> np.ndarray:
    """How many tokens are indexed, of sets of these sizes."""
    return np.asarray(sizes - np.ceil(sizes * threshold - SLACK).astype(int) + 1)


def within_reach(keys: Sequence[CodePoints], new: np.ndarray, threshold: float, pool: Executor) -> np.ndarray:
    """The rows worth joining: the `new` ones, and those of which new rows hold enough bigrams."""
    if new.all():
        return new
    tokens = bigrams_of(keys, new)[0]
    held = np.zeros(table_size(16 * len(tokens)), np.bool_)
    _hold(tokens, held)

    def reached(some: CodePoints) -> np.ndarray:
        found = np.ones(len(some.offsets) - 1, np.bool_)
        _reach(*bigrams_of([some], found), held, threshold, found)
        return found

    return np.asarray(new | np.concatenate(list(pool.map(reached, keys))))


@kernel
def _hold(tokens: np.ndarray, held: np.ndarray) -> None:
    for token in tokens:
        held[scatter(token) & (len(held) - 1)] = True


@kernel
def _reach(
    tokens: np.ndarray, offsets: np.ndarray, held: np.ndarray, threshold: float, reached: np.ndarray
) -> None:
    for row in range(len(reached)):
        # Repeats and collisions can only make too much of what is shared, and too little of what is not.
        shared = alone = 0
        for at in range(offsets[row], offsets[row + 1]):
            hashed = scatter(tokens[np.uint64(at)])
            found = held[hashed & (len(held) - 1)]
            shared += found
            alone |= (1 - found) << (hashed >> 25)
        reached[row] = shared >= threshold * (shared + _bits(alone)) - SLACK


@kernel
def _reserve(tokens: np.ndarray, offsets: np.ndarray, prefixes: np.ndarray, spans: np.ndarray) -> None:
    """Give each slot room for its buckets side by side: a linked list would miss the cache at each one."""
    for row in range(len(prefixes)):
        for at in range(offsets[row], offsets[row] + prefixes[row]):
            spans[scatter(tokens[at]) & (len(spans) - 1), 1] += tokens[at] >> BIGRAM_BITS > 1
    start = 0
    for slot in range(len(spans)):
        room = spans[slot, 1]
        spans[slot, 0] = spans[slot, 1] = start
        start += room


@kernel
def _overlap(tokens: np.ndarray, offsets: np.ndarray, row: int, other: int) -> int:
    shared, i, j = 0, offsets[row], offsets[other]
    while i < offsets[row + 1] and j < offsets[other + 1]:
        a, b = tokens[np.uint64(i)], tokens[np.uint64(j)]
        shared += a == b
        i += a <= b
        j += a >= b
    return shared


@kernel
def _bits(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@kernel
def _fetch(
    tokens: np.ndarray,
    offsets: np.ndarray,
    prefixes: np.ndarray,
    spans: np.ndarray,
    buckets: np.ndarray,
    start: int,
    scratch: np.ndarray,
) -> None:
    """Bring the buckets of some rows into the cache. With no branch between them, these loads overlap."""
    count = 0
    for row in range(start, len(prefixes)):
        for at in range(offsets[row], offsets[row] + prefixes[row]):
            scratch[np.uint64(count)] = scatter(tokens[np.uint64(at)]) & (len(spans) - 1)
            count += tokens[np.uint64(at)] >> BIGRAM_BITS > 1
    for at in range(count):
        scratch[at] = spans[np.uint64(scratch[at]), 0]
    for at in range(count):
        scratch[at] = buckets[np.uint64(scratch[at]), SHAPE]


@kernel
def _join(
    tokens: np.ndarray,
    offsets: np.ndarray,
    sketches: np.ndarray,
    negations: np.ndarray,
    prefixes: np.ndarray,
    needs: np.ndarray,
    spans: np.ndarray,
    buckets: np.ndarray,
    postings: np.ndarray,
    homes: np.ndarray,
    twins: np.ndarray,
    candidates: np.ndarray,
    used: int,
    settled: int,
    start: int,
    stop: int,
) -> int:
    for row in range(start, stop):
        if row % AHEAD == 0:
            _fetch(tokens, offsets, prefixes[: row + AHEAD], spans, buckets, row, homes)
        first, size = offsets[row], offsets[row + 1] - offsets[row]
        unique = 0  # tokens that no other row holds
        while unique < prefixes[row] and tokens[first + unique] >> BIGRAM_BITS == 1:
            unique += 1

        twin, a, b, c, d = row, sketches[row, 0], sketches[row, 1], sketches[row, 2], sketches[row, 3]
        for position in range(unique, prefixes[row]):
            slot = scatter(tokens[first + position]) & (len(spans) - 1)
            homes[position] = -1
            for bucket in range(spans[slot, 0], spans[slot, 1]):
                shape = buckets[np.uint32(bucket), SHAPE]
                other_size, other_position = shape >> 16 & 0xFFFF, shape & 0xFFFF
                if shape == size << 16 | position:
                    homes[position] = bucket
                needed = needs[np.uint32(size + other_size)]
                if row < settled or min(size - position, other_size - other_position) < needed:
                    continue
                # Each bit in which two sketches differ is a token that only one of the sets holds.
                most_apart, before = size + other_size - 2 * needed, buckets[bucket, START] - 1
                for at in range(buckets[bucket, COUNT]):
                    other = (postings[np.uint32(before + at)] if at else buckets[bucket, FIRST]) & UNSIGNED
                    if other >= twin:  # a bucket's rows ascend
                        break
                    apart = _bits(a ^ sketches[other, 0]) + _bits(b ^ sketches[other, 1])
                    apart += _bits(c ^ sketches[other, 2]) + _bits(d ^ sketches[other, 3])
                    if (
                        apart <= most_apart
                        and negations[row] == negations[other]
                        and _overlap(tokens, offsets, row, other) >= needed
                    ):
                        twin = other
        for at in range(len(candidates) if row == stop - 1 else 0):
            other = candidates[at]
            needed = needs[size + offsets[other + 1] - offsets[other]]
            if negations[row] == negations[other] and _overlap(tokens, offsets, row, other) >= needed:
                twin = min(twin, other)
        if twin < row:
            twins[row] = twin
            continue

        for position in range(unique, prefixes[row]):
            bucket = homes[position]
            if bucket < 0:
                slot = scatter(tokens[first + position]) & (len(spans) - 1)
                bucket = spans[slot, 1]
                spans[slot, 1] += 1
                buckets[bucket, SHAPE], buckets[bucket, FIRST] = size << 16 | position, row
                buckets[bucket, COUNT] = 1
                continue
            count = buckets[bucket, COUNT] - 1
            if count & (count - 1) == 0:  # it is full, so it moves to twice the room
                for at in range(count):
                    postings[used + at] = postings[buckets[bucket, START] + at]
                buckets[bucket, START] = used
                used += max(1, 2 * count)
            postings[buckets[bucket, START] + count] = row
            buckets[bucket, COUNT] += 1
    return used
