"""The settings of a training."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

NO_COPY, REAL_SHARE, DROP = 3, 0.5, 0.5  # in rounds, unless they are set or the form is bare


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Training ends after `steps` if set, or else after `minutes`; or sooner, by `epochs` or `patience`."""

    minutes: float = field(default=60, metadata={"help": "Time budget, shared by all networks trained."})
    clock: Literal["wall", "cpu"] = field(
        default="wall", metadata={"help": "Count elapsed time (wall), or CPU time on all cores (cpu)."}
    )
    steps: int | None = field(default=None, metadata={"help": "A budget in updates, in place of minutes."})
    epochs: float = field(default=20, metadata={"help": "Most passes over the pairs."})
    patience: int = field(default=5, metadata={"help": "Stop after this many checks with no gain."})
    start: Path | None = field(
        default=None,
        metadata={"help": "A model folder, `bundled` or `nothing`. Unset: bundled, unless a size is given."},
    )
    frozen: int | None = field(
        default=None, metadata={"help": "Lowest layers of a bundled start that do not learn. Unset: half."}
    )
    embeddings: str | None = field(
        default=None, metadata={"help": "Start a new network's embeddings from this Hugging Face BERT."}
    )
    rate: float = field(default=0.01, metadata={"help": "Peak learning rate."})
    cooldown: float = field(default=0.7, metadata={"help": "Share of the budget in which the rate falls."})
    step_tokens: int = field(default=6144, metadata={"help": "Tokens in one update."})
    backward: float = field(default=0.65, metadata={"help": "Share of pairs read from response to context."})
    sentence_share: float = field(
        default=0.3, metadata={"help": "multi-task, --trial: the corpus's share of training."}
    )
    pool: int = field(
        default=20_000, metadata={"help": "poly-encoder: most candidate replies. phrase-based: most pairs."}
    )
    gold: float = field(
        default=0.5, metadata={"help": "retrieve-refine: how often the true reply is the hint in training."}
    )
    seed: int = field(default=0, metadata={"help": "Seed of the first weights and the order of pairs."})

    def __post_init__(self) -> None:
        sizes = self.minutes, self.epochs, self.patience, self.rate, self.step_tokens, self.steps, self.pool
        if not all(size is None or size > 0 for size in sizes) or not 0 <= self.seed < 2**32:
            raise ValueError("budgets, patience, rate and sizes are above 0, and seed is below 2**32")
        if not (0 <= self.cooldown <= 1 and 0 <= self.backward <= 1 and 0 <= self.gold <= 1):
            raise ValueError("cooldown, backward and gold are shares, from 0 to 1")
        if (self.frozen or 0) < 0:
            raise ValueError("frozen is 0 or more")
        if not 0 < self.sentence_share < 1:
            raise ValueError("sentence_share lies between 0 and 1")

    def now(self) -> float:
        return time.process_time() if self.clock == "cpu" else time.monotonic()

    def portion(self, share: float) -> Self:
        steps = self.steps and max(1, round(self.steps * share))
        return replace(self, minutes=self.minutes * share, steps=steps)


@dataclass(frozen=True, kw_only=True)
class Rounds:
    """Iterative back-translation. With `bare` it is the form of Su et al. (2020)."""

    rounds: int | None = field(
        default=None, metadata={"help": "Rounds of back-translation on the sentences."}
    )
    bare: bool = field(
        default=False, metadata={"help": "The paper's form: keep every written pair, and every round."}
    )
    initial: float = field(
        default=0.5, metadata={"help": "Share of the budget spent before round 1; may be 0 with --start."}
    )
    phase_pairs: int = field(default=100_000, metadata={"help": "Most pairs written in one phase."})
    phase_epochs: float = field(default=2, metadata={"help": "Most passes over them."})
    phase_rate: float = field(default=0.002, metadata={"help": "Peak learning rate in a phase."})
    shared: bool = field(default=False, metadata={"help": "One network for both directions, not two."})
    sampled: bool = field(default=False, metadata={"help": "Write by sampling, not by a beam of 5."})
    no_copy: int | None = field(
        default=None,
        metadata={"help": f"Copy no n-gram of this size: {NO_COPY}, or with --bare 0, which is off."},
    )
    tag: bool = field(default=False, metadata={"help": "Open each written source with a tag."})
    real: float | None = field(
        default=None, metadata={"help": f"Share of real pairs in a phase: {REAL_SHARE}, or with --bare 0."}
    )
    drop: float | None = field(
        default=None,
        metadata={"help": f"Share of written pairs that the judge drops: {DROP}, or with --bare 0."},
    )

    def __post_init__(self) -> None:
        if not (0 <= (self.rounds or 0) <= 100 and self.phase_pairs >= 20 and self.blocked_ngram >= 0):
            raise ValueError("rounds is 0 to 100, phase_pairs 20 or more, and no_copy 0 or more")
        if not (self.phase_epochs > 0 and self.phase_rate > 0):
            raise ValueError("phase_epochs and phase_rate are above 0")
        if not all(0 <= share < 1 for share in (self.initial, self.real_share, self.dropped_share)):
            raise ValueError("initial, real and drop are shares, from 0 to below 1")

    @property
    def blocked_ngram(self) -> int:
        if self.no_copy is None:
            return 0 if self.bare else NO_COPY
        return self.no_copy

    @property
    def real_share(self) -> float:
        if self.real is None:
            return 0 if self.bare else REAL_SHARE
        return self.real

    @property
    def dropped_share(self) -> float:
        if self.drop is None:
            return 0 if self.bare else DROP
        return self.drop
