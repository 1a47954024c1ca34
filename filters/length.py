"""The length filter."""

from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.filters.words import words


@dataclass(frozen=True, kw_only=True)
class Length:
    """Keep text whose length is within both bounds, inclusive."""

    min: int = field(default=10, metadata={"help": "Shortest length kept."})
    max: int = field(default=30, metadata={"help": "Longest length kept."})
    unit: Literal["chars", "hanzi", "words"] = field(
        default="chars", metadata={"help": "Count code points (chars), hanzi, or jieba's words."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.min <= self.max < 2**31:
            raise ValueError(f"min ({self.min}) and max ({self.max}) must be lengths, in that order")

    @property
    def max_chars(self) -> int:
        """About how many characters the upper bound allows."""
        return self.max * 3 // 2 if self.unit == "words" else self.max

    def measure(self, texts: pa.Array) -> pa.Array:
        if self.unit == "words":
            return pa.array([len(words(text)) for text in texts.to_pylist()], pa.int32())
        if self.unit == "hanzi":
            texts = pc.replace_substring_regex(texts, r"\P{Han}+", "")
        return pc.utf8_length(texts)

    def judge(self, texts: pa.Array) -> Verdicts:
        size = self.measure(texts)
        return Verdicts.from_masks(
            size, too_short=pc.less(size, self.min), too_long=pc.greater(size, self.max)
        )
