"""One training's data, settings and work folder, and the fitting of one network within it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from caifeng.models.batches import Task
from caifeng.models.folder import CONFIG, GRAPH, ModelFolder, Shape
from caifeng.models.graph import export_graph
from caifeng.models.network import Network, new_network
from caifeng.models.recipe import Recipe
from caifeng.models.trainer import Position, Trainer
from caifeng.models.vocabulary import RESERVED, Vocabulary

MAX_HELD_OUT = 1000

Report = Callable[[str, float, Position | None], None]  # the work in hand, and the share of it that is done


@dataclass(frozen=True, kw_only=True)
class Job:
    real: Sequence[Task]
    sentences: Sequence[str]
    recipe: Recipe
    shape: Shape
    vocabulary: Vocabulary
    start: ModelFolder | None
    folder: Path  # what is finished here is not done again
    report: Report
    name: str = ""

    def part(self, name: str, share: float, **changes: Any) -> Self:
        """A piece of this job, with a share of its budget and these changes to its recipe."""
        recipe = replace(self.recipe.portion(share), **changes)
        folder = self.folder / name.replace(" ", "-")
        return replace(self, name=f"{self.name}, {name}".removeprefix(", "), recipe=recipe, folder=folder)

    def tasks(self) -> list[Task]:
        return [replace(task, backward=self.recipe.backward) for task in self.real]

    def fit(self, tasks: Sequence[Task], architecture: str) -> ModelFolder:
        """Train one network, going on from its checkpoint if there is one."""
        if (self.folder / CONFIG).exists():
            return ModelFolder.open(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        network = self._first_network(architecture)
        kept, held = zip(*(_hold_out(task, MAX_HELD_OUT // len(tasks)) for task in tasks), strict=True)
        trainer, checkpoint = Trainer(network, self.vocabulary, kept, held, self.recipe), "checkpoint.pt"
        trainer.fit(self.folder / checkpoint, lambda *done: self.report(self.name or "training", *done))

        entry = {
            "part": self.name,
            "pairs": sum(task.draws for task in tasks),
            "recipe": asdict(self.recipe) | {"start": self.start and self.start.name},
            "reached": asdict(trainer.position),
        }
        history = [*(self.start.history if self.start else []), entry]
        model = ModelFolder(self.folder, self.shape, self.vocabulary, history, architecture)
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        model.save(weights, self._graph(architecture))
        (self.folder / checkpoint).unlink()
        return model

    def _graph(self, architecture: str) -> bytes:
        """A graph holds no weights, and exporting one takes many seconds, so networks alike share it."""
        if self.start and (self.start.architecture, self.start.shape) == (architecture, self.shape):
            return (self.start.path / GRAPH).read_bytes()
        return _exported(architecture, self.shape)

    @torch.no_grad()
    def _first_network(self, architecture: str) -> Network:
        torch.manual_seed(self.recipe.seed)
        network = new_network(architecture, self.shape)
        weights = network.state_dict()
        if self.start:
            for name, value in self.start.weights().items():
                if name in weights and weights[name].shape == value.shape:
                    weights[name].copy_(torch.from_numpy(value))
        elif self.recipe.embeddings:
            _borrow_embeddings(network, self.vocabulary, self.recipe.embeddings)
        return network


@cache
def _exported(architecture: str, shape: Shape) -> bytes:
    return export_graph(new_network(architecture, shape))


def _hold_out(task: Task, most: int) -> tuple[Task, Task]:
    order = np.random.default_rng(0).permutation(len(task)).tolist()
    size = max(1, min(most, len(order) // 10))
    return task.take(order[size:]), replace(task.take(order[:size]), passes=1)


def _borrow_embeddings(network: Network, vocabulary: Vocabulary, bert: str) -> None:
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    ids = AutoTokenizer.from_pretrained(bert).get_vocab()
    known = {RESERVED + at: ids[c] for at, c in enumerate(vocabulary.characters) if c in ids}
    vectors = AutoModel.from_pretrained(bert).get_input_embeddings().weight[list(known.values())]
    vectors = vectors - vectors.mean(0)
    reduced = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: network.embedding.shape[1]].T
    network.embedding[list(known), : reduced.shape[1]] = reduced * network.embedding.std() / reduced.std()
