"""A trained model on disk."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from caifeng import CaifengError
from caifeng.models.vocabulary import Vocabulary

BUNDLED = Path(__file__).parent / "data" / "bundled"
CONFIG, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "step.onnx"
FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The size of a new network."""

    width: int = field(default=384, metadata={"help": "Width of a new network, a multiple of 64."})
    layers: int = field(default=4, metadata={"help": "Layers of a new network."})
    inner: int = field(default=1024, metadata={"help": "Width of its feed-forward blocks."})
    vocabulary: int = field(default=4608, metadata={"help": "Most tokens that it knows."})

    def __post_init__(self) -> None:
        if self.width % 64 or min(self.width, self.layers, self.inner) < 1 or self.vocabulary < 16:
            raise ValueError("width is a multiple of 64, sizes are positive and vocabulary is 16 or more")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    shape: Shape
    vocabulary: Vocabulary
    history: list[dict[str, Any]]  # one entry for each training that the weights went through

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """The model at `path`, or the bundled one."""
        path = path or BUNDLED
        for name in (CONFIG, WEIGHTS, GRAPH):
            if not (path / name).is_file():
                raise CaifengError(f"{path} has no {name}. Name a folder that `caifeng train` finished.")
        config = json.loads((path / CONFIG).read_bytes())
        if config["format"] > FORMAT:
            raise CaifengError(f"{path} was trained by a newer caifeng. Upgrade to use it.")
        return cls(path, Shape(**config["shape"]), Vocabulary(config["characters"]), config["history"])

    def weights(self) -> dict[str, np.ndarray]:
        stored = safetensors.numpy.load_file(self.path / WEIGHTS)
        return {name: value.astype(np.float32) for name, value in stored.items()}

    @cached_property
    def digest(self) -> str:
        with (self.path / WEIGHTS).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def name(self) -> str:
        """What exported pairs give as their `model`: it changes whenever the weights do."""
        return f"{self.path.resolve().name}-{self.digest[:8]}"

    def save(self, weights: dict[str, np.ndarray], graph: bytes) -> None:
        config = {
            "format": FORMAT,
            "shape": asdict(self.shape),
            "history": self.history,
            "characters": self.vocabulary.characters,
        }
        halves = {name: value.astype(np.float16) for name, value in weights.items()}
        # The config goes last, so that a folder that was written only in part does not open.
        (self.path / CONFIG).unlink(missing_ok=True)
        (self.path / WEIGHTS).write_bytes(safetensors.numpy.save(halves))
        (self.path / GRAPH).write_bytes(graph)
        (self.path / CONFIG).write_text(json.dumps(config, ensure_ascii=False, indent=1) + "\n", "utf-8")
