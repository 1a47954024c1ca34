"""How well a model predicts real pairs: perplexity, and recall among wrong sources."""

import math
from typing import NamedTuple, Self

import numpy as np

from caifeng.models.batches import Pairs
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.metrics.recall import unbeaten
from caifeng.models.vocabulary import Direction

CONTEXT_CHARS, RESPONSE_CHARS = range(4, 31), range(6, 31)
CHOICES = 10


class Likelihood(NamedTuple):
    perplexity: float  # per character of the target, with the end token
    recall: float  # R@1/10: how often the true source makes the target likelier than nine others do

    @classmethod
    def of(cls, model: DialogueModel, direction: Direction, pairs: Pairs) -> Self:
        sources, targets = pairs.sides(direction)
        true = model.score(direction, sources, targets)
        # Shuffled, each pair borrows the sources of the nine that follow it.
        order = np.random.default_rng(0).permutation(len(sources))
        wrong = ([sources[row] for row in np.roll(order, -shift)] for shift in range(1, CHOICES))
        asked = [targets[row] for row in order]
        hits = unbeaten(lambda some, others: model.score(direction, others, some), asked, true[order], wrong)
        tokens = sum(len(model.vocabulary.target(target)) for target in targets)
        return cls(math.exp(-true.sum() / tokens), float(hits.mean()))


def standard_rows(pairs: Pairs) -> list[int]:
    """Both figures move with length, so they are always taken on pairs within the same bounds."""
    sides = enumerate(zip(*pairs, strict=True))
    return [row for row, (c, r) in sides if len(c) in CONTEXT_CHARS and len(r) in RESPONSE_CHARS]


def of_standard_length(pairs: Pairs) -> Pairs:
    return pairs.take(standard_rows(pairs))
