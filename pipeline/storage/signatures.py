"""Digests of what a part depends on: its input, settings, code and libraries."""

import hashlib
import json
import unicodedata
from dataclasses import asdict
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple


class Code(NamedTuple):
    """What computes a part."""

    modules: tuple[str, ...] = ()  # or packages, by their names within caifeng
    libraries: tuple[str, ...] = ()


def sign(*things: object) -> str:
    return hashlib.sha256(repr(things).encode(errors="backslashreplace")).hexdigest()[:16]


def sign_fields(settings: Any) -> str:
    """Sign a dataclass by its values, so that renaming the class or reordering it changes nothing."""
    return sign(json.dumps(asdict(settings), sort_keys=True, default=str))


@cache
def sign_code(code: Code) -> str:
    digest = hashlib.sha256()
    for name in code.modules:
        path = Path(str(import_module(f"caifeng.{name}").__file__))
        for file in sorted(path.parent.rglob("*")) if path.name == "__init__.py" else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    return sign(digest.hexdigest(), unicodedata.unidata_version, *map(version, code.libraries))
