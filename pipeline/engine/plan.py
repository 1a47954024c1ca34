"""Which parts a project should have for its batches and settings, and which of them it has."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.pipeline.progress import Progress
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import all_stages, listed, stages_except
from caifeng.pipeline.stages.funnel import IMPORT, Funnel, Judged, Tally
from caifeng.pipeline.stages.own import versioned
from caifeng.pipeline.stages.review import applied_verdicts
from caifeng.pipeline.stages.stage import Setup, Stage
from caifeng.pipeline.storage.batches import Batch
from caifeng.pipeline.storage.contexts import ContextCache
from caifeng.pipeline.storage.layout import CACHE, CONTEXTS, KEPT, RAW, REJECTED
from caifeng.pipeline.storage.parts import PartCache, read_part, unpacked_size
from caifeng.pipeline.storage.signatures import sign
from caifeng.pipeline.storage.store import Store
from caifeng.pipeline.storage.verdicts import Reviewed, Verdict, VerdictLog, sign_verdicts


@dataclass(frozen=True, eq=False)
class Part:
    """A raw part, and what descends from it: one part in each stage."""

    batch: Batch
    path: Path
    signatures: dict[str, str]  # by stage
    unaided: dict[str, str] = field(default_factory=dict)  # the same, as if no row were rescued in review
    scores: dict[str, str] = field(default_factory=dict)  # those of a stage's scores

    @property
    def batch_number(self) -> int:
        return self.batch.number

    @property
    def rows(self) -> int:
        return self.batch.parts[self.path.name]

    def size(self) -> int:
        return unpacked_size(self.path)

    @property
    def name(self) -> str:
        return f"{self.batch.folder_name}-{self.path.name.split('.')[0]}"

    def stem(self, stage: str) -> str:
        return f"{self.name}.{self.signatures[stage]}"


class Plan:
    """Owns stages/, rejected/ and the cached scores. It names each part by a signature of all that the part
    depends on, so a part that is out of date is simply absent. The runner fills it; the export, the report
    and `explain` read it.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        skip: Iterable[str] = (),
        progress: Progress | None = None,
        verdicts: Iterable[Verdict] | None = None,
    ) -> None:
        self.store, self.skipped, root = store, sorted(set(listed(skip))), store.root
        self.settings = replace(
            settings, stages={name: versioned(own) for name, own in settings.stages.items()}
        )
        contexts = ContextCache(root / CONTEXTS)
        verdicts = VerdictLog(root).read() if verdicts is None else verdicts
        reviewed = Reviewed(applied_verdicts(verdicts, self.skipped), settings.clean)
        self.setup = Setup(
            self.settings, progress or Progress(), store.tombstones(), contexts, reviewed=reviewed
        )
        self.stages = stages_except(self.setup, self.skipped)
        self.batches = store.batches()
        self.parts = [
            Part(batch, store.folder(batch) / name, {RAW: sign(batch.number, batch.digest, name, rows)})
            for batch in self.batches
            for name, rows in batch.parts.items()
        ]
        self.find_parts()
        texts = {part: part.signatures[RAW] for part in self.parts}
        for part in self.parts:
            part.unaided[RAW] = part.signatures[RAW]
        for stage in self.stages.values():
            self._sign(stage, texts)
        self.setup = replace(self.setup, rescues=self._rescues(all_stages(self.settings)))

    def find_parts(self) -> None:
        """Look at the folders afresh."""
        root = self.store.root
        self.kept = {name: PartCache(root / KEPT / name) for name in self.stages}
        self.rejected = {name: PartCache(root / REJECTED / name) for name in [IMPORT, *self.stages]}
        self._scores = {name: PartCache(root / CACHE / name) for name, s in self.stages.items() if s.scorer}

    def before(self, stage: str) -> str:
        """The stage whose kept rows `stage` reads."""
        return [RAW, *self.stages][list(self.stages).index(stage)]

    @property
    def last_curation(self) -> str:
        """The stage whose kept rows are the sentences."""
        return [RAW, *(name for name, stage in self.stages.items() if not stage.pairs)][-1]

    @property
    def last_pairing(self) -> str | None:
        """The stage whose kept rows are the pairs, unless they are skipped."""
        return [None, *(name for name, stage in self.stages.items() if stage.pairs)][-1]

    def is_done(self, stage: str, part: Part) -> bool:
        return stage == RAW or all(part.stem(stage) in side[stage] for side in (self.kept, self.rejected))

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
        record = self.stages[stage]
        if record.adds or record.rewrites or judged.tally.rejected:
            self.kept[stage].put(part.stem(stage), judged.kept)
        else:
            self.kept[stage].copy(part.stem(stage), self.path(self.before(stage), part))

    def read_scores(self, stage: str, part: Part) -> pa.Table | None:
        stem = self._scores_stem(stage, part)
        return self._scores[stage].read(stem) if stem in self._scores[stage] else None

    def save_scores(self, stage: str, part: Part, scores: pa.Table) -> None:
        self._scores[stage].put(self._scores_stem(stage, part), scores)

    def prepare(self) -> None:
        """Before a run: check raw, and delete what is out of date, so that no folder holds a row twice."""
        self.store.verify(self.batches)
        broken = dict(self.broken())
        for stem, rows in broken.items():
            if stem not in self.rejected[IMPORT]:
                self.rejected[IMPORT].put(stem, rows)
        self.rejected[IMPORT].keep_only(broken)
        for name in self.stages:
            for side in (self.kept, self.rejected):
                side[name].keep_only([part.stem(name) for part in self.parts])
        for name, scores in self._scores.items():
            scores.keep_only([self._scores_stem(name, part) for part in self.parts])
        in_use = {IMPORT, *(stage.name for stage in all_stages(self.settings) if stage.enabled(self.setup))}
        for side_name in (KEPT, REJECTED):
            for folder in self.store.root.glob(f"{side_name}/*/"):
                if folder.name not in in_use:
                    shutil.rmtree(folder)

    def funnel(self) -> Funnel:
        """The tallies of the parts that are done."""
        broken = (rows for _, rows in self.broken(["reason"]))
        funnel = {IMPORT: Tally.of_import(sum(part.rows for part in self.parts), broken)}
        for stage in self.stages:
            done = (part for part in self.parts if self.is_done(stage, part))
            funnel[stage] = Tally.total(self._tally(stage, part) for part in done)
        return funnel

    def _tally(self, stage: str, part: Part) -> Tally:
        footer = pq.read_metadata(self.rejected[stage].path(part.stem(stage)))
        return Tally(**json.loads(footer.metadata[b"tally"]))

    def _scores_stem(self, stage: str, part: Part) -> str:
        return f"{part.name}.{part.scores[stage]}"

    def _sign(self, stage: Stage, texts: dict[Part, str]) -> None:
        """`texts` signs what each id's text is so far, which is all that a score depends on."""

        @cache
        def signed(kinds: tuple[str, ...], source: str | None = None) -> str:
            settings = self.settings if source is None else self.settings.for_source(source)
            return stage.sign(replace(self.setup, settings=settings), kinds)

        signed(())  # a missing model or file is named even if there are no rows yet
        own: dict[Part, object] = {}
        for part in self.parts:
            kinds = tuple(part.batch.kinds)
            sources = (source for source in part.batch.sources if source in self.settings.per_source)
            unusual = [(one, signed(kinds, one)) for one in sources if signed(kinds, one) != signed(kinds)]
            own[part] = signed(kinds), unusual
        self._chain(stage, own, lambda part: part.unaided)
        rescued = [sign_verdicts(one.verdicts) for one in self._rescues([stage]).values()]
        self._chain(stage, {part: (own[part], rescued) for part in own}, lambda part: part.signatures)
        if stage.rewrites:
            texts |= {part: sign(texts[part], own[part]) for part in own}
        if stage.scorer:
            scoring = sign(stage.code_signature(), stage.scorer(self.settings).scoring_signature())
            for part in self.parts:
                part.scores[stage.name] = sign(texts[part], scoring)

    def _chain(
        self, stage: Stage, own: Mapping[Part, object], signatures: Callable[[Part], dict[str, str]]
    ) -> None:
        """Sign each part's input with its `own`. A cumulative stage reads all batches up to the part's."""
        before, so_far, by_batch = self.before(stage.name), "", {}
        for part in self.parts if stage.cumulative else []:
            by_batch[part.batch_number] = so_far = sign(so_far, signatures(part)[before])
        for part in self.parts:
            signatures(part)[stage.name] = sign(
                signatures(part)[before], own[part], by_batch.get(part.batch_number)
            )

    def _rescues(self, stages: Iterable[Stage]) -> dict[str, Reviewed]:
        """For each stage, the accepted rows that it is not known to keep by itself."""
        rescues = {}
        for stage in (stage for stage in stages if not stage.final):
            unaided = {part.unaided.get(stage.name) for part in self.parts}
            accepted = (
                one for one in self.setup.reviewed.accepted if one.subject == "pair" or not stage.pairs
            )
            if doubtful := [one for one in accepted if unaided.isdisjoint(one.passed)]:
                rescues[stage.name] = Reviewed(doubtful, self.settings.clean)
        return rescues
