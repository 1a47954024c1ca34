"""The small JSON files of a project."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.atomic import replacing


def read_json(path: Path, keys: Iterable[str], way_out: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        return {**content, **{key: content[key] for key in keys}}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise CaifengError(f"{path} is damaged or missing. {way_out}") from None


def write_json(path: Path, content: Any) -> None:
    with replacing(path, durable=True) as file:
        file.write(json.dumps(content, ensure_ascii=False, indent=1, default=str).encode() + b"\n")
