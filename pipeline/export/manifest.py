"""export/manifest.json: what the export holds, and how it was made."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.names import public_name
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import all_stages
from caifeng.pipeline.storage.layout import EXPORT

MANIFEST = "manifest.json"
# Settings that name a model or files, and those that may hold an address or a credential.
MODELS, PRIVATE = ("model", "model_name", "second_opinion"), ("server", "extra_body")


def read_manifest(root: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((root / EXPORT / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def export_summary(manifest: dict[str, Any]) -> dict[str, Any]:
    """How many sentences and pairs there are, and how the mix chose them."""
    summary = {key: manifest.get(key, 0) for key in ("sentences", "pairs")}
    return summary | ({"mix": manifest["mix"]} if "mix" in manifest else {})


def last_skipped(root: Path, settings: Settings) -> list[str]:
    """The curation stages that were skipped when the present export was made."""
    manifest = read_manifest(root) or {}
    # A manifest of format 1 names only the stages that ran, beside the settings of all.
    skipped = manifest.get("skipped", manifest.get("settings", {}).keys() - manifest.get("stages", []))
    return [stage.name for stage in all_stages(settings) if stage.name in skipped and not stage.pairs]


def describe(plan: Plan, *, paired: bool) -> dict[str, Any]:
    """The stages that ran, and the settings that they applied."""
    settings = plan.settings
    ran = [stage for stage in plan.stages.values() if paired or not stage.pairs]
    tables = {stage.table_name for stage in ran}
    if (paired and settings.judge.of_pairs) or ("quality" in tables and settings.judge.of_sentences):
        tables.add("judge")
    applied = {name: _applied(table) for name, table in settings.tables() if name in {*tables, EXPORT}}
    if settings.per_source:
        applied["per_source"] = {
            source: {name: values for name, values in own.items() if name in tables}
            for source, own in settings.per_source.items()
        }
    return {"stages": [stage.name for stage in ran], "skipped": plan.skipped, "settings": applied}


def _applied(table: Any) -> dict[str, Any]:
    values = table.applied() if hasattr(table, "applied") else asdict(table)
    return {key: _public(key, value) for key, value in values.items() if key not in PRIVATE}


def _public(key: str, value: Any) -> Any:
    """Hosts and paths are no business of those who get the data."""
    if isinstance(value, tuple):
        return [_public(key, one) for one in value]
    if key == "second_opinion" and value and Path(value).is_dir():
        value = Path(value)
    return public_name(value) if value and (key in MODELS or isinstance(value, Path)) else value
