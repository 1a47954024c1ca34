"""Every sentence and pair of a project, kept or dropped, in one table each that is quick to search."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.engine.memory import MemoryPart, MemoryPlan
from caifeng.pipeline.engine.plan import Part, Plan
from caifeng.pipeline.export.folder import read_export
from caifeng.pipeline.schema import column, conform
from caifeng.pipeline.stages.stage import Stage
from caifeng.pipeline.storage.layout import RAW
from caifeng.pipeline.storage.parts import PartCache, read_part
from caifeng.pipeline.storage.verdicts import Reviewed, Subject

# `stage` is the one that dropped the row. `context` and `model` are the generator's, whatever the verdict.
ENTRY = pa.schema(
    dict.fromkeys(["id", "text", "context", "model", "source", "stage", "reason", "detail"], pa.string())
    | {"score": pa.float32(), "part": pa.int32()}
)


@dataclass(frozen=True, kw_only=True)
class Query:
    subject: Subject = "pair"
    fate: Literal["kept", "dropped", "any"] = "kept"  # what the stages did with the row
    verdict: Literal["none", "accepted", "rejected", "any"] = "any"
    search: str = ""  # a part of the sentence or its context, or an id
    source: str | None = None
    reason: str | None = None  # it implies that the row was dropped
    min_score: float | None = None
    max_score: float | None = None
    order: Literal["random", "best", "worst"] = "random"


class Catalogue:
    """It reads the parts as they lie and takes no lock, so a run may be at work meanwhile."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.stages: dict[Subject, list[Stage]] = {
            "sentence": [stage for stage in plan.stages.values() if not stage.pairs],
            "pair": [stage for stage in plan.stages.values() if stage.pairs],
        }
        names = list(plan.stages)
        cleaning = [at for at, stage in enumerate(plan.stages.values(), 1) if stage.rewrites]
        self.uncleaned = names[
            : max(cleaning, default=0)
        ]  # the stages whose dropped rows have their raw text
        self.tables: dict[Subject, pa.Table] = {
            "sentence": _whole(self._sentences()),
            "pair": _whole(self._pairs()),
        }

    def slider_stage(self, subject: Subject) -> Stage | None:
        """The stage whose score the rows show."""
        return next((stage for stage in self.stages[subject] if stage.threshold), None)

    def find(self, query: Query, reviewed: Reviewed) -> np.ndarray:
        """The places of the rows that match, in the query's order."""
        rows = self.tables[query.subject]
        order = self._shuffled[query.subject]
        places: np.ndarray = order[matches(rows, query, reviewed)[order]]
        if query.order == "random":
            return places
        scores = rows["score"].to_numpy()[places]
        return places[np.argsort(-scores if query.order == "best" else scores, kind="stable")]

    def with_ids(self, subject: Subject, ids: list[str]) -> dict[str, dict[str, Any]]:
        rows = self.tables[subject]
        found = rows.filter(pc.is_in(rows["id"], pa.array(ids, pa.string())))
        return {row["id"]: row for row in found.to_pylist()}

    @cached_property
    def _shuffled(self) -> dict[Subject, np.ndarray]:
        return {name: np.random.default_rng(0).permutation(len(rows)) for name, rows in self.tables.items()}

    def _sentences(self) -> Iterator[pa.Table]:
        plan, scored = self.plan, self.slider_stage("sentence")
        score = scored.adds[0] if scored else None
        for at, part in enumerate(plan.parts):
            if (kept := self._kept_so_far(part)) is not None:
                yield _entries(kept, at, score)
            for stage in self.stages["sentence"]:
                if (dropped := _read(plan.rejected[stage.name], part, stage.name)) is not None:
                    yield _entries(dropped, at, score, stage.name)

    def _kept_so_far(self, part: Part) -> pa.Table | None:
        """By the last stage of the sentences that has judged the part."""
        if not self.stages["sentence"]:
            return self.plan.read(RAW, part)
        kept = (
            _read(self.plan.kept[stage.name], part, stage.name) for stage in self.stages["sentence"][::-1]
        )
        return next((rows for rows in kept if rows is not None), None)

    def _pairs(self) -> Iterator[pa.Table]:
        if not self.stages["pair"]:
            return
        plan, (first, *later) = self.plan, self.stages["pair"]
        for at, part in enumerate(plan.parts):
            kept, dropped = self._written(first, part)
            if kept is None or dropped is None:
                continue
            yield _entries(dropped, at, "score", first.name)
            for stage in later:
                if (aside := _read(plan.rejected[stage.name], part, stage.name)) is not None:
                    places = pc.index_in(kept["id"], column(aside, "id"))
                    gone, why = kept.filter(places.is_valid()), aside.take(places.drop_null())
                    gone = gone.append_column("reason", why["reason"]).append_column("detail", why["detail"])
                    yield _entries(gone, at, "score", stage.name)
                    kept = kept.filter(places.is_null())
            yield _entries(kept, at, "score")

    def _written(self, stage: Stage, part: Part) -> tuple[pa.Table | None, pa.Table | None]:
        """The pairs that the stage kept and dropped. If it is unfinished, those with a context so far."""
        plan = self.plan
        kept, dropped = (_read(side[stage.name], part, stage.name) for side in (plan.kept, plan.rejected))
        if (kept is not None and dropped is not None) or not plan.setup.contexts.files():
            return kept, dropped
        if (rows := self._kept_so_far(part)) is None:
            return None, None
        setup = replace(plan.setup, generate=False, earlier_pairs=self._exported_pairs)
        [judged] = MemoryPlan([stage], [MemoryPart(rows)], setup).run().results(stage.name)
        return judged.kept, judged.rejected

    @cached_property
    def _exported_pairs(self) -> pa.Table:
        return read_export(self.plan.store.root, "pairs")


