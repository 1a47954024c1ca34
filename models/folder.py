"""A trained model on disk."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
import safetensors.numpy

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.models.framing import Framing
from caifeng.models.vocabulary import Direction, Vocabulary
from caifeng.models.weights import SCALE, Weights, floats, rounded, split

BUNDLED = Path(__file__).parent / "data" / "bundled"
CONFIG, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "step.onnx"
INT8_GRAPH = "step-int8.onnx"  # of a BERT: the same step, faster and a little less exact
FORMAT = 2
PACKED_BYTES = 45_000_000  # in one file of a model that is packed for a repository
NO_NETWORK = "none"  # the architecture of a system that has no network; its weights and graph are empty
AIDS = "aids."  # begins the names of weights that only training uses
PARTS = ("backward", "language-model", "retriever")  # other networks of a model, each in a model folder
FILES = TEXTS, ARRAY, PHRASES = "texts.json", "array.npy", "phrases.json"  # what else a system may keep

Entry = TypeVar("Entry")


def is_bundled(path: Path | None) -> bool:
    return path is None or (path == Path("bundled") and not (path / CONFIG).exists())


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The size of a new network."""

    width: int = field(default=384, metadata={"help": "Width of a new network, a multiple of 64."})
    layers: int = field(default=4, metadata={"help": "Layers of a new network."})
    inner: int = field(default=1024, metadata={"help": "Width of its feed-forward blocks."})
    vocabulary: int = field(default=4608, metadata={"help": "Most characters in its vocabulary."})
    codes: int = field(default=64, metadata={"help": "Codes of a poly-encoder; 1 makes it a bi-encoder."})
    body: Literal["bert"] | None = field(default=None, metadata={"internal": True})  # only a start gives it

    def __post_init__(self) -> None:
        if (
            self.width % 64
            or min(self.width, self.layers, self.inner, self.codes) < 1
            or self.vocabulary < 16
        ):
            raise ValueError("width is a multiple of 64, sizes are positive and vocabulary is 16 or more")


