"""Find listed words in folded text, at word boundaries."""

import itertools
import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.scorer.folding import tables

DATA = Path(__file__).parent / "data"
LEXICON = DATA / "lexicon.txt"

# A cost is -8 ln p. A listed word counts as a fairly common one, whatever the dictionary knows of it.
LISTED_COST = 84
UNKNOWN_COST = 140
OPENINGS = 1 << 17
GAP = ord(" ")  # as in folding.py: a kernel may use only the constants of its own file


class Tag(IntEnum):
    """The sections of the lexicon."""

    NONE = 0
    INSULT = 1  # names its row's `word`
    HARMLESS = 2  # hides the words that start inside it
    RUDE = 3
    SWEAR = 4
    SLUR = 5
    GROUP = 6
    NEGATIVE = 7
    HARM = 8
    KIND = 9
    BIAS = 10


INSULT, HARMLESS = int(Tag.INSULT), int(Tag.HARMLESS)


class Lexicon:
    """A trie of folded words, with its edges in a hash table."""

    def __init__(self, tag_of: Mapping[str, Tag]) -> None:
        edges: dict[int, int] = {}
        ends = []
        for word in tag_of:
            node = 0
            for char in word:
                node = edges.setdefault(node << 21 | ord(char), len(edges) + 1)
            ends.append(node)
        self.words = pa.array(tag_of, pa.string())
        self._nodes = np.zeros((len(edges) + 1, 2), np.int32)  # the tag and number of the word that ends here
        self._nodes[ends] = [(tag, number) for number, tag in enumerate(tag_of.values())]
        slots: dict[int, tuple[int, int]] = {}
        size = 4 << len(edges).bit_length()
        for key, node in edges.items():
            slot = (key * 40503 + (key >> 21)) % size
            while slot in slots:
                slot = (slot + 1) % size
            slots[slot] = key, node
        self._edges = np.zeros((size, 2), np.int64)
        self._edges[list(slots)] = list(slots.values())
        # Most places start no word, which one look at this table shows.
        self._openings = np.zeros(OPENINGS, np.bool_)
        self._openings[[(ord(word[0]) * 4099 + ord(word[1:2] or "\0")) % OPENINGS for word in tag_of]] = True

    def find(self, text: CodePoints) -> tuple[np.ndarray, pa.Array]:
        """The tag of each character, and the number in `words` of each row's first insult, or null."""
        tags, found = np.zeros(len(text.codes), np.uint8), np.full(len(text.offsets) - 1, -1)
        _find(
            *text, self._openings, self._edges, self._nodes, tables()["words"], tables()["costs"], tags, found
        )
        return tags, pa.array(found, mask=found < 0)


def entries() -> Iterator[tuple[str, Tag]]:
    """The bundled words, with every [ab] spelled out."""
    tag = Tag.NONE
    for entry in re.sub("#.*", "", LEXICON.read_text(encoding="utf-8")).split():
        if entry.endswith(":"):
            tag = Tag[entry[:-1].upper()]
        else:
            choices = [choice.strip("[]") for choice in re.findall(r"\[.+?\]|.", entry)]
            yield from (("".join(word).replace("_", " "), tag) for word in itertools.product(*choices))


@cache
def bundled() -> Lexicon:
    return Lexicon(dict(entries()))


@kernel
def _cost(codes: np.ndarray, start: int, end: int, words: np.ndarray, costs: np.ndarray) -> int:
    """The cost of the likeliest way to cut a span into words of one and two characters."""
    before = best = 0
    for at in range(start, end):
        shortest = best + UNKNOWN_COST
        for size in range(1, min(2, at - start + 1) + 1):
            key = np.int64(codes[at]) | (np.int64(codes[at - 1]) << 21 if size == 2 else 0)
            low, high = 0, len(words) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if words[middle] < key else (low, middle)
            if words[low] == key:
                shortest = min(shortest, (before if size == 2 else best) + costs[low])
        before, best = best, shortest
    return best


@kernel
def _find(
    codes: np.ndarray,
    offsets: np.ndarray,
    openings: np.ndarray,
    edges: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
    costs: np.ndarray,
    tags: np.ndarray,
    found: np.ndarray,
) -> None:
    mask = len(edges) - 1
    for row in range(len(offsets) - 1):
        first, last = offsets[row], offsets[row + 1]
        covered = hidden = first
        for start in range(first, last):
            alone, second = codes[start] * 4099, codes[min(start + 1, last - 1)]
            if not (openings[alone & (OPENINGS - 1)] | openings[(alone + second) & (OPENINGS - 1)]):
                continue
            if start < hidden or (
                start > first and GAP < codes[start] < 0x80 and GAP < codes[start - 1] < 0x80
            ):
                continue
            node = longest = end = 0
            for at in range(start, last):
                key = node << 21 | codes[at]
                slot = (key * 40503 + node) & mask
                while edges[slot, 0] != key and edges[slot, 0] != 0:
                    slot = (slot + 1) & mask
                node = edges[slot, 1]
                if node == 0:
                    break
                if nodes[node, 0] and not (at + 1 < last and codes[at] < 0x80 and GAP < codes[at + 1] < 0x80):
                    longest, end = node, at + 1
            if end <= covered:
                continue
            tag = nodes[longest, 0]
            if tag == INSULT:
                low, high = max(first, start - 2), min(last, end + 2)
                listed = min(LISTED_COST, _cost(codes, start, end, words, costs))
                listed += _cost(codes, low, start, words, costs) + _cost(codes, end, high, words, costs)
                if _cost(codes, low, high, words, costs) < listed:  # 电脑|残留
                    continue
                if found[row] < 0:
                    found[row] = nodes[longest, 1]
            for at in range(start, end):
                if tags[at] != INSULT:
                    tags[at] = tag
            covered, hidden = end, end if tag == HARMLESS else first
