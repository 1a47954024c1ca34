"""The poly-encoder (Humeau et al. 2020) picks a reply from candidates whose vectors are cached."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from caifeng.models.batches import Task, padded
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.runtime import batch_size, best_runtime
from caifeng.models.inference.step import to_numpy
from caifeng.models.metrics.recall import Scorer
from caifeng.models.systems.system import RerankOptions, Responder, System
from caifeng.models.train.job import TrainingJob
from caifeng.models.vocabulary import RESERVED, Direction
from caifeng.models.weights import Weights

TOGETHER = 32  # texts in one pass of the network
SHORTLIST = 100  # candidates scored in full, after the mean of the context's vectors has ranked them all
IDF_PAIRS = 50_000


def match(contexts: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Scores of candidates (..., count, width), each attending over its context (..., codes, width)."""
    products = candidates @ contexts.swapaxes(-1, -2)
    weights = np.exp(products - products.max(-1, keepdims=True))
    return np.asarray((weights * products).sum(-1) / weights.sum(-1))


class PolyEncoder:
    def __init__(self, folder: ModelFolder) -> None:
        self.folder, self._runtime = folder, best_runtime(folder.built_as("poly-encoder"))

    def encode(self, direction: Direction, texts: Sequence[str]) -> np.ndarray:
        """Vectors: forward, (texts, codes, width) of contexts; backward, (texts, 1, width) of candidates."""
        order, pieces = np.argsort(list(map(len, texts)), kind="stable"), []
        size = batch_size(TOGETHER)
        for rows in np.split(order, range(size, len(order), size)):
            tokens = padded([self.folder.vocabulary.prompt(direction, texts[row]) for row in rows])
            vectors = self._runtime.step(tokens)[0]
            if direction is Direction.FORWARD:
                pieces.append(to_numpy(vectors[:, 1:]))
            else:
                pieces.append(to_numpy(vectors[:, :1]).copy())  # a view would keep all the codes in memory
        return np.concatenate(pieces)[np.argsort(order)]

    @cached_property
    def texts(self) -> list[str]:
        return self.folder.texts()

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.folder.array().astype(np.float32)

    def best(self, sources: Sequence[str], count: int, offered: np.ndarray | None = None) -> list[list[str]]:
        """The best candidates for each source: of all, or of the indices in its row of `offered`."""
        contexts = self.encode(Direction.FORWARD, sources)
        if offered is None:
            size = min(SHORTLIST, len(self.texts))
            offered = np.argpartition(contexts.mean(1) @ self.vectors.T, -size)[:, -size:]
        order = np.argsort(-match(contexts, self.vectors[offered]))[:, :count]
        return [[self.texts[at] for at in places] for places in np.take_along_axis(offered, order, 1)]


def lexical_start(job: TrainingJob, first: Weights) -> Weights:
    """First token vectors, weighted by IDF, so that an untrained model already ranks by shared words."""
    texts = [text for side in job.sample(IDF_PAIRS) for text in side]
    tokens = [token for text in texts for token in set(job.vocabulary.encode(text))]
    idf = np.log((1 + len(texts)) / (1 + np.bincount(tokens, minlength=len(job.vocabulary))))
    idf[:RESERVED] = 0
    # Half of a vector says what its token means, and a random half tells it from all others.
    meaning = np.linalg.svd(first["embedding"], full_matrices=False)[0][:, : job.shape.inner // 2]
    halves = [
        half / np.linalg.norm(half, axis=1, keepdims=True)
        for half in (meaning, first["lexicon"][:, meaning.shape[1] :])
    ]
    return {"lexicon": np.hstack(halves) * idf[:, None] ** 1.5 / 2}


def fit(job: TrainingJob, tasks: Sequence[Task], texts: Sequence[str]) -> ModelFolder:
    """Train on the tasks, and cache the vectors of these candidates."""
    fresh = not (job.start and job.start.architecture == "poly-encoder")
    model = job.fit(tasks, "poly-encoder", lambda first: lexical_start(job, first) if fresh else {})
    texts = list(dict.fromkeys(texts))
    vectors = PolyEncoder(model).encode(Direction.BACKWARD, texts)[:, 0]
    return job.attach(model, texts=texts, array=vectors.astype(np.float16))


def train(job: TrainingJob) -> ModelFolder:
    order = np.random.default_rng(0).permutation(len(job.sentences))[: job.recipe.pool]
    return fit(job, job.real, [job.sentences[row] for row in order] or job.sample(job.recipe.pool).responses)


def retrieve(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    encoder = PolyEncoder(folder)
    return lambda sources: encoder.best(sources, decoding.candidates)


def scorer(folder: ModelFolder) -> Scorer:
    """A scorer that caches the vectors of the texts that it has seen."""
    encoder = PolyEncoder(folder)
    known: dict[Direction, dict[str, np.ndarray]] = {way: {} for way in Direction}

    def encode(way: Direction, texts: Sequence[str]) -> list[np.ndarray]:
        if new := [text for text in dict.fromkeys(texts) if text not in known[way]]:
            known[way] |= zip(new, encoder.encode(way, new), strict=True)
        return [known[way][text] for text in texts]

    def score(sources: Sequence[str], responses: Sequence[str]) -> np.ndarray:
        pairs = zip(encode(Direction.FORWARD, sources), encode(Direction.BACKWARD, responses), strict=True)
        return np.concatenate([match(context, candidate) for context, candidate in pairs])

    return score


POLY_ENCODER = System(
    name="poly-encoder",
    train=train,
    open=retrieve,
    scorer=scorer,
    needs=(),
    sentences="optional",
    settings=("codes", "pool"),
)
BI_ENCODER = replace(
    POLY_ENCODER,
    name="bi-encoder",
    train=lambda job: train(replace(job, shape=replace(job.shape, codes=1))),
    settings=("pool",),
)
