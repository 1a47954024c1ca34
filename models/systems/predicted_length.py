"""A minimum length for each reply, by ridge regression on its context (after Roller et al. 2020)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.systems.system import RerankOptions, Responder, System, shared_transformer, writer
from caifeng.models.train.job import TrainingJob
from caifeng.models.vocabulary import Direction, Vocabulary

MAX_PAIRS, DAMPING = 200_000, 3.0
BIN = 4  # characters; replies with one minimum are decoded together


def _bags(vocabulary: Vocabulary, sources: Sequence[str]) -> sparse.csr_array:
    """Counts of tokens. Those of the direction and the separator serve as the intercept."""
    prompts = [vocabulary.prompt(Direction.FORWARD, source) for source in sources]
    tokens, ends = np.concatenate(prompts), np.cumsum([0, *map(len, prompts)])
    return sparse.csr_array((np.ones(len(tokens)), tokens, ends), (len(sources), len(vocabulary)))


def train(job: TrainingJob) -> ModelFolder:
    from scipy.sparse.linalg import lsqr  # slow to import, and `reply` has no use for it

    model = shared_transformer(job)
    sources, responses = job.sample(MAX_PAIRS)
    weights = lsqr(_bags(model.vocabulary, sources), np.array(list(map(len, responses)), float), DAMPING)[0]
    return job.attach(model, array=weights)


def open_predicted_length(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    model, weights = DialogueModel.quick(folder), folder.array()

    def reply(sources: Sequence[str]) -> list[list[str]]:
        predicted = _bags(folder.vocabulary, sources) @ weights
        shortest = np.clip(predicted // BIN * BIN, decoding.min_chars, decoding.max_chars).astype(int)
        replies: dict[str, list[str]] = {}
        for size in np.unique(shortest).tolist():
            alike = [sources[row] for row in np.flatnonzero(shortest == size).tolist()]
            replies |= zip(alike, writer(model, replace(decoding, min_chars=size))(alike), strict=True)
        return [replies[source] for source in sources]

    return reply


PREDICTED_LENGTH = System(
    name="predicted-length", train=train, open=open_predicted_length, decoding=replace(BEAM, max_chars=40)
)
