"""Walk one text through the stages, with the very code that a run uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caifeng import CaifengError
from caifeng.pipeline.engine.memory import MemoryPart, MemoryPlan
from caifeng.pipeline.engine.plan import Part, Plan
from caifeng.pipeline.project import Project
from caifeng.pipeline.schema import KINDS, ROW, column, conform, make_table, stacked, widened
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import listed, stages_except
from caifeng.pipeline.stages.stage import Input, Setup, Stage
from caifeng.pipeline.storage.contexts import ContextCache
from caifeng.pipeline.storage.layout import CONTEXTS, RAW

OWN_ID = "text"  # no id of a project starts so
MOST_COPIES = 5
MOST_PAIRED = 10  # pieces, since writing contexts is slow


@dataclass(frozen=True)
class Step:
    """A stage's verdict. It is not `reached` if an earlier stage dropped the row."""

    stage: str
    reason: str | None
    detail: str | None
    reached: bool = True
    evidence: str | None = None  # in words
    facts: dict[str, Any] = field(default_factory=dict)  # the same, for a script
    lines: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Rewrite:
    name: str
    text: str


@dataclass
class Piece:
    """The cleaned text, or one sentence of a highlight that was split."""

    text: str
    steps: list[Step] = field(default_factory=list)
    is_sentence: bool = True
    context: str | None = None  # of its pair, if it gets one

    @property
    def dropped(self) -> Step | None:
        return next((step for step in self.steps if step.reason), None)

    @property
    def facts(self) -> dict[str, Any]:
        return {name: fact for step in self.steps for name, fact in step.facts.items()}


@dataclass(frozen=True)
class Copy:
    """A raw row of the project with exactly this text, and the stages that dropped it or a piece of it."""

    id: str
    origin: str | None
    likes: int | None
    dropped: list[Step]
    waiting_for: str | None  # the first stage that has yet to judge it


@dataclass(frozen=True)
class Explanation:
    text: str
    kind: str
    likes: int | None
    rewrites: list[Rewrite]
    pieces: list[Piece]
    copies: list[Copy]  # the first few of `copy_count`
    copy_count: int
    unsearched_parts: int  # those of the project that could not be searched for a twin


def explain(
    text: str,
    project: Project | Settings | Mapping[str, Any] | None = None,
    kind: str = "comment",
    likes: int | None = None,
    skip: Iterable[str] = (),
    source: str | None = None,
) -> Explanation:
    """What a run would make of `text`. It writes nothing to the project, and takes no lock."""
    if kind not in KINDS:
        raise CaifengError(f"there is no kind {kind!r}. The kinds are {', '.join(KINDS)}.")
    if likes is not None and not 0 <= likes < 2**63:
        raise CaifengError(f"{likes} is not a number of likes.")
    text = text.encode(errors="replace").decode()  # a terminal's invalid bytes arrive as lone surrogates
    if isinstance(project, Project):
        plan = project.plan([*project.last_skipped(), *listed(skip)])
        setup = replace(plan.setup, contexts=ContextCache(project.root / CONTEXTS, read_only=True))
    else:
        plan, setup = None, Setup(Settings.of(project))
    stages = list((plan.stages if plan else stages_except(setup, skip)).values())
    copies, count, first = _copies(text, plan) if plan else ([], 0, {})
    source = source or first.get("source")
    setup = replace(setup, settings=setup.settings.for_source(source or ""))
    row = make_table(
        _columns(plan),
        1,
        **first | {"id": OWN_ID, "text": text, "kind": kind, "likes": likes, "source": source},
    )
    traced = setup.settings.clean.trace(text) if any(stage.rewrites for stage in stages) else []
    rewrites = [Rewrite(*step) for step in traced]
    pieces = {OWN_ID: Piece(rewrites[-1].text if rewrites else text)}
    for stage in stages:
        pieces, row = _walk(stage, pieces, row, _with_kept_rows(setup, stage, plan))
    waiting = sum(len(plan.pending(stage.name)) for stage in stages if stage.cumulative) if plan else 0
    return Explanation(text, kind, likes, rewrites, list(pieces.values()), copies, count, waiting)


