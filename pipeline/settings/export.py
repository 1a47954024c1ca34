"""The settings of the export."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write shuffled Parquet shards."""

    shard_rows: int = field(default=250_000, metadata={"help": "Most rows in one shard."})
    valid: float = field(default=0.0, metadata={"help": "Share of rows in the validation split."})
    test: float = field(default=0.0, metadata={"help": "Share of rows in the test split."})
    jsonl: bool = field(default=False, metadata={"help": "Also write JSON Lines, under export/jsonl."})
    messages: bool = field(default=False, metadata={"help": "Also write pairs as chats, in export/messages."})
    seed: int = field(default=0, metadata={"help": "Seed of the shuffle."})

    def __post_init__(self) -> None:
        if self.shard_rows < 1 or self.seed < 0:
            raise ValueError("shard_rows must be 1 or more, and seed 0 or more")
        if not (self.valid >= 0 and self.test >= 0 and self.valid + self.test < 1):
            raise ValueError("valid and test are shares that must add up to less than 1")
