"""Remove batches, sources or texts from everything in a project.

One write records the request. Carrying it out can be repeated, and every command that changes the project
first finishes a recorded request. So it happens wholly or not at all.
"""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.engine.runner import Runner
from caifeng.pipeline.export.exporter import NothingKept, last_skipped, read_manifest
from caifeng.pipeline.publish import publish
from caifeng.pipeline.schema import Chunk
from caifeng.pipeline.stages.backtranslate import without_forgotten
from caifeng.pipeline.storage.parts import PartCache

if TYPE_CHECKING:
    from caifeng.pipeline.project import Project


def request(project: "Project", batches: list[int], sources: list[str], texts: list[str]) -> None:
    store = project.store
    if not (batches or sources or texts):
        raise CaifengError("name what to forget: texts, --batch or --source.")
    for number in batches:
        if number not in store.numbers():
            raise CaifengError(f"{project.root} has no batch {number}. `caifeng status` lists its batches.")
    if sources:
        known = {*project.settings.sources, *(name for batch in store.batches() for name in batch.sources)}
        if unknown := [name for name in sources if name not in known]:
            raise CaifengError(f"{project.root} has no source {unknown[0]!r}. `caifeng status` lists them.")
    for name in sources:
        _refuse_namesakes(project, name)
    earlier = store.marker().get("forgetting") or {"batches": [], "sources": []}
    store.mark(
        forgetting={"batches": earlier["batches"] + batches, "sources": earlier["sources"] + sources},
        tombstones=asdict(store.tombstones().plus(texts)),
    )


def _refuse_namesakes(project: "Project", name: str) -> None:
    """A batch does not record its file's folder, so files of one name may have nothing else in common."""
    numbers = [str(batch.number) for batch in project.store.batches() if batch.source == name]
    if len(numbers) > 1 and name not in (folder.name for folder in project.root.glob("crawl/*/")):
        raise CaifengError(
            f"{project.root} has {len(numbers)} imported files named {name!r}: batches {', '.join(numbers)}. "
            "Name each that is to go with --batch; `caifeng status` shows their sizes and times."
        )


def finish(project: "Project") -> int:
    """Carry out the recorded request, if there is one, and count the raw rows that went."""
    if not (wanted := project.store.marker().get("forgetting")):
        return 0
    removed = _erase_raw(project, wanted["batches"], wanted["sources"])
    skipped = last_skipped(project.root)
    for stage in skipped:
        for folder in ("stages", "rejected", "cache"):
            shutil.rmtree(project.root / folder / stage, ignore_errors=True)
    # The export keeps the form that it has, even if flags gave it that form.
    form = (read_manifest(project.root) or {}).get("settings", {}).get("export", {})
    plan = Plan(project.store, project.settings.changed("export", form), skipped)
    if (tombstones := project.store.tombstones()).stones:
        _change_contexts(plan, lambda rows: without_forgotten(rows, tombstones))
    Runner(plan, project.progress).run(generate=False)
    _erase_contexts(plan)
    try:
        publish(plan, project.progress)
    except NothingKept:
        # An export is otherwise spared when nothing is kept, but this one may hold what has to go.
        if (project.root / "export").exists():
            (project.root / "export").rename(project.store.new_scratch() / "export")
        with suppress(NothingKept):  # there may still be sentences, if only the pairs ran out
            publish(plan, project.progress)
    project.store.mark(forgetting=None)
    return removed


def _erase_raw(project: "Project", numbers: list[int], sources: list[str]) -> int:
    from caifeng.pipeline.crawl import forget_source
    from caifeng.pipeline.crawl.forget import forget_crawled

    store, tombstones = project.store, project.store.tombstones()
    before = {}
    for number in store.numbers():
        with suppress(CaifengError):  # a batch may be forgotten because it is damaged
            before[number] = store.batch(number)
    for number in set(numbers) - set(before):
        store.empty_batch(number)
    for name in sources:
        forget_source(project, name)
    forget_crawled(store, [before[number].digest for number in numbers if number in before])
    for number in set(numbers) & set(before):
        store.empty_batch(number)

    def erase(chunk: Chunk) -> Chunk:
        gone = pa.array(sources, pa.string())
        return tombstones.bury(
            Chunk(*(rows.filter(pc.invert(pc.is_in(rows["source"], gone))) for rows in chunk))
        )

    for batch in store.batches():
        if batch.source in sources:
            store.empty_batch(batch.number)
        elif tombstones.stones or {*batch.sources} & {*sources}:
            store.rewrite_batch(batch, erase)
    return sum(batch.rows - store.batch(number).rows for number, batch in before.items())


def _erase_contexts(plan: Plan) -> None:
    """Keep only the contexts of texts that the project still has."""
    stage = "clean" if "clean" in plan.stages else plan.last_curation
    parts = plan.parts if plan.contexts.exists() else []
    remaining = {text for part in parts for text in plan.read(stage, part, ["text"])["text"].to_pylist()}
    _change_contexts(
        plan, lambda rows: rows.filter(np.array([t in remaining for t in rows["text"].to_pylist()], bool))
    )


def _change_contexts(plan: Plan, change: Callable[[pa.Table], pa.Table]) -> None:
    """Those of every generator that the project has used."""
    for shelf in map(PartCache, plan.contexts.glob("*/")):
        stems = shelf.stems()
        for stem in stems:
            rows = shelf.read(stem)
            if (changed := change(rows)) != rows:
                shelf.put(stem, changed)
        shelf.keep_only(stems)
