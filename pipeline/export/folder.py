"""The files of export/: writing them as a whole, checking them, and reading them back."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from caifeng import __version__
from caifeng.atomic import replacing
from caifeng.pipeline.export.card import dataset_card
from caifeng.pipeline.export.chats import DATASET_INFO, MESSAGES, dataset_info
from caifeng.pipeline.export.manifest import MANIFEST, read_manifest
from caifeng.pipeline.export.shards import write_shards
from caifeng.pipeline.schema import PAIR, SCORED, column, stacked
from caifeng.pipeline.settings.export import Export
from caifeng.pipeline.stages.funnel import value_counts
from caifeng.pipeline.storage.folders import replace_folder
from caifeng.pipeline.storage.json_files import write_json
from caifeng.pipeline.storage.layout import EXPORT
from caifeng.pipeline.storage.parts import read_part
from caifeng.pipeline.storage.store import Store

CARD = "README.md"
SCHEMAS = {"sentences": SCORED, "pairs": PAIR}


class Contents(NamedTuple):
    sentences: pa.Table
    pairs: pa.Table


def write_export(
    store: Store, contents: Contents, about: dict[str, Any], licences: dict[str, str], workers: int = 0
) -> dict[str, Any]:
    """Replace export/, in the form that `about` gives it, and return its manifest."""
    folder, form = store.new_scratch(), Export(**about["settings"][EXPORT])
    files = [
        entry
        for name, rows in contents._asdict().items()
        for entry in write_shards(folder, name, rows, form, workers)
    ]
    sources = [
        {"source": source, "rows": rows, "licence": licences.get(source, "not stated")}
        for source, rows in value_counts(column(contents.sentences, "source")).items()
    ]
    sizes = {name: len(rows) for name, rows in contents._asdict().items()}
    models = sorted(contents.pairs["model"].drop_null().unique().to_pylist())
    manifest = (
        {"caifeng": __version__} | about | sizes | {"models": models, "sources": sources, "files": files}
    )
    write_json(folder / MANIFEST, manifest)
    for name, content in _descriptions(manifest).items():
        with replacing(folder / name, durable=True) as file:
            file.write(content)
    replace_folder(folder, store.root / EXPORT)
    return manifest


def _descriptions(manifest: dict[str, Any]) -> dict[str, bytes]:
    """The files that are made from the manifest."""
    texts = {CARD: dataset_card(manifest)}
    if info := dataset_info(manifest["files"]):
        texts[DATASET_INFO] = json.dumps(info, indent=2) + "\n"
    return {name: text.encode() for name, text in texts.items()}


def is_intact(root: Path, manifest: dict[str, Any]) -> bool:
    checksums = {
        name: hashlib.sha256(content).hexdigest() for name, content in _descriptions(manifest).items()
    }
    checksums |= {entry["path"]: entry["sha256"] for entry in manifest["files"]}
    return all(_checksum(root / EXPORT / name) == checksum for name, checksum in checksums.items())


def read_export(root: Path, name: str) -> pa.Table:
    """The present export's `sentences` or `pairs`. A damaged shard gives none of its rows."""
    entries = (read_manifest(root) or {}).get("files", [])
    shards = {
        root / EXPORT / one["path"]: one["sha256"] for one in entries if one["path"].startswith(f"{name}/")
    }
    rows = stacked(SCHEMAS[name], (read_part(path) for path, sha in shards.items() if _checksum(path) == sha))
    return rows.select([column for column in rows.column_names if column != MESSAGES])


def prune_export(store: Store, prune: Callable[[pa.Table], pa.Table]) -> None:
    """Pass the present export's rows through `prune`, in the form that they have. It runs no stage."""
    manifest = read_manifest(store.root)
    before = Contents(*(read_export(store.root, name) for name in SCHEMAS))
    after = Contents(*map(prune, before))
    if not (manifest and len(after.sentences)):
        if (store.root / EXPORT).exists():
            (store.root / EXPORT).rename(store.new_scratch() / EXPORT)
    elif after != before or not is_intact(store.root, manifest):
        licences = {entry["source"]: entry["licence"] for entry in manifest["sources"]}
        manifest.pop("mix", None)  # its counts no longer hold, and it may name a source that is to go
        write_export(store, after, manifest | {"signature": ""}, licences)


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
