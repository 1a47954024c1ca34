"""The judge of pairs on disk. It lies in the folder of the model whose network gives its verdicts."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from caifeng import CaifengError
from caifeng.models.folder import BUNDLED, ModelFolder, is_bundled

JUDGE, CONFIG = "judge", "judge.json"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Weights of two logistic regressions, each with its intercept last, and the writer's stock contexts."""

    small: list[float]  # for a small model's contexts
    fluent: list[float]  # for a language model's
    stock: dict[str, float] = field(default_factory=dict)  # each with the share of sentences that may get it

    def is_generic(self, context: str, response: str) -> bool:
        """Whether a stock context is withheld here. The pair's hash decides, so other rows have no say."""
        if context not in self.stock:
            return False
        return zlib.crc32((context + response).encode()) >= self.stock[context] * 2**32


@dataclass(frozen=True)
class JudgeFolder:
    path: Path
    min_score: float
    calibration: Calibration
    floor: float  # a beam of its own writer that falls below this log-probability seldom gives the pair

    @classmethod
    def of(cls, model: Path | None = None) -> Self:
        """The judge in this model's folder, or else the bundled one."""
        path = model / JUDGE if model and (model / JUDGE).is_dir() else BUNDLED / JUDGE
        if not (path / CONFIG).is_file():
            raise CaifengError(f"{path} has no {CONFIG}. Copy the whole folder, or remove it.")
        try:
            config = json.loads((path / CONFIG).read_bytes())
            return cls(path, config["min_score"], Calibration(**config["calibration"]), config["floor"])
        except (ValueError, KeyError, TypeError) as error:
            raise CaifengError(f"{path} is a damaged judge ({error}). Copy it again, or remove it.") from None

    def save(self) -> None:
        config = {"min_score": self.min_score, "floor": self.floor, "calibration": asdict(self.calibration)}
        self.path.mkdir(exist_ok=True)
        (self.path / CONFIG).write_text(json.dumps(config, indent=1, ensure_ascii=False) + "\n", "utf-8")

    def belongs_to(self, model: Path | None) -> bool:
        return self.path.parent == (BUNDLED if is_bundled(model) else model)

    @property
    def signature(self) -> str:
        """Of all that its scores depend on, which `min_score` is not."""
        digest = ModelFolder.open(self.path.parent).digest
        return json.dumps([digest, asdict(self.calibration)], sort_keys=True)
