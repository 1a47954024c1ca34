"""Retrieve and refine over facts: TF-IDF shortlists them, and a poly-encoder picks one for the generator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.framing import hinted
from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems import poly_encoder
from caifeng.models.systems.retrieve_refine import refiner
from caifeng.models.systems.system import RerankOptions, Responder, System
from caifeng.models.tfidf import TfIdf
from caifeng.models.train.job import TrainingJob


def train(job: TrainingJob) -> ModelFolder:
    """Both networks learn from the gold facts. Sentences are more facts to pick from."""
    offered = Pairs.joined([Pairs(task.sources, task.facts) for task in job.real])
    known = offered.take([row for row, fact in enumerate(offered.responses) if fact])
    picker = poly_encoder.fit(job.part("picker", 1 / 2), [Task(known)], [*known.responses, *job.sentences])
    tasks = [replace(task, framed=list(map(hinted, task.sources, task.facts))) for task in job.tasks()]
    return replace(job.part("refiner", 1 / 2).fit(tasks, "transformer"), parts={"retriever": picker})


def open_knowledge(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    picker = poly_encoder.PolyEncoder(folder.part("retriever"))
    index = TfIdf(picker.texts)

    def pick(sources: Sequence[str]) -> list[list[str]]:
        return picker.best(sources, 1, np.stack([index.shortlist(s, rerank.shortlist) for s in sources]))

    return refiner(folder, decoding, pick)


KNOWLEDGE = System(
    name="knowledge",
    train=train,
    open=open_knowledge,
    needs=(),
    sentences="optional",
    facts=True,
    settings=("codes", "shortlist"),
)
