"""Gather a plan's sentences and pairs, and bring export/ up to date with them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean import mask
from caifeng.pipeline.engine.memory import MemoryPart, MemoryPlan
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.export.folder import Contents, is_intact, read_export, write_export
from caifeng.pipeline.export.manifest import describe, read_manifest
from caifeng.pipeline.export.mix import ShareNotMet, is_mixed, mix_pairs, mix_sentences
from caifeng.pipeline.export.versions import outdated_ids
from caifeng.pipeline.schema import PAIR, SCORED, column, conform, stacked
from caifeng.pipeline.stages import all_stages, stages_except
from caifeng.pipeline.stages.funnel import Funnel, nothing_kept
from caifeng.pipeline.stages.review import accepted_pairs
from caifeng.pipeline.storage.layout import RAW
from caifeng.pipeline.storage.previewed import has_contexts_of_a_run
from caifeng.pipeline.storage.signatures import Code, sign, sign_code, sign_fields
from caifeng.pipeline.storage.verdicts import sign_verdicts
from caifeng.pipeline.threads import in_order

CODE = Code(
    ("pipeline.export", "pipeline.schema", "pipeline.storage.json_lines", "filters.clean"), ("pyarrow",)
)


class NothingKept(CaifengError):
    """The stages left no row, so the export was not touched."""


class Exporter:
    """It writes no context. Where their stage is skipped or unfinished, a sentence is paired with a context
    that was written for it earlier, or else keeps the pair that it has in the present export.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, self.root = plan, plan.settings, plan.store.root
        # The last stage of the pairs, if it has finished.
        self.paired = None if not plan.last_pairing or plan.pending(plan.last_pairing) else plan.last_pairing
        self._contexts = plan.setup.contexts.files()
        self._unfinished = []  # the stages to take earlier contexts through
        has_pairs = plan.setup.reviewed.on_pairs or (read_manifest(self.root) or {}).get("pairs")
        if not self.paired and (has_pairs or has_contexts_of_a_run(self.root, plan.setup.contexts)):
            pairing = next(stage for stage in all_stages(self.settings) if stage.pairs)
            skipped = [name for name in plan.skipped if name != pairing.name]
            self._unfinished = [stage for stage in stages_except(plan.setup, skipped).values() if stage.pairs]
        self.signature = sign(
            sign_code(CODE),
            [part.signatures[self.paired or plan.last_curation] for part in plan.parts],
            [(stage.sign(plan.setup, ()), self._contexts) for stage in self._unfinished],
            sign_fields(self.settings.export),
            sorted(self.settings.mix.items()),
            is_mixed(self.settings) and sign_verdicts(plan.setup.reviewed.accepted),  # they are taken first
            self.settings.licences,
        )

    def is_current(self) -> bool:
        manifest = read_manifest(self.root) or {}
        return manifest.get("signature") == self.signature and is_intact(self.root, manifest)

    def write(self, funnel: Funnel) -> dict[str, Any]:
        with self.plan.setup.progress.task("export", None):
            contents, mix = self._mixed(self._present_versions(self._gather_all(funnel)))
            contents = Contents(*map(self._presentable, contents))
            about = {"signature": self.signature} | describe(self.plan, paired=bool(len(contents.pairs)))
            if self._unfinished and len(contents.pairs):
                about = self._with_earlier_pairing(about)
            return write_export(
                self.plan.store, contents, about | mix, self.settings.licences, self.settings.workers
            )

    def _gather_all(self, funnel: Funnel) -> Contents:
        sentences = self._gather(self.plan.last_curation, SCORED)
        if not len(sentences):
            cause = nothing_kept(funnel) or f"{self.root} has no rows yet. Import a file or crawl a source"
            raise NothingKept(f"{cause}. The export was left as it was.")
        if not self.paired:
            return Contents(sentences, self._earlier_pairs(sentences))
        pairs = self._gather(self.paired, PAIR)
        if not len(pairs) and (read_manifest(self.root) or {}).get("pairs"):
            advice = "For more pairs, lower min_score under [backtranslate] in caifeng.toml."
            raise NothingKept(f"{nothing_kept(funnel)}. The export was left as it was. {advice}")
        return Contents(sentences, pairs)

    def _gather(self, stage: str, schema: pa.Schema) -> pa.Table:
        parts = in_order(lambda part: self.plan.read(stage, part), self.plan.parts, self.settings.workers)
        return stacked(schema, parts).combine_chunks()

    def _earlier_pairs(self, sentences: pa.Table) -> pa.Table:
        if not self._unfinished:
            return PAIR.empty_table()
        earlier = stacked(PAIR, [accepted_pairs(self.plan.setup.reviewed), read_export(self.root, "pairs")])
        setup = replace(self.plan.setup, generate=False, earlier_pairs=earlier)
        pairs = stacked(PAIR, MemoryPlan(self._unfinished, [MemoryPart(sentences)], setup).run().kept())
        return pairs.take(pc.sort_indices(pc.index_in(pairs["id"], column(sentences, "id")))).combine_chunks()

    def _with_earlier_pairing(self, about: dict[str, Any]) -> dict[str, Any]:
        """Some pairs may come from other settings than today's, so the stages are named without them."""
        names = [stage.name for stage in self._unfinished]
        settings = {name: table for name, table in about["settings"].items() if name not in names[:1]}
        return about | {"stages": list(dict.fromkeys([*about["stages"], *names])), "settings": settings}

    def _present_versions(self, contents: Contents) -> Contents:
        if not len(outdated := outdated_ids(self.plan)):
            return contents
        present = Contents(*(rows.filter(~pc.field("id").isin(outdated)) for rows in contents))
        if left_out := len(contents.sentences) - len(present.sentences):
            self.plan.setup.progress.note(f"export: left out {left_out:,} earlier versions of edited items")
        return present

    def _mixed(self, contents: Contents) -> tuple[Contents, dict[str, Any]]:
        """The rows that are taken, and what the manifest says of the choice."""
        if not is_mixed(self.settings):
            return contents, {}
        try:
            pairs, of_pairs = self._mixed_pairs(contents.pairs)
            verdicts, summary = mix_sentences(
                contents.sentences, self.settings, pairs, self.plan.setup.reviewed
            )
        except ShareNotMet as error:
            raise NothingKept(f"{error} The export was left as it was.") from None
        mixed = Contents(contents.sentences.filter(verdicts.kept), pairs)
        return mixed, {"mix": {"sentences": summary} | of_pairs}

    def _mixed_pairs(self, pairs: pa.Table) -> tuple[pa.Table, dict[str, Any]]:
        if not len(pairs):
            return pairs, {}
        try:
            verdicts, summary = mix_pairs(pairs, self.settings, self.plan.setup.reviewed)
        except ShareNotMet as error:
            if self.paired:
                raise
            if (read_manifest(self.root) or {}).get("pairs"):
                raise ShareNotMet(f"{error} Or write the missing contexts with `caifeng run`.") from None
            # The few contexts of a stopped run must not hold the sentences back.
            return pairs[:0], {"pairs": {"left_out": {"over_share": len(pairs)}, "groups": []}}
        return pairs.filter(verdicts.kept), {"pairs": summary}

    def _presentable(self, rows: pa.Table) -> pa.Table:
        """With each crawled item's latest likes, and no names or numbers of people."""
        cleaned = any(stage.rewrites for stage in self.plan.stages.values())
        uncleaned = [] if cleaned else ["text", "response"]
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
