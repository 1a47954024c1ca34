"""The settings of the decontaminate stage."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Decontaminate:
    """Drop sentences and pairs that duplicate either side of an evaluation set."""

    files: tuple[Path, ...] = field(
        default=(),
        metadata={
            "flag": "--file",
            "help": "Evaluation sets, of pairs or of sentences. With none, it is off.",
        },
    )

    def __post_init__(self) -> None:
        files = [self.files] if isinstance(self.files, str | Path) else self.files
        object.__setattr__(self, "files", tuple(map(Path, files)))
