"""The likes filter."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts


@dataclass(frozen=True, kw_only=True)
class Likes:
    """Keep comments that enough readers liked. Unknown likes pass, as do sayings and highlights."""

    more_than: int = field(default=10, metadata={"help": "A comment needs more likes than this."})

    def __post_init__(self) -> None:
        if abs(self.more_than) >= 2**63:
            raise ValueError(f"{self.more_than} is not a number of likes")

    def judge(self, likes: pa.Array, kinds: pa.Array) -> Verdicts:
        few = pc.and_(pc.less_equal(likes, self.more_than), pc.equal(kinds, "comment"))
        return Verdicts.from_masks(likes, few_likes=few.fill_null(False))
