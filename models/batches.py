"""Pairs as an endless, seeded stream of padded batches."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caifeng.models.vocabulary import MAX_CHARS, PAD, Direction, Vocabulary

BATCH_TOKENS = 2048  # small enough for a CPU's cache; a step adds up several


class Pairs(NamedTuple):
    contexts: Sequence[str]
    responses: Sequence[str]

    def sides(self, direction: Direction) -> tuple[Sequence[str], Sequence[str]]:
        """The sources and the targets."""
        if direction is Direction.FORWARD:
            return self.contexts, self.responses
        return self.responses, self.contexts


class Batch(NamedTuple):
    tokens: np.ndarray  # (batch, time)
    source: np.ndarray  # (batch, time - 1): the next token belongs to the source
    target: np.ndarray  # (batch, time - 1): the next token belongs to the target


def stream(pairs: Pairs, vocabulary: Vocabulary, backward: float, seed: int, skip: int) -> Iterator[Batch]:
    """Batches from number `skip` on. In each epoch, a pair is read backward with chance `backward`."""
    sizes = 3 + np.minimum([list(map(len, side)) for side in pairs], MAX_CHARS).sum(0)
    for epoch in itertools.count():
        random = np.random.default_rng([seed, epoch])
        directions = np.where(random.random(len(sizes)) < backward, Direction.BACKWARD, Direction.FORWARD)
        groups = _by_size(sizes, random.permutation(len(sizes)))
        for at in random.permutation(len(groups))[skip:]:
            yield _pad(pairs, vocabulary, [(row, Direction(directions[row])) for row in groups[at]])
        skip = max(0, skip - len(groups))


def _by_size(sizes: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    order = order[np.argsort(-sizes[order], kind="stable")]
    groups, start = [], 0
    while start < len(order):
        groups.append(order[start : start + BATCH_TOKENS // sizes[order[start]]])
        start += len(groups[-1])
    return groups


def _pad(pairs: Pairs, vocabulary: Vocabulary, chosen: list[tuple[int, Direction]]) -> Batch:
    prompts = [vocabulary.prompt(way, pairs.sides(way)[0][row]) for row, way in chosen]
    targets = [vocabulary.target(pairs.sides(way)[1][row]) for row, way in chosen]
    tokens = padded([prompt + target for prompt, target in zip(prompts, targets, strict=True)])
    source = np.arange(1, tokens.shape[1]) < np.array([[len(prompt)] for prompt in prompts])
    return Batch(tokens, source, ~source & (tokens[:, 1:] != PAD))


def padded(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    tokens = np.full((len(sequences), max(map(len, sequences))), PAD, np.int64)
    for row, sequence in zip(tokens, sequences, strict=True):
        row[: len(sequence)] = sequence
    return tokens