@dataclass(frozen=True)
class ModelFolder:
    """One model's files, and what its `model.json` says of them. Weights are read only when asked for.

    A training writes it. Runtimes, systems and the back-translation stage open it.
    """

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
    weight_files: int = 1

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """The model at `path`, or the bundled one."""
        if path is None or is_bundled(path):
            path = BUNDLED
        _require(path / CONFIG, path / WEIGHTS, path / GRAPH)
        try:
            model = cls._from_config(path, json.loads((path / CONFIG).read_bytes()))
            _require(*model._weight_paths())
            for file in model._weight_paths():
                with safetensors.safe_open(file, "numpy"):  # it checks the file's header and size
                    pass
            return model
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise CaifengError(f"{path} is a damaged model ({error}). Copy or train it again.") from None

    @classmethod
    def _from_config(cls, path: Path, config: dict[str, Any]) -> Self:
        if config["format"] > FORMAT:
            raise CaifengError(f"{path} was trained by a newer caifeng. Upgrade to use it.")
        shape, vocabulary = Shape(**config["shape"]), Vocabulary(config["characters"])
        optional = "architecture", "system", "signature", "weight_files"
        names = {key: config[key] for key in optional if key in config}
        parts = {name: ModelFolder.open(path / name) for name in PARTS if name in config.get("parts", ())}
        files = {name: path / name for name in FILES if name in config.get("files", ())}
        framing = Framing(**config.get("framing", {}))
        return cls(
            path, shape, vocabulary, config["history"], **names, framing=framing, parts=parts, files=files
        )

    @property
    def generates(self) -> bool:
        """Whether its network writes and scores text, so that it can be a `DialogueModel`."""
        return self.architecture not in ("poly-encoder", NO_NETWORK)

    @property
    def is_bert(self) -> bool:
        """An NRM that starts from a BERT has its shape, but none of its layers."""
        return self.shape.body == "bert" and not self.architecture.startswith("nrm")

    def part(self, name: str) -> "ModelFolder":
        return self._required(self.parts, name)

    def texts(self) -> list[str]:
        return list(json.loads(self._required(self.files, TEXTS).read_bytes()))

    def array(self) -> np.ndarray:
        return np.asarray(np.load(self._required(self.files, ARRAY)))

    def built_as(self, architecture: str) -> Self:
        """This model, which is refused unless it has this architecture."""
        return self._required({self.architecture: self}, architecture)

    def _required(self, entries: dict[str, Entry], name: str) -> Entry:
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
        """Refuse a direction in which the model was never trained."""
        never = 1 if direction is Direction.FORWARD else 0  # the value of --backward that leaves it out
        if {entry["recipe"]["backward"] for entry in self.facing(direction).history} == {never}:
            raise CaifengError(
                f"{self.path} was trained with --backward {never}, "
                f"and has no {direction.name.lower()} model. Name another model."
            )

    def weights(self) -> Weights:
        return floats(self.stored_weights())

    def stored_weights(self) -> Weights:
        """As they lie in the files."""
        files = map(safetensors.numpy.load_file, self._weight_paths())
        return {name: value for file in files for name, value in file.items()}

    def rounded_weights(self) -> Weights:
        """What the graph in 8 bits takes. A packed model has them stored."""
        stored = self.stored_weights()
        return stored if any(name.endswith(SCALE) for name in stored) else rounded(stored, tuned=True)

    def graphs(self) -> dict[str, bytes]:
        """By their file names."""
        paths = self.path / GRAPH, self.path / INT8_GRAPH
        return {path.name: path.read_bytes() for path in paths if path.is_file()}

    def _weight_paths(self) -> list[Path]:
        more = (f"weights-{number}.safetensors" for number in range(2, self.weight_files + 1))
        return [self.path / name for name in (WEIGHTS, *more)]

    @cached_property
    def digest(self) -> str:
        paths = tuple(path.resolve() for path in self._weight_paths())
        digest = _hashed(paths, tuple(path.stat().st_mtime_ns for path in paths)).copy()
        digest.update("".join(part.digest for part in self.parts.values()).encode())
        for file_path in self.files.values():
            digest.update(file_path.read_bytes())
        return str(digest.hexdigest())

    @property
    def name(self) -> str:
        """What exported pairs give as their `model`: it changes whenever the weights do."""
        return f"{self.path.resolve().name}-{self.digest[:8]}"

    def save(self, weights: Weights, graphs: dict[str, bytes], *, packed: bool = False) -> None:
        """In float16 or, if `packed`, rounded and in files that are small enough for a repository."""
        if packed:
            groups = split(rounded(weights), PACKED_BYTES)
        else:
            groups = [{name: value.astype(np.float16) for name, value in weights.items()}]
        model = replace(self, weight_files=len(groups))
        for path, group in zip(model._weight_paths(), groups, strict=True):
            path.write_bytes(safetensors.numpy.save(group))
        for name, graph in graphs.items():
            (self.path / name).write_bytes(graph)
        model._write_config(self.path)

    def copy(self, path: Path) -> None:
        """Gather the model and its parts, wherever they lie, in one folder."""
        path.mkdir(parents=True, exist_ok=True)
        for name, source in ({file.name: file for file in self._weight_paths()} | self.files).items():
            shutil.copyfile(source, path / name)
        for name, graph in self.graphs().items():
            (path / name).write_bytes(graph)
        for name, part in self.parts.items():
            part.copy(path / name)
        self._write_config(path)

    def _write_config(self, path: Path) -> None:
        """Write `model.json`. It must come after the other files, or a half-written folder would open."""
        config = {
            "format": FORMAT,
            "system": self.system,
            "architecture": self.architecture,
            "shape": asdict(self.shape),
            "framing": asdict(self.framing),
            "parts": list(self.parts),
            "files": list(self.files),
            "weight_files": self.weight_files,
            "signature": self.signature,
            "history": self.history,
            "characters": self.vocabulary.characters,
        }
        with replacing(path / CONFIG) as file:
            file.write(json.dumps(config, ensure_ascii=False, indent=1).encode(errors="replace") + b"\n")


@cache
def _hashed(paths: tuple[Path, ...], changed: tuple[int, ...]) -> Any:
    """A run asks for a model's digest many times. The files are read again only if they `changed`."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest


def _require(*files: Path) -> None:
    for file in files:
        if not file.is_file():
            raise CaifengError(
                f"{file.parent} has no {file.name}. Name a folder that `caifeng train` finished."
            )


def models_to_match(start: ModelFolder | None, given: Sequence[ModelFolder]) -> list[ModelFolder]:
    """The models whose sizes and vocabulary a new network must have. A given retriever may differ."""
    generators = [model for model in given if model.generates]
    return [start, *generators] if start else generators
