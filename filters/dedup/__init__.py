"""Duplicates and near-duplicates."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng import CaifengError
from caifeng.filters.codepoints import CodePoints
from caifeng.filters.dedup.join import MOST_INDEXED, Join, prefix_sizes, within_reach
from caifeng.filters.dedup.keys import keys_of
from caifeng.filters.dedup.shingles import Shingles, negations_in

EXACT_CHARS = 200  # a key up to this long is compared exactly with every other
SLICE = 32_768  # rows keyed at a time
PERMUTATIONS = 128
RECALL = 0.98  # of MinHash, in theory, for a pair right at the threshold


@dataclass(frozen=True, kw_only=True)
class Dedup:
    """Drop a row that duplicates an earlier kept row."""

    similarity: float = field(
        default=0.6, metadata={"help": "Jaccard similarity of character bigrams that makes a duplicate."}
    )

    def __post_init__(self) -> None:
        if not 0.1 <= self.similarity <= 1:
            raise ValueError(f"similarity must lie between 0.1 and 1, not {self.similarity}")

    def twins(self, texts: pa.Array, settled: int = 0) -> np.ndarray:
        """For each text, the first kept one that it duplicates, or -1. The first `settled` are kept."""
        twins = np.full(len(texts), -1, np.int64)
        with ThreadPoolExecutor(2) as pool:
            keys = list(
                pool.map(keys_of, (texts[at : at + SLICE] for at in range(0, len(texts) or 1, SLICE)))
            )
            self._check_size(keys, len(texts))
            negations = np.concatenate(list(pool.map(negations_in, keys)))
            long = np.concatenate([np.diff(some.offsets) > EXACT_CHARS for some in keys])
            wanted = within_reach(keys, np.arange(len(texts)) >= settled, self.similarity, pool)

            def among(chosen: np.ndarray) -> None:
                rows = np.flatnonzero(chosen)
                shingles = Shingles.of(keys, chosen)
                found = self._join(shingles, negations[rows], long[rows], int(chosen[:settled].sum()))
                twins[rows[found >= 0]] = rows[found[found >= 0]]

            # A row with a negation never duplicates one without, so the two kinds are joined side by side.
            list(pool.map(among, [wanted & (negations == 0), wanted & (negations > 0)]))
        return twins

    @property
    def _largest_indexed(self) -> float:
        """The largest set that a short key can match."""
        return EXACT_CHARS / self.similarity

    def _check_size(self, keys: list[CodePoints], rows: int) -> None:
        sizes = ((np.diff(some.offsets) - 1).clip(1, int(self._largest_indexed)) for some in keys)
        needed = sum(int(prefix_sizes(some, self.similarity).sum()) for some in sizes)
        if needed > MOST_INDEXED:
            raise CaifengError(
                f"dedup got {rows:,} rows, but can compare only {rows * MOST_INDEXED // needed:,} of this "
                "length. Divide them among several projects or files, or filter more strictly."
            )

    def _join(self, shingles: Shingles, negations: np.ndarray, long: np.ndarray, settled: int) -> np.ndarray:
        indexed = np.diff(shingles.offsets) <= self._largest_indexed
        join = Join(shingles, negations, indexed, self.similarity, settled)
        if len(long_rows := np.flatnonzero(long)) > 1:
            self._join_long(join, shingles, long_rows.tolist(), settled)
        join.advance(len(long))
        return join.twins

    def _join_long(self, join: Join, shingles: Shingles, rows: list[int], settled: int) -> None:
        from datasketch import MinHash, MinHashLSH

        band = max(r for r in range(1, 17) if 1 - (1 - self.similarity**r) ** (PERMUTATIONS // r) >= RECALL)
        kept = MinHashLSH(num_perm=PERMUTATIONS, params=(PERMUTATIONS // band, band))
        # Multiplying spreads a bigram's 42 bits over the 32 that datasketch takes as its hash.
        hashed = ((shingles.bigrams(row) * 0x2545F4914F6CDD1D >> 32 & 0xFFFFFFFF).tolist() for row in rows)
        sketches = MinHash.generator(hashed, num_perm=PERMUTATIONS, hashfunc=int)
        for row, sketch in zip(rows, sketches, strict=True):
            join.advance(row + 1, tuple(kept.query(sketch)) if row >= settled else ())
            if join.twins[row] < 0:
                kept.insert(row, sketch)
