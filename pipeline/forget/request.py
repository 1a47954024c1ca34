"""Check what a user asks to forget, and record it in store.json."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Self

from caifeng import CaifengError
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.export.exporter import Exporter
from caifeng.pipeline.export.manifest import last_skipped, read_manifest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.storage.layout import CRAWL
from caifeng.pipeline.storage.store import Store


@dataclass
class Request:
    """The texts to forget are the store's tombstones."""

    batches: list[int] = field(default_factory=list)
    crawled: list[str] = field(default_factory=list)  # sources whose checkpoints go too
    sources: list[str] = field(default_factory=list)  # those whose rows go from any batch
    export_was_current: bool = False

    @classmethod
    def unfinished(cls, store: Store) -> Self | None:
        recorded = store.marker().get("forgetting")
        # Format 1 does not say which of its sources are crawled.
        return cls(**{"crawled": recorded["sources"]} | recorded) if recorded else None


def record(
    store: Store,
    settings: Settings,
    progress: Progress,
    batches: list[int],
    sources: list[str],
    texts: list[str],
) -> None:
    if not (batches or sources or texts):
        raise CaifengError("name what to forget: texts, --batch or --source.")
    request = Request.unfinished(store) or Request(export_was_current=_is_current(store, settings))
    for number in batches:
        if number not in store.numbers():
            raise CaifengError(f"{store.root} has no batch {number}. `caifeng status` lists its batches.")
    request.batches += batches
    for name in sources:
        _add_source(request, name, store, settings, progress)
    if texts or request.sources:  # every other batch will be searched
        store.verify(store.batch(number) for number in store.numbers() if number not in request.batches)
    store.mark(forgetting=asdict(request), tombstones=asdict(store.tombstones().plus(texts)))


def _add_source(request: Request, name: str, store: Store, settings: Settings, progress: Progress) -> None:
    """A name means a crawled source, else the files imported under it, else the rows that carry it."""
    batches = store.batches()
    named = [batch for batch in batches if name in (batch.source, batch.former_source or None)]
    imported = [batch for batch in named if batch.imported]
    crawled = [batch for batch in named if not batch.imported]
    numbers = ", ".join(str(batch.number) for batch in imported)
    has_folder = name in (folder.name for folder in store.root.glob(f"{CRAWL}/*/"))
    if crawled or has_folder or (name in settings.sources and not imported):
        request.crawled.append(name)
        request.batches += [batch.number for batch in crawled]
        if imported:
            progress.note(
                f"{name} is a crawled source. What was imported under that name stays: batch {numbers}."
            )
    elif len({batch.group or batch.number for batch in imported}) > 1:
        raise CaifengError(
            f"{store.root} has {len(imported)} imported files named {name!r}: batches {numbers}. "
            "Name each that is to go with --batch; `caifeng status` shows their sizes and times."
        )
    elif imported:
        request.batches += [batch.number for batch in imported]
    elif any(name in batch.sources for batch in batches):
        request.sources.append(name)
    else:
        raise CaifengError(f"{store.root} has no source {name!r}. `caifeng status` lists them.")


def _is_current(store: Store, settings: Settings) -> bool:
    """Whether the export is what today's settings and code make of the batches, or there is none yet."""
    if not (manifest := read_manifest(store.root)):
        return True
    with suppress(CaifengError):
        plan = Plan(store, settings, last_skipped(store.root, settings))
        return bool(manifest["signature"] == Exporter(plan).signature)
    return False
