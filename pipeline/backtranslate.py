"""The backtranslate stage: write candidate contexts, keep them on disk, and choose one for each sentence."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.contexts import Contexts
from caifeng.filters.verdicts import Verdicts
from caifeng.models.decoding import Decoding
from caifeng.models.dialogue_model import DialogueModel
from caifeng.models.folder import ModelFolder
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.funnel import Judged
from caifeng.pipeline.parts import Shelf
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.schema import PAIR, conform
from caifeng.pipeline.signatures import sign
from caifeng.pipeline.stages import column
from caifeng.pipeline.workers import in_order

if TYPE_CHECKING:
    from caifeng.pipeline.settings import Settings

CANDIDATE = pa.struct({"context": pa.string(), "likelihood": pa.float32(), "prior": pa.float32()})
CANDIDATES = pa.schema({"text": pa.string(), "candidates": pa.list_(CANDIDATE)})
SAVED_TOGETHER = 256  # sentences: a few seconds of work, which is all that a stop can lose


@dataclass(frozen=True, kw_only=True)
class Backtranslate(Contexts, Decoding):
    """Write a context for each sentence."""

    model: Path | None = field(
        default=None, metadata={"help": "A folder made by `caifeng train`, in place of the bundled model."}
    )

    def writing_signature(self) -> str:
        """All that the candidates depend on. The rules that choose among them are not part of it."""
        return sign(ModelFolder.open(self.model).digest, [getattr(self, f.name) for f in fields(Decoding)])

    def signature(self) -> str:
        rules = [getattr(self, f.name) for f in fields(Contexts)]
        return sign(self.writing_signature(), ModelFolder.open(self.model).name, rules)


class Backtranslator:
    def __init__(self, settings: "Settings", cache: Path) -> None:
        self.settings, self.options = settings, settings.backtranslate
        self.folder = ModelFolder.open(self.options.model)
        self.shelf = Shelf(cache / self.options.writing_signature())
        self._written = [CANDIDATES.empty_table(), *map(self.shelf.read, self.shelf.stems())]
        self._index()

    def knows(self, texts: pa.Array) -> np.ndarray:
        """Which texts have their candidates."""
        return np.fromiter(map(self._places.__contains__, texts.to_pylist()), bool, len(texts))

    def generate(self, tables: Sequence[pa.Table], progress: Progress) -> None:
        """Write candidates for the texts that have none, saving as it goes."""
        texts = itertools.chain.from_iterable(table["text"].to_pylist() for table in tables)
        missing = sorted((text for text in dict.fromkeys(texts) if text not in self._places), key=len)
        if not missing:
            return
        model = DialogueModel(self.folder)
        groups = (missing[at : at + SAVED_TOGETHER] for at in range(0, len(missing), SAVED_TOGETHER))

        def write(group: list[str]) -> pa.Table:
            table = candidates(model, group, self.options)
            self.shelf.put(sign(group), table)
            return table

        with progress.task("backtranslate", len(missing)) as advance:
            for table in in_order(write, groups, self.settings.workers):
                self._written.append(table)
                advance(len(table))
        self._index()

    def judge(self, rows: pa.Table) -> Judged:
        """Each row gets its best context that passes. If none does, it goes for the fault of its best."""
        texts = column(rows, "text")
        lists = self._candidates.take(pa.array(map(self._places.get, texts.to_pylist()), pa.int64()))
        offers = ranked(texts, lists, self.settings)
        best = offers.take(np.searchsorted(offers["row"].to_numpy(), np.arange(len(rows))))
        chosen = {name: column(best, name) for name in ("context", "score")}
        pairs = conform(rows, PAIR, response=texts, model=self.folder.name, **chosen)
        return Judged.of(pairs, Verdicts(column(best, "reason"), chosen["context"]))

    def _index(self) -> None:
        written = pa.concat_tables(self._written).combine_chunks()
        self._written = [written]
        self._places = {text: at for at, text in enumerate(written["text"].to_pylist())}
        self._candidates = column(written, "candidates")


def candidates(model: DialogueModel, texts: list[str], how: Decoding) -> pa.Table:
    written = model.write(Direction.BACKWARD, texts, how)
    # One that ran into the length limit is never chosen, so it is not worth the work of a prior.
    written = [[one for one in some if len(one.text) < how.max_chars] or some[:1] for some in written]
    priors = iter(model.prior(Direction.FORWARD, [one.text for some in written for one in some]))
    return pa.table([texts, [[(*one, next(priors)) for one in some] for some in written]], schema=CANDIDATES)


def ranked(texts: pa.Array, offered: pa.ListArray, settings: "Settings") -> pa.Table:
    """The `row`, `context`, `score` and `reason` of each candidate. A row's best comes first."""
    options, rows = settings.backtranslate, pc.list_parent_indices(offered).to_numpy()
    contexts, likelihood, prior = offered.flatten().flatten()
    scores, verdicts = options.judge(contexts, texts.take(rows), likelihood.to_numpy(), prior.to_numpy())
    cleaned = settings.clean.apply(contexts)
    faults = Verdicts.from_masks(
        toxic=pc.invert(settings.toxicity.judge(cleaned.texts).kept),
        unclean=pc.or_(
            pc.invert(cleaned.verdicts.kept), pc.less(pc.utf8_length(cleaned.texts), options.min_chars)
        ),
        unfinished=pc.greater_equal(pc.utf8_length(contexts), options.max_chars),
    )
    reasons, scores = pc.coalesce(faults.reasons, verdicts.reasons), scores.round(3).astype(np.float32)
    table = pa.table({"row": rows, "context": cleaned.texts, "score": scores, "reason": reasons})
    return table.take(np.lexsort((-scores, np.asarray(reasons.is_valid()), rows)))
