"""Whether previews wrote all of a project's contexts. Those few pairs are no export that anyone asked for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from caifeng import CaifengError
from caifeng.pipeline.storage.contexts import ContextCache
from caifeng.pipeline.storage.json_files import read_json, write_json
from caifeng.pipeline.storage.layout import PREVIEWED


def has_contexts_of_a_run(root: Path, contexts: ContextCache) -> bool:
    previewed = []
    with suppress(CaifengError):
        previewed = read_json(root / PREVIEWED, ["parts"], "")["parts"]
    return not _stems(contexts) <= set(previewed)


@contextmanager
def previewing(root: Path, contexts: ContextCache) -> Iterator[None]:
    """Record the parts that are added meanwhile as a preview's, unless a run has written contexts already."""
    begun = has_contexts_of_a_run(root, contexts)
    try:
        yield
    finally:
        if not begun and (stems := _stems(contexts)):
            write_json(root / PREVIEWED, {"parts": sorted(stems)})


def _stems(contexts: ContextCache) -> set[str]:
    return {name.split(".")[0] for name in contexts.files()}
