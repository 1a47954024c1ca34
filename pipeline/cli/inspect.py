"""The commands that show what happened to rows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from caifeng import CaifengError
from caifeng.pipeline import explain as explaining
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ProjectOption, SkipOption
from caifeng.pipeline.explain import Copy, Explanation, Piece, Step
from caifeng.pipeline.export.exporter import Exporter, last_skipped
from caifeng.pipeline.project import Project
from caifeng.pipeline.report import write_report
from caifeng.pipeline.schema import Kind
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.storage.layout import FILE, MARKER

LABEL_WIDTH = 15


def report(project: ProjectOption = Path(), as_json: JsonOption = False) -> None:
    """Write report.html, on the rows that the stages have judged so far. It runs no stage."""
    opened = Project(project).existing()
    with opened.store.locked():
        if opened.store.marker().get("forgetting"):
            raise CaifengError(f"{project} has a `forget` that was cut short. `caifeng run` finishes it.")
        plan = opened.plan(last_skipped(project))
        plan.store.verify(plan.batches)
        path = write_report(plan, plan.funnel(), Exporter(plan).signature)
    if as_json:
        terminal.print_json({"report": path})
    else:
        terminal.say(path)


def explain(
    text: Annotated[str, typer.Argument(help="The text, as it was before cleaning.")],
    project: Annotated[
        Path | None,
        typer.Option("--project", "-p", help="The project; by default this folder, if it is one."),
    ] = None,
    kind: Annotated[
        Kind, typer.Option(help="A long highlight is split; only a comment needs likes.")
    ] = "comment",
    likes: Annotated[int | None, typer.Option(help="How many likes it has.", show_default="unknown")] = None,
    skip: SkipOption = None,
    as_json: JsonOption = False,
) -> None:
    """Walk a sentence through the stages: each rewrite, each verdict, and its twin in the project."""
    inside = project or any(Path(name).exists() for name in (FILE, MARKER))
    opened = Project(project or ".") if inside else None
    found = explaining.explain(text, opened, kind, likes, skip or [])
    if as_json:
        terminal.print_json(asdict(found))
    else:
        _show(found, opened.settings if opened else Settings())


def _line(label: str, text: object) -> None:
    terminal.say(f"{label:<{LABEL_WIDTH}}{text}")


def _show(found: Explanation, settings: Settings) -> None:
    _line("text", found.text)
    for rewrite in found.rewrites:
        _line(f"  {rewrite.name}", rewrite.text or "(nothing is left)")
    for number, piece in enumerate(found.pieces, 1):
        terminal.say("")
        if len(found.pieces) > 1:
            _line(f"piece {number}", piece.text)
        for step in piece.steps:
            evidence = _evidence(step, piece, found, settings)
            _line(step.stage, f"{_verdict(step)}: {evidence}" if evidence else _verdict(step))
        for context in piece.contexts:
            _line(f"  {context.reason or 'passes'}", f"{context.score:6.2f}  {context.text}")
        _line("result", _result(piece))
    if found.copies:
        terminal.say("")
        terminal.say(f"Raw rows of the project with exactly this text: {found.copy_count:,}")
        for copy in found.copies:
            _line(f"  {copy.id} ", _fate(copy, len(found.pieces) > 1))
    if found.unsearched_parts:
        terminal.note("dedup is not up to date, so a twin may have been missed. `caifeng run` mends that.")


def _verdict(step: Step) -> str:
    if step.reached:
        return f"dropped as {step.reason}" if step.reason else "kept"
    return f"would drop as {step.reason}" if step.reason else "would keep"


def _evidence(step: Step, piece: Piece, found: Explanation, settings: Settings) -> str | None:
    match step.stage:
        case "likes" if found.kind != "comment":
            return f"a {found.kind} needs no likes"
        case "likes" if found.likes is None:
            return "likes unknown"
        case "likes":
            return f"{found.likes:,} likes; needs more than {settings.likes.more_than:,}"
        case "length":
            return (
                f"{piece.length} {settings.length.unit}; needs {settings.length.min} to {settings.length.max}"
            )
        case "toxicity":
            return _toxicity(piece, settings)
        case "dedup" if twin := piece.twin:
            where = f"{twin.id} ({twin.origin})" if twin.origin else twin.id
            return f"it is in the project as {where}" if twin.same else f"its twin is {where}: {twin.text}"
        case "dedup" if found.compared is None:
            return "no project to compare with"
        case "dedup":
            return f"no twin among {found.compared:,} sentences"
        case "backtranslate":
            return "the contexts written for it, best first"
    return step.detail


def _toxicity(piece: Piece, settings: Settings) -> str:
    notes = [f"score {piece.toxicity:.2f}, threshold {settings.toxicity.threshold:g}"]
    notes += [f"listed word {piece.listed_word}"] * bool(piece.listed_word)
    if piece.drivers:
        notes.append("raised by " + ", ".join(f"{one.text} +{one.log_odds:.1f}" for one in piece.drivers))
    return "; ".join(notes)


def _result(piece: Piece) -> str:
    if (step := piece.dropped) and step.stage != "backtranslate":
        return f"dropped by {step.stage} as {step.reason}"
    if step or not piece.contexts:
        return f"a sentence{' without a pair' * bool(step)}: {piece.text}"
    return f"a pair: {piece.contexts[0].text} → {piece.text}"


def _fate(copy: Copy, split: bool) -> str:
    likes = "likes unknown" if copy.likes is None else f"{copy.likes:,} likes"
    fates = [f"{'a piece ' * split}dropped by {step.stage} as {step.reason}" for step in copy.dropped]
    fates += [f"waiting for {copy.waiting_for}"] * bool(copy.waiting_for)
    return f"{copy.origin}, {likes}: {'; '.join(fates) or 'kept'}"
