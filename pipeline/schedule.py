"""Crawls on a schedule. APScheduler only keeps the time; one loop does the work, so nothing overlaps."""

import queue
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.pipeline.crawl.folder import SourceFolder
from caifeng.pipeline.crawl.run import choose_sources, crawl_sources
from caifeng.pipeline.project import Project
from caifeng.pipeline.settings.cron import cron_trigger, next_firing
from caifeng.pipeline.stages import stage_named
from caifeng.pipeline.storage.store import Busy

Say = Callable[[str], None]
GATHER_SECONDS = 0.5  # sources that fire together share one run of the stages
BUSY_SECONDS = 5
WAKE_SECONDS = 30


def follow_schedule(project: Project, say: Say, skip: Sequence[str] = ()) -> NoReturn:
    """Crawl each source when it is due and bring the export up to date, until an exception ends it."""
    for stage in skip:
        stage_named(stage, project.settings)  # a misspelt stage is refused now, not at night
    root = project.root
    triggers = {
        name: cron_trigger(source.schedule, source.timezone)
        for name, source in choose_sources(project).items()
        if source.schedule
    }
    if not triggers:
        raise CaifengError(
            f'no source in {root / "caifeng.toml"} has a schedule. Give one schedule = "0 3 * * *".'
        )
    due: queue.SimpleQueue[str] = queue.SimpleQueue()
    scheduler = BackgroundScheduler(timezone=UTC)
    with _only_scheduler(project):
        for name, trigger in triggers.items():
            scheduler.add_job(due.put, trigger, [name], coalesce=True, misfire_grace_time=None)
        scheduler.start()
        try:
            for name, trigger in triggers.items():
                if _has_missed(SourceFolder(root, name), trigger):
                    say(f"{name}: making up a missed firing")
                    due.put(name)
                say(f"{name}: next firing at {next_firing(trigger, datetime.now(UTC))}")
            while True:
                names = _wait(due, scheduler)
                _fire_when_free(root, [name for name in triggers if name in names], say, skip)
        finally:
            scheduler.shutdown(wait=False)


@contextmanager
def _only_scheduler(project: Project) -> Iterator[None]:
    root = project.root
    with suppress(Busy), project.store.locked():
        pass  # the first lock marks the folder as a project, which must come before crawl/ is made
    (root / "crawl").mkdir(exist_ok=True)
    try:
        held = FileLock(root / "crawl" / "schedule.lock").acquire(blocking=False)
    except Timeout:
        raise CaifengError(f"`caifeng schedule` is already running in {root}. Stop that one first.") from None
    with held:
        yield


def _has_missed(folder: SourceFolder, trigger: BaseTrigger) -> bool:
    now, served = datetime.now(UTC), folder.served_until()
    if served is None:
        folder.write_served_until(now)
        return False
    firing = next_firing(trigger, served)
    return firing is not None and firing <= now


def _wait(due: queue.SimpleQueue[str], scheduler: BackgroundScheduler) -> set[str]:
    """The sources that have fired, however often, since the last call. Waits for the first."""
    names: set[str] = set()
    while not names:
        try:
            names.add(due.get(timeout=WAKE_SECONDS))
        except queue.Empty:
            scheduler.wakeup()  # its own timer stands still while the machine sleeps
    time.sleep(GATHER_SECONDS)
    while not due.empty():
        names.add(due.get())
    return names


def _fire_when_free(root: Path, names: list[str], say: Say, skip: Sequence[str]) -> None:
    waiting = False
    while True:
        try:
            # Opened afresh, so that the stages follow the settings file as it is now.
            return _fire(Project(root), names, say, skip)
        except Busy:
            if not waiting:
                say("waiting for another caifeng command to finish")
            waiting = True
            time.sleep(BUSY_SECONDS)
        except (CaifengError, OSError) as error:
            return say(f"error: {error}")


def _fire(project: Project, names: list[str], say: Say, skip: Sequence[str]) -> None:
    names = [name for name in names if name in project.settings.sources]
    with project.store.locked():
        started, failure = datetime.now(UTC), None
        for name in names:
            say(str(crawl_sources(project, [name])[0]))
        try:
            project.update(skip)
        except (CaifengError, OSError) as error:
            failure = str(error)
        for folder in (SourceFolder(project.root, name) for name in names):
            *earlier, latest = folder.history()
            folder.write_history([*earlier, latest | {"export_failure": failure}])
            folder.write_served_until(started)
    say(f"the export was not updated: {failure}" if failure else "the export is up to date")
