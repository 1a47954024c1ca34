"""The settings of the export, and of its mix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

ROUNDING = 0.011  # shares this close to 1 in all, such as three of 0.33, count as adding up to 1


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write shuffled Parquet shards."""

    max_rows: int = field(
        default=0, metadata={"help": "Most sentences, and most pairs, best-scored first; 0 is all."}
    )
    shard_rows: int = field(default=250_000, metadata={"help": "Most rows in one shard."})
    valid: float = field(default=0.0, metadata={"help": "Share of rows in the validation split."})
    test: float = field(default=0.0, metadata={"help": "Share of rows in the test split."})
    jsonl: bool = field(default=False, metadata={"help": "Also write JSON Lines, under export/jsonl."})
    messages: bool = field(default=True, metadata={"help": "Write the chats alone, in export/messages."})
    system: str = field(default="", metadata={"help": "A system prompt to open every chat with."})
    seed: int = field(default=0, metadata={"help": "Seed of the shuffle."})

    def __post_init__(self) -> None:
        if self.shard_rows < 1 or self.seed < 0:
            raise ValueError("shard_rows must be 1 or more, and seed 0 or more")
        if self.max_rows < 0:
            raise ValueError("max_rows must be 1 or more, or 0 for all the rows")
        if not (self.valid >= 0 and self.test >= 0 and self.valid + self.test < 1):
            raise ValueError("valid and test are shares that must add up to less than 1")


def check_mix(mix: Any) -> None:
    if not isinstance(mix, Mapping):
        raise ValueError("[mix] must be a table of shares, such as films = 0.25")
    for name, share in mix.items():
        if isinstance(share, Mapping) and share:
            whole = f"{name}.{next(iter(share))}"
            raise ValueError(f'[mix] needs quotes around a name with a dot, as in "{whole}" = 0.25')
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
            raise ValueError(f"[mix] {name} must be a share from 0 to 1, such as 0.25, not {share!r}")
    if (total := sum(mix.values())) > 1 + ROUNDING:
        raise ValueError(f"[mix] shares add up to {total:g}. Lower them, to 1 or less in all")
