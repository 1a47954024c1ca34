"""The decoding step on PyTorch, for a GPU."""

import threading

import numpy as np
import torch

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.step import Array, Cache, NetworkRuntime
from caifeng.models.networks.architectures import load_network


class TorchRuntime(NetworkRuntime):
    def __init__(self, model: ModelFolder, device: str) -> None:
        self._device = device
        self._network = load_network(model).to(device)
        self._lock = threading.Lock()  # steps side by side would take more memory, and no less time
        super().__init__([tuple(entry.shape) for entry in self._network.empty_cache(0)])

    @torch.no_grad()
    def run(self, tokens: np.ndarray, wanted: np.ndarray, cache: Cache) -> tuple[Array, Cache]:
        inputs = [torch.as_tensor(array, device=self._device) for array in (tokens, wanted, *cache)]
        with self._lock:
            probabilities, cache = self._network(inputs[0], inputs[1], inputs[2:])
        return probabilities, cache
