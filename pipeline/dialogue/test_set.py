"""Real pairs that systems are tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from caifeng.models.batches import Pairs, Task
from caifeng.models.framing import Framing
from caifeng.models.metrics.bootstrap import Estimate
from caifeng.models.metrics.likelihood import standard_rows
from caifeng.models.metrics.recall import Scorer, lineups, recall, tfidf_scorer
from caifeng.models.systems.system import best_replies
from caifeng.pipeline.dialogue.preparing import framed, usable
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import read_pairs
from caifeng.pipeline.readers.pairs import PAIRS
from caifeng.pipeline.threads import default_workers

MAX_RANKED = 1000  # pairs in a test of retrievers


@dataclass(frozen=True)
class TestSet:
    """Real pairs, uncleaned, and the items: the sample of them that is scored, the same in every run.

    An evaluation or a comparison asks it for each system's replies to the items, and a retriever's recalls.
    """

    table: pa.Table
    items: int | None = None

    @classmethod
    def read(
        cls, files: Sequence[Path], items: int | None, format: str | None = None, encoding: str | None = None
    ) -> Self:
        return cls(read_pairs(files, format, encoding, details=True), items)

    @cached_property
    def whole(self) -> Pairs:
        """All the pairs."""
        return Pairs(self.table["context"].to_pylist(), self.table["response"].to_pylist())

    @cached_property
    def rows(self) -> list[int]:
        return sorted(np.random.default_rng(0).permutation(len(self.table))[: self.items].tolist())

    @cached_property
    def pairs(self) -> Pairs:
        """The items."""
        return self.whole.take(self.rows)

    def framed(self, framing: Framing) -> Pairs:
        """All the pairs, with contexts as a model of this framing reads them."""
        return Pairs(framed(self.table, framing), self.whole.responses)

    def standard(self, framing: Framing) -> Pairs:
        """The items of the standard length, with contexts as a model of this framing reads them."""
        return self.framed(framing).take([self.rows[at] for at in standard_rows(self.pairs)])

    def seen_in(self, tasks: Sequence[Task], sentences: Sequence[str]) -> int:
        """How many of the items, once cleaned, are among these pairs or have one of these as response."""
        items = list(zip(*(usable(self.table[side].take(self.rows)) for side in PAIRS.names), strict=True))
        pairs = set(items).intersection(pair for task in tasks for pair in zip(*task.pairs, strict=True))
        responses = {response for _, response in items}.intersection(sentences)
        return sum(item in pairs or item[1] in responses for item in items)

    def replies(self, tested: SystemUnderTest, progress: Progress) -> list[str]:
        """The best reply to each context."""
        sources = self.framed(tested.folder.framing).take(self.rows).contexts
        with progress.task(f"{tested.system.name}, replying", 1) as advance:
            return best_replies(tested.open(), sources, default_workers(), advance)

    def recalls(self, tested: SystemUnderTest, progress: Progress) -> dict[str, Estimate]:
        """Empty unless the system is a retriever."""
        if not tested.system.scorer:
            return {}
        with progress.task(f"{tested.system.name}, ranking", None):
            return self._recalls(tested.system.scorer(tested.folder), self.framed(tested.folder.framing))

    def tfidf_recalls(self) -> dict[str, Estimate]:
        return self._recalls(tfidf_scorer(self.whole), self.whole)

    def _recalls(self, score: Scorer, pairs: Pairs) -> dict[str, Estimate]:
        return {name: recall(score, pairs, lineup) for name, lineup in self._lineups.items()}

    @cached_property
    def _lineups(self) -> dict[str, dict[int, list[str]]]:
        return lineups(self.whole, self.table["thread"].to_pylist(), min(len(self.rows), MAX_RANKED))
