"""The one driver: it takes parts through stages, wherever those parts are held."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.review import rescue
from caifeng.pipeline.stages.stage import Input, Setup, Stage
from caifeng.pipeline.threads import default_workers, grouped, in_order

GROUP_BYTES = 32_000_000  # of the parts that one worker holds at a time
PART_BYTES = 500_000  # added to each part's size, for the fixed cost of its files


class Sized(Protocol):
    @property
    def batch_number(self) -> int: ...

    @property
    def rows(self) -> int: ...

    def size(self) -> int:
        """In bytes."""


Part = TypeVar("Part", bound=Sized)


class Workspace(Protocol[Part]):
    """Where parts are held: a project's `Plan`, or a `MemoryPlan`."""

    stages: dict[str, Stage]
    parts: list[Part]
    setup: Setup

    def before(self, stage: str) -> str:
        """The stage whose kept rows `stage` reads."""

    def is_done(self, stage: str, part: Part) -> bool: ...

    def read(self, stage: str, part: Part, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows that `stage` kept."""

    def save(self, stage: str, part: Part, judged: Judged) -> None: ...

    def read_scores(self, stage: str, part: Part) -> pa.Table | None: ...

    def save_scores(self, stage: str, part: Part, scores: pa.Table) -> None: ...


class Runner(Generic[Part]):
    """Makes the parts that a workspace lacks. A project, a stage alone, `curate` and `explain` all call it.

    Neighbouring stages that judge rows one by one run together, a few parts on each worker.
    """

    def __init__(self, plan: Workspace[Part], *, generate: bool = True) -> None:
        self.plan, self.setup = plan, replace(plan.setup, generate=generate)

    def run(self) -> None:
        for needs_all, stages in itertools.groupby(self.plan.stages.values(), lambda stage: stage.needs_all):
            if needs_all:
                for stage in stages:
                    self._run_on_all(stage)
            else:
                names = [stage.name for stage in stages]
                parts = [part for part in self.plan.parts if any(self._is_due(name, part) for name in names)]
                self._follow(", ".join(names), parts, self.spread_row_stages(names, parts))

    def spread_row_stages(self, names: list[str], parts: list[Part]) -> Generator[object, None, None]:
        """Share the parts out among the workers, and yield once for each that is finished."""
        workers = self.setup.settings.workers or default_workers()
        groups = grouped({part: part.size() + PART_BYTES for part in parts}, GROUP_BYTES, workers)
        with closing(in_order(lambda group: self.run_row_stages(names, group), groups, workers)) as done:
            for group, _ in zip(groups, done, strict=True):
                yield from group

    def run_row_stages(self, names: list[str], parts: list[Part]) -> None:
        plan = self.plan
        kept: dict[Part, pa.Table] = {}  # by the stage before, which spares reading it back
        for name in names:
            due = [part for part in parts if self._is_due(name, part)]
            rows = {part: kept[part] if part in kept else plan.read(plan.before(name), part) for part in due}
            inputs = [Input.of(rows[p], p.batch_number, self._scores(name, p, rows[p])) for p in due]
            kept = {}
            for part, judged in zip(
                due, _judge(plan.stages[name], inputs, self.setup) if due else [], strict=True
            ):
                if judged:
                    plan.save(name, part, judged)
                    kept[part] = judged.kept

    def _scores(self, name: str, part: Part, rows: pa.Table) -> pa.Table | None:
        """Stored scores are found by id, so when an earlier stage keeps more rows, only those are scored."""
        if not (scorer := self.plan.stages[name].scorer):
            return None

        def score(some: pa.Table) -> pa.Table:
            return scorer(self.setup.settings).score(column(some, "text")).append_column("id", some["id"])

        if (known := self.plan.read_scores(name, part)) is None:
            self.plan.save_scores(name, part, scores := score(rows))
            return scores
        if len(new := rows.filter(pc.invert(pc.is_in(rows["id"], column(known, "id"))))):
            self.plan.save_scores(name, part, known := pa.concat_tables([known, score(new)]))
        return known.take(pc.index_in(rows["id"], column(known, "id"))).combine_chunks()

    def _run_on_all(self, stage: Stage) -> None:
        plan, setup = self.plan, self.setup
        if not (parts := [part for part in plan.parts if self._is_due(stage.name, part)]):
            return
        if stage.cumulative:
            first = parts[0].batch_number
            settled = [self._input(stage.name, part) for part in plan.parts if part.batch_number < first]
            setup = replace(setup, settled=[*setup.settled, *settled])
            parts = [part for part in plan.parts if part.batch_number >= first]

        def save(result: tuple[Part, Judged | None]) -> None:
            part, judged = result
            if judged and not plan.is_done(stage.name, part):
                plan.save(stage.name, part, judged)

        results = _judge(stage, [self._input(plan.before(stage.name), part) for part in parts], setup)
        self._follow(
            stage.name, parts, in_order(save, zip(parts, results, strict=True), setup.settings.workers)
        )

    def _input(self, stage: str, part: Part) -> Input:
        return Input(part.batch_number, lambda columns=None: self.plan.read(stage, part, columns))

    def _is_due(self, name: str, part: Part) -> bool:
        return not self.plan.is_done(name, part) and self.plan.is_done(self.plan.before(name), part)

    def _follow(self, name: str, parts: list[Part], done: Generator[object, None, None]) -> None:
        """Show progress while `done` does the work. It is closed before this returns, even on an error."""
        if parts:
            with closing(done), self.setup.progress.task(name, sum(part.rows for part in parts)) as advance:
                for _, part in zip(done, parts, strict=True):
                    advance(part.rows)


def _judge(stage: Stage, parts: Sequence[Input], setup: Setup) -> Iterator[Judged | None]:
    return (judged and rescue(stage, judged, setup) for judged in stage.judge(parts, setup))
