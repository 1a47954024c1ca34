"""Write and score text with a trained model."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple, Self

import numpy as np

from caifeng import CaifengError
from caifeng.models.batches import padded
from caifeng.models.folder import INT8_GRAPH, ModelFolder
from caifeng.models.inference.decoding import TINY, Decoding, decode
from caifeng.models.inference.runtime import batch_size, best_runtime, has_gpu
from caifeng.models.inference.step import Runtime, to_numpy
from caifeng.models.vocabulary import PAD, VERDICT, Direction

LANES = 144  # sequences in one decoding step. With more, the cache of a BERT takes much memory
SCORED_TOKENS = 512  # tokens in one scoring step; each gives a row of probabilities


class Written(NamedTuple):
    text: str
    log_probability: float
    verdict: float


class DialogueModel:
    """Writes and scores text with a model folder's network. It owns the runtime, and batches by length.

    The back-translation stage, the systems and the metrics call it, from several threads at once.
    """

    def __init__(self, folder: ModelFolder, runtime: Runtime | None = None, *, pad: bool = True) -> None:
        if not folder.generates:
            raise CaifengError(f"{folder.path} has no network that writes text. Name another model.")
        self.vocabulary = folder.vocabulary
        self.runtime = runtime or best_runtime(folder)
        self._reads_both_ways = folder.is_bert
        # A BERT's cache is large, and one for each thread would fill a GPU.
        self._turn = threading.Lock() if folder.is_bert and has_gpu() else nullcontext()
        self._pad = pad  # whether targets of different lengths are scored in one batch

    @classmethod
    def quick(cls, folder: ModelFolder) -> Self:
        """In 8-bit integers on a CPU, if the folder has a graph for that."""
        if has_gpu() or not (folder.path / INT8_GRAPH).is_file():
            return cls(folder)
        # Padding moves the last bits of a sum, and rounding to 8 bits can blow that up.
        return cls(folder, best_runtime(folder, int8=True), pad=False)

    def write(
        self, direction: Direction, sources: Sequence[str], how: Decoding, floor: float = -np.inf
    ) -> list[list[Written]]:
        """The distinct candidates for each source, likeliest for their length first."""
        prompts = [self.vocabulary.prompt(direction, source) for source in sources]
        results: list[list[Written]] = [[] for _ in sources]
        for alike in grouped(map(len, prompts)):
            for rows in pieces(alike, max(1, batch_size(LANES) // how.candidates)):
                seeds = [int.from_bytes(hashlib.sha256(sources[row].encode()).digest()[:8]) for row in rows]
                with self._turn:
                    decoded = decode(
                        self.runtime, np.array([prompts[row] for row in rows]), seeds, how, floor
                    )
                for row, hypotheses in zip(rows, decoded, strict=True):
                    distinct = {self.vocabulary.decode(tokens): rest for tokens, *rest in hypotheses}
                    written = (Written(text, *rest) for text, rest in distinct.items())
                    results[row] = sorted(written, key=lambda w: -w.log_probability / (len(w.text) + 1))
        return results

    def score(self, direction: Direction, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """log P(target | source), with the end token."""
        return self.assess(direction, sources, targets)[:, 0]

    def assess(self, direction: Direction, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """(pairs, 2): the log-probability and the verdict, as `Written` has them."""
        prompts = [self.vocabulary.prompt(direction, source) for source in sources]
        return self._assessed(prompts, [self.vocabulary.target(target) for target in targets])

    def prior(self, direction: Direction, sources: Sequence[str]) -> np.ndarray:
        """log P(source): of a context when the direction is forward, else of a response."""
        if self._reads_both_ways:  # it cannot predict a source, so it learns to write from none
            return self.score(direction.opposite, [""] * len(sources), sources)
        prompts = [self.vocabulary.prompt(direction, source) for source in sources]
        return self._assessed([prompt[:1] for prompt in prompts], [prompt[1:] for prompt in prompts])[:, 0]

    def _assessed(self, prompts: list[list[int]], targets: list[list[int]]) -> np.ndarray:
        totals = np.zeros((len(prompts), 2))
        sizes = zip(map(len, prompts), (0 if self._pad else len(target) for target in targets), strict=True)
        for alike in grouped(sizes):
            alike.sort(key=lambda row: -len(targets[row]))
            while alike:
                count = max(1, batch_size(SCORED_TOKENS) // len(targets[alike[0]]))
                rows, alike = alike[:count], alike[count:]
                totals[rows] = self._scored([prompts[row] for row in rows], [targets[row] for row in rows])
        return totals

    def _scored(self, prompts: list[list[int]], targets: list[list[int]]) -> np.ndarray:
        """Padding comes after the scored tokens, so it cannot change a score."""
        wanted = padded(targets)
        count, size = wanted.shape
        probabilities, _ = self.runtime.step(np.hstack([prompts, wanted[:, :-1]]), last=size)
        hits = to_numpy(probabilities[np.arange(count)[:, None], np.arange(size), wanted])
        totals = np.log(hits.astype(np.float64) + TINY).sum(1, where=wanted != PAD)
        ends = np.array(list(map(len, targets))) - 1
        return np.column_stack([totals, to_numpy(probabilities[np.arange(count), ends, VERDICT])])


def grouped(keys: Iterable[Hashable]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return groups.values()


def pieces(rows: list[int], size: int) -> Iterator[list[int]]:
    return (rows[at : at + size] for at in range(0, len(rows), size))
