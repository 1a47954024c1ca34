"""Where crawlers, filters and models meet: the project, its stages and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from caifeng.pipeline.dialogue.replying import reply
    from caifeng.pipeline.project import Project
    from caifeng.pipeline.readers import ReadOptions
    from caifeng.pipeline.review import Review
    from caifeng.pipeline.settings import Settings
    from caifeng.pipeline.standalone import curate

__all__ = ["Project", "ReadOptions", "Review", "Settings", "curate", "reply"]
_HOMES = {
    "Project": "project",
    "ReadOptions": "readers",
    "Review": "review",
    "Settings": "settings",
    "curate": "standalone",
    "reply": "dialogue.replying",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, since `caifeng --help` passes through this package."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
