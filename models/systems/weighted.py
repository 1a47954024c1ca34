"""At each step, mix the forward model's distribution with that of a language model of the sentences."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import Array, Cache, Runtime, best_runtime
from caifeng.models.systems.multi_task import language_task
from caifeng.models.systems.system import TRANSFORMER, Choosing, Responder, System, writer
from caifeng.models.vocabulary import SEPARATOR

if TYPE_CHECKING:
    from caifeng.models.train.job import Job


@dataclass
class Mixture:
    forward: Runtime
    language: Runtime
    weight: float
    split: int = 0  # how many entries of a cache are the forward model's

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        contextless = np.delete(tokens, slice(1, tokens[0].tolist().index(SEPARATOR)), 1)
        ours, first = self.forward.step(tokens, last, cache and cache[: self.split])
        self.split = len(first)
        theirs, second = self.language.step(contextless, last, cache and cache[self.split :])
        return (1 - self.weight) * ours + self.weight * theirs, first + second


def train_language(job: "Job") -> ModelFolder:
    return job.fit([language_task(job.sentences)], "transformer")


def ramble(folder: ModelFolder, how: Decoding, choosing: Choosing) -> Responder:
    write = writer(DialogueModel(folder), how)
    return lambda sources: write([""]) * len(sources)


def train(job: "Job") -> ModelFolder:
    share = 1 / max(1, job.missing(WEIGHTED))
    model = job.need(TRANSFORMER, share)
    return replace(model, parts=model.parts | {"language-model": job.need(LANGUAGE_MODEL, share)})


def mix(folder: ModelFolder, how: Decoding, choosing: Choosing) -> Responder:
    language = best_runtime(folder.part("language-model"))
    return writer(DialogueModel(folder, Mixture(best_runtime(folder), language, choosing.lm_weight)), how)


LANGUAGE_MODEL = System(
    name="language-model", train=train_language, open=ramble, needs=(), sentences="needed"
)
WEIGHTED = System(
    name="weighted",
    train=train,
    open=mix,
    needs=("transformer", "language-model"),
    sentences="needed",
    settings=("lm_weight",),
)
