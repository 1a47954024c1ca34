"""The quality filter: score each row, then decide."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.scorer.classifier import Classifier
from caifeng.filters.scorer.folding import TABLES, fold_letters
from caifeng.filters.scorer.scores import in_slices, probability, shown
from caifeng.filters.scorer.weights import ModelFormat
from caifeng.filters.verdicts import Verdicts

REASONS = ("needs_context", "narration", "not_fluent", "chant", "coarse", "unsafe")  # in the model's order
FORMAT = ModelFormat("quality", Path(__file__).parent / "data/classifier.safetensors", reasons=len(REASONS))
RETRAINING_PENALTY = 0.5


@dataclass(frozen=True, kw_only=True)
class Quality:
    """Keep sentences that are a natural reply to some ordinary message."""

    threshold: float = field(
        default=0.5, metadata={"help": "Keep a row whose score, 0 to 1, is at least this."}
    )
    allow: tuple[str, ...] = field(
        default=(), metadata={"help": f"Reasons that never count against a row: {', '.join(REASONS)}."}
    )
    model: Path | None = field(
        default=None, metadata={"help": "A model made by train-quality, in place of the bundled one."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is {self.threshold}, but must be from 0 to 1")
        if isinstance(self.allow, str):
            raise ValueError("allow is a list of reasons, not one string")
        if unknown := [reason for reason in self.allow if reason not in REASONS]:
            raise ValueError(f"allow has {unknown[0]!r}, but the reasons are {', '.join(REASONS)}")

    def score(self, texts: pa.Array) -> pa.Table:
        """The probability that each row is usable, as `score`, and that of each reason. They add up to 1."""
        return in_slices(self._score, texts)

    def decide(self, scores: pa.Table) -> Verdicts:
        """A dropped row gets its likeliest reason that is not allowed, and its score as the detail."""
        score = scores["score"].to_numpy()
        counted = [reason for reason in REASONS if reason not in self.allow]
        if not counted:
            return Verdicts(pa.nulls(len(score), pa.string()), pa.nulls(len(score), pa.string()))
        allowed = sum(scores[reason].to_numpy() for reason in REASONS if reason in self.allow)
        kept = score + allowed >= self.threshold
        likeliest = np.column_stack([scores[reason].to_numpy() for reason in counted]).argmax(axis=1)
        reasons = pa.array(counted).take(pa.array(likeliest, mask=kept))
        return Verdicts(reasons, pc.if_else(kept, None, shown(score)))

    def judge(self, texts: pa.Array) -> Verdicts:
        return self.decide(self.score(texts))

    def scoring_signature(self) -> str:
        """A digest of all that `score` depends on, which leaves out `threshold` and `allow`."""
        return hashlib.sha256(FORMAT.read_bytes(self.model) + TABLES.read_bytes()).hexdigest()

    def retrained(self, texts: pa.Array, labels: np.ndarray) -> dict[str, np.ndarray]:
        """This filter's weights, taught that texts whose label is true are usable and the rest are not."""
        from caifeng.filters.scorer.retrain import retrain  # SciPy is slow to import

        return retrain(FORMAT.read(self.model), fold_letters(texts), None, ~labels, RETRAINING_PENALTY)

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(FORMAT.read(self.model))

    def _score(self, texts: pa.Array) -> pa.Table:
        logits = np.ascontiguousarray(self._classifier.logits(fold_letters(texts)).T)  # (1 + reasons, rows)
        score = probability(-logits[0])
        odds = np.exp(logits[1:] - logits[1:].max(axis=0))
        # The model has seen no row without a letter, so its answer there would be a guess.
        blank = ~np.asarray(pc.match_substring_regex(texts, r"\pL"))
        score[blank] = 0
        odds[:, blank] = np.equal(REASONS, "not_fluent")[:, None]
        return pa.table({"score": score, **dict(zip(REASONS, odds * ((1 - score) / sum(odds)), strict=True))})
