"""What each row is made of: the counts behind `empty`, `not_chinese` and `repetitive`."""

import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.filters.clean.characters import HANZI, KANA, LATIN, NUMERALS, OTHER_LETTERS
from caifeng.filters.clean.cues import mark
from caifeng.filters.codepoints import CodePoints, kernel

_HANZI, _KANA, _LETTER, _DIGIT, _NUMERAL = 1, 2, 4, 8, 16
_SLOTS = 4096
_ECHO_REACH = 60  # a phrase that comes back from further away is a long text's subject, not a chant


@cache
def _classes() -> np.ndarray:
    classes = np.zeros(sys.maxunicode + 1, np.uint8)
    mark(classes, HANZI, _HANZI)
    mark(classes, KANA, _KANA)
    mark(classes, LATIN + OTHER_LETTERS, _LETTER)
    mark(classes, "0-9", _DIGIT | _NUMERAL)
    mark(classes, NUMERALS + "①-⑨⓪", _NUMERAL)
    return classes


class Makeup(NamedTuple):
    """Counts for each row."""

    hanzi: np.ndarray
    kana: np.ndarray
    alnum: np.ndarray  # digits, and letters other than hanzi and kana
    words: np.ndarray  # of those letters
    numerals: np.ndarray
    echoes: np.ndarray  # hanzi that end the same three hanzi as an earlier one did

    @classmethod
    def of(cls, texts: pa.Array) -> "Makeup":
        counts = np.empty((len(cls._fields), len(texts)), np.int32)
        _count(*CodePoints.of(texts), _classes(), np.full((_SLOTS, 2), -1), counts)
        return cls(*counts)

    @property
    def empty(self) -> np.ndarray:
        return np.asarray(self.hanzi + self.kana + self.alnum == 0)

    @property
    def not_chinese(self) -> np.ndarray:
        japanese = (self.kana >= 3) & (3 * self.kana >= self.hanzi)  # a lone の is Chinese slang
        return np.asarray(japanese | (self.hanzi <= self.words) | (6 * self.hanzi < self.alnum))

    @property
    def repetitive(self) -> np.ndarray:
        """A phrase said twice, for emphasis, repeats half of the row; said three times, two thirds."""
        return np.asarray((self.echoes >= 4) & (8 * (self.echoes + 2) >= 5 * self.hanzi))


@kernel
def _count(
    codes: np.ndarray, starts: np.ndarray, classes: np.ndarray, seen: np.ndarray, counts: np.ndarray
) -> None:
    place = 0  # counts the characters of all rows
    for row in range(len(starts) - 1):
        hanzi = kana = alnum = words = numerals = echoes = trigram = previous = 0
        place += _ECHO_REACH  # so that no echo reaches back into the row before
        for at in range(starts[row], starts[row + 1]):
            code = np.uint32(codes[np.uint64(at)])
            place += 1
            kind = int(classes[code])
            numerals += kind >= _NUMERAL
            if kind & _HANZI:
                hanzi += 1
                trigram = (trigram & 0xF_FFFF_FFFF) << 18 | int(code)
                slot = (trigram * 0x2545F4914F6CDD1D >> 40) & (_SLOTS - 1)
                echoes += (seen[slot, 0] == trigram) & (seen[slot, 1] >= place - _ECHO_REACH)
                seen[slot, 0], seen[slot, 1] = trigram, place
            else:
                kana += kind == _KANA
                alnum += kind & (_LETTER | _DIGIT) > 0
                words += kind == _LETTER and previous != _LETTER
            previous = kind
        counts[0, row], counts[1, row], counts[2, row] = hanzi, kana, alnum
        counts[3, row], counts[4, row], counts[5, row] = words, numerals, echoes
