"""One training's data, settings and work folder, as a system sees them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ARRAY, CONFIG, TEXTS, ModelFolder, Shape
from caifeng.models.framing import Framing
from caifeng.models.train.position import Position, Report
from caifeng.models.train.recipe import Recipe
from caifeng.models.vocabulary import Vocabulary
from caifeng.models.weights import Weights


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    """What a system needs to train: the data, the budget, a vocabulary and a work folder.

    `Training` makes one and hands it to the system, which splits it into a `part` for each network to `fit`.
    """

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

    def attach(
        self, model: ModelFolder, texts: Sequence[str] = (), array: np.ndarray | None = None
    ) -> ModelFolder:
        """The model, with these texts and this array stored beside its weights."""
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
        """Train one network, or go on from its checkpoint. `begin` gives first weights to use instead."""
        from caifeng.models.train import fitting  # imports PyTorch

        if (self.folder / CONFIG).exists():
            return ModelFolder.open(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        network = fitting.first_network(architecture, self.shape, self.vocabulary, self.recipe, self.start)
        fitting.set_weights(network, begin(fitting.weights_of(network)))
        checkpoint, report = self.folder / "checkpoint.pt", partial(self.report, self.name or "training")
        reached = fitting.fit_network(network, self.vocabulary, tasks, self.recipe, checkpoint, report)
        model = self.model(architecture, sum(task.draws for task in tasks), reached)
        model.save(fitting.weights_of(network), fitting.graphs_of(architecture, self.shape, self.start))
        checkpoint.unlink()
        return model

    def model(self, architecture: str, pairs: int, reached: Position) -> ModelFolder:
        """The model that this job made, with its entry in the history. It is not yet saved."""
        entry = {
            "part": self.name,
            "pairs": pairs,
            "recipe": asdict(self.recipe) | {"start": self.start and self.start.name},
            "reached": asdict(reached),
        }
        history = [*(self.start.history if self.start else []), entry]
        return ModelFolder(self.folder, self.shape, self.vocabulary, history, architecture, self.framing)
