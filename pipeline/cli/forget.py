"""The command that forgets."""

from pathlib import Path
from typing import Annotated

import typer

from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import EncodingOption, JsonOption, ProjectOption, from_flags
from caifeng.pipeline.project import Project
from caifeng.pipeline.readers import ReadOptions, read_texts


def forget(
    texts: Annotated[
        list[str] | None, typer.Argument(help="Texts to remove, and never to take in again.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(help="An importable file of such texts.")] = None,
    text_column: Annotated[str | None, typer.Option(help="The column of --file that holds them.")] = None,
    format: Annotated[str | None, typer.Option(help="The format of --file, where it cannot be told.")] = None,
    encoding: EncodingOption = None,
    batch: Annotated[list[int] | None, typer.Option(help="A batch to remove, by its number.")] = None,
    source: Annotated[list[str] | None, typer.Option(help="A source or imported file to remove.")] = None,
    project: ProjectOption = Path(),
    as_json: JsonOption = False,
) -> None:
    """Remove batches, sources or texts from raw, rejected rows, caches, the export and the report."""
    options = from_flags(ReadOptions, {"text_column": text_column, "format": format, "encoding": encoding})
    texts = [*(texts or []), *read_texts(file or [], options)]
    removed = Project(project, terminal.Bars()).forget(batches=batch or [], sources=source or [], texts=texts)
    if as_json:
        terminal.print_json({"removed": removed})
    else:
        for_good = " The texts will not be taken in again." if texts else ""
        terminal.say(f"Removed {removed:,} raw rows.{for_good}")
