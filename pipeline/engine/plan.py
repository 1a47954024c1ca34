"""Which parts a project should have for its batches and settings, and which of them it has."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.curation import ONLY_DROP, column, without
from caifeng.pipeline.stages.funnel import Funnel, Judged, Tally, value_counts
from caifeng.pipeline.storage.parts import PartCache, read_part
from caifeng.pipeline.storage.signatures import code_signature, sign
from caifeng.pipeline.storage.store import Batch, Store

RAW, SCORES, IMPORT = "raw", "scores", "import"


@dataclass(frozen=True, eq=False)
class Part:
    """A raw part, and what descends from it: one part in each stage."""

    batch: Batch
    path: Path
    signatures: dict[str, str]

    @property
    def rows(self) -> int:
        return self.batch.parts[self.path.name]

    def stem(self, stage: str) -> str:
        return f"{self.batch.folder_name}-{self.path.name.split('.')[0]}.{self.signatures[stage]}"


class Plan:
    def __init__(self, store: Store, settings: Settings, skip: Iterable[str] = ()) -> None:
        self.store, self.settings = store, settings
        self.stages = without(skip)
        self.batches = store.batches()
        self.kept = {stage: PartCache(store.root / "stages" / stage) for stage in self.stages}
        self.rejected = {
            stage: PartCache(store.root / "rejected" / stage) for stage in [IMPORT, *self.stages]
        }
        self.scores = PartCache(store.root / "cache" / "toxicity")
        self.contexts = store.root / "cache" / "contexts"
        self.parts = [
            Part(batch, store.folder(batch) / name, {RAW: sign(batch.number, batch.digest, name, rows)})
            for batch in self.batches
            for name, rows in batch.parts.items()
        ]
        self._sign()

    def before(self, stage: str) -> str:
        """The stage whose kept rows `stage` reads."""
        return [RAW, *self.stages][self.stages.index(stage)]

    @property
    def last_curation(self) -> str:
        """The stage whose kept rows are the sentences."""
        return [RAW, *(stage for stage in self.stages if stage != "backtranslate")][-1]

    def is_done(self, stage: str, part: Part) -> bool:
        return stage == RAW or all(
            part.stem(stage) in shelves[stage] for shelves in (self.kept, self.rejected)
        )

    def pending(self, stage: str) -> list[Part]:
        return [part for part in self.parts if not self.is_done(stage, part)]

    def path(self, stage: str, part: Part) -> Path:
        """The file of the rows that `stage` kept."""
        return part.path if stage == RAW else self.kept[stage].path(part.stem(stage))

    def read(self, stage: str, part: Part, columns: Sequence[str] | None = None) -> pa.Table:
        return read_part(self.path(stage, part), columns)

    def read_rejected(self, stage: str, part: Part, columns: Sequence[str] | None = None) -> pa.Table:
        return self.rejected[stage].read(part.stem(stage), columns)

    def broken(self, columns: Sequence[str] | None = None) -> Iterator[tuple[str, pa.Table]]:
        """The rows of each batch that could not be read, under the stem of their copy in rejected/."""
        for batch in self.batches:
            for name in batch.broken:
                yield f"{batch.folder_name}.{sign(name)}", read_part(self.store.folder(batch) / name, columns)

    def save(self, stage: str, part: Part, judged: Judged) -> None:
        note = {"tally": json.dumps(asdict(judged.tally))}
        self.rejected[stage].put(part.stem(stage), judged.rejected.replace_schema_metadata(note))
        if stage in ONLY_DROP and not judged.tally.rejected:
            self.kept[stage].copy(part.stem(stage), self.path(self.before(stage), part))
        else:
            self.kept[stage].put(part.stem(stage), judged.kept)

    def funnel(self) -> Funnel:
        """The tallies of the parts that are done."""
        rows = sum(part.rows for part in self.parts)
        tallies = [Tally(read=rows, kept=rows)]
        for _, broken in self.broken(["reason"]):
            reasons = value_counts(column(broken, "reason"))
            tallies.append(Tally(read=len(broken), rejected=len(broken), reasons=reasons))
        funnel = {IMPORT: Tally.total(tallies)}
        for stage in self.stages:
            done = (part for part in self.parts if self.is_done(stage, part))
            funnel[stage] = Tally.total(self._tally(stage, part) for part in done)
        return funnel

    def _tally(self, stage: str, part: Part) -> Tally:
        footer = pq.read_metadata(self.rejected[stage].path(part.stem(stage)))
        return Tally(**json.loads(footer.metadata[b"tally"]))

    @cached_property
    def _scoring(self) -> str:
        return self.settings.toxicity.scoring_signature()

    def _toxicity_signature(self) -> str:
        # A model counts by its content, not by how its path is spelled.
        return sign(replace(self.settings.toxicity, model=None), self._scoring)

    def backtranslate_signature(self) -> str:
        """Contexts are cleaned and detoxified too, even when the sentences are not."""
        filters = self.settings.clean, self._toxicity_signature(), code_signature("toxicity")
        forgotten = sorted(self.store.tombstones().stones)  # a context may hold one
        return sign(
            self.settings.backtranslate.signature(), code_signature("backtranslate"), filters, forgotten
        )

    def _sign(self) -> None:
        settings = self.settings
        own = dict(settings.tables()) | {"toxicity": self._toxicity_signature()}
        if "backtranslate" in self.stages:
            own["backtranslate"] = self.backtranslate_signature()
        for stage in self.stages:
            before, how = self.before(stage), sign(code_signature(stage), own[stage])
            so_far = self._cumulative(before) if stage == "dedup" else {}
            for part in self.parts:
                splits = stage == "clean" and "highlight" in part.batch.kinds and settings.length.max_chars
                part.signatures[stage] = sign(
                    part.signatures[before], how, splits, so_far.get(part.batch.number)
                )
                if stage == "toxicity":
                    part.signatures[SCORES] = sign(
                        part.signatures[before], code_signature(stage), self._scoring
                    )

    def _cumulative(self, stage: str) -> dict[int, str]:
        """For each batch, a signature of its rows and all earlier ones: what its duplicates depend on."""
        signature, by_batch = "", {}
        for part in self.parts:
            by_batch[part.batch.number] = signature = sign(signature, part.signatures[stage])
        return by_batch
