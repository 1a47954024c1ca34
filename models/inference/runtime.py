"""ONNX Runtime, and the choice between it and PyTorch on a GPU."""

import ctypes
import functools
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from caifeng.models.folder import AIDS, GRAPH, INT8_GRAPH, ModelFolder
from caifeng.models.inference.step import Array, Cache, NetworkRuntime
from caifeng.models.vocabulary import Direction

GPU_SCALE = 8  # a GPU takes batches this many times as large in about the same time


def _open_session(graph: bytes, weights: dict[str, Any]) -> Any:
    """Each call uses only its caller's thread: a batch on each core is faster than one batch on all."""
    import onnxruntime as ort

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # no two steps have the same shapes
    options.add_external_initializers(list(weights), list(weights.values()))
    return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxRuntime(NetworkRuntime):
    def __init__(self, model: ModelFolder, *, int8: bool = False) -> None:
        import onnxruntime as ort

        graph, weights = (INT8_GRAPH, model.rounded_weights()) if int8 else (GRAPH, model.weights())
        # The session does not keep these alive.
        self._weights = {
            name: ort.OrtValue.ortvalue_from_numpy(value)
            for name, value in weights.items()
            if not name.startswith(AIDS)
        }
        self._session = _open_session((model.path / graph).read_bytes(), self._weights)
        self._names = [entry.name for entry in self._session.get_inputs()]
        super().__init__([tuple(entry.shape) for entry in self._session.get_inputs()[2:]])

    def run(self, tokens: np.ndarray, wanted: np.ndarray, cache: Cache) -> tuple[np.ndarray, Cache]:
        feed = dict(zip(self._names, [tokens, wanted, *cache], strict=True))
        probabilities, *cache = self._session.run(None, feed)
        return probabilities, cache


class TwoWays:
    """A network for each direction. The rows of one step all go the same way."""

    def __init__(self, model: ModelFolder, *, int8: bool = False) -> None:
        self._runtimes = {way: best_runtime(model.facing(way), int8=int8) for way in Direction}

    def empty_cache(self, rows: int) -> Cache:
        return self._runtimes[Direction.FORWARD].empty_cache(rows)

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


def best_runtime(model: ModelFolder, *, int8: bool = False) -> NetworkRuntime | TwoWays:
    if "backward" in model.parts:
        return TwoWays(model, int8=int8)
    if has_gpu():
        from caifeng.models.inference.torch_runtime import TorchRuntime

        return TorchRuntime(model, "cuda")
    return OnnxRuntime(model, int8=int8)
