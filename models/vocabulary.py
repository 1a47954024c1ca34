"""Characters as tokens, and the layout of a pair as one sequence."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import Self

PAD, UNKNOWN, SEPARATOR, END = range(4)
VERDICT = PAD  # no text needs this token's probability, so a BERT puts its verdict on the pair there
RESERVED = 8  # the four above, the directions, and the two below

# Unicode keeps these two code points for a program's own use, so a source with them is still one string.
MARK = "\ufdd0"  # what follows was written or retrieved by a model
TURN = "\ufdd1"  # ends a turn of the context, or a prefix
MARKS = {MARK: 6, TURN: 7}

MAX_CHARS = 128  # of either side of a pair; the rest is not read


class Direction(IntEnum):
    """The first token of a sequence. It tells the network which side of the pair it is to write."""

    FORWARD = 4  # context, then response
    BACKWARD = 5  # response, then context

    @property
    def opposite(self) -> "Direction":
        return Direction.BACKWARD if self is Direction.FORWARD else Direction.FORWARD


class Vocabulary:
    def __init__(self, characters: str) -> None:
        self.characters = characters
        self._ids = {character: RESERVED + at for at, character in enumerate(characters)} | MARKS

    @classmethod
    def commonest(cls, texts: Iterable[str], size: int) -> Self:
        counts = Counter("".join(texts).lower().replace(MARK, "").replace(TURN, ""))
        return cls("".join(character for character, _ in counts.most_common(size - RESERVED)))

    def __len__(self) -> int:
        return RESERVED + len(self.characters)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(character, UNKNOWN) for character in text.lower()[:MAX_CHARS]]

    def decode(self, tokens: Iterable[int]) -> str:
        return "".join(self.characters[token - RESERVED] for token in tokens if token >= RESERVED)

    def prompt(self, direction: Direction, source: str) -> list[int]:
        return [direction, *self.encode(source), SEPARATOR]

    def target(self, text: str) -> list[int]:
        return [*self.encode(text), END]
