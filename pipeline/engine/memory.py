"""Parts that are held in memory, for stages that run with no project."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.stages.funnel import Funnel, Judged, Tally
from caifeng.pipeline.stages.stage import Setup, Stage
from caifeng.pipeline.storage.layout import RAW


@dataclass(eq=False)
class MemoryPart:
    raw: pa.Table
    batch_number: int = 1
    judged: dict[str, Judged] = field(default_factory=dict)  # by stage

    @property
    def rows(self) -> int:
        return len(self.raw)

    def size(self) -> int:
        return int(self.raw.nbytes)


class MemoryPlan:
    """The runner's workspace for one call."""

    def __init__(self, stages: Iterable[Stage], parts: Iterable[MemoryPart], setup: Setup) -> None:
        self.stages = {stage.name: stage for stage in stages}
        self.parts, self.setup = list(parts), setup

    def run(self) -> "MemoryPlan":
        Runner(self, generate=self.setup.generate).run()
        return self

    def kept(self) -> list[pa.Table]:
        """What is left of each part that got through the last stage."""
        last = [RAW, *self.stages][-1]
        return [self.read(last, part) for part in self.parts if self.is_done(last, part)]

    def results(self, stage: str) -> list[Judged]:
        return [part.judged[stage] for part in self.parts if stage in part.judged]

    def funnel(self) -> Funnel:
        return {stage: Tally.total(judged.tally for judged in self.results(stage)) for stage in self.stages}

    def before(self, stage: str) -> str:
        return [RAW, *self.stages][list(self.stages).index(stage)]

    def is_done(self, stage: str, part: MemoryPart) -> bool:
        return stage == RAW or stage in part.judged

    def read(self, stage: str, part: MemoryPart, columns: Sequence[str] | None = None) -> pa.Table:
        rows = part.raw if stage == RAW else part.judged[stage].kept
        return rows.select(columns) if columns else rows

    def save(self, stage: str, part: MemoryPart, judged: Judged) -> None:
        part.judged[stage] = judged

    def read_scores(self, stage: str, part: MemoryPart) -> None:
        """None are kept."""

    def save_scores(self, stage: str, part: MemoryPart, scores: pa.Table) -> None:
        """None are kept."""
