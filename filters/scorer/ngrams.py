"""The classifier's linear half: a weight for each hashed character 1-, 2- and 3-gram."""

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel

SLOTS = 1 << 19


def ngram_slots(text: CodePoints) -> np.ndarray:
    """For each character, the slots of the 1-, 2- and 3-gram that end in it. A repeat gets slot 0."""
    slots = np.empty((len(text.codes), 3), np.uint32)
    _hash(*text, np.zeros(4096, np.int64), slots)
    return slots


def ngram_scale(text: CodePoints) -> np.ndarray:
    return np.asarray(1 / np.sqrt(np.diff(text.offsets) + 8))


@kernel
def _hash(codes: np.ndarray, offsets: np.ndarray, seen: np.ndarray, slots: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        one = two = 1
        for at in range(offsets[row], offsets[row + 1]):
            code = int(codes[at]) & 0x1FFFFF  # the mask widens it to 64 bits
            one, two, three = code, (one * 1_000_003 + code) & 0x7FFFFFFF, (two * 999_331 + code) & 0x7FFFFFFF
            for size, mixed in enumerate((one, two * 2_654_435_761 >> 13, three * 2_246_822_519 >> 13)):
                slot = mixed & (SLOTS - 1)
                stamp, place = row * SLOTS + slot, slot & (len(seen) - 1)
                slots[at, size] = 0 if seen[place] == stamp else slot
                seen[place] = stamp


@kernel
def add_ngrams(
    slots: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scale: np.ndarray, logits: np.ndarray
) -> None:
    for row in range(len(logits)):
        total = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            total += weights[slots[at, 0]] + weights[slots[at, 1]] + weights[slots[at, 2]]
        logits[row] += total * scale[row]
