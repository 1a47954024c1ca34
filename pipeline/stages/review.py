"""What people's verdicts do to a run: two stages that apply them, and the rescue of rows that others drop."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.schema import PAIR, column, conform, make_table, with_columns
from caifeng.pipeline.stages.funnel import Judged, value_counts
from caifeng.pipeline.stages.stage import Evidence, Setup, Stage, part_by_part
from caifeng.pipeline.storage.signatures import Code, sign_fields
from caifeng.pipeline.storage.verdicts import Reviewed, Verdict, as_sentences, sign_verdicts

CODE = Code(("pipeline.stages.review", "pipeline.storage.verdicts", "filters.dedup"))


def applied_verdicts(verdicts: Iterable[Verdict], skipped: Collection[str]) -> list[Verdict]:
    """To skip a review stage is to set its verdicts aside, and with them their rescues."""
    if REVIEW.name in skipped:
        return []
    return [one for one in verdicts if one.subject != "pair" or REVIEW_PAIRS.name not in skipped]


def rescue(stage: Stage, judged: Judged, setup: Setup) -> Judged:
    """Move the rows that were accepted in review from the stage's rejected rows to its kept ones."""
    if not (accepted := setup.rescues.get(stage.name)) or stage.cumulative:  # that one does it itself
        return judged
    texts = column(judged.rejected, "text")
    # A piece needs its whole raw row to get as far as being split.
    found = pc.is_in(texts, pa.array([*accepted.sentences, *(one.raw for one in accepted.verdicts)]))
    if not found.true_count:
        return judged
    rows, rejected = judged.rejected.filter(found), judged.rejected.filter(pc.invert(found))
    cleaned = {"text": as_sentences(column(rows, "text"), setup.settings.clean)} if stage.rewrites else {}
    kept = pa.concat_tables([judged.kept, conform(rows, judged.kept.schema, **cleaned)])
    tally = replace(
        judged.tally,
        kept=judged.tally.kept + len(rows),
        rejected=len(rejected),
        rescued=len(rows),
        reasons=value_counts(column(rejected, "reason")),
    )
    return Judged(kept, rejected, tally)


def accepted_pairs(reviewed: Reviewed) -> pa.Table:
    """Their `response`, `context`, `score` and `model`. A response is there in each of its forms."""
    accepted = {form: one for form, one in reviewed.pairs.items() if one.accepted}
    columns = {
        name: [getattr(one, name) for one in accepted.values()] for name in ("context", "score", "model")
    }
    return make_table(PAIR, len(accepted), response=list(accepted), **columns)


def _judge_sentences(rows: pa.Table, setup: Setup) -> Judged:
    """It follows dedup, so a rejected sentence keeps its duplicates out. Any that dedup prefers go here."""
    texts, rejected = column(rows, "text"), Reviewed(setup.reviewed.rejected_sentences, setup.settings.clean)
    forms = pa.array(sorted(rejected.sentences), pa.string())
    same, like = np.asarray(pc.is_in(texts, forms)), setup.settings.dedup.matches(texts, forms)
    seen = pa.array([rejected.sentences[form].text for form in forms.to_pylist()], pa.string())
    details = seen.take(pa.array(like, mask=same | (like < 0)))
    return Judged.of(rows, Verdicts.from_masks(details, rejected=same, like_rejected=like >= 0))


def _judge_pairs(rows: pa.Table, setup: Setup) -> Judged:
    texts, accepted = column(rows, "text"), accepted_pairs(setup.reviewed)
    accepted = accepted.take(pc.index_in(texts, column(accepted, "response")))
    as_seen = {name: pc.coalesce(accepted[name], rows[name]) for name in ("context", "score", "model")}
    judged = pc.is_in(texts, pa.array(setup.reviewed.pairs, pa.string()))
    rejected = pc.and_(judged, column(accepted, "response").is_null())
    return Judged.of(with_columns(rows, **as_seen), Verdicts.from_masks(rejected=rejected))


def _explain_sentence(row: dict[str, Any], setup: Setup) -> Evidence:
    if row["reason"]:
        return Evidence(f"you rejected {row['detail'] or 'it'}")
    return Evidence("you accepted it" if row["text"] in setup.reviewed.sentences else "no verdict")


def _explain_pair(row: dict[str, Any], setup: Setup) -> Evidence:
    if not (verdict := setup.reviewed.pairs.get(row["text"])):
        return Evidence("no verdict")
    return Evidence(
        f"you {'accepted' if verdict.accepted else 'rejected'} it with the context {verdict.context}"
    )


REVIEW = Stage(
    name="review",
    judge=part_by_part(_judge_sentences),
    code=CODE,
    signature=lambda setup, _: (
        sign_verdicts(setup.reviewed.rejected_sentences),
        sign_fields(setup.settings.dedup),
    ),
    enabled=lambda setup: bool(setup.reviewed.rejected_sentences),
    explain=_explain_sentence,
    detail_label="rejected sentence",
)
REVIEW_PAIRS = Stage(
    name="review_pairs",
    table="review",
    judge=part_by_part(_judge_pairs),
    code=CODE,
    signature=lambda setup, _: sign_verdicts(setup.reviewed.on_pairs),
    enabled=lambda setup: bool(setup.reviewed.on_pairs),
    adds=("score", "context", "model"),
    pairs=True,
    final=True,
    explain=_explain_pair,
)
