"""The toxicity filter: score each row, then decide."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors.numpy import load_file

from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.verdicts import Verdicts

DATA = Path(__file__).parent / "data"
WEIGHTS = DATA / "classifier.safetensors"
SLOTS = 1 << 19


@kernel
def features(codes: np.ndarray, offsets: np.ndarray, slots: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        a = b = 0
        for at in range(offsets[row], offsets[row + 1]):
            c = np.int64(codes[at])
            slots[at, 0] = (c * 2654435761 >> 11) % SLOTS
            slots[at, 1] = (((b + 1) * 1000003 + c) * 2654435761 >> 11) % SLOTS
            slots[at, 2] = ((((a + 1) * 1009 + b) * 100003 + c) * 40503 >> 5) % SLOTS
            a, b = b, c


def fold(texts: pa.Array, table: np.ndarray) -> pa.Array:
    points = CodePoints.of(pc.replace_substring_regex(texts, r"[\pZ\pS\pC*._]", ""))
    return CodePoints(table[np.minimum(points.codes, 0xFFFF)].astype(np.int32), points.offsets).to_arrow()


@cache
def _load(path: Path) -> dict[str, np.ndarray]:
    return load_file(path)


def _pattern(words: list[str] | tuple[str, ...]) -> str:
    return "|".join(rf"\b{re.escape(w)}\b" if w.isascii() else re.escape(w) for w in words)


@dataclass(frozen=True, kw_only=True)
class Toxicity:
    """Drop insults and discrimination."""

    threshold: float = field(default=0.5, metadata={"help": "Drop a row whose score, 0 to 1, is above this."})
    block: tuple[str, ...] = field(default=(), metadata={"help": "Words that drop a row whatever its score."})
    allow: tuple[str, ...] = field(default=(), metadata={"help": "Words that never count against a row."})
    model: Path | None = field(
        default=None, metadata={"help": "A model made by train-toxicity, in place of the bundled one."}
    )
    second_opinion: str | None = field(
        default=None, metadata={"help": "A Hugging Face classifier, by name or folder, for uncertain rows."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError("threshold must be between 0 and 1")

    def score(self, texts: pa.Array) -> pa.Table:
        model = _load(self.model or WEIGHTS)
        folded = fold(texts, model["fold"])
        folded = pc.replace_substring_regex(folded, _pattern(("妈妈", "爸妈", "大妈", *self.allow)), "，")
        points = CodePoints.of(folded)
        slots = np.empty((len(points.codes), 3), np.int64)
        features(points.codes, points.offsets, slots)
        sizes = np.diff(points.offsets)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        sums = np.bincount(rows, model["weights"][slots].sum(axis=1), len(sizes))
        score = 1 / (1 + np.exp(-sums / np.sqrt(sizes + 4) - model["bias"]))
        listed = [*self.block, *(DATA / "lexicon.txt").read_text(encoding="utf-8").split()]
        word = pc.struct_field(pc.extract_regex(folded, f"(?P<word>{_pattern(listed)})"), "word")
        score = np.where(word.is_valid(), np.maximum(score, 0.9), score)
        return pa.table({"score": score.astype(np.float32), "word": word})

    def decide(self, scores: pa.Table) -> Verdicts:
        score, word = (scores[name].combine_chunks() for name in ("score", "word"))
        return Verdicts.from_masks(
            pc.coalesce(word, pc.round(score, 2).cast(pa.string())),
            blocked=pc.is_in(word, pa.array(self.block, pa.string())),
            toxic=pc.greater(score, self.threshold),
        )

    def judge(self, texts: pa.Array) -> Verdicts:
        return self.decide(self.score(texts))

    def scoring_signature(self) -> str:
        files = (self.model or WEIGHTS).read_bytes() + (DATA / "lexicon.txt").read_bytes()
        return hashlib.sha256(files + repr((self.block, self.allow)).encode()).hexdigest()

    def drivers(self, text: str) -> list[tuple[str, float]]:
        row = self.score(pa.array([text])).to_pylist()[0]
        return [(row["word"], row["score"])] if row["word"] else []
