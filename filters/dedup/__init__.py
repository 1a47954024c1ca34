"""Duplicates and near-duplicates."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng.filters.dedup.join import Join
from caifeng.filters.dedup.keys import keys_of
from caifeng.filters.dedup.shingles import Shingles

EXACT_CHARS = 200  # a key up to this long is compared exactly with every other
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
        keys = keys_of(texts)
        long = np.diff(keys.offsets) > EXACT_CHARS
        shingles = Shingles.of(keys)
        del keys
        indexed = np.diff(shingles.offsets) <= EXACT_CHARS / self.similarity  # all that a short key can match

        def among(rows: np.ndarray) -> np.ndarray:
            join = Join(shingles, rows & indexed, self.similarity, settled)
            if len(long_rows := np.flatnonzero(rows & long)) > 1:
                self._join_long(join, shingles, long_rows.tolist(), settled)
            join.advance(len(texts))
            return join.twins

        # A row with a negation never duplicates one without, so the two halves are joined side by side.
        with ThreadPoolExecutor(2) as pool:
            return np.asarray(np.maximum(*pool.map(among, [shingles.negations == 0, shingles.negations > 0])))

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
