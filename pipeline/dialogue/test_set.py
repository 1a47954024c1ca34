"""Real pairs that systems are tested on, and a system as it takes the test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.framing import Framing
from caifeng.models.inference.decoding import Decoding
from caifeng.models.metrics.bootstrap import Figure
from caifeng.models.metrics.likelihood import standard_rows
from caifeng.models.metrics.recall import Scorer, lineups, recall, tfidf_scorer
from caifeng.models.systems.system import Choosing, Responder, System
from caifeng.pipeline.dialogue.preparing import framed, usable
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import read_pairs
from caifeng.pipeline.readers.pairs import PAIRS
from caifeng.pipeline.threads import in_order

PIECE = 256  # contexts that one thread answers together
MAX_RANKED = 1000  # pairs in a test of retrievers


@dataclass(frozen=True)
class Entrant:
    folder: ModelFolder
    system: System
    how: Decoding
    choosing: Choosing = field(default_factory=Choosing)

    def open(self) -> Responder:
        return self.system.open(self.folder, self.how, self.choosing)


@dataclass(frozen=True)
class Exam:
    """`items` of the pairs, the same whatever the systems and their seed. The text is not cleaned."""

    table: pa.Table
    items: int | None = None

    @classmethod
    def read(
        cls, files: Sequence[Path], items: int | None, format: str | None = None, encoding: str | None = None
    ) -> Self:
        return cls(read_pairs(files, format, encoding, details=True), items)

    @cached_property
    def whole(self) -> Pairs:
        return Pairs(self.table["context"].to_pylist(), self.table["response"].to_pylist())

    @cached_property
    def rows(self) -> list[int]:
        return sorted(np.random.default_rng(0).permutation(len(self.table))[: self.items].tolist())

    @cached_property
    def pairs(self) -> Pairs:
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

    def replies(self, entrant: Entrant, progress: Progress) -> list[str]:
        """The best reply to each context."""
        respond = entrant.open()
        sources = self.framed(entrant.folder.framing).take(self.rows).contexts
        distinct = sorted(dict.fromkeys(sources), key=len)  # a batch holds contexts of one length
        best: list[str] = []
        with progress.task(f"{entrant.system.name}, replying", len(distinct)) as advance:
            for replies in in_order(
                respond, (distinct[at : at + PIECE] for at in range(0, len(distinct), PIECE))
            ):
                best += [some[0] for some in replies]
                advance(len(replies))
        return list(map(dict(zip(distinct, best, strict=True)).__getitem__, sources))

    def recalls(self, entrant: Entrant, progress: Progress) -> dict[str, Figure]:
        """Empty unless the system is a retriever."""
        if not entrant.system.scorer:
            return {}
        with progress.task(f"{entrant.system.name}, ranking", None):
            return self._recalls(entrant.system.scorer(entrant.folder), self.framed(entrant.folder.framing))

    def tfidf_recalls(self) -> dict[str, Figure]:
        return self._recalls(tfidf_scorer(self.whole), self.whole)

    def _recalls(self, score: Scorer, pairs: Pairs) -> dict[str, Figure]:
        return {name: recall(score, pairs, lineup) for name, lineup in self._lineups.items()}

    @cached_property
    def _lineups(self) -> dict[str, dict[int, list[str]]]:
        return lineups(self.whole, self.table["thread"].to_pylist(), min(len(self.rows), MAX_RANKED))
