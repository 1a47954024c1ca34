"""Walk one text through the stages, with the very code that a run uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.engine.plan import RAW, Part, Plan
from caifeng.pipeline.export.exporter import last_skipped
from caifeng.pipeline.project import Project
from caifeng.pipeline.schema import KINDS, ROW, make_table
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import curation as stages
from caifeng.pipeline.stages.backtranslate import preview
from caifeng.pipeline.stages.funnel import Judged

OWN_ID = "text"  # no id of a project starts so
COMPARED_TOGETHER = 250_000  # kept rows in memory at a time
MOST_COPIES = 5
MOST_PAIRED = 10  # pieces, since writing contexts is slow


@dataclass(frozen=True)
class Step:
    """A stage's verdict. It is not `reached` if an earlier stage dropped the row, and is then a what-if."""

    stage: str
    reason: str | None
    detail: str | None
    reached: bool


@dataclass(frozen=True)
class Rewrite:
    name: str
    text: str


@dataclass(frozen=True)
class Driver:
    text: str
    log_odds: float


@dataclass(frozen=True)
class Twin:
    """A kept sentence that the piece duplicates. If it is the `same` text, the piece counts as kept."""

    id: str
    text: str
    origin: str | None
    same: bool


@dataclass(frozen=True)
class Context:
    text: str
    score: float
    reason: str | None


@dataclass
class Piece:
    """The cleaned text, or one sentence of a highlight that was split."""

    text: str
    steps: list[Step] = field(default_factory=list)
    length: int | None = None
    toxicity: float | None = None
    listed_word: str | None = None  # of the block list or the lexicon
    drivers: list[Driver] = field(default_factory=list)
    twin: Twin | None = None
    contexts: list[Context] = field(default_factory=list)  # the chosen one first

    @property
    def dropped(self) -> Step | None:
        return next((step for step in self.steps if step.reason), None)

    def record(self, stage: str, reason: str | None = None, detail: str | None = None) -> None:
        self.steps.append(Step(stage, reason, detail, self.dropped is None))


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
    compared: int | None  # kept sentences searched for a twin; None without a project
    unsearched_parts: int  # those that dedup has yet to judge


def explain(
    text: str,
    project: Project | Settings | None = None,
    kind: str = "comment",
    likes: int | None = None,
    skip: Iterable[str] = (),
) -> Explanation:
    """What a run would make of `text`. It writes nothing to the project, and takes no lock."""
    if kind not in KINDS:
        raise CaifengError(f"there is no kind {kind!r}. The kinds are {', '.join(KINDS)}.")
    if likes is not None and not 0 <= likes < 2**63:
        raise CaifengError(f"{likes} is not a number of likes.")
    text = text.encode(errors="replace").decode()  # a terminal's invalid bytes arrive as lone surrogates
    plan = project.plan([*last_skipped(project.root), *skip]) if isinstance(project, Project) else None
    settings = project.settings if isinstance(project, Project) else project or Settings()
    wanted = plan.stages if plan else stages.without(skip)
    row = make_table(ROW, 1, id=OWN_ID, text=text, kind=kind, likes=likes)
    rewrites = [Rewrite(*step) for step in settings.clean.trace(text)] if "clean" in wanted else []
    pieces, rows = _by_part(row, settings, wanted, rewrites[-1].text if rewrites else text)
    compared = _dedup(pieces, rows, settings, plan) if "dedup" in wanted else 0
    if "backtranslate" in wanted:
        sentences = [pieces[key] for key in rows["id"].to_pylist() if not pieces[key].dropped]
        _backtranslate(sentences[:MOST_PAIRED], settings, plan)
    copies, count = _copies(text, plan) if plan else ([], 0)
    waiting = len(plan.pending("dedup")) if plan and "dedup" in wanted else 0
    found = copies, count, compared if plan else None, waiting
    return Explanation(text, kind, likes, rewrites, list(pieces.values()), *found)


def _outcomes(judged: Judged) -> list[dict[str, Any]]:
    """Kept and rejected rows alike, pieces in their order."""
    rows = [row | {"reason": None, "detail": None} for row in judged.kept.to_pylist()]
    return sorted([*rows, *judged.rejected.to_pylist()], key=lambda row: (len(row["id"]), row["id"]))


