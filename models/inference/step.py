"""The one step that decoding and scoring need of a runtime, and helpers for its arrays."""

from typing import Any, Protocol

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


def wanted(tokens: np.ndarray, last: int, cache: Cache) -> np.ndarray:
    """Where the `last` tokens lie among those that the cache has not seen."""
    unseen = tokens.shape[1] - cache[0].shape[1]
    return np.arange(unseen - last, unseen)
