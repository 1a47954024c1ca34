"""The safetensors file that holds a classifier's weights."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from caifeng import CaifengError
from caifeng.filters.scorer.classifier import CHANNELS, HIDDEN, TAG_TAPS, TAPS, VOCABULARY
from caifeng.filters.scorer.ngrams import SLOTS

WIDTH = 64  # of a character's embedding
PAIR_WIDTH = 32
MOST_PAIRS = 0xFFFF - 2

# Toxicity models of version 0.1 lack these parts. Filled in like this, they add nothing to a score.
OPTIONAL: dict[str, np.ndarray] = {
    "pair_slots": np.zeros(0, np.uint32),
    "pair_embeddings": np.zeros((2, PAIR_WIDTH), np.int8),
    "pair_taps": np.zeros((PAIR_WIDTH, CHANNELS), np.float16),
    "hidden_means": np.zeros((CHANNELS, HIDDEN), np.float16),
    "reasons": np.zeros((HIDDEN, 0), np.float16),
    "reason_bias": np.zeros(0, np.float16),
}


@dataclass(frozen=True)
class ModelFormat:
    """What one filter's model files hold. A path of None stands for its bundled model."""

    name: str
    bundled: Path
    tags: int = 1  # how many kinds of character it tells apart, besides by the character itself
    reasons: int = 0

    def read_bytes(self, path: Path | None = None) -> bytes:
        try:
            return Path(path or self.bundled).read_bytes()
        except OSError as error:
            raise self._refusal(path, f"cannot be read: {error.strerror}") from error

    def read(self, path: Path | None = None) -> dict[str, np.ndarray]:
        try:
            weights = OPTIONAL | load(self.read_bytes(path))
        except (SafetensorError, KeyError) as error:  # KeyError: a type that NumPy lacks
            raise self._refusal(path, f"is not a {self.name} model") from error
        shapes = self._shapes(min(weights["pair_slots"].size, MOST_PAIRS))
        if not (
            {name: array.shape for name, array in weights.items()} == shapes
            and _are_indices(weights["tokens"], VOCABULARY)
            and _are_indices(weights["pair_slots"], SLOTS)
            and all(np.isfinite(array).all() for array in weights.values())
        ):
            raise self._refusal(path, f"is not a {self.name} model of this version")
        return weights

    def _shapes(self, pairs: int) -> dict[str, tuple[int, ...]]:
        return {
            "ngrams": (SLOTS,),
            "tokens": (0x10000,),
            "embeddings": (VOCABULARY, WIDTH),
            "taps": (WIDTH, TAPS * CHANNELS),
            "tag_taps": (self.tags, TAG_TAPS * CHANNELS),
            "pair_slots": (pairs,),  # the 2-grams that have an embedding
            "pair_embeddings": (2 + pairs, PAIR_WIDTH),  # 0 is a 2-gram that the row repeats, 1 any other
            "pair_taps": (PAIR_WIDTH, CHANNELS),
            "channel_bias": (CHANNELS,),
            "hidden": (
                CHANNELS + 1,
                HIDDEN,
            ),  # for each channel's highest value, then the log length
            "hidden_means": (CHANNELS, HIDDEN),
            "hidden_bias": (HIDDEN,),
            "output": (HIDDEN,),
            "bias": (1,),
            "reasons": (HIDDEN, self.reasons),
            "reason_bias": (self.reasons,),
        }

    def _refusal(self, path: Path | None, cause: str) -> CaifengError:
        return CaifengError(
            f"{path or self.bundled} {cause}. Name a file written by `caifeng train-{self.name}`."
        )


def _are_indices(values: np.ndarray, size: int) -> bool:
    return values.dtype.kind == "u" and bool((values < size).all())
