"""Crawling the sources of a project."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, Self

from caifeng import CaifengError
from caifeng.crawlers.process import CrawlProcess
from caifeng.crawlers.records import Row, Status, decode
from caifeng.crawlers.settings import SourceSettings
from caifeng.pipeline.crawl.folder import SourceFolder
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.sources import parse_source
from caifeng.pipeline.storage.store import Store

INTERRUPTED = "interrupted; the next crawl carries on"
UNFINISHED = {"failure": "not finished: it is still running, or was interrupted"}


class Crawlable(Protocol):
    """What crawling needs of a `Project`."""

    root: Path
    store: Store
    progress: Progress

    @property
    def settings(self) -> Settings: ...

    def existing(self) -> Self: ...

    def locked(self) -> AbstractContextManager[None]: ...


@dataclass
class Outcome:
    source: str
    pages: int = 0
    rows: int = 0  # stored, because they were new or had changed
    errors: int = 0
    failure: str | None = None
    note: str | None = None  # why a crawl that did not fail left something unread

    def __str__(self) -> str:
        counts = f"{self.source}: {self.pages:,} pages, {self.rows:,} new rows, {self.errors:,} errors"
        return "; ".join(filter(None, [counts, self.failure and f"failed: {self.failure}", self.note]))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def choose_sources(project: Crawlable, names: Sequence[str] = ()) -> dict[str, SourceSettings]:
    tables = project.existing().settings.sources
    for name in names:
        if name not in tables:
            known = f"It has {', '.join(tables)}." if tables else f"Add a [sources.{name}] table."
            raise CaifengError(f"{project.root / 'caifeng.toml'} has no source {name!r}. {known}")
    return {name: parse_source(name, tables[name]) for name in names or tables}


def crawl_sources(project: Crawlable, names: Sequence[str] = ()) -> list[Outcome]:
    """Crawl the named sources, or all. A source that fails keeps its rows and does not stop the others."""
    sources = choose_sources(project, names)
    with project.store.locked():
        return [crawl_source(project, name, source) for name, source in sources.items()]


def crawl_source(project: Crawlable, name: str, source: SourceSettings) -> Outcome:
    folder = SourceFolder(project.root, name)
    outcome = Outcome(name, failure=INTERRUPTED)
    with project.locked():
        project.store.batches()  # a damaged one is named before a crawl that could not be stored
        history = [
            crawl if crawl["ended"] else crawl | {"failure": INTERRUPTED} for crawl in folder.history()
        ]
        started = now()
        # Written first, so that even a kill leaves a trace.
        folder.write_history([*history, {"started": started, "ended": None} | asdict(outcome) | UNFINISHED])
        project.progress.note(f"{name}: crawling")
        try:
            outcome.rows = folder.commit_spool(project.store)
            try:
                with project.progress.task(f"crawl {name}", None):
                    _fill_spool(
                        CrawlProcess(source, project.root.absolute(), folder.checkpoint), folder, outcome
                    )
            finally:
                outcome.rows += folder.commit_spool(project.store)
        except CaifengError as error:  # a damaged checkpoint concerns this source alone
            outcome.failure = str(error)
        finally:
            folder.write_history([*history, {"started": started, "ended": now()} | asdict(outcome)])
    return outcome


def _fill_spool(job: CrawlProcess, folder: SourceFolder, outcome: Outcome) -> None:
    with folder.spool.open("wb") as spool, closing(job.run()) as records:
        for record in records:
            if not isinstance(record, Status):
                spool.write(record)
                continue
            spool.flush()
            outcome.pages, outcome.errors = record.pages, record.errors
            if record.ended:
                outcome.failure, outcome.note = record.failure, record.note


def preview_source(project: Crawlable, name: str, limit: int) -> tuple[list[Row], str | None]:
    """The first rows of a source, and the cause if it failed before giving them. Nothing is stored."""
    source = choose_sources(project, [name])[name].for_preview()
    rows: list[Row] = []
    with closing(CrawlProcess(source, project.root.absolute()).run()) as records:
        for record in records:
            if isinstance(record, Status):
                if record.failure or len(rows) >= limit:
                    return rows[:limit], record.failure
            elif isinstance(row := decode(record), Row):
                rows.append(row)
    return rows[:limit], None
