"""Digests of everything that a part depends on: its input, settings, code and libraries."""

import hashlib
import unicodedata
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# What computes each stage: modules or packages of caifeng, then libraries.
DEPENDS = {
    "likes": (["filters.likes"], []),
    "clean": (["filters.clean"], ["opencc"]),
    "length": (["filters.length", "filters.words"], ["jieba"]),
    "toxicity": (["filters.toxicity"], []),
    "dedup": (["filters.dedup"], ["datasketch"]),
    "backtranslate": (["pipeline.stages.backtranslate", "filters.contexts", "filters.clean"], []),
    "export": (["pipeline.export"], []),
}
SHARED = [
    "filters.codepoints",
    "filters.verdicts",
    "pipeline.schema",
    "pipeline.stages.curation",
    "pipeline.stages.funnel",
]


def sign(*things: object) -> str:
    return hashlib.sha256(repr(things).encode(errors="backslashreplace")).hexdigest()[:16]


@cache
def code_signature(stage: str) -> str:
    modules, libraries = DEPENDS[stage]
    digest = hashlib.sha256()
    for name in [*SHARED, *modules]:
        path = Path(str(import_module(f"caifeng.{name}").__file__))
        for file in sorted(path.parent.rglob("*")) if path.name == "__init__.py" else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    return sign(digest.hexdigest(), unicodedata.unidata_version, *map(version, ["pyarrow", *libraries]))
