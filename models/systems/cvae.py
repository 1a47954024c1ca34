"""A conditional variational autoencoder (Zhao et al. 2017): a latent is drawn to steer each reply."""

from dataclasses import dataclass

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import Array, Cache, Runtime, best_runtime
from caifeng.models.systems.system import Choosing, Responder, plain, writer


@dataclass(frozen=True)
class Drawing:
    """Puts each prompt's own noise at the end of its cache. Without any, the latent is its prior's mean."""

    runtime: Runtime
    seed: int

    def step(self, tokens: np.ndarray, last: int = 1, cache: Cache | None = None) -> tuple[Array, Cache]:
        if not cache:
            *cache, empty = self.runtime.step(np.ascontiguousarray(tokens[:, :1]))[1]
            randoms = (np.random.default_rng([self.seed, *prompt]) for prompt in tokens.tolist())
            cache.append(
                np.stack([random.standard_normal((1, empty.shape[2]), np.float32) for random in randoms])
            )
        return self.runtime.step(tokens, last, cache)


def draw(folder: ModelFolder, how: Decoding, choosing: Choosing) -> Responder:
    return writer(DialogueModel(folder, Drawing(best_runtime(folder.built_as("cvae")), how.seed)), how)


CVAE = plain("cvae", "cvae", open=draw)
