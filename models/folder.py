"""A trained model on disk."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from caifeng import CaifengError
from caifeng.models.vocabulary import Direction, Vocabulary

BUNDLED = Path(__file__).parent / "data" / "bundled"
CONFIG, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "step.onnx"
FORMAT = 1
ARCHITECTURES = {"transformer": "transformer.Transformer"}
PARTS = ("backward",)  # other networks that a model may hold, each in a model folder of this name


def write_whole(path: Path, text: str) -> None:
    """After a kill, the file is whole or absent."""
    path.with_suffix(".tmp").write_text(text, "utf-8")
    path.with_suffix(".tmp").replace(path)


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
    architecture: str = "transformer"
    signature: str = ""  # of the data and settings that it was trained with
    parts: dict[str, "ModelFolder"] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """The model at `path`, or the bundled one."""
        if path is None or (path == Path("bundled") and not (path / CONFIG).exists()):
            path = BUNDLED
        for name in (CONFIG, WEIGHTS, GRAPH):
            if not (path / name).is_file():
                raise CaifengError(f"{path} has no {name}. Name a folder that `caifeng train` finished.")
        config = json.loads((path / CONFIG).read_bytes())
        if config["format"] > FORMAT:
            raise CaifengError(f"{path} was trained by a newer caifeng. Upgrade to use it.")
        shape, vocabulary = Shape(**config["shape"]), Vocabulary(config["characters"])
        names = {key: config[key] for key in ("architecture", "signature") if key in config}
        parts = {name: ModelFolder.open(path / name) for name in PARTS if name in config.get("parts", ())}
        return cls(path, shape, vocabulary, config["history"], **names, parts=parts)

    def facing(self, direction: Direction) -> "ModelFolder":
        """The one network that serves this direction."""
        backward = self.parts.get("backward") if direction is Direction.BACKWARD else None
        return backward or replace(self, parts={})

    def weights(self) -> dict[str, np.ndarray]:
        stored = safetensors.numpy.load_file(self.path / WEIGHTS)
        return {name: value.astype(np.float32) for name, value in stored.items()}

    @cached_property
    def digest(self) -> str:
        with (self.path / WEIGHTS).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update("".join(part.digest for part in self.parts.values()).encode())
        return digest.hexdigest()

    @property
    def name(self) -> str:
        """What exported pairs give as their `model`: it changes whenever the weights do."""
        return f"{self.path.resolve().name}-{self.digest[:8]}"

    def save(self, weights: dict[str, np.ndarray], graph: bytes) -> None:
        halves = {name: value.astype(np.float16) for name, value in weights.items()}
        (self.path / WEIGHTS).write_bytes(safetensors.numpy.save(halves))
        (self.path / GRAPH).write_bytes(graph)
        self._write_config(self.path)

    def copy(self, path: Path) -> None:
        """Gather the model and its parts, wherever they lie, in one folder."""
        path.mkdir(parents=True, exist_ok=True)
        for name in (WEIGHTS, GRAPH):
            shutil.copyfile(self.path / name, path / name)
        for name, part in self.parts.items():
            part.copy(path / name)
        self._write_config(path)

    def _write_config(self, path: Path) -> None:
        """It goes last, so that a folder that was written only in part does not open."""
        config = {
            "format": FORMAT,
            "architecture": self.architecture,
            "shape": asdict(self.shape),
            "parts": list(self.parts),
            "signature": self.signature,
            "history": self.history,
            "characters": self.vocabulary.characters,
        }
        write_whole(path / CONFIG, json.dumps(config, ensure_ascii=False, indent=1) + "\n")