def _columns(plan: Plan | None) -> pa.Schema:
    """With the user's own, which a stage of theirs may read."""
    first_parts = {part.batch_number: part for part in plan.parts}.values() if plan else []
    return widened(ROW, (pq.read_schema(part.path) for part in first_parts))


def _with_kept_rows(setup: Setup, stage: Stage, plan: Plan | None) -> Setup:
    if not (plan and stage.cumulative):
        return setup
    done = (part for part in plan.parts if plan.is_done(stage.name, part))
    return replace(setup, settled=[Input(0, partial(plan.read, stage.name, part)) for part in done])


def _walk(
    stage: Stage, pieces: dict[str, Piece], rows: pa.Table, setup: Setup
) -> tuple[dict[str, Piece], pa.Table]:
    """Add a step to each piece, and give the pieces and their rows for the next stage.

    A dropped row goes on, to show what later stages would say, unless it is no sentence at all or the next
    stage would have to write for it.
    """
    alive = np.array([not pieces[key].dropped for key in rows["id"].to_pylist()], bool)
    groups = [rows.filter(alive)[:MOST_PAIRED]] if stage.pairs else [rows.filter(alive), rows.filter(~alive)]
    onward = []
    for group in filter(len, groups):
        [judged] = MemoryPlan([stage], [MemoryPart(group)], setup).run().results(stage.name)
        outcomes = stacked(judged.rejected.schema, [judged.kept, judged.rejected]).to_pylist()
        outcomes.sort(key=lambda row: (len(row["id"]), row["id"]))
        if judged.tally.pieces:
            whole = pieces[OWN_ID]
            pieces = {
                row["id"]: replace(whole, text=row["text"], steps=list(whole.steps)) for row in outcomes
            }
        for row in outcomes:
            _record(pieces[row["id"]], stage, row, setup, rescued=bool(judged.tally.rescued))
        onward += (
            [judged.kept] if stage.rewrites else [judged.kept, conform(judged.rejected, judged.kept.schema)]
        )
    return pieces, pa.concat_tables(onward) if onward else rows[:0]


def _record(piece: Piece, stage: Stage, row: dict[str, Any], setup: Setup, *, rescued: bool) -> None:
    evidence = stage.explain(row, setup)
    if rescued and row["text"] in setup.reviewed.sentences:
        evidence = evidence._replace(summary="; ".join(filter(None, ["rescued in review", evidence.summary])))
    reason, detail = (None, None) if evidence.kept_already else (row["reason"], row["detail"])
    reached = piece.dropped is None
    piece.steps.append(
        Step(stage.name, reason, detail, reached, evidence.summary, evidence.facts or {}, evidence.lines)
    )
    if stage.pairs:
        piece.context = None if reason else row["context"]
    elif reason:
        piece.is_sentence = False


def _copies(text: str, plan: Plan) -> tuple[list[Copy], int, dict[str, Any]]:
    """The first few raw rows with this text, how many there are, and the columns of the very first."""
    plan.store.verify(plan.batches)
    found: list[tuple[dict[str, Any], Part]] = []
    count = 0
    for part in plan.parts:
        same = pc.equal(column(plan.read(RAW, part, ["text"]), "text"), text)
        count += same.true_count
        if same.true_count and (room := MOST_COPIES - len(found)):
            found += [(row, part) for row in plan.read(RAW, part).filter(same)[:room].to_pylist()]
    return [_copy(row, part, plan) for row, part in found], count, found[0][0] if found else {}


def _copy(row: dict[str, Any], part: Part, plan: Plan) -> Copy:
    dropped: list[Step] = []
    waiting_for = None
    for stage in plan.stages:
        if not plan.is_done(stage, part):
            waiting_for = stage
            break
        aside = plan.read_rejected(stage, part, ["id", "reason", "detail"])
        own = aside.filter(pc.match_substring_regex(aside["id"], f"^{row['id']}(-|$)")).to_pylist()
        dropped += [Step(stage, one["reason"], one["detail"]) for one in own]
        if any(one["id"] == row["id"] for one in own):
            break
    return Copy(row["id"], row["origin"], row["likes"], dropped, waiting_for)
