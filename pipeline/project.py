"""A project folder, and all that can be done to one."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from caifeng import CaifengError
from caifeng.pipeline import forget as forgetting
from caifeng.pipeline import importing
from caifeng.pipeline.crawl import Outcome, crawl_sources, source_status
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.engine.ray_cluster import Cluster
from caifeng.pipeline.engine.ray_runner import ClusterRunner
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.export.exporter import Exporter, NothingKept
from caifeng.pipeline.export.manifest import export_summary, last_skipped, read_manifest
from caifeng.pipeline.preview import Preview, draw, preview
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.publish import publish
from caifeng.pipeline.readers import ReadOptions
from caifeng.pipeline.report import write_report
from caifeng.pipeline.schema import KINDS
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings import file as settings_file
from caifeng.pipeline.settings.own_stage import OwnStages, own_stages
from caifeng.pipeline.settings.sources import sources_template
from caifeng.pipeline.settings.validation import object_of, suggest
from caifeng.pipeline.stages import all_stages, listed, stage_named, stages_except
from caifeng.pipeline.stages.funnel import Funnel
from caifeng.pipeline.stages.stage import Setup
from caifeng.pipeline.storage.batches import Batch
from caifeng.pipeline.storage.layout import CACHE, FILE, LOCK, MARKER, RAW
from caifeng.pipeline.storage.previewed import previewing
from caifeng.pipeline.storage.store import Store

Where = str | PathLike[str]
Options = ReadOptions | Mapping[str, Any] | None


@dataclass
class Run:
    """The result of `Project.run`. `failures` has a line for each thing that went wrong."""

    funnel: Funnel
    crawls: list[Outcome] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Project:
    """The folder need not exist yet: the first import makes it, with no sources.

    With `ray`, the address of a Ray cluster that shares the folder, the stages run there. `stages` are
    functions of your own, which run beside those of the settings file.
    """

    def __init__(
        self,
        path: Where = ".",
        progress: Progress | None = None,
        *,
        ray: str | None = None,
        stages: OwnStages = (),
    ) -> None:
        self._cluster = None if ray is None else Cluster(ray)
        self._stages = own_stages(stages)
        self.root = Path(path)
        self.progress = progress or Progress()
        self.store = Store(self.root)
        self.store.marker()
        self.settings = settings_file.load(self.root / FILE) if (self.root / FILE).exists() else Settings()

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings | Mapping[str, Any]) -> None:
        self._settings = Settings.of(settings).with_stages(self._stages)

    @classmethod
    def init(cls, path: Where = ".") -> Self:
        """Write a commented settings file, with the sources that need no login."""
        project = cls(path)
        if (project.root / FILE).exists():
            raise CaifengError(f"{project.root / FILE} exists already. Edit it, or choose another folder.")
        with project.store.locked():
            settings_file.write(project.root / FILE, f"{settings_file.template()}\n{sources_template()}")
        return cls(path)

    def existing(self) -> Self:
        if not any((self.root / name).exists() for name in (FILE, MARKER)):
            raise CaifengError(
                f"{self.root} is not a project. Name one with -p, or start one with `caifeng init` or "
                "`caifeng run FILE`."
            )
        return self

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the project against other writers, having finished any `forget` that was cut short."""
        with self.existing().store.locked():
            forgetting.finish(self.store, self.settings, self.progress)
            yield

    def plan(self, skip: Iterable[str] = ()) -> Plan:
        return Plan(self.existing().store, self.settings, skip, self.progress)

    def last_skipped(self) -> list[str]:
        """The curation stages that were skipped when the present export was made."""
        return last_skipped(self.root, self.settings)

    def save_settings(self, table: str, values: Mapping[str, Any], source: str | None = None) -> None:
        """Write these values to a table of caifeng.toml, or to one source's own, and apply them.

        Values that a run would refuse are not saved.
        """
        path, place = self.root / FILE, [table] if source is None else ["per_source", source, table]
        with self.existing().store.locked():
            text = settings_file.edited(path, place, values)
            settings = settings_file.parse(text, path)
            self._check_sources(settings)
            for stage in stages_except(setup := Setup(settings)).values():
                if stage.table_name == table:
                    stage.sign(setup, ())  # it opens the models and files that they name
            settings_file.write(path, text)
        self.settings = settings
        self.progress.note(f"Saved {', '.join(values)} under [{'.'.join(place)}] in {path}")

    def import_files(self, files: Iterable[Where], options: Options = None) -> list[Batch]:
        """Add a batch for each file that is new. If any file cannot be read, nothing is added."""
        paths, options = list(map(Path, listed(files))), object_of(ReadOptions, options)
        with self._making():
            return importing.import_files(self.store, self.progress, paths, options)

    def stage(self, name: str, skip: Iterable[str] = ()) -> Funnel:
        """Bring one stage up to date, and with it those before it."""
        stages = all_stages(self.settings)
        if name in (skip := listed(skip)):
            raise CaifengError(f"{name} cannot be both run and skipped.")
        place = [stage.name for stage in stages].index(stage_named(name, self.settings).name)
        with self.locked():
            plan = self.plan([*skip, *(stage.name for stage in stages[place + 1 :])])
            self._run(plan)
            return plan.funnel()

    def update(self, skip: Iterable[str] = (), *, generate: bool = True) -> Funnel:
        """Run the stages that are out of date, then the export and the report.

        Without `generate`, no context is written, and only sentences that have one become pairs.
        """
        with self.locked():
            plan = self.plan(skip)
            self._run(plan, generate=generate)
            return publish(plan)

    def run(self, files: Iterable[Where] = (), options: Options = None, skip: Iterable[str] = ()) -> Run:
        """Import, crawl and update. A source that fails does not stop the rest."""
        files, skip = listed(files), listed(skip)
        for name in skip:
            stage_named(name, self.settings)  # a misspelt stage is refused before anything changes
        if not files:
            self.existing()
        run = Run({})
        with self._making():
            self.import_files(files, options)
            run.crawls = crawl_sources(self)
            run.failures = [f"{crawl.source}: {crawl.failure}" for crawl in run.crawls if crawl.failure]
            try:
                run.funnel = self.update(skip)
            except NothingKept as error:
                run.funnel = self.plan(skip).funnel()
                run.failures.append(str(error))
        return run

    def preview(
        self,
        files: Iterable[Where] = (),
        options: Options = None,
        skip: Iterable[str] = (),
        *,
        sample: int = 500,
        seed: int = 0,
    ) -> Preview:
        """Take a sample of these files, or else of the project, through the stages on this machine.

        Nothing is imported, crawled or exported. The contexts are kept for later runs.
        """
        paths, options = list(map(Path, listed(files))), object_of(ReadOptions, options)
        with self._making() if paths else self.locked():
            plan = self.plan(skip)
            drawn = draw(plan, paths, options, sample, seed)
            self._check_sources(self.settings, drawn.sources)
            with previewing(self.root, plan.setup.contexts):
                return preview(plan, drawn, sample)

    def forget(
        self, *, batches: Iterable[int] = (), sources: Iterable[str] = (), texts: Iterable[str] = ()
    ) -> int:
        """Remove these for good, from the whole folder, and say how many raw rows that was."""
        with self.existing().store.locked():
            forgetting.record(
                self.store, self.settings, self.progress, list(batches), listed(sources), listed(texts)
            )
            return forgetting.finish(self.store, self.settings, self.progress)

    def report(self) -> Path:
        """Write report.html, on the rows that the stages have judged so far. It runs no stage."""
        with self.existing().store.locked():
            if self.store.marker().get("forgetting"):
                raise CaifengError(
                    f"{self.root} has a `forget` that was cut short. `caifeng run` finishes it."
                )
            plan = self.plan(self.last_skipped())
            plan.store.verify(plan.batches)
            return write_report(plan, plan.funnel(), Exporter(plan).signature)

    def status(self) -> dict[str, Any]:
        """What the project holds and what is out of date. It changes nothing and takes no lock."""
        manifest = read_manifest(self.root) or {}
        plan = self.plan()
        plan.store.verify(plan.batches)
        skipped = self.last_skipped()
        current = Exporter(self.plan(skipped) if skipped else plan).is_current()
        return {
            "batches": [batch.summary() for batch in plan.batches if batch.parts],
            "funnel": plan.funnel(),
            "pending_parts": {stage: len(plan.pending(stage)) for stage in plan.stages},
            "export": {"current": current} | export_summary(manifest),
            "sources": source_status(self),
            "unfinished_forget": bool(self.store.marker().get("forgetting")),
        }

    def _run(self, plan: Plan, *, generate: bool = True) -> None:
        self._check_sources(self.settings)
        plan.prepare()
        if self._cluster:
            ClusterRunner(plan, self._cluster, generate=generate).run()
        else:
            Runner(plan, generate=generate).run()

    def _check_sources(self, settings: Settings, coming: Iterable[str] = ()) -> None:
        batches = self.store.batches() if settings.per_source or settings.mix else []
        sources = {*settings.sources, *coming, *(name for batch in batches for name in batch.sources)} - {""}
        for table, names, kinds in (("per_source", settings.per_source, ()), ("mix", settings.mix, KINDS)):
            known = [*sorted(sources), *kinds]
            if wrong := [name for name in names if name not in known]:
                raise CaifengError(
                    f"[{table}] names {wrong[0]!r}, but {self.root} has no such source. "
                    f"{suggest(wrong[0], known)} Import files with that --source, or take it out of {FILE}."
                )

    @contextmanager
    def _making(self) -> Iterator[None]:
        """Hold the lock, making the project if need be. Failing before a first batch leaves no trace."""
        new = [path for path in (self.root, *self.root.parents) if not path.exists()]
        made = [self.root / name for name in (FILE, MARKER, LOCK) if not (self.root / name).exists()]
        with self.store.locked():
            try:
                if not (self.root / FILE).exists():
                    settings_file.write(self.root / FILE, settings_file.template())
                with self.locked():
                    yield
            except BaseException:
                if self.root / FILE in made and not any((self.root / name).exists() for name in (RAW, CACHE)):
                    for path in made:
                        path.unlink(missing_ok=True)
                    shutil.rmtree(self.store.scratch, ignore_errors=True)
                    for path in new:
                        path.rmdir()
                raise