def _by_part(
    rows: pa.Table, settings: Settings, wanted: list[str], rewritten: str
) -> tuple[dict[str, Piece], pa.Table]:
    """The pieces by id, and those that go on. Only `clean` stops one: what it rejects is no sentence."""
    pieces = {OWN_ID: Piece(rewritten)}
    for stage in (stage for stage in wanted if stage in stages.BY_PART and len(rows)):
        judged = stages.BY_PART[stage](rows, settings)
        outcomes = _outcomes(judged)
        if judged.tally.pieces:
            pieces = {row["id"]: Piece(row["text"], list(pieces[OWN_ID].steps)) for row in outcomes}
        for row in outcomes:
            piece = pieces[row["id"]]
            piece.record(stage, row["reason"], row["detail"])
            if stage == "length":
                piece.length = settings.length.measure(pa.array([piece.text]))[0].as_py()
            if stage == "toxicity":
                piece.toxicity = round(row["toxicity"], 4)
                piece.listed_word = settings.toxicity.score(pa.array([piece.text]))["word"][0].as_py()
                piece.drivers = [Driver(*span) for span in settings.toxicity.drivers(piece.text)]
        rows = judged.kept if stage == "clean" else rows
    return pieces, rows


def _dedup(pieces: dict[str, Piece], rows: pa.Table, settings: Settings, plan: Plan | None) -> int:
    """Find each piece's twin, in the project or else among the pieces before it. Gives the rows compared."""
    compared = 0
    for settled in _kept_rows(plan) if plan and len(rows) else []:
        compared += len(settled)
        # A twin among the other pieces is left for below, since it may not be kept itself.
        for piece, twin, text in _twins(pieces, rows, settings, [settled]):
            if not piece.twin and not twin.startswith(OWN_ID):
                origin = settled["origin"][pc.index(settled["id"], twin).as_py()].as_py()
                piece.twin = Twin(twin, text, origin, text == piece.text)
    open_ = [not (pieces[key].twin or pieces[key].dropped) for key in rows["id"].to_pylist()]
    if sum(open_) > 1:
        for piece, twin, text in _twins(pieces, rows.filter(open_), settings, []):
            piece.twin = Twin(twin.replace(f"{OWN_ID}-", "piece "), text, None, False)
    for piece in map(pieces.__getitem__, rows["id"].to_pylist()):
        if piece.twin and not piece.twin.same:
            piece.record("dedup", "duplicate", f"{piece.twin.id} {piece.twin.text}")
        else:
            piece.record("dedup")
    return compared


def _twins(
    pieces: dict[str, Piece], rows: pa.Table, settings: Settings, settled: list[pa.Table]
) -> Iterator[tuple[Piece, str, str]]:
    [verdicts] = stages.dedup([[rows]], settings, settled)
    for row in Judged.of(rows, verdicts).rejected.to_pylist():
        twin, _, text = row["detail"].partition(" ")
        yield pieces[row["id"]], twin, text


def _kept_rows(plan: Plan) -> Iterator[pa.Table]:
    held, size = [], 0
    for part in (part for part in plan.parts if plan.is_done("dedup", part)):
        held.append(plan.read("dedup", part, [*stages.DEDUP_COLUMNS, "origin"]))
        if (size := size + len(held[-1])) >= COMPARED_TOGETHER:
            yield pa.concat_tables(held)
            held, size = [], 0
    if size:
        yield pa.concat_tables(held)


def _backtranslate(sentences: list[Piece], settings: Settings, plan: Plan | None) -> None:
    if not sentences:
        return
    found = preview([piece.text for piece in sentences], settings, plan.contexts if plan else None)
    for piece, offers in zip(sentences, found, strict=True):
        piece.contexts = [
            Context(one["context"], round(one["score"], 3), one["reason"]) for one in offers.to_pylist()
        ]
        piece.record("backtranslate", piece.contexts[0].reason, piece.contexts[0].text)


def _copies(text: str, plan: Plan) -> tuple[list[Copy], int]:
    plan.store.verify(plan.batches)
    copies: list[Copy] = []
    count = 0
    for part in plan.parts:
        same = pc.equal(stages.column(plan.read(RAW, part, ["text"]), "text"), text)
        count += same.true_count
        if same.true_count and (room := MOST_COPIES - len(copies)):
            rows = plan.read(RAW, part, ["id", "origin", "likes"]).filter(same)[:room]
            copies += [_copy(row, part, plan) for row in rows.to_pylist()]
    return copies, count


def _copy(row: dict[str, Any], part: Part, plan: Plan) -> Copy:
    dropped: list[Step] = []
    for stage in plan.stages:
        if not plan.is_done(stage, part):
            return Copy(**row, dropped=dropped, waiting_for=stage)
        aside = plan.read_rejected(stage, part, ["id", "reason", "detail"])
        own = aside.filter(pc.match_substring_regex(aside["id"], f"^{row['id']}(-|$)")).to_pylist()
        dropped += [Step(stage, one["reason"], one["detail"], True) for one in own]
        if any(one["id"] == row["id"] for one in own):
            break
    return Copy(**row, dropped=dropped, waiting_for=None)
