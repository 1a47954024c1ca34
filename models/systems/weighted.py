"""At each step, mix the forward model's distribution with that of a language model of the sentences."""

from dataclasses import dataclass, replace

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import best_runtime
from caifeng.models.inference.step import Array, Cache, Runtime
from caifeng.models.systems.multi_task import language_task
from caifeng.models.systems.system import (
    TRANSFORMER,
    RerankOptions,
    Responder,
    System,
    count_missing,
    given_or_trained,
    writer,
)
from caifeng.models.train.job import TrainingJob
from caifeng.models.vocabulary import SEPARATOR


@dataclass
class Mixture:
    forward: Runtime
    language: Runtime
    weight: float
    split: int = 0  # decoding many entries of a cache are the forward model's

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        contextless = np.delete(tokens, slice(1, tokens[0].tolist().index(SEPARATOR)), 1)
        ours, first = self.forward.step(tokens, last, cache and cache[: self.split])
        self.split = len(first)
        theirs, second = self.language.step(contextless, last, cache and cache[self.split :])
        return (1 - self.weight) * ours + self.weight * theirs, first + second


def train_language(job: TrainingJob) -> ModelFolder:
    return job.fit([language_task(job.sentences)], "transformer")


def open_language_model(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    write = writer(DialogueModel.quick(folder), decoding)
    return lambda sources: write([""]) * len(sources)


def train(job: TrainingJob) -> ModelFolder:
    share = 1 / max(1, count_missing(job, WEIGHTED))
    model = given_or_trained(job, TRANSFORMER, share)
    return replace(
        model, parts=model.parts | {"language-model": given_or_trained(job, LANGUAGE_MODEL, share)}
    )


def open_weighted(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    language = best_runtime(folder.part("language-model"))
    return writer(DialogueModel(folder, Mixture(best_runtime(folder), language, rerank.lm_weight)), decoding)


LANGUAGE_MODEL = System(
    name="language-model", train=train_language, open=open_language_model, needs=(), sentences="needed"
)
WEIGHTED = System(
    name="weighted",
    train=train,
    open=open_weighted,
    needs=("transformer", "language-model"),
    sentences="needed",
    settings=("lm_weight",),
)
