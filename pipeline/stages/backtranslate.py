"""The backtranslate stage: choose one of the scored candidate contexts for each sentence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline import generators
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import candidates
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.scored import TOXICITY
from caifeng.pipeline.stages.stage import Evidence, Input, Setup, Stage, Threshold
from caifeng.pipeline.storage.signatures import Code, sign_fields
from caifeng.pipeline.threads import in_order


def _judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged | None]:
    if not (setup.generate or setup.earlier_pairs or setup.contexts.files()):
        return iter([None] * len(parts))
    texts = [column(part.read(["text"]), "text") for part in parts]
    candidates.fill(pa.chunked_array(texts, pa.string()), setup)
    name = generators.identity(setup.settings.backtranslate).name
    written = candidates.scored(setup).combine_chunks()
    found = pc.index_in(pa.chunked_array(texts, pa.string()), written["text"].combine_chunks())
    starts = np.cumsum([0, *map(len, texts)])

    def judged(at: int) -> Judged | None:
        places = found[starts[at] : starts[at + 1]].combine_chunks()
        if places.null_count and setup.earlier_pairs is None:
            return None
        rows, known = parts[at].read(), places.is_valid()
        offered = column(written, "candidates").take(places.drop_null())
        chosen = _chosen(rows.filter(known), offered, name, setup.settings)
        if not places.null_count:
            return chosen
        carried = _carried_over(rows.filter(pc.invert(known)), setup)
        return chosen._replace(kept=pa.concat_tables([chosen.kept, carried]))

    return in_order(judged, range(len(parts)), setup.settings.workers)


def _chosen(rows: pa.Table, offered: pa.ListArray, model: str, settings: Settings) -> Judged:
    """If no candidate of a row passes, reject the row with its best candidate's reason."""
    texts = column(rows, "text")
    offers = ranked(texts, offered, settings)
    best = offers.take(np.searchsorted(offers["row"].to_numpy(), np.arange(len(rows))))
    context = column(best, "context")
    pairs = with_columns(rows, context=context, response=texts, score=best["score"], model=model)
    return Judged.of(pairs, Verdicts(column(best, "reason"), context))


def _carried_over(rows: pa.Table, setup: Setup) -> pa.Table:
    """The earlier pairs of these sentences, unless today's settings find fault with their contexts."""
    earlier = setup.earlier_pairs
    assert earlier is not None
    earlier = earlier.take(pc.index_in(rows["text"], column(earlier, "response")))
    pairs = with_columns(
        rows,
        context=earlier["context"],
        response=rows["text"],
        score=earlier["score"],
        model=earlier["model"],
    ).filter(earlier["context"].is_valid())
    contexts = column(pairs, "context")
    sound = pc.and_(
        setup.settings.clean.apply(contexts).verdicts.kept, setup.settings.toxicity.judge(contexts).kept
    )
    return pairs.filter(sound)


def ranked(texts: pa.Array, offered: pa.ListArray, settings: Settings) -> pa.Table:
    """The `row`, `context`, `score` and `reason` of each candidate. A row's best comes first."""
    options, rows = settings.backtranslate, pc.list_parent_indices(offered).to_numpy()
    flat = offered.flatten()
    contexts, fault, scores = flat.field("context"), flat.field("fault"), flat.field("score").to_numpy()
    verdicts = options.rules().judge(contexts, texts.take(rows), scores)
    cleaned = settings.clean.apply(contexts)
    toxic = Verdicts.from_masks(toxic=pc.invert(settings.toxicity.judge(cleaned.texts).kept))
    short = pc.less(pc.utf8_length(cleaned.texts), options.min_chars)
    unclean = Verdicts.from_masks(unclean=pc.or_(pc.invert(cleaned.verdicts.kept), short))
    reasons = pc.coalesce(toxic.reasons, fault, unclean.reasons, verdicts.reasons)
    table = pa.table({"row": rows, "context": cleaned.texts, "score": scores, "reason": reasons})
    return table.take(np.lexsort((-scores, np.asarray(reasons.is_valid()), rows)))


def _signature(setup: Setup, _: Sequence[str]) -> object:
    """Contexts are cleaned and detoxified even when the sentences are not, and may hold a forgotten text."""
    options = setup.settings.backtranslate
    filters = [stage.sign(setup, ()) for stage in (CLEAN, TOXICITY)]
    return (
        tuple(generators.identity(options)),
        candidates.scores_signature(setup.settings),
        sign_fields(options.rules()),
        filters,
        sorted(setup.tombstones.stones),
    )


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    written = candidates.scored(setup)
    own = written.take([pc.index(written["text"], row["text"]).as_py()])
    offers = ranked(column(own, "text"), column(own, "candidates"), setup.settings).to_pylist()
    contexts = [{"text": o["context"], "score": round(o["score"], 3), "reason": o["reason"]} for o in offers]
    lines = [(one["reason"] or "passes", f"{one['score']:6.2f}  {one['text']}") for one in contexts]
    return Evidence("the contexts written for it, best first", {"contexts": contexts}, lines)


BACKTRANSLATE = Stage(
    name="backtranslate",
    judge=_judge,
    code=Code(("pipeline.stages.backtranslate", "filters.contexts")),
    signature=_signature,
    adds=("score", "context", "response", "model"),
    pairs=True,
    needs_all=True,
    threshold=Threshold("min_score", "weak"),
    explain=_explain,
    detail_label="best context",
)
