"""Duplicates and near-duplicates."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng import CaifengError
from caifeng.filters.codepoints import CodePoints
from caifeng.filters.dedup.edits import SHORT_KEY, one_edit_apart
from caifeng.filters.dedup.join import MOST_INDEXED, Join, prefix_sizes, same_meaning
from caifeng.filters.dedup.keys import keys_of
from caifeng.filters.dedup.meanings import Meanings
from caifeng.filters.dedup.shingles import Shingles, within_reach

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
            slices = (texts[at : at + SLICE] for at in range(0, len(texts) or 1, SLICE))
            keys = list(pool.map(keys_of, slices))
            self._check_size(keys, len(texts))
            meanings = Meanings.of(keys)
            wanted = within_reach(keys, np.arange(len(texts)) >= settled, self.similarity, pool)

            def join(chosen: np.ndarray) -> None:
                twins[chosen] = self._join(keys, meanings, chosen, settled, keep_new=True)

            # A row with a negation never duplicates one without, so the two kinds are joined side by side.
            negated = meanings.negations > 0
            list(pool.map(join, [wanted & ~negated, wanted & negated]))
        return twins

    def matches(self, texts: pa.Array, references: pa.Array) -> np.ndarray:
        """For each text, the index of a reference that it duplicates, or -1.

        Texts are compared with references only. Unlike in `twins`, a short reference matches only an equal
        key, and any other also matches a key that is one character off, whatever their similarity.
        """
        keys = [keys_of(references), keys_of(texts)]
        meanings, count = Meanings.of(keys), len(references)
        chosen = np.append(np.diff(keys[0].offsets) > SHORT_KEY, np.zeros(len(texts), np.bool_))
        with ThreadPoolExecutor(1) as pool:
            wanted = within_reach(keys, chosen, self.similarity, pool)
        wanted[:count] = chosen[:count]
        found = np.full(len(wanted), -1, np.int64)
        found[wanted] = self._join(keys, meanings, wanted, count, keep_new=False)

        rows, others = one_edit_apart(keys[1], keys[0])
        agreeing = same_meaning(meanings, count + rows, others)
        rows, first = np.unique(rows[agreeing], return_index=True)
        found[count + rows] = others[agreeing][first]
        return found[count:]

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

    def _join(
        self, keys: list[CodePoints], meanings: Meanings, chosen: np.ndarray, settled: int, *, keep_new: bool
    ) -> np.ndarray:
        """The twin of each `chosen` row among the chosen, as its place among all rows, or -1."""
        rows, shingles = np.flatnonzero(chosen), Shingles.of(keys, chosen)
        indexed = np.diff(shingles.offsets) <= self._largest_indexed
        settled = int(chosen[:settled].sum())
        join = Join(shingles, meanings.take(rows), indexed, self.similarity, settled, keep_new=keep_new)
        long = np.concatenate([np.diff(some.offsets) > EXACT_CHARS for some in keys])[chosen]
        if long.sum() > 1 and (keep_new or long[:settled].any()):
            self._join_long(join, shingles, np.flatnonzero(long).tolist(), settled)
        join.advance(len(rows))
        return np.where(join.twins < 0, -1, rows[join.twins])

    def _join_long(self, join: Join, shingles: Shingles, rows: list[int], settled: int) -> None:
        """Let MinHash propose candidates for the rows that are too long for the index."""
        from datasketch import MinHash, MinHashLSH

        band = max(r for r in range(1, 17) if 1 - (1 - self.similarity**r) ** (PERMUTATIONS // r) >= RECALL)
        kept = MinHashLSH(num_perm=PERMUTATIONS, params=(PERMUTATIONS // band, band))
        hashed = (shingles.hashes(row).tolist() for row in rows)
        sketches = MinHash.generator(hashed, num_perm=PERMUTATIONS, hashfunc=int)
        for row, sketch in zip(rows, sketches, strict=True):
            join.advance(row + 1, tuple(kept.query(sketch)) if row >= settled else ())
            if join.is_kept(row):
                kept.insert(row, sketch)
