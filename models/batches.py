"""Pairs as an endless, seeded stream of padded batches."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from caifeng.models.framing import hinted
from caifeng.models.vocabulary import MAX_CHARS, PAD, Direction, Vocabulary


class Pairs(NamedTuple):
    contexts: Sequence[str]
    responses: Sequence[str]

    def sides(self, direction: Direction) -> tuple[Sequence[str], Sequence[str]]:
        """The sources and the targets."""
        if direction is Direction.FORWARD:
            return self.contexts, self.responses
        return self.responses, self.contexts

    @classmethod
    def joined(cls, several: Sequence["Pairs"]) -> Self:
        return cls(*([text for side in sides for text in side] for sides in zip(*several, strict=True)))

    def take(self, rows: Sequence[int]) -> "Pairs":
        return Pairs(*([side[row] for row in rows] for side in self))


Hints = Callable[[Pairs], list[str]]  # retrieves a text to append to each context


@dataclass(frozen=True)
class Task:
    """Pairs, and how a network is to learn from them."""

    pairs: Pairs
    backward: float = 0.0  # the chance that a pair is read from response to context
    passes: float = 1.0  # passes over these pairs in one epoch: the task's weight
    real: bool = True  # False if a model wrote the sources; the network then learns only the targets
    framed: Sequence[str] = ()  # the contexts with their earlier turns and prefixes, if they have any
    facts: Sequence[str] = ()  # the fact behind each response, for the system `knowledge`
    hints: Hints | None = None

    def __len__(self) -> int:
        return len(self.pairs.contexts)

    @property
    def draws(self) -> int:
        """Pairs drawn in one epoch."""
        return max(1, round(self.passes * len(self)))

    @property
    def sources(self) -> Sequence[str]:
        return self.framed or self.pairs.contexts

    def take(self, rows: Sequence[int]) -> Self:
        framed, facts = ([texts[row] for row in rows] if texts else () for texts in (self.framed, self.facts))
        return replace(self, pairs=self.pairs.take(rows), framed=framed, facts=facts)

    def examples(self, rows: Sequence[int], direction: Direction) -> tuple[Sequence[str], Sequence[str]]:
        """The sources and the targets."""
        if direction is Direction.BACKWARD:
            return self.pairs.take(rows).sides(direction)
        pairs = Pairs(self.sources, self.pairs.responses).take(rows)
        if self.hints:
            return list(map(hinted, pairs.contexts, self.hints(pairs))), pairs.responses
        return pairs

    def sizes(self) -> np.ndarray:
        """(2, pairs): the tokens of each pair when it is read forward, and backward."""
        lengths = [list(map(len, side)) for side in (self.sources, *self.pairs)]
        sources, contexts, responses = np.minimum(lengths, MAX_CHARS)
        if self.hints:
            sources = sources + responses  # a hint is about as long as the response
        return np.asarray(3 + responses + np.stack([sources, contexts]))  # 3: direction, separator, end

    def split(self, most: int) -> tuple[Self, Self]:
        """The pairs to train on, and a random tenth to hold out: at least one, and at most `most`."""
        order = np.random.default_rng(0).permutation(len(self)).tolist()
        size = max(1, min(most, len(order) // 10))
        return self.take(order[size:]), replace(self.take(order[:size]), passes=1)


def blended(tasks: Sequence[Task], weights: Sequence[float]) -> list[Task]:
    """The tasks, each drawn in proportion to its weight, whatever its size."""
    scale = sum(map(len, tasks)) / sum(weights)
    return [
        replace(task, passes=weight * scale / len(task)) for task, weight in zip(tasks, weights, strict=True)
    ]


def mixed(main: Sequence[Task], extra: Sequence[Task], share: float) -> list[Task]:
    """Both, with `extra` drawn so often that it makes up `share` of an epoch."""
    if not share:
        return list(main)
    scale = share / (1 - share) * sum(task.draws for task in main) / sum(task.draws for task in extra)
    return [*main, *(replace(task, passes=task.passes * scale) for task in extra)]


class TokenBatch(NamedTuple):
    tokens: np.ndarray  # (batch, time)
    source: np.ndarray  # (batch, time - 1): the next token belongs to a real source
    target: np.ndarray  # (batch, time - 1): the next token belongs to the target


def stream(
    tasks: Sequence[Task], vocabulary: Vocabulary, seed: int, skip: int, tokens: int, *, alike: bool = True
) -> Iterator[TokenBatch]:
    """Batches of about `tokens` tokens, less the first `skip`. If `alike`, pairs are grouped by size."""
    known = np.concatenate([task.sizes() for task in tasks], 1)
    owners = np.repeat(np.arange(len(tasks)), [task.draws for task in tasks])
    offsets = np.cumsum([0, *map(len, tasks)])[owners]
    chances = np.array([task.backward for task in tasks])[owners]
    for epoch in itertools.count():
        random = np.random.default_rng([seed, epoch])
        backward = random.random(len(owners)) < chances
        rows = np.concatenate([np.resize(random.permutation(len(task)), task.draws) for task in tasks])
        sizes, order = known[backward.astype(int), offsets + rows], random.permutation(len(rows))
        if alike:
            groups = _by_size(sizes, order, tokens)
        else:
            groups = np.array_split(order, max(1, sizes.sum() // tokens))
        for at in random.permutation(len(groups))[skip:]:
            chosen = defaultdict(list)
            for n in groups[at]:
                chosen[owners[n], Direction.BACKWARD if backward[n] else Direction.FORWARD].append(rows[n])
            yield pad(vocabulary, [(tasks[owner], way, some) for (owner, way), some in chosen.items()])
        skip = max(0, skip - len(groups))


def _by_size(sizes: np.ndarray, order: np.ndarray, tokens: int) -> list[np.ndarray]:
    order = order[np.argsort(-sizes[order], kind="stable")]
    groups, start = [], 0
    while start < len(order):
        groups.append(order[start : start + tokens // sizes[order[start]]])
        start += len(groups[-1])
    return groups


def pad(vocabulary: Vocabulary, chosen: Sequence[tuple[Task, Direction, Sequence[int]]]) -> TokenBatch:
    sequences, starts, real = [], [], []
    for task, direction, rows in chosen:
        for source, target in zip(*task.examples(rows, direction), strict=True):
            prompt = vocabulary.prompt(direction, source)
            sequences.append(prompt + vocabulary.target(target))
            starts.append([len(prompt)])
            real.append([task.real])
    tokens = padded(sequences)
    source_side = np.arange(1, tokens.shape[1]) < np.array(starts)
    return TokenBatch(tokens, source_side & np.array(real), ~source_side & (tokens[:, 1:] != PAD))


def padded(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    tokens = np.full((len(sequences), max(map(len, sequences))), PAD, np.int64)
    for row, sequence in zip(tokens, sequences, strict=True):
        row[: len(sequence)] = sequence
    return tokens
