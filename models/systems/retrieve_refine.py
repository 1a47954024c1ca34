"""Retrieve and refine (Weston et al. 2018): the generator reads a retrieved reply after the context."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from caifeng.models.batches import Hints, Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.framing import hinted
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.systems.poly_encoder import POLY_ENCODER, PolyEncoder
from caifeng.models.systems.system import (
    RerankOptions,
    Responder,
    System,
    count_missing,
    given_or_trained,
    writer,
)
from caifeng.models.train.job import TrainingJob


def training_hints(retriever: PolyEncoder, gold: float) -> Hints:
    """Hints for training. The share `gold` are true responses, or the generator would ignore them all."""

    def hints(pairs: Pairs) -> list[str]:
        chosen = list(pairs.responses)
        rows = [row for row, text in enumerate(pairs.contexts) if random.Random(text).random() >= gold]
        found = retriever.best(pairs.take(rows).contexts, 2) if rows else []
        for row, texts in zip(rows, found, strict=True):
            chosen[row] = next((text for text in texts if text != chosen[row]), "")
        return chosen

    return hints


def train(job: TrainingJob) -> ModelFolder:
    share = 1 / (1 + count_missing(job, RETRIEVE_REFINE))
    retriever = given_or_trained(job, POLY_ENCODER, share)
    hints = training_hints(PolyEncoder(retriever), job.recipe.gold)
    model = job.part("refiner", share).fit(
        [replace(task, hints=hints) for task in job.tasks()], "transformer"
    )
    return replace(model, parts={"retriever": retriever})


def refiner(
    folder: ModelFolder, decoding: Decoding, retrieve: Callable[[Sequence[str]], list[list[str]]]
) -> Responder:
    write = writer(DialogueModel.quick(folder), decoding)
    return lambda sources: write(
        [hinted(s, found[0]) for s, found in zip(sources, retrieve(sources), strict=True)]
    )


def refine(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    retriever = PolyEncoder(folder.part("retriever"))
    return refiner(folder, decoding, lambda sources: retriever.best(sources, 1))


RETRIEVE_REFINE = System(
    name="retrieve-refine",
    train=train,
    open=refine,
    needs=("poly-encoder",),
    sentences="optional",
    settings=("gold", *POLY_ENCODER.settings),
)