def _read(parts: PartCache, part: Part, stage: str) -> pa.Table | None:
    """The stage's part. While a run that began with other verdicts is at work, that run's version of it."""
    with suppress(FileNotFoundError):  # the run has just replaced it
        if part.stem(stage) in parts:
            path = parts.path(part.stem(stage))
        else:
            imported = part.path.stat().st_mtime_ns  # an older one is of the rows before a corrected import
            versions = parts.folder.glob(f"{part.name}.*.parquet")
            if not (newer := [one for one in versions if one.stat().st_mtime_ns >= imported]):
                return None
            path = newer[0]
        return read_part(path)
    return None


def _entries(rows: pa.Table, part: int, score: str | None, stage: str | None = None) -> pa.Table:
    return conform(
        rows, ENTRY, part=part, stage=stage, score=rows[score] if score in rows.column_names else None
    )


def _whole(tables: Iterator[pa.Table]) -> pa.Table:
    return pa.concat_tables([ENTRY.empty_table(), *tables]).combine_chunks()


def matches(rows: pa.Table, query: Query, reviewed: Reviewed) -> np.ndarray:
    """Which of the rows match."""
    conditions = []
    if query.reason:
        conditions.append(pc.equal(rows["reason"], query.reason))
    elif query.fate != "any":
        conditions.append(rows["stage"].is_null() if query.fate == "kept" else rows["stage"].is_valid())
    if query.source is not None:
        conditions.append(pc.equal(rows["source"], query.source))
    if query.min_score is not None:
        conditions.append(pc.greater_equal(rows["score"], pa.scalar(query.min_score, pa.float32())))
    if query.max_score is not None:
        conditions.append(pc.less_equal(rows["score"], pa.scalar(query.max_score, pa.float32())))
    verdicts = reviewed.on(query.subject)
    if query.verdict != "any":
        wanted = {"none": (True, False), "accepted": (True,), "rejected": (False,)}[query.verdict]
        found = _among(rows, [form for form, one in verdicts.items() if one.accepted in wanted])
        conditions.append(pc.invert(found) if query.verdict == "none" else found)
    if search := query.search.strip():
        edited = _among(rows, [form for form, one in verdicts.items() if search in (one.context or "")])
        found = pc.or_(edited, pc.equal(rows["id"], search.removeprefix("#")))
        for name in ("text", "context"):
            found = pc.or_kleene(found, pc.match_substring(rows[name], search, ignore_case=True))
        conditions.append(found)
    mask = np.ones(len(rows), bool)
    for condition in conditions:
        mask &= condition.fill_null(False).to_numpy()
    return mask


def _among(rows: pa.Table, texts: list[str]) -> pa.ChunkedArray:
    return pc.is_in(rows["text"], pa.array(texts, pa.string()))
