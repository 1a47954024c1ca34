"""A project folder, and all that can be done to one."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.pipeline import forget as forgetting
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.engine.ray_cluster import Cluster
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.export.exporter import Exporter, NothingKept, last_skipped, read_manifest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.publish import publish
from caifeng.pipeline.readers import Reading, ReadOptions, open_inputs
from caifeng.pipeline.schema import Chunk
from caifeng.pipeline.settings import Settings, template
from caifeng.pipeline.stages.curation import STAGES, listed, warm_up, without
from caifeng.pipeline.stages.funnel import Funnel
from caifeng.pipeline.storage.layout import FILE, LOCK, MARKER
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.store import Batch, Store

if TYPE_CHECKING:
    from caifeng.pipeline.crawl import Outcome

Where = str | PathLike[str]


@dataclass
class Run:
    """What a run came to. `failures` says why it was not a success, a line for each cause."""

    funnel: Funnel
    crawls: list["Outcome"] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Project:
    """The folder need not exist yet: the first import makes it, with no sources.

    With `ray`, the address of a Ray cluster that shares the folder, the stages run there.
    """

    def __init__(
        self, path: Where = ".", progress: Progress | None = None, *, ray: str | None = None
    ) -> None:
        self._cluster = None if ray is None else Cluster(ray)
        self.root = Path(path)
        self.progress = progress or Progress()
        self.store = Store(self.root)
        self.store.marker()
        self.settings = Settings.load(self.root / FILE) if (self.root / FILE).exists() else Settings()

    @classmethod
    def init(cls, path: Where = ".") -> Self:
        """Write a commented settings file, with the sources that need no login."""
        from caifeng.pipeline.crawl import sources_template

        project = cls(path)
        if (project.root / FILE).exists():
            raise CaifengError(f"{project.root / FILE} exists already. Edit it, or choose another folder.")
        with project.store.locked():
            project._write_settings("\n" + sources_template())
        return cls(path)

    def existing(self) -> Self:
        if not any((self.root / name).exists() for name in (FILE, MARKER)):
            raise CaifengError(
                f"{self.root} is not a project. Name one with -p, or start one with `caifeng init` or "
                "`caifeng run FILE`."
            )
        return self

    def plan(self, skip: Iterable[str] = ()) -> Plan:
        return Plan(self.existing().store, self.settings, skip)

    def import_files(self, files: Iterable[Where], options: ReadOptions | None = None) -> list[Batch]:
        """Add a batch for each file that is new. If any file cannot be read, nothing is added."""
        return self._import(files, options or ReadOptions(), lambda: None)

    def _import(
        self, files: Iterable[Where], options: ReadOptions, start: Callable[[], object]
    ) -> list[Batch]:
        """`start` is called for each file that proves to be new."""
        names = []

        def chunks(reading: Reading) -> Iterator[Chunk]:
            start()
            yield from counted(reading, self.progress)

        def offered() -> Iterator[tuple[str, Iterator[Chunk], str]]:
            for reading in open_inputs(map(Path, listed(files)), options):
                names.append(reading.name)
                self.progress.note(f"{reading.name}: {reading.note}")
                digest = sign(reading.digest, options.kind or "comment", reading.note)
                yield reading.name, chunks(reading), digest

        with self._making():
            added = self.store.add_batches(offered())
        for name, batch in zip(names, added, strict=True):
            if batch is None:
                self.progress.note(f"{name}: nothing new, so nothing was added")
            else:
                aside = f", {sum(batch.broken.values()):,} set aside" if batch.broken else ""
                self.progress.note(f"{name}: batch {batch.number}, {batch.rows:,} rows{aside}")
        return [batch for batch in added if batch]

    def stage(self, name: str, skip: Iterable[str] = ()) -> Funnel:
        """Bring one stage up to date, and with it those before it."""
        without([name])
        if name in (skip := listed(skip)):
            raise CaifengError(f"{name} cannot be both run and skipped.")
        with self._planned([*skip, *STAGES[STAGES.index(name) + 1 :]]) as plan:
            self._runner(plan).run()
            return plan.funnel()

    def update(self, skip: Iterable[str] = (), *, generate: bool = True) -> Funnel:
        """Run the stages that are out of date, then the export and the report.

        Without `generate`, no context is written, and only sentences that have one become pairs.
        """
        return self._update(skip, generate, lambda: None)

    def _update(self, skip: Iterable[str], generate: bool, wait: Callable[[], None]) -> Funnel:
        with self._planned(skip) as plan:
            for stage in plan.stages:
                plan.pending(stage)  # this checks the old parts, which need not wait
            wait()
            self._runner(plan).run(generate=generate)
            return publish(plan, self.progress)

    def forget(
        self, *, batches: Iterable[int] = (), sources: Iterable[str] = (), texts: Iterable[str] = ()
    ) -> int:
        """Remove these for good, from the whole folder, and say how many raw rows that was."""
        with self.existing().store.locked():
            forgetting.request(self, list(batches), listed(sources), listed(texts))
            return forgetting.finish(self)

    def run(
        self, files: Iterable[Where] = (), options: ReadOptions | None = None, skip: Iterable[str] = ()
    ) -> Run:
        """Import, crawl and update. A source that fails does not stop the rest."""
        files, skip = listed(files), listed(skip)
        wanted = without(skip)  # a misspelt stage is refused before anything changes
        if not files:
            self.existing()
        run = Run({})
        with self._making(), ThreadPoolExecutor(1) as beside:
            # The stages start up beside the reading. A fault there is met again, and reported, when they run.
            start = cache(lambda: beside.submit(warm_up, [] if self._cluster else wanted, self.settings))
            self._import(files, options or ReadOptions(), start)
            if self.settings.sources:
                from caifeng.pipeline.crawl import crawl_sources

                run.crawls = crawl_sources(self)
                run.failures = [f"{crawl.source}: {crawl.failure}" for crawl in run.crawls if crawl.failure]
            try:
                run.funnel = self._update(skip, True, beside.shutdown)
            except NothingKept as error:
                run.funnel = self.plan(skip).funnel()
                run.failures.append(str(error))
        return run

    def status(self) -> dict[str, Any]:
        """What the project holds and what is out of date. It changes nothing and takes no lock."""
        from caifeng.pipeline.crawl import source_status

        manifest = read_manifest(self.root) or {}
        plan = self.plan()
        plan.store.verify(plan.batches)
        skipped = last_skipped(self.root)
        current = Exporter(self.plan(skipped) if skipped else plan).is_current()
        return {
            "batches": [batch.summary() for batch in plan.batches if batch.parts],
            "funnel": plan.funnel(),
            "pending_parts": {stage: len(plan.pending(stage)) for stage in plan.stages},
            "export": {"current": current} | {key: manifest.get(key, 0) for key in ("sentences", "pairs")},
            "sources": source_status(self),
            "unfinished_forget": bool(self.store.marker().get("forgetting")),
        }

    def _runner(self, plan: Plan) -> Runner:
        if not self._cluster:
            return Runner(plan, self.progress)
        from caifeng.pipeline.engine.ray_runner import ClusterRunner

        return ClusterRunner(plan, self.progress, self._cluster)

    @contextmanager
    def _planned(self, skip: Iterable[str]) -> Iterator[Plan]:
        with self.existing().store.locked():
            forgetting.finish(self)
            yield self.plan(skip)

    @contextmanager
    def _making(self) -> Iterator[None]:
        """Hold the lock, making the project if need be. Failing before a first batch leaves no trace."""
        new = [path for path in (self.root, *self.root.parents) if not path.exists()]
        made = [self.root / name for name in (FILE, MARKER, LOCK) if not (self.root / name).exists()]
        with self.store.locked():
            try:
                if not (self.root / FILE).exists():
                    self._write_settings()
                forgetting.finish(self)
                yield
            except BaseException:
                if not (self.root / "raw").exists() and self.root / FILE in made:
                    for path in made:
                        path.unlink(missing_ok=True)
                    shutil.rmtree(self.store.scratch, ignore_errors=True)
                    for path in new:
                        path.rmdir()
                raise

    def _write_settings(self, sources: str = "") -> None:
        with replacing(self.root / FILE, durable=True) as file:
            file.write((template() + sources).encode())


def counted(reading: Reading, progress: Progress) -> Iterator[Chunk]:
    with progress.task(reading.name, reading.size) as advance:
        for chunk in reading.chunks:
            yield chunk
            advance(len(chunk.rows) + len(chunk.broken))
