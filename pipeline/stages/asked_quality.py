"""The quality stage with a large model's scores. The bundled scorer only supplies the reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.quality.filter import REASONS
from caifeng.filters.verdicts import Verdicts
from caifeng.models.llm.rater import USABLE, Rater
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.scored import QUALITY
from caifeng.pipeline.stages.stage import Evidence, Input, Setup, Task, by_source
from caifeng.pipeline.stages.tasks import not_among, run_task
from caifeng.pipeline.storage.signatures import Code, sign

RATINGS = pa.schema({"text": pa.string(), "score": pa.float32()})  # null where the model gave no score
TINY = 1e-30


class _Asker:
    def __init__(self, settings: Settings) -> None:
        self._rater = Rater(settings.judge, USABLE)

    def __call__(self, texts: list[str]) -> pa.Table:
        return pa.table([texts, self._rater.rate([(text,) for text in texts])], schema=RATINGS)

    def close(self) -> None:
        self._rater.close()


def _ratings_signature(settings: Settings) -> str:
    return sign(settings.judge.model_name, USABLE.instruction, settings.judge.extra_fields())


def _ratings(texts: pa.ChunkedArray, setup: Setup) -> pa.Array:
    """Each text's score. The server is asked only for those that the cache lacks."""
    options, cache = setup.settings.judge, setup.contexts.of_sentences
    signature = _ratings_signature(setup.settings)
    missing = not_among(texts, cache.read(signature, RATINGS)).to_pylist()
    task = Task("judging sentences", _Asker, options.concurrency, server=True)
    run_task(task, missing, options.per_request, partial(cache.add, signature), setup)
    known = cache.read(signature, RATINGS)
    return known["score"].take(pc.index_in(texts, column(known, "text"))).combine_chunks()


def _judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged]:
    texts = [column(part.read(["text"]), "text") for part in parts]
    ratings = _ratings(pa.chunked_array(texts, pa.string()), setup)
    starts = np.cumsum([0, *map(len, texts)])
    return (
        _decide(part.read(), ratings[starts[at] : starts[at + 1]], setup.settings)
        for at, part in enumerate(parts)
    )


def _decide(rows: pa.Table, ratings: pa.Array, settings: Settings) -> Judged:
    """What a score lacks of 1 is shared among the reasons as the bundled scorer shares its own doubt."""
    score, bundled = ratings.fill_null(0).to_numpy(), settings.quality.score(column(rows, "text"))
    doubts = np.stack([bundled[reason].to_numpy() + TINY for reason in REASONS])
    shares = doubts / doubts.sum(0) * (1 - score)
    scores = pa.table({"score": score, **dict(zip(REASONS, shares, strict=True))})
    verdicts = by_source(rows, settings, lambda own: own.quality.decide(scores))
    reasons = pc.if_else(ratings.is_null(), "unjudged", verdicts.reasons)
    return Judged.of(with_columns(rows, quality=scores["score"]), Verdicts(reasons, verdicts.details))


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    name, threshold = setup.settings.judge.model_name, setup.settings.quality.threshold
    return Evidence(
        f"score {row['quality']:.2f} from {name}, threshold {threshold:g}",
        {"quality": round(row["quality"], 4)},
    )


ASKED_QUALITY = replace(
    QUALITY,
    judge=_judge,
    code=Code(("pipeline.stages.asked_quality",)),
    signature=lambda setup, kinds: (QUALITY.sign(setup, kinds), _ratings_signature(setup.settings)),
    needs_all=True,
    explain=_explain,
)
