"""The dataset card, whose header lets `datasets.load_dataset` find each configuration."""

import re
from pathlib import PurePosixPath
from typing import Any

from caifeng.pipeline.export.mix import left_out_note, mix_table

SPLITS = {"train": "train", "valid": "validation", "test": "test"}  # the names that `datasets` expects
CONFIGS = {
    "sentences": "Cleaned, filtered and de-duplicated sentences, in `text`.",
    "pairs": "A model wrote each `context`; the `response` is a real sentence. `score` is a model's estimate "
    "of the chance that the pair is sensible.",
    "messages": "The pairs as chats, with no other column but `id`.",
}


def dataset_card(manifest: dict[str, Any]) -> str:
    rows: dict[str, dict[str, int]] = {}
    for entry in manifest["files"]:
        if (config := str(PurePosixPath(entry["path"]).parent)) in CONFIGS:
            splits = rows.setdefault(config, {})
            splits[entry["split"]] = splits.get(entry["split"], 0) + entry["rows"]

    # A trainer that is given the whole folder must get the contexts too.
    default = next((config for config in reversed(CONFIGS) if config in rows), None)
    lines = ["---", "language:", "- zh", "configs:"]
    for config, splits in rows.items():
        lines.append(f"- config_name: {config}")
        if config == default:
            lines.append("  default: true")
        lines.append("  data_files:")
        for split in splits:
            lines += [f"  - split: {SPLITS[split]}", f"    path: {config}/{split}-*.parquet"]
    lines += ["---", "", "# Chinese sentences and pseudo dialogue pairs", ""]
    lines += [f"Made with caifeng {manifest['caifeng']}. `manifest.json` has the settings and checksums.", ""]
    lines += ["| Configuration | Rows | Content |", "| --- | --- | --- |"]
    for config, splits in rows.items():
        sizes = ", ".join(f"{SPLITS[split]} {count:,}" for split, count in splits.items())
        lines.append(f"| {config} | {sizes} | {CONFIGS[config]} |")
    if "pairs" in rows:
        lines += ["", f"The contexts were written by {_models(manifest)}. A model's terms may apply to them."]
    if "mix" in manifest:
        lines += ["", "## Mix", "", *_mix_lines(manifest["mix"])]
    lines += ["", "## Sources and licences", "", "| Source | Sentences | Licence |", "| --- | --- | --- |"]
    for source in manifest["sources"]:
        lines.append(f"| {_plain(source['source'])} | {source['rows']:,} | {_plain(source['licence'])} |")
    lines += ["", "Each sentence stays under the terms of its source. Check them before you share this data."]
    lines += [
        "",
        f"Stages applied: {', '.join(manifest['stages']) or 'none'}. Automatic filters miss some cases.",
    ]
    return "\n".join(lines) + "\n"


def _mix_lines(mix: dict[str, Any]) -> list[str]:
    notes = filter(None, (left_out_note(what, summary) for what, summary in mix.items()))
    lines = [_plain(" ".join(["The best-scored rows were taken first.", *notes]))]
    headers, groups = mix_table(mix)
    if groups:
        table = [map(str.capitalize, headers), ["---"] * len(headers), *groups]
        lines += ["", *(f"| {' | '.join(map(_plain, cells))} |" for cells in table)]
    return lines


def _models(manifest: dict[str, Any]) -> str:
    return ", ".join(map(_plain, manifest.get("models", []))) or "a model"


def _plain(text: str) -> str:
    """As the text of a Markdown cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
