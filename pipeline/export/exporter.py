"""Bring export/ up to date with a plan, replacing it as a whole."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError, __version__
from caifeng.atomic import replacing
from caifeng.filters.clean import mask
from caifeng.pipeline.engine.plan import RAW, Plan
from caifeng.pipeline.export.card import dataset_card
from caifeng.pipeline.export.shards import write_shards
from caifeng.pipeline.export.versions import outdated_ids
from caifeng.pipeline.names import public_name
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.schema import PAIR, SCORED, conform
from caifeng.pipeline.stages.backtranslate import Backtranslator
from caifeng.pipeline.stages.curation import STAGES, column
from caifeng.pipeline.stages.funnel import Funnel, nothing_kept, value_counts
from caifeng.pipeline.storage.folders import replace_folder
from caifeng.pipeline.storage.signatures import code_signature, sign
from caifeng.pipeline.storage.store import write_json
from caifeng.pipeline.threads import in_order

MANIFEST, CARD = "manifest.json", "README.md"
# Settings that name a model, and those that may hold an address or a credential.
MODELS, PRIVATE = ("model", "model_name", "second_opinion"), ("server", "extra_body")


class NothingKept(CaifengError):
    """The stages left no row, so the export was not touched."""


def read_manifest(root: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((root / "export" / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def last_skipped(root: Path) -> set[str]:
    """The curation stages that the present export was made without."""
    return {*STAGES[:-1]} - {*(read_manifest(root) or {}).get("stages", STAGES)}


class Exporter:
    """It never generates. Where backtranslate has not finished, it pairs the sentences that have contexts."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, self.root = plan, plan.settings, plan.store.root
        self.paired = "backtranslate" in plan.stages and not plan.pending("backtranslate")
        self.contexts = sorted(path.name for path in plan.contexts.glob("*/*.parquet"))
        self.licences = self.settings.licences
        last = "backtranslate" if self.paired else plan.last_curation
        unfinished = not self.paired and self.contexts and (self.contexts, plan.backtranslate_signature())
        parts = [part.signatures[last] for part in plan.parts]
        self.signature = sign(
            code_signature("export"), parts, unfinished, self.settings.export, self.licences
        )

    def is_current(self) -> bool:
        manifest, folder = read_manifest(self.root), self.root / "export"
        return (
            manifest is not None
            and manifest.get("signature") == self.signature
            and _checksum(folder / CARD) == hashlib.sha256(dataset_card(manifest).encode()).hexdigest()
            and all(_checksum(folder / entry["path"]) == entry["sha256"] for entry in manifest["files"])
        )

    def write(self, funnel: Funnel, progress: Progress) -> dict[str, Any]:
        with progress.task("export", None):
            sentences = self._gather(self.plan.last_curation, SCORED)
            if not len(sentences):
                cause = (
                    nothing_kept(funnel) or f"{self.root} has no rows yet. Import a file or crawl a source"
                )
                raise NothingKept(f"{cause}. The export was left as it was.")
            pairs = self._pairs(sentences)
            if self.paired and not len(pairs) and (read_manifest(self.root) or {}).get("pairs"):
                raise NothingKept(f"{nothing_kept(funnel)}. The export was left as it was.")
            if len(outdated := outdated_ids(self.plan)):
                kept, present = len(sentences), ~pc.field("id").isin(outdated)
                sentences, pairs = sentences.filter(present), pairs.filter(present)
                if left_out := kept - len(sentences):
                    progress.note(f"export: left out {left_out:,} earlier versions of edited items")
            folder, files = self.plan.store.new_scratch(), []
            for name, rows in (("sentences", sentences), ("pairs", pairs)):
                files += write_shards(
                    folder, name, self._presentable(rows), self.settings.export, self.settings.workers
                )
            manifest = self._manifest(sentences, pairs, files)
            write_json(folder / MANIFEST, manifest)
            with replacing(folder / CARD, durable=True) as file:
                file.write(dataset_card(manifest).encode())
            replace_folder(folder, self.root / "export")
        return manifest

    def _gather(self, stage: str, schema: pa.Schema) -> pa.Table:
        plan = self.plan
        parts = in_order(
            lambda part: conform(plan.read(stage, part), schema), plan.parts, self.settings.workers
        )
        return pa.concat_tables([schema.empty_table(), *parts]).combine_chunks()

    def _pairs(self, sentences: pa.Table) -> pa.Table:
        if self.paired:
            return self._gather("backtranslate", PAIR)
        if not self.contexts:
            return PAIR.empty_table()
        backtranslator = Backtranslator(self.settings, self.plan.contexts)
        return backtranslator.judge(sentences.filter(backtranslator.knows(column(sentences, "text")))).kept

    def _presentable(self, rows: pa.Table) -> pa.Table:
        """With each crawled item's latest likes, and no names or numbers of people."""
        uncleaned = [] if "clean" in self.plan.stages else ["text", "response"]
        masked = {name: mask(column(rows, name)) for name in uncleaned if name in rows.column_names}
        titles = column(rows, "title").dictionary_encode()
        title = mask(titles.dictionary).take(titles.indices) if len(titles.dictionary) else None
        return conform(rows, rows.schema, likes=self._latest_likes(rows), title=title, **masked)

    def _latest_likes(self, rows: pa.Table) -> pa.ChunkedArray:
        crawled = [part for part in self.plan.parts if part.batch.crawled]
        if not crawled or not len(rows):
            return rows["likes"]
        seen = pa.concat_tables(self.plan.read(RAW, part, ["source", "item", "likes"]) for part in crawled)
        seen = seen.take(np.arange(len(seen))[::-1]).drop_null()  # index_in finds the first
        wanted, known = (
            pc.binary_join_element_wise(table["source"], table["item"], "\n") for table in (rows, seen)
        )
        return pc.coalesce(seen["likes"].take(pc.index_in(wanted, known.combine_chunks())), rows["likes"])

    def _manifest(self, sentences: pa.Table, pairs: pa.Table, files: list[dict[str, Any]]) -> dict[str, Any]:
        sources = [
            {"source": source, "rows": rows, "licence": self.licences.get(source, "not stated")}
            for source, rows in value_counts(column(sentences, "source")).items()
        ]
        return {
            "caifeng": __version__,
            "signature": self.signature,
            "sentences": len(sentences),
            "pairs": len(pairs),
            "stages": [stage for stage in self.plan.stages if stage != "backtranslate" or len(pairs)],
            "settings": {stage: _public(asdict(table)) for stage, table in self.settings.tables()},
            "sources": sources,
            "files": files,
        }


def _public(settings: dict[str, Any]) -> dict[str, Any]:
    """Hosts and paths are no business of those who get the data."""
    if (classifier := settings.get("second_opinion")) and Path(classifier).is_dir():
        settings = settings | {"second_opinion": Path(classifier)}
    return {
        key: public_name(value) if value and key in MODELS else value
        for key, value in settings.items()
        if key not in PRIVATE
    }


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
