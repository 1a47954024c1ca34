"""The words by which two similar keys can mean opposite things: negations and antonyms."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.dedup.antonyms import ANTONYMS

NEGATIONS = "不没无别未"
LAST_CODE = 0xFFFF  # no listed word has a character from here on


class Antonyms(NamedTuple):
    """Words have one or two characters, and are numbered from 1. So are their characters."""

    letters: np.ndarray  # by code point: the character's number, or 0
    words: np.ndarray  # by the numbers of two characters: the word's. A word of one character has 0 as second
    opposite: np.ndarray  # by the numbers of two words


def antonym_pairs() -> list[tuple[str, str]]:
    groups = (group.split("/") for group in ANTONYMS.split())
    return [pair for one, other in groups for pair in itertools.product(one.split(","), other.split(","))]


@cache
def antonyms() -> Antonyms:
    pairs = antonym_pairs()
    numbers = {word: number for number, word in enumerate(sorted({*itertools.chain(*pairs)}), 1)}
    characters = sorted({*"".join(numbers)})
    letters = np.zeros(LAST_CODE + 1, np.uint16)
    letters[[*map(ord, characters)]] = range(1, len(characters) + 1)
    words = np.zeros((len(characters) + 1,) * 2, np.uint16)
    for word, number in numbers.items():
        words[letters[ord(word[0])], letters[ord(word[1:] or "\0")]] = number
    opposite = np.zeros((len(numbers) + 1,) * 2, np.bool_)
    ones, others = np.array([(numbers[one], numbers[other]) for one, other in pairs]).T
    opposite[ones, others] = opposite[others, ones] = True
    return Antonyms(letters, words, opposite)


class Meanings(NamedTuple):
    """Row `i` has `negations[i]` negations, and holds the listed words `words[starts[i] : stops[i]]`."""

    negations: np.ndarray
    words: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, slices: Sequence[CodePoints]) -> "Meanings":
        negating = np.zeros(LAST_CODE + 1, np.bool_)
        negating[[*map(ord, NEGATIONS)]] = True
        found = [_find(*keys, negating, antonyms().letters, antonyms().words) for keys in slices]
        negations, words, counts = map(np.concatenate, zip(*found, strict=True))
        stops = counts.cumsum()
        return cls(negations, words, stops - counts, stops)

    def take(self, rows: np.ndarray) -> "Meanings":
        return Meanings(self.negations[rows], self.words, self.starts[rows], self.stops[rows])


@kernel
def _find(
    codes: np.ndarray, offsets: np.ndarray, negating: np.ndarray, letters: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The negations in each key, the listed words of all keys, and how many of those each key holds."""
    negations, counts = np.zeros(len(offsets) - 1, np.int32), np.zeros(len(offsets) - 1, np.int64)
    found, count = np.empty(2 * len(codes) + 1, np.uint16), 0
    for row in range(len(counts)):
        before, previous = count, np.uint16(0)
        for at in range(offsets[row], offsets[row + 1]):
            code = np.uint16(min(codes[np.uint64(at)], LAST_CODE))
            letter = letters[code]
            negations[row] += negating[code]
            # A 0, for no word, is written too, and overwritten by what comes next.
            found[np.uint64(count)] = alone = words[letter, 0]
            count += alone > 0
            found[np.uint64(count)] = pair = words[previous, letter]
            count += (pair > 0) & (letter > 0)
            previous = letter
        counts[row] = count - before
    return negations, found[:count].copy(), counts
