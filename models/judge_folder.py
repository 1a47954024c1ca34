"""The judge of pairs on disk. It lies in the folder of the model whose contexts it learnt from."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from caifeng import CaifengError
from caifeng.models.folder import BUNDLED, is_bundled

JUDGE = "judge"
CONFIG, GRAPH, TOKENIZER = "judge.json", "encoder.onnx", "tokenizer.json"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Weights of logistic regressions. The last of each is the intercept."""

    rough: list[float]  # on the writer's features
    full: list[float]  # on those and the encoder's outputs
    fluent: list[float]  # on the encoder's outputs, for a language model's contexts
    floor: float  # the encoder does not read a pair whose rough score is below this
    generic: list[str] = field(default_factory=list)  # contexts that the writer gives to very many sentences


@dataclass(frozen=True)
class JudgeFolder:
    path: Path
    min_score: float
    calibration: Calibration
    digest: str  # of the graph and the tokenizer

    @classmethod
    def of(cls, model: Path | None = None) -> Self:
        """The judge in this model's folder, or else the bundled one."""
        path = model / JUDGE if model and (model / JUDGE).is_dir() else BUNDLED / JUDGE
        for name in (CONFIG, GRAPH, TOKENIZER):
            if not (path / name).is_file():
                raise CaifengError(f"{path} has no {name}. Copy the whole folder, or remove it.")
        try:
            config = json.loads((path / CONFIG).read_bytes())
            return cls(path, config["min_score"], Calibration(**config["calibration"]), config["digest"])
        except (ValueError, KeyError, TypeError) as error:
            raise CaifengError(f"{path} is a damaged judge ({error}). Copy it again, or remove it.") from None

    @classmethod
    def finish(cls, path: Path, min_score: float, calibration: Calibration) -> None:
        """Describe the graph and the tokenizer that lie in `path`."""
        digest = hashlib.sha256((path / GRAPH).read_bytes() + (path / TOKENIZER).read_bytes()).hexdigest()
        config = {"min_score": min_score, "calibration": asdict(calibration), "digest": digest}
        (path / CONFIG).write_text(json.dumps(config, indent=1, ensure_ascii=False) + "\n", "utf-8")

    def belongs_to(self, model: Path | None) -> bool:
        return self.path.parent == (BUNDLED if is_bundled(model) else model)

    @property
    def signature(self) -> str:
        """Of all that its scores depend on, which `min_score` is not."""
        return json.dumps([self.digest, asdict(self.calibration)], sort_keys=True)
