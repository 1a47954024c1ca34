"""Answer with the sentence from which the backward model best recovers the context."""

from collections.abc import Sequence

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.metrics.recall import Scorer
from caifeng.models.systems.system import RerankOptions, Responder, System, shared_transformer
from caifeng.models.tfidf import TfIdf
from caifeng.models.train.job import TrainingJob
from caifeng.models.vocabulary import Direction


def train(job: TrainingJob) -> ModelFolder:
    return job.attach(shared_transformer(job), texts=job.sentences)


def scorer(folder: ModelFolder) -> Scorer:
    model = DialogueModel.quick(folder)
    return lambda sources, texts: model.score(Direction.BACKWARD, texts, list(map(last_turn, sources)))


def retrieve(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    texts, score = folder.texts(), scorer(folder)
    index, size = TfIdf(texts), min(rerank.shortlist, len(texts))

    def reply(sources: Sequence[str]) -> list[list[str]]:
        offered = [texts[at] for source in sources for at in index.shortlist(last_turn(source), size)]
        scores = score([source for source in sources for _ in range(size)], offered).reshape(-1, size)
        best = np.argsort(-scores)[:, : decoding.candidates]
        return [[offered[row * size + at] for at in places] for row, places in enumerate(best)]

    return reply


RETRIEVAL = System(
    name="retrieval",
    train=train,
    open=retrieve,
    scorer=scorer,
    sentences="needed",
    backward=True,
    settings=("shortlist",),
)
