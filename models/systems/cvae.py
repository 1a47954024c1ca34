"""A conditional variational autoencoder (Zhao et al. 2017): a latent is drawn to steer each reply."""

from dataclasses import dataclass

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import TwoWays, best_runtime
from caifeng.models.inference.step import Array, Cache, NetworkRuntime
from caifeng.models.systems.system import RerankOptions, Responder, one_network, writer


@dataclass(frozen=True)
class RandomLatent:
    """A runtime that draws the latent: it adds noise, seeded by the prompt, as the cache's last entry."""

    runtime: NetworkRuntime | TwoWays
    seed: int

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        if not cache:
            *cache, empty = self.runtime.empty_cache(len(tokens))
            randoms = (np.random.default_rng([self.seed, *prompt]) for prompt in tokens.tolist())
            cache.append(
                np.stack([random.standard_normal((1, empty.shape[2]), np.float32) for random in randoms])
            )
        return self.runtime.step(tokens, last, cache)


def open_cvae(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    runtime = RandomLatent(best_runtime(folder.built_as("cvae")), decoding.seed)
    return writer(DialogueModel(folder, runtime), decoding)


CVAE = one_network("cvae", "cvae", open=open_cvae)
