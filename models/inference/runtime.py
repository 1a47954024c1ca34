"""The one step that decoding and scoring need of a model, and ONNX Runtime's way to take it."""

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from caifeng.models.folder import AIDS, GRAPH, ModelFolder
from caifeng.models.vocabulary import Direction

GPU_SCALE = 8  # a GPU takes batches this many times as large in about the same time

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


class OnnxRuntime:
    """Each call runs on its caller's thread: many small batches side by side beat one batch spread thin."""

    def __init__(self, model: ModelFolder) -> None:
        import onnxruntime as ort

        ort.disable_telemetry_events()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # no two steps have the same shapes
        weights = {name: value for name, value in model.weights().items() if not name.startswith(AIDS)}
        self._weights = [ort.OrtValue.ortvalue_from_numpy(value) for value in weights.values()]  # kept alive
        options.add_external_initializers(list(weights), self._weights)
        self._session = ort.InferenceSession(
            (model.path / GRAPH).read_bytes(), options, ["CPUExecutionProvider"]
        )
        self._inputs = self._session.get_inputs()

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[np.ndarray, Cache]:
        cache = cache or [
            np.zeros((len(tokens), 0, entry.shape[2]), np.float32) for entry in self._inputs[2:]
        ]
        values = [tokens, wanted(tokens, last, cache), *cache]
        feed = {entry.name: value for entry, value in zip(self._inputs, values, strict=True)}
        probabilities, *cache = self._session.run(None, feed)
        return probabilities, cache


def wanted(tokens: np.ndarray, last: int, cache: Cache) -> np.ndarray:
    """Where the `last` tokens lie among those that the cache has not seen."""
    unseen = tokens.shape[1] - cache[0].shape[1]
    return np.arange(unseen - last, unseen)


class TwoWays:
    """A network for each direction. The rows of one step all go the same way."""

    def __init__(self, model: ModelFolder) -> None:
        self._runtimes = {way: best_runtime(model.facing(way)) for way in Direction}

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        return self._runtimes[Direction(tokens[0, 0])].step(tokens, last, cache)


@functools.cache
def has_gpu() -> bool:
    # Importing PyTorch takes seconds, so first see whether there is a driver at all.
    if not (Path("/dev/nvidiactl").exists() and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()


def batch_size(on_cpu: int) -> int:
    return on_cpu * GPU_SCALE if has_gpu() else on_cpu


def best_runtime(model: ModelFolder) -> Runtime:
    if "backward" in model.parts:
        return TwoWays(model)
    if has_gpu():
        from caifeng.models.inference.torch_runtime import TorchRuntime

        return TorchRuntime(model, "cuda")
    return OnnxRuntime(model)
