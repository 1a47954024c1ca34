"""One training's data, settings and work folder, and the fitting of one network within it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from caifeng import CaifengError
from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ARRAY, CONFIG, GRAPH, TEXTS, ModelFolder, Shape
from caifeng.models.framing import Framing
from caifeng.models.networks.graph import export_graph
from caifeng.models.networks.network import Network, new_network
from caifeng.models.systems.system import System
from caifeng.models.train.recipe import Recipe
from caifeng.models.train.trainer import Position, Trainer
from caifeng.models.vocabulary import RESERVED, Vocabulary

MAX_HELD_OUT = 1000

Report = Callable[[str, float, Position | None], None]  # the work in hand, and the share of it that is done
Weights = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Job:
    real: Sequence[Task]
    sentences: Sequence[str]
    recipe: Recipe
    shape: Shape
    vocabulary: Vocabulary
    start: ModelFolder | None
    given: Sequence[ModelFolder]
    framing: Framing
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

    def sample(self, size: int) -> Pairs:
        """Some of the real pairs, as they are read forward."""
        pairs = Pairs.joined([Pairs(task.sources, task.pairs.responses) for task in self.real])
        return pairs.take(np.random.default_rng(0).permutation(len(pairs.contexts))[:size].tolist())

    def missing(self, system: System) -> int:
        """How many of the models that it needs must be trained."""
        return len(set(system.needs) - {model.system for model in self.given})

    def need(self, system: System, share: float) -> ModelFolder:
        """The given model of this system, or else one trained with a share of the budget."""
        given = [model for model in self.given if model.system == system.name]
        return given[0] if given else replace(system.train(self.part(system.name, share)), system=system.name)

    def attach(
        self, model: ModelFolder, texts: Sequence[str] = (), array: np.ndarray | None = None
    ) -> ModelFolder:
        """The model, with what else its system keeps."""
        files = {}
        if texts:
            files[TEXTS] = self.folder / TEXTS
            files[TEXTS].write_text(json.dumps(texts, ensure_ascii=False, indent=0), "utf-8")
        if array is not None:
            files[ARRAY] = self.folder / ARRAY
            np.save(files[ARRAY], array)
        return replace(model, files=files)

    def fit(
        self, tasks: Sequence[Task], architecture: str, begin: Callable[[Weights], Weights] = lambda first: {}
    ) -> ModelFolder:
        """Train one network, or go on from its checkpoint. `begin` changes its first weights."""
        if (self.folder / CONFIG).exists():
            return ModelFolder.open(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        network = self._first_network(architecture, begin)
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
        model = ModelFolder(self.folder, self.shape, self.vocabulary, history, architecture, self.framing)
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
    def _first_network(self, architecture: str, begin: Callable[[Weights], Weights]) -> Network:
        torch.manual_seed(self.recipe.seed)
        network = new_network(architecture, self.shape)
        weights = network.state_dict()
        if self.start:
            for name, value in self.start.weights().items():
                if name in weights and weights[name].shape == value.shape:
                    weights[name].copy_(torch.from_numpy(value))
        elif self.recipe.embeddings:
            _borrow_embeddings(network, self.vocabulary, self.recipe.embeddings)
        for name, value in begin({name: value.numpy() for name, value in weights.items()}).items():
            weights[name].copy_(torch.from_numpy(value))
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
    try:
        tokenizer, model = AutoTokenizer.from_pretrained(bert), AutoModel.from_pretrained(bert)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(". ")
        raise CaifengError(f"{bert} cannot be loaded: {cause}. Check --embeddings.") from None
    ids = tokenizer.get_vocab()
    known = {RESERVED + at: ids[c] for at, c in enumerate(vocabulary.characters) if c in ids}
    vectors = model.get_input_embeddings().weight[list(known.values())]
    vectors = vectors - vectors.mean(0)
    reduced = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: network.embedding.shape[1]].T
    network.embedding[list(known), : reduced.shape[1]] = reduced * network.embedding.std() / reduced.std()
