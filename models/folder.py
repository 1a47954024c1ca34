"""A trained model on disk."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import safetensors.numpy

from caifeng import CaifengError
from caifeng.models.framing import Framing
from caifeng.models.vocabulary import Direction, Vocabulary

BUNDLED = Path(__file__).parent / "data" / "bundled"
CONFIG, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "step.onnx"
FORMAT = 1
ARCHITECTURES = {
    "transformer": "networks.transformer.Transformer",
    "cvae": "networks.cvae.Cvae",
    "nrm-glo": "networks.nrm.Global",
    "nrm-loc": "networks.nrm.Local",
    "nrm-hyb": "networks.nrm.Hybrid",
    "poly-encoder": "networks.poly_encoder.PolyEncoder",
}
AIDS = "aids."  # begins the names of weights that only training uses
PARTS = ("backward", "language-model", "retriever")  # other networks of a model, each in a model folder
FILES = TEXTS, ARRAY = "texts.json", "array.npy"  # what else a system may keep

Entry = TypeVar("Entry")


def is_bundled(path: Path | None) -> bool:
    return path is None or (path == Path("bundled") and not (path / CONFIG).exists())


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
    codes: int = field(default=64, metadata={"help": "Codes of a poly-encoder; 1 makes it a bi-encoder."})

    def __post_init__(self) -> None:
        if (
            self.width % 64
            or min(self.width, self.layers, self.inner, self.codes) < 1
            or self.vocabulary < 16
        ):
            raise ValueError("width is a multiple of 64, sizes are positive and vocabulary is 16 or more")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    shape: Shape
    vocabulary: Vocabulary
    history: list[dict[str, Any]]  # one entry for each training that the weights went through
    architecture: str = "transformer"
    framing: Framing = field(default_factory=Framing)
    system: str = "transformer"
    signature: str = ""  # of the data and settings that it was trained with
    parts: dict[str, "ModelFolder"] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """The model at `path`, or the bundled one."""
        if path is None or is_bundled(path):
            path = BUNDLED
        for name in (CONFIG, WEIGHTS, GRAPH):
            if not (path / name).is_file():
                raise CaifengError(f"{path} has no {name}. Name a folder that `caifeng train` finished.")
        try:
            with safetensors.safe_open(path / WEIGHTS, "numpy"):
                return cls._described(path, json.loads((path / CONFIG).read_bytes()))
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise CaifengError(f"{path} is a damaged model ({error}). Copy or train it again.") from None

    @classmethod
    def _described(cls, path: Path, config: dict[str, Any]) -> Self:
        if config["format"] > FORMAT:
            raise CaifengError(f"{path} was trained by a newer caifeng. Upgrade to use it.")
        shape, vocabulary = Shape(**config["shape"]), Vocabulary(config["characters"])
        names = {key: config[key] for key in ("architecture", "system", "signature") if key in config}
        parts = {name: ModelFolder.open(path / name) for name in PARTS if name in config.get("parts", ())}
        files = {name: path / name for name in FILES if name in config.get("files", ())}
        framing = Framing(**config.get("framing", {}))
        return cls(
            path, shape, vocabulary, config["history"], **names, framing=framing, parts=parts, files=files
        )

    def part(self, name: str) -> "ModelFolder":
        return self._held(self.parts, name)

    def texts(self) -> list[str]:
        return list(json.loads(self._held(self.files, TEXTS).read_bytes()))

    def array(self) -> np.ndarray:
        return np.asarray(np.load(self._held(self.files, ARRAY)))

    def built_as(self, architecture: str) -> Self:
        return self._held({self.architecture: self}, architecture)

    def _held(self, entries: dict[str, Entry], name: str) -> Entry:
        if name not in entries:
            raise CaifengError(
                f"{self.path} was trained as {self.system}, and has no {name}. "
                "Train a model for this system with `caifeng train --system`."
            )
        return entries[name]

    def facing(self, direction: Direction) -> "ModelFolder":
        """The one network that serves this direction."""
        backward = self.parts.get("backward") if direction is Direction.BACKWARD else None
        return backward or replace(self, parts={}, files={})

    def check_taught(self, direction: Direction) -> None:
        """Refuse a direction in which no training read a single pair."""
        never = int(direction is Direction.FORWARD)
        if {entry["recipe"]["backward"] for entry in self.facing(direction).history} == {never}:
            raise CaifengError(
                f"{self.path} was trained with --backward {never}, "
                f"and has no {direction.name.lower()} model. Name another model."
            )

    def weights(self) -> dict[str, np.ndarray]:
        stored = safetensors.numpy.load_file(self.path / WEIGHTS)
        return {name: value.astype(np.float32) for name, value in stored.items()}

    @cached_property
    def digest(self) -> str:
        with (self.path / WEIGHTS).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update("".join(part.digest for part in self.parts.values()).encode())
        for file_path in self.files.values():
            digest.update(file_path.read_bytes())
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
        for name, source in ({name: self.path / name for name in (WEIGHTS, GRAPH)} | self.files).items():
            shutil.copyfile(source, path / name)
        for name, part in self.parts.items():
            part.copy(path / name)
        self._write_config(path)

    def _write_config(self, path: Path) -> None:
        """It goes last, so that a folder that was written only in part does not open."""
        config = {
            "format": FORMAT,
            "system": self.system,
            "architecture": self.architecture,
            "shape": asdict(self.shape),
            "framing": asdict(self.framing),
            "parts": list(self.parts),
            "files": list(self.files),
            "signature": self.signature,
            "history": self.history,
            "characters": self.vocabulary.characters,
        }
        write_whole(path / CONFIG, json.dumps(config, ensure_ascii=False, indent=1) + "\n")


def kin_of(start: ModelFolder | None, given: Sequence[ModelFolder]) -> list[ModelFolder]:
    """The models that a new network must match. A given retriever hands over only text."""
    return [*filter(None, [start]), *(model for model in given if model.architecture != "poly-encoder")]
