"""Judge generated contexts against the sentences that they were written for."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from caifeng.filters.verdicts import Verdicts

MIN_VARIETY = 0.85  # distinct bigrams over all bigrams
MAX_GAIN = 8.0  # more comes from copying rare characters, which makes a context no better
STOPS = "。！？.!?…"


@dataclass(frozen=True, kw_only=True)
class Contexts:
    """Keep a context that is fluent, is particular to its sentence, and does not just repeat it."""

    min_likelihood: float = field(
        default=-2.6,
        metadata={"help": "Own models: a context is weak below this log-probability per character."},
    )
    min_gain: float = field(
        default=3.0, metadata={"help": "Own models: generic if the sentence adds less. Bundled: stricter."}
    )
    min_score: float | None = field(
        default=None,
        metadata={"help": "A context is weak below this score. Bundled: has a floor of its own."},
    )
    max_copied: float = field(
        default=0.5, metadata={"help": "It parrots if more of its bigrams than this are in the sentence."}
    )

    def judge(
        self,
        contexts: pa.Array,
        responses: pa.Array,
        likelihood: np.ndarray,
        prior: np.ndarray,
        *,
        own: bool = True,
    ) -> tuple[np.ndarray, Verdicts]:
        """Scores and verdicts, from log P(context | response) and log P(context).

        A small model finds most good text unlikely. So unless the contexts are its `own`, likelihood is
        left out, and gain only ranks them.
        """
        copied, variety, tokens = np.empty((3, len(contexts)))
        for row, (context, response) in enumerate(
            zip(contexts.to_pylist(), responses.to_pylist(), strict=True)
        ):
            context, response = context.lower(), response.lower()
            bigrams = [context[at : at + 2] for at in range(max(1, len(context) - 1))]
            quotes = (response.rstrip(STOPS) or response) in context
            copied[row] = 1 if quotes else sum(map(response.__contains__, bigrams)) / len(bigrams)
            variety[row] = len(set(bigrams)) / len(bigrams)
            tokens[row] = len(context) + 1
        gain = likelihood - prior
        scores = (own * likelihood + np.minimum(gain, MAX_GAIN)) / tokens
        low = scores < (-np.inf if self.min_score is None else self.min_score)
        verdicts = Verdicts.from_masks(
            parroting=copied > self.max_copied,
            repetitive=variety < MIN_VARIETY,
            weak=low | (own & (likelihood / tokens < self.min_likelihood)),
            generic=own & (gain < self.min_gain),
        )
        return scores, verdicts
