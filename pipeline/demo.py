"""The demo's project."""

from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.crawlers.demo import serve
from caifeng.pipeline.crawl.run import Outcome, crawl_source
from caifeng.pipeline.export.folder import read_export
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.project import Project
from caifeng.pipeline.settings import template
from caifeng.pipeline.storage.layout import FILE

FIRST_LINE = (
    "# Made by `caifeng demo`, which runs again only in a folder whose settings start with this line.\n"
)


def demo_project(root: Path, progress: Progress) -> Project:
    """A new project, or that of an earlier demo. It names no sources, so `caifeng run` stays offline."""
    settings = root / FILE
    if not root.exists() or (root.is_dir() and not any(root.iterdir())):
        root.mkdir(parents=True, exist_ok=True)
        settings.write_text(FIRST_LINE + template(), encoding="utf-8")
    if settings.is_file() and settings.read_text("utf-8-sig", "replace").startswith(FIRST_LINE):
        project = Project(root, progress)
        if not project.settings.sources and all(
            b.source.startswith("demo_") for b in project.store.batches()
        ):
            return project
    raise CaifengError(f"{root} holds more than a demo. Name a new or empty folder: caifeng demo DIR")


def crawl_demo(project: Project) -> list[Outcome]:
    with serve() as sources:
        return [crawl_source(project, name, source) for name, source in sources.items()]


def best_pairs(project: Project, most: int) -> tuple[list[dict[str, Any]], int]:
    """The best-scored pairs of the export, and how many it has in all."""
    pairs = read_export(project.root, "pairs")
    return pairs.sort_by([("score", "descending")])[:most].to_pylist(), len(pairs)
