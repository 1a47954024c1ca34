"""What a threshold would keep, and how good that is by the user's own verdicts."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.review.catalogue import Catalogue, Query, matches
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.settings import PER_SOURCE
from caifeng.pipeline.stages.stage import Stage
from caifeng.pipeline.storage.verdicts import Reviewed, Subject, Verdict

EXAMPLES, BINS = 4, 40


@dataclass(frozen=True)
class Precision:
    """Of the rows with a verdict that the threshold keeps, how many were good as they stood."""

    good: int
    judged: int
    interval: tuple[float, float] | None  # Wilson's, at 95%

    @classmethod
    def of(cls, good: list[bool]) -> "Precision":
        if not good:
            return cls(0, 0, None)
        from scipy.stats import binomtest  # slow to import

        low, high = binomtest(sum(good), len(good)).proportion_ci(method="wilson")
        return cls(sum(good), len(good), (float(low), float(high)))


@dataclass(frozen=True)
class Outlook:
    setting: str
    source: str | None  # if the value would be saved for this source alone
    saved: float | None
    value: float
    kept: int  # an estimate below the saved value, since later stages have not seen those rows
    total: int  # what the lowest value would keep
    precision: Precision
    examples: list[dict[str, Any]]  # the rows whose scores are nearest to the value
    span: tuple[float, float]  # of the scores
    histogram: list[int]  # over the span


def own_source(stage: Stage, source: str | None) -> str | None:
    return source if stage.table_name in PER_SOURCE else None


def saved_threshold(stage: Stage, settings: Settings) -> float | None:
    assert stage.threshold
    table = getattr(settings, stage.table_name)
    value: float | None = (table.applied() if hasattr(table, "applied") else asdict(table))[
        stage.threshold.key
    ]
    return value


def outlook(
    catalogue: Catalogue, reviewed: Reviewed, subject: Subject, value: float | None, source: str | None
) -> Outlook | None:
    """None if no row has a score."""
    stage, rows = catalogue.slider_stage(subject), catalogue.tables[subject]
    if not (stage and stage.threshold):
        return None
    scores = rows["score"].to_numpy()
    scored = ~np.isnan(scores) & matches(rows, Query(subject=subject, fate="any", source=source), reviewed)
    kept, here = scored & rows["stage"].is_null().to_numpy(), scored & _equal(rows, "stage", stage.name)
    below = here & _equal(rows, "reason", stage.threshold.reason) if stage.threshold.reason else here
    if not len(places := np.flatnonzero(kept | below)):
        return None
    saved, scores = saved_threshold(stage, catalogue.plan.settings.for_source(source or "")), scores[places]
    span = min(0.0, float(scores.min())), max(1.0, float(scores.max()))
    value = next(one for one in (value, saved, span[0]) if one is not None)
    # A row that is let in has yet to pass the later stages, which keep this share of what reaches them.
    weights = np.where(kept[places], 1.0, kept.sum() / (scored & ~here).sum() if kept.any() else 1.0)
    passes = scores >= np.float32(value)
    judged = _judged(rows, places, reviewed.on(subject))
    good = [is_good for at, _, is_good in judged if passes[at] and is_good is not None]
    total = weights.sum()
    for at, verdict, _ in judged:
        weights[at], passes[at] = 1.0, verdict.accepted
    nearest = np.argpartition(np.abs(scores - value), min(EXAMPLES, len(scores)) - 1)[:EXAMPLES]
    return Outlook(
        setting=f"{stage.table_name}.{stage.threshold.key}",
        source=own_source(stage, source),
        saved=saved,
        value=value,
        kept=round(weights[passes].sum()),
        total=round(max(total, weights.sum())),
        precision=Precision.of(good),
        examples=rows.take(places[nearest]).sort_by([("score", "descending")]).to_pylist(),
        span=span,
        histogram=np.histogram(scores, BINS, span)[0].tolist(),
    )


def _equal(rows: pa.Table, name: str, value: str) -> np.ndarray:
    return np.asarray(pc.equal(rows[name], value).fill_null(False))


def _judged(
    rows: pa.Table, places: np.ndarray, verdicts: dict[str, Verdict]
) -> list[tuple[int, Verdict, bool | None]]:
    """Where among `places` each verdict's row is, and whether the row was good as it stood.

    That is unknown for a pair whose context is no longer the one that was offered.
    """
    found = np.flatnonzero(pc.is_in(rows["text"], pa.array(verdicts, pa.string())).to_numpy()[places])
    judged = {}  # by sentence, so that copies count once
    for at, row in zip(found.tolist(), rows.take(places[found]).to_pylist(), strict=True):
        verdict = verdicts[row["text"]]
        is_good: bool | None = verdict.accepted
        if row["context"] not in (None, verdict.context):
            is_good = False if row["context"] == verdict.offered else None
        judged[verdict.text] = at, verdict, is_good
    return list(judged.values())
