"""What the bundled judge makes of written pairs, and of a model's replies to held-out contexts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from caifeng.models.inference.judge import Judge
from caifeng.models.parroting import parrots
from caifeng.models.vocabulary import Direction

PARROTING_NOISE, SENSE_NOISE = 0.02, 0.04  # a figure of 200 replies moves about this much by chance


def judged(
    judge: Judge, writing: Direction, texts: Sequence[str], written: Sequence[str], workers: int
) -> list[float]:
    """The score of each pair of a real text and a model's answer to it, on threads."""

    def score(rows: np.ndarray) -> np.ndarray:
        real, answers = [texts[row] for row in rows], [written[row] for row in rows]
        if writing is Direction.BACKWARD:
            return judge.score(answers, real)
        return judge.score_fluent(real, answers)  # a person wrote these contexts

    pieces = np.array_split(np.arange(len(texts)), min(workers, len(texts)))
    with ThreadPoolExecutor(workers) as pool:
        return list(np.concatenate(list(pool.map(score, pieces))).tolist())


class Check(NamedTuple):
    """How a forward model answers held-out contexts."""

    parroting: float  # the share of replies
    sense: float  # their mean score, with 0 for a parrot

    @classmethod
    def of(cls, contexts: Sequence[str], replies: Sequence[str], scores: Sequence[float]) -> "Check":
        parroted = np.array(list(map(parrots, contexts, replies)))
        return cls(float(parroted.mean()), float(np.where(parroted, 0, scores).mean()))

    def fault(self, best: "Check") -> str | None:
        """What got worse by more than chance, in words."""
        if self.parroting > best.parroting + PARROTING_NOISE:
            return f"raised parroting on held-out contexts from {best.parroting:.0%} to {self.parroting:.0%}"
        if self.sense < best.sense - SENSE_NOISE:
            return f"lowered the sense of held-out replies from {best.sense:.2f} to {self.sense:.2f}"
        return None

    def best_with(self, other: "Check") -> "Check":
        return Check(min(self.parroting, other.parroting), max(self.sense, other.sense))
