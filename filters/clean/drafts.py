"""Run rewrites over a column until no row changes any more."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.cues import Scanner
from caifeng.filters.clean.rule import Rewrite
from caifeng.filters.codepoints import pooled, utf8_buffers

# One rewrite can lay bare work for another. Real text settles in three rounds; the limit keeps the
# time linear for text that is nested on purpose.
MAX_ROUNDS = 10


def _put(array: np.ndarray, at: int, values: np.ndarray) -> np.ndarray:
    """`array` with `values` written from `at` on, moved to more room if they do not fit."""
    if at + len(values) > len(array):
        old, shape = array, (2 * (at + len(values)), *array.shape[1:])
        array = pooled(math.prod(shape), old.dtype).reshape(shape)
        array[:at] = old[:at]
    array[at : at + len(values)] = values
    return array


class Drafts:
    """Every version of every row, in one growing array, so that a rewrite copies only what it changes."""

    def __init__(self, texts: pa.Array, scanner: Scanner) -> None:
        self._scanner = scanner
        self._count = 0
        self._data = np.empty(0, np.uint8)
        self._starts = np.zeros(1, np.int64)
        self._rows = np.empty(0, np.int64)
        self._cues = np.empty((0, scanner.width), np.uint64)  # 0 for a draft that has been replaced
        self._latest = np.empty(len(texts), np.int64)
        self.unsettled = np.zeros(len(texts), np.bool_)
        self._add(np.arange(len(texts)), texts)

    @property
    def texts(self) -> pa.Array:
        return self._take(self._latest)

    @property
    def cues(self) -> np.ndarray:
        return self._cues[self._latest]

    def settle(self, rewrites: Sequence[Rewrite]) -> Iterator[str]:
        """Rewrite, naming each rewrite just after it changed something. Empties rows that never settle."""
        seen = [0] * len(rewrites)  # how many drafts each rewrite has been through
        for _ in range(MAX_ROUNDS):
            before = self._count
            for place, rewrite in enumerate(rewrites):
                since, seen[place] = seen[place], self._count
                drafts = since + self._scanner.holding(self._cues[since : self._count], rewrite.cues)
                if len(drafts) and self._rewrite(drafts, rewrite):
                    yield rewrite.name
            if self._count == before:
                return
        rows = np.flatnonzero(self._latest >= before)
        self.unsettled[rows] = True
        self._add(rows, pa.repeat("", len(rows)))
        yield "unsettled"

    def _rewrite(self, drafts: np.ndarray, rewrite: Rewrite) -> bool:
        old = self._take(drafts)
        new = rewrite.change(old).cast(old.type)
        changed = np.flatnonzero(np.asarray(pc.not_equal(old, new)))
        if rewrite.unless and len(changed):
            changed = changed[~np.asarray(pc.match_substring_regex(old.take(changed), rewrite.unless))]
        if len(changed):
            self._cues[drafts[changed]] = 0
            self._add(self._rows[drafts[changed]], new.take(changed))
        return bool(len(changed))

    def _add(self, rows: np.ndarray, texts: pa.Array) -> None:
        data, starts = utf8_buffers(texts)
        count, size = self._count, self._starts[self._count]
        self._data = _put(self._data, size, data[starts[0] : starts[-1]])
        self._starts = _put(self._starts, count + 1, starts[1:] + (size - starts[0]))
        self._rows = _put(self._rows, count, rows)
        self._cues = _put(self._cues, count, self._scanner.scan(texts))
        self._count += len(rows)
        self._latest[rows] = np.arange(count, self._count)

    def _take(self, drafts: np.ndarray) -> pa.Array:
        buffers = pa.py_buffer(self._starts), pa.py_buffer(self._data)
        return pa.LargeStringArray.from_buffers(self._count, *buffers).take(drafts)
