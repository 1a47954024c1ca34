"""ONNX Runtime, and the choice between it and PyTorch on a GPU."""

import ctypes
import functools
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from caifeng.models.folder import AIDS, GRAPH, ModelFolder
from caifeng.models.inference.step import Array, Cache, Runtime, wanted
from caifeng.models.vocabulary import Direction

GPU_SCALE = 8  # a GPU takes batches this many times as large in about the same time


def open_session(graph: bytes, weights: dict[str, Any] | None = None) -> Any:
    """Each call uses only its caller's thread: a batch on each core is faster than one batch on all."""
    import onnxruntime as ort

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # no two steps have the same shapes
    if weights:
        options.add_external_initializers(list(weights), list(weights.values()))
    return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxRuntime:
    def __init__(self, model: ModelFolder, graph: str = GRAPH) -> None:
        import onnxruntime as ort

        weights = {name: value for name, value in model.weights().items() if not name.startswith(AIDS)}
        # The session does not keep these alive.
        self._weights = {name: ort.OrtValue.ortvalue_from_numpy(value) for name, value in weights.items()}
        self._session = open_session((model.path / graph).read_bytes(), self._weights)
        self._inputs = self._session.get_inputs()

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[np.ndarray, Cache]:
        cache = cache or [
            np.zeros((len(tokens), 0, entry.shape[2]), np.float32) for entry in self._inputs[2:]
        ]
        values = [tokens, wanted(tokens, last, cache), *cache]
        feed = {entry.name: value for entry, value in zip(self._inputs, values, strict=True)}
        probabilities, *cache = self._session.run(None, feed)
        return probabilities, cache


class TwoWays:
    """A network for each direction. The rows of one step all go the same way."""

    def __init__(self, model: ModelFolder) -> None:
        self._runtimes = {way: best_runtime(model.facing(way)) for way in Direction}

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        return self._runtimes[Direction(tokens[0, 0])].step(tokens, last, cache)


@functools.cache
def has_gpu() -> bool:
    # Importing PyTorch takes seconds, so first see whether NVIDIA's driver is there at all.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not find_spec("torch"):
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
