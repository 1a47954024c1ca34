"""Make the parts of a plan that are missing."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing

import pyarrow as pa

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.engine.plan import IMPORT, SCORES, Part, Plan
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.schema import SCORED, conform
from caifeng.pipeline.stages import curation as stages
from caifeng.pipeline.stages.backtranslate import Backtranslator, Spread
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.storage.parts import unpacked_size
from caifeng.pipeline.threads import default_workers, grouped, in_order

GROUP_BYTES = 32_000_000  # of the parts that one worker holds at a time
PART_BYTES = 500_000  # as many as take the time that a part's files take


class Runner:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.settings, self.progress = plan, plan.settings, progress
        self.by_part = [stage for stage in plan.stages if stage in stages.BY_PART]

    def run(self, *, generate: bool = True) -> None:
        """The caller holds the lock."""
        plan = self.plan
        plan.store.verify(plan.batches)
        self._copy_broken()
        self._by_part()
        if "dedup" in plan.stages:
            self._dedup()
        if "backtranslate" in plan.stages:
            self._backtranslate(generate)

    def _copy_broken(self) -> None:
        shelf, stems = self.plan.rejected[IMPORT], []
        for stem, rows in self.plan.broken():
            stems.append(stem)
            if stem not in shelf:
                shelf.put(stem, rows)
        shelf.keep_only(stems)

    def _sweep(self, stage: str) -> list[Part]:
        """Clear what is out of date first, so that a stage's folder never holds a row twice."""
        plan = self.plan
        for shelf in (plan.kept[stage], plan.rejected[stage]):
            shelf.keep_only([part.stem(stage) for part in plan.parts])
        if stage == "toxicity":
            plan.scores.keep_only([part.stem(SCORES) for part in plan.parts])
        return plan.pending(stage)

    def _follow(self, name: str, parts: list[Part], done: Generator[None, None, None]) -> None:
        """`done` does the work, and yields after each part. It is stopped before the lock is let go."""
        if parts:
            with closing(done), self.progress.task(name, sum(part.rows for part in parts)) as advance:
                for _, part in zip(done, parts, strict=True):
                    advance(part.rows)

    def _by_part(self) -> None:
        pending = {part for stage in self.by_part for part in self._sweep(stage)}
        parts = [part for part in self.plan.parts if part in pending]
        self._follow(", ".join(self.by_part), parts, self._descend_all(parts))

    def _descend_all(self, parts: list[Part]) -> Generator[None, None, None]:
        workers = self.settings.workers or default_workers()
        sizes = {part: unpacked_size(part.path) + PART_BYTES for part in parts}
        groups = grouped(sizes, GROUP_BYTES, workers)
        with closing(in_order(lambda group: self.descend(*group), groups, workers)) as done:
            for group, _ in zip(groups, done, strict=True):
                yield from [None] * len(group)

    def descend(self, *parts: Part) -> None:
        """Take some parts through the stages that judge each row alone."""
        plan = self.plan
        kept: dict[Part, pa.Table] = {}
        for stage in self.by_part:
            pending = [part for part in parts if not plan.is_done(stage, part)]
            rows = {p: kept[p] if p in kept else plan.read(plan.before(stage), p) for p in pending}
            kept = {}
            for part, judged in zip(pending, self._judge(stage, rows), strict=True):
                plan.save(stage, part, judged)
                kept[part] = judged.kept

    def _judge(self, stage: str, rows: dict[Part, pa.Table]) -> Iterator[Judged]:
        if stage == "clean" and rows:
            return stages.clean_together(list(rows.values()), self.settings)
        if stage == "toxicity":
            return (stages.toxicity(own, self.settings, self._scores(p, own)) for p, own in rows.items())
        return (stages.BY_PART[stage](own, self.settings) for own in rows.values())

    def _scores(self, part: Part, rows: pa.Table) -> pa.Table:
        shelf, stem = self.plan.scores, part.stem(SCORES)
        if stem in shelf:
            return shelf.read(stem)
        scores = self.settings.toxicity.score(stages.column(rows, "text"))
        shelf.put(stem, scores)
        return scores

    def _dedup(self) -> None:
        plan, before = self.plan, self.plan.before("dedup")
        if not (pending := self._sweep("dedup")):
            return
        start = next(at for at, part in enumerate(plan.parts) if part.batch is pending[0].batch)
        earlier, later = plan.parts[:start], plan.parts[start:]
        with self.progress.task("dedup: comparing", None):
            wanted = [("dedup", part) for part in earlier] + [(before, part) for part in later]
            read = in_order(lambda one: plan.read(*one, stages.DEDUP_COLUMNS), wanted, self.settings.workers)
            settled = [next(read) for _ in earlier]
            batches = [
                [next(read) for _ in parts]
                for _, parts in itertools.groupby(later, lambda part: part.batch.number)
            ]
            verdicts: dict[Part, Verdicts] = dict(
                zip(later, stages.dedup(batches, self.settings, settled), strict=True)
            )
            del read, settled, batches

        def save(part: Part) -> None:
            plan.save("dedup", part, Judged.of(conform(plan.read(before, part), SCORED), verdicts[part]))

        self._follow("dedup", pending, in_order(save, pending, self.settings.workers))

    def _backtranslate(self, generate: bool) -> None:
        plan, before = self.plan, self.plan.before("backtranslate")
        if not (pending := self._sweep("backtranslate")) or not (generate or plan.contexts.exists()):
            return
        backtranslator = Backtranslator(self.settings, plan.contexts, plan.store.tombstones())
        texts = {part: plan.read(before, part, ["text"]) for part in pending}
        if generate:
            backtranslator.generate(list(texts.values()), self.progress, self._spread())
        else:
            pending = [part for part in pending if backtranslator.knows(texts[part]["text"]).all()]

        def save(part: Part) -> None:
            plan.save("backtranslate", part, backtranslator.judge(plan.read(before, part)))

        self._follow("choosing contexts", pending, in_order(save, pending, self.settings.workers))

    def _spread(self) -> Spread | None:
        """Where contexts are written, if not on this machine."""
        return None
