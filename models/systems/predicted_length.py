"""A minimum length for each reply, by ridge regression on its context (after Roller et al. 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.systems.system import Choosing, Responder, System, borrow, writer
from caifeng.models.vocabulary import Direction, Vocabulary

if TYPE_CHECKING:
    from caifeng.models.train.job import Job

MAX_PAIRS, DAMPING = 200_000, 3.0
BIN = 4  # characters; replies with one minimum are decoded together


def _bags(vocabulary: Vocabulary, sources: Sequence[str]) -> sparse.csr_array:
    """Counts of tokens. Those of the direction and the separator serve as the intercept."""
    prompts = [vocabulary.prompt(Direction.FORWARD, source) for source in sources]
    tokens, ends = np.concatenate(prompts), np.cumsum([0, *map(len, prompts)])
    return sparse.csr_array((np.ones(len(tokens)), tokens, ends), (len(sources), len(vocabulary)))


def train(job: "Job") -> ModelFolder:
    from scipy.sparse.linalg import lsqr

    model = borrow(job)
    sources, responses = job.sample(MAX_PAIRS)
    weights = lsqr(_bags(model.vocabulary, sources), np.array(list(map(len, responses)), float), DAMPING)[0]
    return job.attach(model, array=weights)


def lengthen(folder: ModelFolder, how: Decoding, choosing: Choosing) -> Responder:
    model, weights = DialogueModel(folder), folder.array()

    def reply(sources: Sequence[str]) -> list[list[str]]:
        predicted = _bags(folder.vocabulary, sources) @ weights
        shortest = np.clip(predicted // BIN * BIN, how.min_chars, how.max_chars).astype(int)
        replies: dict[str, list[str]] = {}
        for size in np.unique(shortest).tolist():
            alike = [sources[row] for row in np.flatnonzero(shortest == size).tolist()]
            replies |= zip(alike, writer(model, replace(how, min_chars=size))(alike), strict=True)
        return [replies[source] for source in sources]

    return reply


PREDICTED_LENGTH = System(
    name="predicted-length", train=train, open=lengthen, decoding=replace(BEAM, max_chars=40)
)
