"""Retrievers keep the sentences that they reply with. Those trained inside a project are searched too."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from caifeng.atomic import replacing
from caifeng.models.folder import ARRAY, CONFIG, TEXTS


def retriever_folders(root: Path) -> list[Path]:
    return [path.parent for path in root.rglob(TEXTS) if path.with_name(CONFIG).is_file()]


def erase_from_retrievers(folders: Iterable[Path], goes: Callable[[list[str]], np.ndarray]) -> None:
    """A text goes with its vector. The texts are blanked first, so that a kill cannot misalign the two."""
    for folder in folders:
        texts: list[str] = json.loads((folder / TEXTS).read_bytes())
        if not texts or not (gone := goes(texts) | [not text for text in texts]).any():
            continue
        if (folder / ARRAY).is_file() and len(vectors := np.load(folder / ARRAY)) == len(texts):
            _write_texts(folder, ["" if out else text for text, out in zip(texts, gone, strict=True)])
            with replacing(folder / ARRAY, durable=True) as file:
                np.save(file, vectors[~gone])
        _write_texts(folder, [text for text, out in zip(texts, gone, strict=True) if not out])


def _write_texts(folder: Path, texts: list[str]) -> None:
    with replacing(folder / TEXTS, durable=True) as file:
        file.write(json.dumps(texts, ensure_ascii=False, indent=0).encode())
