"""Judge generated contexts against the sentences that they were written for."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng.filters.verdicts import Verdicts

MIN_VARIETY = 0.85  # distinct bigrams over all bigrams
MAX_GAIN = 8.0  # more comes from copying rare characters, which makes a context no better


@dataclass(frozen=True, kw_only=True)
class Contexts:
    """Keep a context that is fluent, is particular to its sentence, and does not just repeat it."""

    min_likelihood: float = field(
        default=-2.6, metadata={"help": "A context is weak below this log-probability per character."}
    )
    min_gain: float = field(
        default=2.0, metadata={"help": "It is generic if the sentence adds less to its log-probability."}
    )
    max_copied: float = field(
        default=0.4, metadata={"help": "It parrots if more of its bigrams than this are in the sentence."}
    )

    def judge(
        self, contexts: pa.Array, responses: pa.Array, likelihood: np.ndarray, prior: np.ndarray
    ) -> tuple[np.ndarray, Verdicts]:
        """Scores and verdicts, from log P(context | response) and log P(context)."""
        copied, variety, tokens = np.empty((3, len(contexts)))
        for row, (context, response) in enumerate(
            zip(contexts.to_pylist(), responses.to_pylist(), strict=True)
        ):
            bigrams = [context[at : at + 2] for at in range(max(1, len(context) - 1))]
            copied[row] = sum(map(response.lower().__contains__, bigrams)) / len(bigrams)
            variety[row] = len(set(bigrams)) / len(bigrams)
            tokens[row] = len(context) + 1
        gain = likelihood - prior
        verdicts = Verdicts.from_masks(
            parroting=copied > self.max_copied,
            repetitive=variety < MIN_VARIETY,
            weak=likelihood / tokens < self.min_likelihood,
            generic=gain < self.min_gain,
        )
        return (likelihood + np.minimum(gain, MAX_GAIN)) / tokens, verdicts
