"""Pairs as an endless, seeded stream of padded batches."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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

    def take(self, rows: Sequence[int]) -> "Pairs":
        return Pairs(*([side[row] for row in rows] for side in self))


@dataclass(frozen=True)
class Task:
    """Pairs, and how a network is to learn from them."""

    pairs: Pairs
    backward: float = 0.0  # the chance that a pair is read from response to context
    passes: float = 1.0  # over these pairs in an epoch, which is how tasks are weighted
    real: bool = True  # else a model wrote the sources, and they are read but not learnt

    def __len__(self) -> int:
        return len(self.pairs.contexts)

    @property
    def draws(self) -> int:
        return max(1, round(self.passes * len(self)))

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, pairs=self.pairs.take(rows))

    def example(self, row: int, direction: Direction) -> tuple[str, str]:
        sources, targets = self.pairs.sides(direction)
        return sources[row], targets[row]

    def sizes(self) -> np.ndarray:
        return np.asarray(3 + np.minimum([list(map(len, side)) for side in self.pairs], MAX_CHARS).sum(0))


def mixed(main: Sequence[Task], extra: Sequence[Task], share: float) -> list[Task]:
    """Both, with `extra` drawn so often that it makes up `share` of an epoch."""
    scale = share / (1 - share) * sum(task.draws for task in main) / sum(task.draws for task in extra)
    return [*main, *(replace(task, passes=task.passes * scale) for task in extra if share)]


class Batch(NamedTuple):
    tokens: np.ndarray  # (batch, time)
    source: np.ndarray  # (batch, time - 1): the next token belongs to a real source
    target: np.ndarray  # (batch, time - 1): the next token belongs to the target


def stream(tasks: Sequence[Task], vocabulary: Vocabulary, seed: int, skip: int) -> Iterator[Batch]:
    """Batches from number `skip` on."""
    known = [task.sizes() for task in tasks]
    owners = np.repeat(np.arange(len(tasks)), [task.draws for task in tasks])
    chances = np.array([task.backward for task in tasks])[owners]
    for epoch in itertools.count():
        random = np.random.default_rng([seed, epoch])
        ways = np.where(random.random(len(owners)) < chances, Direction.BACKWARD, Direction.FORWARD)
        drawn = [np.resize(random.permutation(len(task)), task.draws) for task in tasks]
        rows = np.concatenate(drawn)
        sizes = np.concatenate([size[some] for size, some in zip(known, drawn, strict=True)])
        groups = _by_size(sizes, random.permutation(len(sizes)))
        for at in random.permutation(len(groups))[skip:]:
            yield _pad(vocabulary, [(tasks[owners[n]], rows[n], Direction(ways[n])) for n in groups[at]])
        skip = max(0, skip - len(groups))


def _by_size(sizes: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    order = order[np.argsort(-sizes[order], kind="stable")]
    groups, start = [], 0
    while start < len(order):
        groups.append(order[start : start + BATCH_TOKENS // sizes[order[start]]])
        start += len(groups[-1])
    return groups


def _pad(vocabulary: Vocabulary, chosen: list[tuple[Task, int, Direction]]) -> Batch:
    sequences, starts = [], []
    for task, row, direction in chosen:
        source, target = task.example(row, direction)
        prompt = vocabulary.prompt(direction, source)
        sequences.append(prompt + vocabulary.target(target))
        starts.append([len(prompt)])
    tokens = padded(sequences)
    source_side = np.arange(1, tokens.shape[1]) < np.array(starts)
    real = np.array([[task.real] for task, _, _ in chosen])
    return Batch(tokens, source_side & real, ~source_side & (tokens[:, 1:] != PAD))


def padded(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    tokens = np.full((len(sequences), max(map(len, sequences))), PAD, np.int64)
    for row, sequence in zip(tokens, sequences, strict=True):
        row[: len(sequence)] = sequence
    return tokens
