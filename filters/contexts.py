"""Judge generated contexts against the sentences that they were written for."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng.filters.verdicts import Verdicts

MIN_VARIETY = 0.85  # distinct bigrams over all bigrams
STOPS = "。！？.!?…"


@dataclass(frozen=True, kw_only=True)
class Contexts:
    """Keep a context that makes a sensible pair with its sentence, and does not just repeat it."""

    min_score: float = 0.0
    max_copied: float = field(
        default=0.5, metadata={"help": "It parrots if more of its bigrams than this are in the sentence."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise ValueError(
                "min_score is a probability, from 0 to 1. Remove it for the default, or set 0 to keep all"
            )

    def judge(self, contexts: pa.Array, responses: pa.Array, scores: np.ndarray) -> Verdicts:
        copied, variety = np.empty((2, len(contexts)))
        for row, (context, response) in enumerate(
            zip(contexts.to_pylist(), responses.to_pylist(), strict=True)
        ):
            context, response = context.lower(), response.lower()
            bigrams = [context[at : at + 2] for at in range(max(1, len(context) - 1))]
            quotes = (response.rstrip(STOPS) or response) in context
            copied[row] = 1 if quotes else sum(map(response.__contains__, bigrams)) / len(bigrams)
            variety[row] = len(set(bigrams)) / len(bigrams)
        return Verdicts.from_masks(
            parroting=copied > self.max_copied,
            repetitive=variety < MIN_VARIETY,
            weak=scores < self.min_score,
        )
