"""A text's key: NFKC, lower case, letters and digits only, and each run of ASCII digits as one 0."""

import sys
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from caifeng.filters.codepoints import CodePoints, kernel

UNKNOWN, DROPPED, NEEDS_CONTEXT = 0, -1, -2
HANZI = slice(0x4E00, 0xA000)  # each is its own key
ZERO = ord("0")


def keys_of(texts: pa.Array, *, keep_digits: bool = False) -> CodePoints:
    """The key of each text. A table folds most rows, and Python's `unicodedata` the rest."""
    points = CodePoints.of(texts)
    keys, unsure = _fold(points, _table(points, _fold_alone), keep_digits)
    if unsure.any():
        folded = [_normal(text) for text in texts.filter(unsure).to_pylist()]
        points = CodePoints.of(pa.array(folded, texts.type))
        others, _ = _fold(points, _table(points, _fold_character), keep_digits)
        sizes = np.diff(keys.offsets)
        sizes[unsure] = np.diff(others.offsets)
        places = keys.offsets[:-1][unsure].repeat(sizes[unsure])
        keys = CodePoints(np.insert(keys.codes, places, others.codes), np.append(0, sizes.cumsum()))
    return keys


def key_hashes(texts: pa.Array) -> np.ndarray:
    """A uint64 for each text's key. Splits depend on it, so it never changes."""
    keys = keys_of(texts)
    hashes = np.empty(len(texts), np.uint64)
    _hash(keys.codes, keys.offsets, hashes)
    return hashes


@cache
def _known(fold: Callable[[str], int]) -> np.ndarray:
    table = np.zeros(sys.maxunicode + 1, np.int32)
    table[HANZI] = np.arange(HANZI.start, HANZI.stop)
    return table


def _table(points: CodePoints, fold: Callable[[str], int]) -> np.ndarray:
    """What `fold` makes of each code point. The table is filled as code points turn up."""
    table, present = _known(fold), points.distinct()
    new = present[table[present] == UNKNOWN]
    table[new] = [fold(chr(code)) for code in new.tolist()]
    return table


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _fold_character(character: str) -> int:
    kept = next(filter(str.isalnum, _normal(character)), None)
    return DROPPED if kept is None else ord(kept)


def _fold_alone(character: str) -> int:
    """NEEDS_CONTEXT for marks and jamo, which combine, for Σ, which depends on its place, and for ㎏ or ﬁ."""
    normal = _normal(character)
    joins = unicodedata.category(normal[0])[0] == "M" or "\u1100" <= normal[0] <= "\u11ff"
    if joins or character in "ΣϹ𝚺𝛴𝜮𝝨𝞢" or sum(map(str.isalnum, normal)) > 1:
        return NEEDS_CONTEXT
    return _fold_character(character)


def _fold(points: CodePoints, table: np.ndarray, keep_digits: bool) -> tuple[CodePoints, np.ndarray]:
    """The keys, and which rows the table cannot fold. Those are left empty."""
    offsets, unsure = np.zeros_like(points.offsets), np.zeros(len(points.offsets) - 1, np.bool_)
    _fold_in_place(points.codes, points.offsets, table, keep_digits, offsets, unsure)
    return CodePoints(points.codes[: offsets[-1]], offsets), unsure


@kernel
def _fold_in_place(
    codes: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    keep_digits: bool,
    offsets: np.ndarray,
    unsure: np.ndarray,
) -> None:
    count = 0
    for row in range(len(unsure)):
        last = DROPPED
        for at in range(starts[row], starts[row + 1]):
            code = table[np.uint32(codes[np.uint64(at)])]
            if code == NEEDS_CONTEXT:
                unsure[row], count = True, offsets[row]
                break
            if code != DROPPED:
                digit = ZERO <= code <= ZERO + 9 and not keep_digits
                if not (digit and last == ZERO):
                    codes[np.uint64(count)] = last = ZERO if digit else code
                    count += 1
        offsets[row + 1] = count


@kernel
def _hash(codes: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for code in codes[offsets[row] : offsets[row + 1]]:
            value = (value ^ np.uint64(code)) * np.uint64(0x9E3779B97F4A7C15)
            value ^= value >> np.uint64(32)
        hashes[row] = value
