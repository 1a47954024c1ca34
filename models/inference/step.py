"""The one step that decoding and scoring need of a runtime, and helpers for its arrays."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

Array = Any  # NumPy's, or a tensor that stays on its GPU until `to_numpy` or `likeliest` takes what is needed
Cache = list[Array]  # the first axis of each is the batch


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else np.asarray(array.cpu())


def likeliest(probabilities: Array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` likeliest tokens of each row, likeliest first, and their probabilities."""
    count = min(count, probabilities.shape[1])
    if not isinstance(probabilities, np.ndarray):
        values, tokens = map(to_numpy, probabilities.topk(count))
        return tokens, values.astype(np.float64)
    tokens = (
        np.argpartition(probabilities, -count)[:, -count:] if count > 1 else probabilities.argmax(1)[:, None]
    )
    values = np.take_along_axis(probabilities, tokens, 1)
    order = np.argsort(-values)
    return np.take_along_axis(tokens, order, 1), np.take_along_axis(values, order, 1).astype(np.float64)


class Runtime(Protocol):
    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        """Probabilities (batch, last, vocabulary) of what follows each of the `last` tokens.

        `tokens` is the whole of each sequence. `cache` covers its beginning, and comes back covering it all.
        """


@dataclass(frozen=True)
class Prompts:
    """The entry of a cache that holds each prompt once, for all its candidates."""

    shared: list[Array]  # each is (prompts, heads, seen, width)
    owners: np.ndarray  # the prompt of each row of the batch, in ascending order

    def __getitem__(self, rows: np.ndarray) -> Self:
        """For these rows. It copies nothing until half of the prompts have no row left."""
        owners = self.owners[rows]
        left, renumbered = np.unique(owners, return_inverse=True)
        if 2 * len(left) > len(self.shared[0]):
            return type(self)(self.shared, owners)
        return type(self)([entry[left] for entry in self.shared], renumbered)

    def inputs(self) -> list[Array]:
        """The grid (prompts, lanes) of rows, each row's slot in the flattened grid, and the shared arrays."""
        rows = np.arange(len(self.owners))
        lanes = rows - np.searchsorted(self.owners, self.owners)
        grid = np.zeros((len(self.shared[0]), lanes.max() + 1), np.int64)
        grid[self.owners, lanes] = rows
        return [grid, self.owners * grid.shape[1] + lanes, *self.shared]


class NetworkRuntime(ABC):
    """A runtime of one network. Where the network allows, the first step's cache becomes `Prompts`."""

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        """`shapes` are those of the network's empty cache."""
        self._shared = sum(len(shape) == 4 for shape in shapes) // 2  # the other half is each row's own
        self._shapes = shapes[2:] if self._shared else shapes  # less the grid and the slots

    @abstractmethod
    def run(self, tokens: np.ndarray, wanted: np.ndarray, cache: Cache) -> tuple[Array, Cache]:
        """The network's `forward`."""

    def empty_cache(self, rows: int) -> Cache:
        empty = [np.zeros((rows, *shape[1:-2], 0, shape[-1]), np.float32) for shape in self._shapes]
        if self._shared:
            return [Prompts(empty[: self._shared], np.arange(rows)), *empty[self._shared :]]
        return empty

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        cache = cache or self.empty_cache(len(tokens))
        if not self._shared:
            return self.run(tokens, _wanted(tokens, last, cache[0].shape[1]), cache)
        prompts, *own = cache
        seen = prompts.shared[0].shape[2] + own[0].shape[2]
        probabilities, grown = self.run(tokens, _wanted(tokens, last, seen), [*prompts.inputs(), *own])
        if seen:
            return probabilities, [prompts, *grown]
        prompts = Prompts(grown[: self._shared], prompts.owners)
        return probabilities, [prompts, *own[: self._shared], *grown[self._shared :]]


def _wanted(tokens: np.ndarray, last: int, seen: int) -> np.ndarray:
    """Where the `last` tokens lie among those that the cache has not seen."""
    unseen = tokens.shape[1] - seen
    return np.arange(unseen - last, unseen)
