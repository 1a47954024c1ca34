"""The settings of a training."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Training ends with whichever of its budgets runs out first."""

    minutes: float = field(default=60, metadata={"help": "Time budget."})
    epochs: float = field(default=20, metadata={"help": "Most passes over the pairs."})
    patience: int = field(default=5, metadata={"help": "Stop after this many checks with no gain."})
    start: Path | None = field(
        default=None, metadata={"help": "Start from this model folder, or from `bundled`."}
    )
    embeddings: str | None = field(
        default=None, metadata={"help": "Start a new network's embeddings from this Hugging Face BERT."}
    )
    rate: float = field(default=0.01, metadata={"help": "Peak learning rate."})
    cooldown: float = field(default=0.7, metadata={"help": "Share of the budget in which the rate falls."})
    step_tokens: int = field(default=6144, metadata={"help": "Tokens in one update."})
    backward: float = field(default=0.65, metadata={"help": "Share of pairs read from response to context."})
    seed: int = field(default=0, metadata={"help": "Seed of the first weights and the order of pairs."})

    def __post_init__(self) -> None:
        if min(self.minutes, self.epochs, self.patience, self.rate, self.step_tokens) <= 0 or self.seed < 0:
            raise ValueError("budgets, patience, rate and step_tokens are above 0, and seed is not below")
        if not (0 <= self.cooldown <= 1 and 0 < self.backward < 1):
            raise ValueError("cooldown and backward are shares, between 0 and 1")
