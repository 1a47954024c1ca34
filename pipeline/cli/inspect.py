"""The commands that show what happened to rows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from caifeng.pipeline import explain as explaining
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ProjectOption, SkipOption
from caifeng.pipeline.explain import Copy, Explanation, Piece, Step
from caifeng.pipeline.project import Project
from caifeng.pipeline.schema import Kind
from caifeng.pipeline.storage.layout import FILE, MARKER

LABEL_WIDTH = 15


def report(project: ProjectOption = Path(), as_json: JsonOption = False) -> None:
    """Write report.html, on the rows that the stages have judged so far. It runs no stage."""
    path = Project(project).report()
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
    source: Annotated[str | None, typer.Option(help="Judge it by this source's own settings.")] = None,
    skip: SkipOption = None,
    as_json: JsonOption = False,
) -> None:
    """Walk a sentence through the stages: each rewrite, each verdict, and its twin in the project."""
    inside = project or any(Path(name).exists() for name in (FILE, MARKER))
    opened = Project(project or ".") if inside else None
    found = explaining.explain(text, opened, kind, likes, skip or [], source)
    if as_json:
        terminal.print_json(asdict(found) | {"pieces": [asdict(one) | one.facts for one in found.pieces]})
    else:
        _show(found)


def _line(label: str, text: object) -> None:
    terminal.say(f"{label:<{LABEL_WIDTH - 1}} {text}")


def _show(found: Explanation) -> None:
    _line("text", found.text)
    for rewrite in found.rewrites:
        _line(f"  {rewrite.name}", rewrite.text or "(nothing is left)")
    for number, piece in enumerate(found.pieces, 1):
        terminal.say("")
        if len(found.pieces) > 1:
            _line(f"piece {number}", piece.text)
        for step in piece.steps:
            _line(step.stage, f"{_verdict(step)}: {step.evidence}" if step.evidence else _verdict(step))
            for label, line in step.lines:
                _line(f"  {label}", line)
        _line("result", _result(piece))
    if found.copies:
        terminal.say("")
        terminal.say(f"Raw rows of the project with exactly this text: {found.copy_count:,}")
        for copy in found.copies:
            _line(f"  {copy.id}", _fate(copy, len(found.pieces) > 1))
    if found.unsearched_parts:
        terminal.note("dedup is not up to date, so a twin may have been missed. `caifeng run` mends that.")


def _verdict(step: Step) -> str:
    if step.reached:
        return f"dropped as {step.reason}" if step.reason else "kept"
    return f"would drop as {step.reason}" if step.reason else "would keep"


def _result(piece: Piece) -> str:
    if piece.context:
        return f"a pair: {piece.context} → {piece.text}"
    if not (step := piece.dropped):
        return f"a sentence: {piece.text}"
    if piece.is_sentence:
        return f"a sentence without a pair: {piece.text}"
    return f"dropped by {step.stage} as {step.reason}"


def _fate(copy: Copy, split: bool) -> str:
    likes = "likes unknown" if copy.likes is None else f"{copy.likes:,} likes"
    dropped = "a piece dropped" if split else "dropped"
    fates = [f"{dropped} by {step.stage} as {step.reason}" for step in copy.dropped]
    if copy.waiting_for:
        fates.append(f"waiting for {copy.waiting_for}")
    return f"{copy.origin}, {likes}: {'; '.join(fates) or 'kept'}"
