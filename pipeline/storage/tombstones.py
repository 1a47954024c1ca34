"""Hashes of forgotten texts, which find them again without holding them."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean import Clean, mask
from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.dedup.keys import keys_of
from caifeng.pipeline.schema import BROKEN, PAIR, Chunk, column, conform, make_table

MIN_INSIDE = 8  # letters and digits. A shorter text is only matched whole: inside others it is just a phrase
HINT_BITS = 22  # of a rolling hash: enough to skip most places, too few to tell the text
BASE = 1_000_003


@dataclass(frozen=True)
class Tombstones:
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    stones: dict[str, list[int]] = field(default_factory=dict)  # salted SHA-256 of a key: its size and hint

    def plus(self, texts: list[str]) -> Self:
        given = pa.array(texts, pa.string())
        typed, cleaned = (_keys(form).to_arrow().to_pylist() for form in (given, Clean().apply(given).texts))
        if "" in typed:
            raise CaifengError(f"{texts[typed.index('')]!r} has no letter or digit, so it names no text.")
        # What is left of `好//@name: the text` after cleaning is not the text that was meant.
        keys = typed + [
            key for key, whole in zip(cleaned, typed, strict=True) if len(key) >= min(len(whole), MIN_INSIDE)
        ]
        return replace(self, stones=self.stones | {self._digest(key): [len(key), _hint(key)] for key in keys})

    def find(self, texts: pa.Array) -> np.ndarray:
        """Which texts hold a forgotten one, as they stand, masked, cleaned, or in one of their sentences."""
        if not self.stones:
            return np.zeros(len(texts), bool)
        texts = texts.fill_null("")
        found: np.ndarray = self._find_as_is(texts) | self._find_as_is(mask(texts))
        for split in (None, np.ones(len(texts), bool)):
            cleaned = Clean().apply(texts, split)
            found[cleaned.rows[self._find_as_is(cleaned.texts)]] = True
        return found

    def drop_forgotten(self, chunk: Chunk) -> Chunk:
        """Remove the rows that hold a forgotten text, and count them among the broken ones."""
        if not self.stones:
            return chunk
        rows = self.without_forgotten(chunk.rows, ["text"])
        broken = self.without_forgotten(chunk.broken, ["text", "detail"])
        gone = len(chunk.rows) + len(chunk.broken) - len(rows) - len(broken)
        return Chunk(rows, pa.concat_tables([broken, make_table(BROKEN, gone, reason="forgotten")]))

    def without_forgotten(self, rows: pa.Table, columns: list[str]) -> pa.Table:
        """The rows with no forgotten text in `columns`. In a title or a user's column, one is blanked."""
        if not self.stones:
            return rows
        rows = rows.filter(~np.any([self.find(column(rows, name)) for name in columns], 0))
        known = {*PAIR.names, *BROKEN.names, *columns} - {"title"}
        blanked = {
            field.name: pc.if_else(self.find(column(rows, field.name)), None, rows[field.name])
            for field in rows.schema
            if field.name not in known and field.type == pa.string()
        }
        return conform(rows, rows.schema, **blanked)

    def _find_as_is(self, texts: pa.Array) -> np.ndarray:
        keys = _keys(texts)
        found = np.zeros(len(texts), bool)
        hints = np.zeros(2**HINT_BITS, np.bool_)
        hints[[hint for _, hint in self.stones.values()]] = True
        for size in {size for size, _ in self.stones.values()}:
            starts = np.zeros(len(keys.codes), np.bool_)
            _mark_hinted(keys.codes, keys.offsets, size, hints, starts)
            for start in np.flatnonzero(starts):
                if self._digest("".join(map(chr, keys.codes[start : start + size]))) in self.stones:
                    found[np.searchsorted(keys.offsets, start, "right") - 1] = True
        return found

    def _digest(self, key: str) -> str:
        return hashlib.sha256((self.salt + key).encode()).hexdigest()


def _keys(texts: pa.Array) -> CodePoints:
    return keys_of(texts, keep_digits=True)


def _hint(key: str) -> int:
    return sum(ord(c) * pow(BASE, at, 2**HINT_BITS) for at, c in enumerate(reversed(key))) % (1 << HINT_BITS)


@kernel
def _mark_hinted(
    codes: np.ndarray, offsets: np.ndarray, size: int, hints: np.ndarray, starts: np.ndarray
) -> None:
    mask, leaving = len(hints) - 1, 1
    for _ in range(size):
        leaving = leaving * BASE & mask
    for row in range(len(offsets) - 1):
        first, stop, rolling = offsets[row], offsets[row + 1], 0
        if stop - first == size or size >= MIN_INSIDE:
            for at in range(first, stop):
                rolling = (
                    rolling * BASE + codes[at] - (codes[at - size] * leaving if at - size >= first else 0)
                    & mask
                )
                if at + 1 - size >= first and hints[rolling]:
                    starts[at + 1 - size] = True
