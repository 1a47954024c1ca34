from pathlib import Path
from typing import Annotated

import typer

from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption, ProjectOption
from caifeng.pipeline.project import Project
from caifeng.pipeline.readers import ReadOptions, open_inputs


def forget(
    texts: Annotated[
        list[str] | None, typer.Argument(help="Texts to remove, and never to take in again.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(help="An importable file of such texts.")] = None,
    batch: Annotated[list[int] | None, typer.Option(help="A batch to remove, by its number.")] = None,
    source: Annotated[list[str] | None, typer.Option(help="A source or imported file to remove.")] = None,
    project: ProjectOption = Path(),
    as_json: JsonOption = False,
) -> None:
    """Remove batches, sources or texts from raw, rejected rows, caches, the export and the report."""
    texts = list(texts or [])
    for reading in open_inputs(file or [], ReadOptions()):
        terminal.note(f"{reading.name}: {reading.note}")
        texts += [text for chunk in reading.chunks for text in chunk.rows["text"].to_pylist()]
    removed = Project(project, terminal.Bars()).forget(batches=batch or [], sources=source or [], texts=texts)
    if as_json:
        terminal.print_json({"removed": removed})
    else:
        terminal.say(f"Removed {removed:,} raw rows.{' The texts will not be taken in again.' * bool(texts)}")
