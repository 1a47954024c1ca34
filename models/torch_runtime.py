"""The decoding step on PyTorch, for a GPU."""

import numpy as np
import torch

from caifeng.models.folder import ModelFolder
from caifeng.models.network import load_network
from caifeng.models.runtime import Cache, wanted


class TorchRuntime:
    def __init__(self, model: ModelFolder, device: str) -> None:
        self._device = device
        self._network = load_network(model).to(device)

    @torch.inference_mode()
    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[np.ndarray, Cache]:
        cache = [torch.as_tensor(entry, device=self._device) for entry in cache or ()]
        cache = cache or self._network.empty_cache(len(tokens))
        inputs = (torch.from_numpy(array).to(self._device) for array in (tokens, wanted(tokens, last, cache)))
        probabilities, cache = self._network(*inputs, cache)
        return probabilities.cpu().numpy(), cache
