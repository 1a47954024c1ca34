"""The decoding step on PyTorch, for a GPU."""

import threading

import numpy as np
import torch

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.step import Array, Cache, wanted
from caifeng.models.networks.architectures import load_network


class TorchRuntime:
    def __init__(self, model: ModelFolder, device: str) -> None:
        self._device = device
        self._network = load_network(model).to(device)
        self._lock = threading.Lock()  # steps side by side would take more memory, and no less time

    @torch.no_grad()
    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        cache = [torch.as_tensor(entry, device=self._device) for entry in cache or ()]
        cache = cache or self._network.empty_cache(len(tokens))
        inputs = (torch.from_numpy(array).to(self._device) for array in (tokens, wanted(tokens, last, cache)))
        with self._lock:
            probabilities, cache = self._network(*inputs, cache)
        return probabilities, cache
