"""Tune a model on model-written contexts, on judged ones of its own, and on telling real pairs from wrong.

python training/dialogue/tune.py WORK_FOLDER START OUTPUT

The judgements go into the likelihood itself, so beam search needs nothing else.
"""

import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from caifeng.models.batches import Pairs, Task, blended, pad
from caifeng.models.folder import GRAPH, ModelFolder
from caifeng.models.metrics.likelihood import of_standard_length
from caifeng.models.networks.architectures import load_network
from caifeng.models.train.recipe import Recipe
from caifeng.models.train.trainer import Trainer
from caifeng.models.vocabulary import Direction

RECIPE = Recipe(steps=2442, step_tokens=16384, rate=0.004, cooldown=1, backward=0.75, epochs=99, patience=99)
SETS = "rehearsal", "written", "judged"
HELD_OUT = 1000


@dataclass(frozen=True)
class Tuning:
    """Each update adds two losses to that of the pairs. A weight is worth so many characters a row."""

    written_share: float = 0.7
    judged_rows: int = 256
    judged_weight: float = 10
    slope: float = 0.4  # of the log-odds of "good" on the log-likelihood
    even: float = -8.0  # the log-likelihood at even odds
    contrast_rows: int = 96
    contrast_weight: float = 25
    choices: int = 4
    temperature: float = 2


TUNING = Tuning()


class Tuner(Trainer):
    def __init__(self, start, work, recipe, tuning):
        real, written, judged = (pd.read_parquet(work / f"{name}.parquet") for name in SETS)
        good = judged[judged.good].drop_duplicates("response")
        written = pd.concat([written, good]).sample(frac=1, random_state=0)
        tasks = [Task(pairs_of(frame), recipe.backward) for frame in (written[HELD_OUT:], real)]
        tasks = blended(tasks, [tuning.written_share, 1 - tuning.written_share])
        held_out = [Task(pairs_of(written[:HELD_OUT]), 1)]
        super().__init__(load_network(start), start.vocabulary, tasks, held_out, recipe)
        self.tuning, self.real = tuning, of_standard_length(pairs_of(real))
        self.judged, self.good = pairs_of(judged), judged.good.to_numpy(np.float32)

    def _step(self, group):
        random = np.random.default_rng([self.recipe.seed, self.position.steps])
        how = self.tuning
        for loss, weight in ((self._judged, how.judged_weight), (self._contrast, how.contrast_weight)):
            (weight * loss(random) / self.recipe.step_tokens).backward()
        super()._step(group)

    def _judged(self, random):
        how = self.tuning
        rows = random.integers(len(self.good), size=how.judged_rows)
        odds = how.slope * (self._likelihoods(self.judged.take(rows)) - how.even)
        good = torch.from_numpy(self.good[rows]).to(self.device)
        return F.binary_cross_entropy_with_logits(odds, good, reduction="sum")

    def _contrast(self, random):
        """A context should be likelier after its own response than after those of other pairs."""
        how = self.tuning
        contexts, responses = self.real.take(random.integers(len(self.real[0]), size=how.contrast_rows))
        shifted = [text for shift in range(how.choices) for text in responses[shift:] + responses[:shift]]
        totals = self._likelihoods(Pairs(contexts * how.choices, shifted))
        return -(totals.view(how.choices, -1) / how.temperature).log_softmax(0)[0].sum()

    def _likelihoods(self, pairs):
        """Of each context after its response."""
        batch = pad(self.vocabulary, [(Task(pairs), Direction.BACKWARD, range(len(pairs.contexts)))])
        tokens, _, target = (torch.from_numpy(array).to(self.device, non_blocking=True) for array in batch)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return -(self.network.losses(tokens) * target).sum(1)

    def _check(self):
        """The held-out loss does not see what the judgements teach, so the last weights are kept."""
        self.position.best_loss = np.inf
        super()._check()


def pairs_of(frame):
    return Pairs(frame.context.tolist(), frame.response.tolist())


def tune(work, start, output, recipe=RECIPE, tuning=TUNING):
    start = ModelFolder.open(start)
    tuner = Tuner(start, work, recipe, tuning)
    output.mkdir(parents=True, exist_ok=True)
    tuner.fit(work / f"{output.name}.pt", lambda share, at: at.steps % 200 or print(at, flush=True))
    entry = {
        "part": "tuning",
        "pairs": tuner.epoch,
        "recipe": asdict(recipe) | asdict(tuning) | {"start": start.name},
        "reached": asdict(tuner.position),
    }
    model = replace(start, path=output, history=[*start.history, entry], system="transformer", signature="")
    weights = {name: value.cpu().numpy() for name, value in tuner.network.state_dict().items()}
    model.save(weights, (start.path / GRAPH).read_bytes())


if __name__ == "__main__":
    tune(*map(Path, sys.argv[1:]))
